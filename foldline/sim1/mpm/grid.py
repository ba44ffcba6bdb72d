"""Particle to grid and back: APIC with quadratic weights.

A cloth has one patch of nodes, whose cells are wider than they are high. A rope has a patch for every few
vertices, each a velocity field of its own (Bardenhagen, Brackbill and Sulsky 2000): strands that shared one
would weld wherever they touched.
"""

from foldline.sim1.mpm import table
from foldline.sim1.mpm.state import Patch, ivec3, mat3, vec3, vec4
from foldline.sim1.mpm.status import Status
from foldline.sim1.runtime import ti

_ROPE_COLUMN = 32  # A rope's nodes are swept in runs of this many, whatever their patches' shapes.


@ti.func
def _lay_patch(s: ti.template(), w: ti.i32, k: ti.i32, first: ti.i32, low: vec3, high: vec3) -> ti.i32:
    """Fit patch k to a box, from node `first` on. Gives the node after its last."""
    origin = ti.floor(low * s.world[w].per_cell - 0.51)
    shape = ti.floor(high * s.world[w].per_cell - 0.49) - origin + 3
    end = first
    if first + shape.x * shape.y * shape.z <= s.max_nodes - _ROPE_COLUMN:
        s.patch[w, k] = Patch(ti.cast(origin, ti.i32), ti.cast(shape, ti.i32), first)
        end += ti.cast(shape.x * shape.y * shape.z, ti.i32)
    else:
        s.world[w].status = Status.OUTGREW.value
    return end


@ti.func
def lay_grid(s: ti.template(), w: ti.i32, low: vec3, high: vec3) -> None:
    """Fit the grid to the object in its box. It then stays in cache, and sweeping all of it is cheap."""
    if s.world[w].rope:
        nodes, shift, count = 0, s.world[w].patch_shift, s.world[w].vertices
        for k in range(((count - 1) >> shift) + 1):
            least, most = vec3(1e9), vec3(-1e9)
            for i in range(k << shift, ti.min((k + 1) << shift, count)):
                least, most = ti.min(least, s.particle[w, i].x), ti.max(most, s.particle[w, i].x)
            nodes = _lay_patch(s, w, k, nodes, least, most)
        s.world[w].columns, s.world[w].column_height = nodes // _ROPE_COLUMN + 1, _ROPE_COLUMN
    else:
        _lay_patch(s, w, 0, 0, low, high)
        shape = s.patch[w, 0].size
        s.world[w].columns, s.world[w].column_height = shape.x * shape.y, shape.z


@ti.func
def stencil(s: ti.template(), w: ti.i32, p: ti.i32) -> tuple[ti.i32, ivec3, vec3, mat3]:
    """The first of p's 27 nodes, their patch's shape, p's place in cells, and weights by [axis, node]."""
    patch = s.patch[w, p >> s.world[w].patch_shift]
    in_cells = s.particle[w, p].x * s.world[w].per_cell
    base = ti.floor(in_cells - 0.5)
    fx = in_cells - base
    weights = ti.Matrix.cols([0.5 * (1.5 - fx) ** 2, 0.75 - (fx - 1) ** 2, 0.5 * (fx - 0.5) ** 2])
    node, shape = ti.cast(base, ti.i32) - patch.origin, patch.size
    return [patch.first + (node.x * shape.y + node.y) * shape.z + node.z, shape, fx, weights]


@ti.func
def scatter(s: ti.template(), w: ti.i32, p: ti.i32, dt: ti.f32) -> None:
    """Add particle p's mass, momentum and impulse to its nodes (Hu et al. 2018, moving least squares)."""
    particle = s.particle[w, p]
    first, shape, fx, weights = stencil(s, w, p)
    # Momentum gained with each step of one node along each axis.
    by_i, by_j, by_k = [
        particle.mass * s.gradient[w, a, p] - (4 * dt * s.world[w].per_cell[a]) * particle.stress[a, :]
        for a in ti.static(range(3))
    ]
    momentum = particle.mass * vec4(particle.v, particle.v_fourth) + dt * vec4(
        particle.force, particle.force_fourth
    )
    corner = momentum - fx.x * by_i - fx.y * by_j - fx.z * by_k
    for i in ti.static(range(3)):
        bottom = corner
        for j in ti.static(range(3)):
            column = first + (i * shape.y + j) * shape.z
            value = bottom
            for k in ti.static(range(3)):
                weight = weights[0, i] * weights[1, j] * weights[2, k]
                if ti.static(s.parallel):
                    ti.atomic_add(s.node_momentum[w, column + k], weight * value)
                else:  # Written so, it is one vector instruction.
                    s.node_momentum[w, column + k] = s.node_momentum[w, column + k] + weight * value
                value += by_k
            bottom += by_j
        corner += by_i


@ti.func
def update_column(s: ti.template(), w: ti.i32, column: ti.i32) -> None:
    """Turn a column of nodes' momentum into velocity, stop it at the table, and clear it for next time."""
    height, origin = s.world[w].column_height, s.patch[w, 0].origin
    # A rope's cells are so high that it would feel the table long before reaching it.
    on_table = ti.select(s.world[w].has_table and not s.world[w].rope, -origin.z, -1)
    for k in range(height):
        momentum = s.node_momentum[w, column * height + k]
        if momentum.w > 0:
            v = momentum.xyz * (1 / ti.max(momentum.w, 1e-30))
            if k <= on_table:
                across = s.patch[w, 0].size.y
                i = ti.raw_div(column, across)
                v = table.stop_node(s, w, (origin + ivec3(i, column - i * across, k)) * s.world[w].cell, v)
            s.node_velocity[w, column * height + k] = vec4(v, 1)
            s.node_momentum[w, column * height + k] = vec4(0.0)


@ti.func
def gather(s: ti.template(), w: ti.i32, p: ti.i32) -> None:
    """Read particle p's velocity and its gradient from its nodes."""
    first, shape, fx, weights = stencil(s, w, p)
    slopes = 4 * weights * (ti.Matrix([[0.0, 1.0, 2.0]] * 3) - fx.outer_product(vec3(1.0)))
    # The weights are a product of one factor an axis, so the sums can be taken an axis at a time.
    mean, by_i, by_j, by_k = vec4(0.0), vec4(0.0), vec4(0.0), vec4(0.0)
    for i in ti.static(range(3)):
        slab, slab_by_j, slab_by_k = vec4(0.0), vec4(0.0), vec4(0.0)
        for j in ti.static(range(3)):
            column = first + (i * shape.y + j) * shape.z
            a, b, c = [s.node_velocity[w, column + k] for k in ti.static(range(3))]
            total = weights[2, 0] * a + weights[2, 1] * b + weights[2, 2] * c
            slab += weights[1, j] * total
            slab_by_j += slopes[1, j] * total
            slab_by_k += weights[1, j] * (slopes[2, 0] * a + slopes[2, 1] * b + slopes[2, 2] * c)
        mean += weights[0, i] * slab
        by_i += slopes[0, i] * slab
        by_j += weights[0, i] * slab_by_j
        by_k += weights[0, i] * slab_by_k
    s.particle[w, p].v, s.particle[w, p].v_fourth = mean.xyz, mean.w
    s.gradient[w, 0, p], s.gradient[w, 1, p], s.gradient[w, 2, p] = by_i, by_j, by_k


@ti.func
def bypass(s: ti.template(), w: ti.i32, i: ti.i32, dt: ti.f32) -> None:
    """What the mesh solver does in place of the grid: Newton's second law at vertex i."""
    s.particle[w, i].v += dt / s.particle[w, i].mass * s.particle[w, i].force
