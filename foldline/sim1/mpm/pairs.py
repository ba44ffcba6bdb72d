"""Finding the parts of a cloth that are near each other, or through each other."""

from foldline.sim1.mpm import geometry
from foldline.sim1.mpm.state import BINS_A_SIDE, Pair, Status, ivec3, ivec4, vec3, vec4
from foldline.sim1.runtime import ti


@ti.func
def separation(s: ti.template(), w: ti.i32, ids: ivec4, edge_edge: ti.i32) -> tuple[vec3, vec4]:
    """The shortest vector between a pair's two features, and the weights that give it from their vertices."""
    a, b, c, d = [s.particle[w, ids[k]].x for k in ti.static(range(4))]
    weights = vec4(0.0)
    if edge_edge:
        on_ab, on_cd = geometry.along_segments(a, b, c, d)
        weights = vec4(1 - on_ab, on_ab, on_cd - 1, -on_cd)
    else:
        weights = vec4(1, -geometry.on_triangle(a, b, c, d))
    return weights[1] * (b - a) + weights[2] * (c - a) + weights[3] * (d - a), weights


@ti.func
def _bin_of(s: ti.template(), w: ti.i32, x: vec3) -> ivec3:
    return ti.floor(x * (0.5 / s.world[w].cell.x), ti.i32)


@ti.func
def _slot(place: ivec3) -> ti.i32:
    """Bins wrap around, so a few of them cover any workspace."""
    wrapped = place & (BINS_A_SIDE - 1)
    return (wrapped.x * BINS_A_SIDE + wrapped.y) * BINS_A_SIDE + wrapped.z


@ti.func
def bin_edges(s: ti.template(), w: ti.i32) -> None:
    """File every edge under the bin of its middle."""
    for slot in range(BINS_A_SIDE**3):
        s.bin_head[w, slot] = -1
    longest = 0.0
    for e in range(s.world[w].edges):
        a, b = s.particle[w, s.edge[w, e][0]].x, s.particle[w, s.edge[w, e][1]].x
        slot = _slot(_bin_of(s, w, (a + b) / 2))
        s.bin_next[w, e] = s.bin_head[w, slot]
        s.bin_head[w, slot] = e
        longest = ti.max(longest, (a - b).norm_sqr())
    s.world[w].longest_edge = ti.sqrt(longest)


@ti.func
def _visit_edges(
    s: ti.template(), w: ti.i32, low: vec3, high: vec3, visit: ti.template(), item: ti.i32
) -> ti.i32:
    """Sum `visit(s, w, item, edge)` over the edges whose bounding boxes meet the one given."""
    first = _bin_of(s, w, low - s.world[w].longest_edge / 2)
    last = ti.min(_bin_of(s, w, high + s.world[w].longest_edge / 2), first + BINS_A_SIDE - 1)
    total = 0
    for i in range(first.x, last.x + 1):
        for j in range(first.y, last.y + 1):
            for k in range(first.z, last.z + 1):
                e = s.bin_head[w, _slot(ivec3(i, j, k))]
                while e >= 0:
                    a, b = s.particle[w, s.edge[w, e][0]].x, s.particle[w, s.edge[w, e][1]].x
                    if ti.max(ti.min(a, b) - high, low - ti.max(a, b)).max() <= 0:
                        total += visit(s, w, item, e)
                    e = s.bin_next[w, e]
    return total


@ti.func
def _consider(s: ti.template(), w: ti.i32, ids: ivec4, edge_edge: ti.template()) -> None:
    between, _ = separation(s, w, ids, edge_edge)
    if between.norm_sqr() < s.world[w].reach ** 2:
        slot = s.world[w].pairs
        if slot < s.max_pairs:
            s.pair[w, slot] = Pair(ids, edge_edge, between.norm())
            s.world[w].pairs = slot + 1
        else:
            s.world[w].status = Status.TANGLED.value


@ti.func
def _pair_with_face(s: ti.template(), w: ti.i32, f: ti.i32, e: ti.i32) -> ti.i32:
    corners = s.face[w, f].corners
    for end in range(2):
        vertex = s.edge[w, e][end]
        if s.vertex_edge[w, vertex] == e and (corners != vertex).all():
            _consider(s, w, ivec4(vertex, corners), 0)
    return 0


@ti.func
def _pair_with_edge(s: ti.template(), w: ti.i32, other: ti.i32, e: ti.i32) -> ti.i32:
    mine, theirs = s.edge[w, other], s.edge[w, e]
    if e > other and (mine != theirs[0]).all() and (mine != theirs[1]).all():
        _consider(s, w, ivec4(mine, theirs), 1)
    return 0


@ti.func
def _crosses_face(s: ti.template(), w: ti.i32, f: ti.i32, e: ti.i32) -> ti.i32:
    corners, ends = s.face[w, f].corners, s.edge[w, e]
    result = 0
    if (corners != ends[0]).all() and (corners != ends[1]).all():
        a, b, c = [s.particle[w, corners[k]].x for k in ti.static(range(3))]
        result = geometry.pierces(s.particle[w, ends[0]].x, s.particle[w, ends[1]].x, a, b, c)
    return result


@ti.func
def _visit_near_face(s: ti.template(), w: ti.i32, f: ti.i32, reach: ti.f32, visit: ti.template()) -> ti.i32:
    a, b, c = [s.particle[w, s.face[w, f].corners[k]].x for k in ti.static(range(3))]
    return _visit_edges(s, w, ti.min(a, b, c) - reach, ti.max(a, b, c) + reach, visit, f)


@ti.func
def find_pairs(s: ti.template(), w: ti.i32) -> None:
    """List every vertex and face, and every two edges, within the world's reach of each other."""
    bin_edges(s, w)
    s.world[w].pairs = 0
    reach = s.world[w].reach
    for f in range(s.world[w].faces):
        _visit_near_face(s, w, f, reach, _pair_with_face)
    for e in range(s.world[w].edges):
        a, b = s.particle[w, s.edge[w, e][0]].x, s.particle[w, s.edge[w, e][1]].x
        _visit_edges(s, w, ti.min(a, b) - reach, ti.max(a, b) + reach, _pair_with_edge, e)


@ti.func
def count_crossings(s: ti.template(), w: ti.i32) -> ti.i32:
    """How many times an edge passes through a face."""
    bin_edges(s, w)
    total = 0
    for f in range(s.world[w].faces):
        total += _visit_near_face(s, w, f, 0.0, _crosses_face)
    return total
