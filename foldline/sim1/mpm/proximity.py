"""Which of a cloth's vertices have another part of it nearby. Only their edges and faces can be in a pair.

A vertex is crowded if more vertices lie within `crowd_reach` of it than its own edges account for. Counting
needs no branches, so it costs a small part of the search for pairs that it spares flat cloth.
"""

from foldline.sim1.mpm.state import BLOCK, Box, vec3, vec4
from foldline.sim1.runtime import ti


@ti.func
def blocks(s: ti.template(), w: ti.i32) -> ti.i32:
    """How many blocks of vertices that lie close together at rest there are. A rope has none."""
    return ti.select(s.world[w].rope, 0, ti.raw_div(s.world[w].vertices + BLOCK - 1, BLOCK))


@ti.func
def fit_block(s: ti.template(), w: ti.i32, block: ti.i32) -> None:
    """Copy a block's vertices side by side, box them, and start their counts."""
    low, high = vec3(1e9), vec3(-1e9)
    for k in range(BLOCK * block, BLOCK * (block + 1)):
        x, shift = vec3(1e9), vec3(0.0)
        if k < s.world[w].vertices:
            i = s.clustered[w, k]
            x = s.particle[w, i].x
            shift, low, high = x - s.listed_at[w, i], ti.min(low, x), ti.max(high, x)
            s.crowd[w, i] = -1  # It will count itself.
        for axis in ti.static(range(3)):
            s.block_x[w, axis, k], s.block_x[w, 3 + axis, k] = x[axis], shift[axis]
    s.block_box[w, block] = Box(vec4(low - s.world[w].crowd_reach, 0), vec4(high + s.world[w].crowd_reach, 0))


@ti.func
def _copied(s: ti.template(), w: ti.i32, row: ti.template(), k: ti.i32) -> vec3:
    return vec3([s.block_x[w, row + axis, k] for axis in ti.static(range(3))])


@ti.func
def count_around(s: ti.template(), w: ti.i32, block: ti.i32) -> None:
    """Count the vertices within reach of each one in a block, and find how far any has drifted from it."""
    mine, reach, most = s.block_box[w, block], s.world[w].crowd_reach, 0
    for other in range(blocks(s, w)):
        box = s.block_box[w, other]
        if ti.max(mine.low - box.high, box.low - mine.high).xyz.max() <= -reach:
            first = BLOCK * other & 0xFFFFFF
            for k in range(BLOCK * block, ti.min(BLOCK * (block + 1), s.world[w].vertices)):
                x, shift, count = _copied(s, w, 0, k), _copied(s, w, 3, k), 0
                if ti.max(box.low.xyz - x, x - box.high.xyz).max() <= 0:
                    for j in range(first, ti.min(first + BLOCK, s.max_vertices)):
                        near = (_copied(s, w, 0, j) - x).norm_sqr() < reach * reach
                        count += ti.select(near, 1, 0)
                        # Positive floats are ordered as their bits are, whose maximum can be vectorised.
                        apart = ti.bit_cast((_copied(s, w, 3, j) - shift).norm_sqr(), ti.i32)
                        most = ti.max(most, ti.select(near, apart, 0))
                    s.crowd[w, s.clustered[w, k]] += count
    s.block_drift[w, block] = ti.sqrt(ti.bit_cast(most, ti.f32))


@ti.func
def drift(s: ti.template(), w: ti.i32) -> ti.f32:
    """The most that two vertices within reach have moved against each other since the pairs were listed."""
    most = ti.select(s.world[w].rope, 1e9, 0.0)
    for block in range(blocks(s, w)):
        most = ti.max(most, s.block_drift[w, block])
    return most


@ti.func
def discount_edge(s: ti.template(), w: ti.i32, e: ti.i32) -> None:
    """Take edge e's ends out of each other's counts, and note where they are as the pairs are listed."""
    a, b = s.edge[w, e]
    s.listed_at[w, a], s.listed_at[w, b] = s.particle[w, a].x, s.particle[w, b].x
    if (s.particle[w, a].x - s.particle[w, b].x).norm_sqr() < s.world[w].crowd_reach ** 2:
        s.crowd[w, a] -= 1
        s.crowd[w, b] -= 1


@ti.func
def any_crowded(s: ti.template(), w: ti.i32, vertices: ti.template()) -> ti.i32:
    """Whether any of a vector of vertices is."""
    return ti.Vector([s.crowd[w, vertices[k]] for k in ti.static(range(vertices.n))]).max() > 0
