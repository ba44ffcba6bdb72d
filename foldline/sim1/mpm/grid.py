"""Particle to grid and back: APIC with quadratic weights.

A cloth has one patch of nodes, whose cells are wider than they are high. A rope has a patch for every few
vertices, each a velocity field of its own (Bardenhagen, Brackbill and Sulsky 2000): strands that shared one
would weld wherever they touched.
"""

from foldline.sim1.mpm import colliders
from foldline.sim1.mpm.controls import Status
from foldline.sim1.mpm.state import Patch, Stencil, add, ivec3, vec3, vec4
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
def find_stencil(s: ti.template(), w: ti.i32, p: ti.i32) -> None:
    """Find particle p's nodes, its offset in cells from the middle one, and their weights."""
    patch = s.patch[w, p >> s.world[w].patch_shift]
    in_cells = s.particle[w, p].x * s.world[w].per_cell
    middle = ti.floor(in_cells + 0.5)
    offset, node = in_cells - middle, ti.cast(middle, ti.i32) - 1 - patch.origin
    weights = ti.Matrix.cols([0.5 * (0.5 - offset) ** 2, 0.75 - offset**2, 0.5 * (0.5 + offset) ** 2])
    first = patch.first + (node.x * patch.size.y + node.y) * patch.size.z + node.z
    s.stencil[w, p] = Stencil(first, offset, weights)


@ti.func
def _column(first: ti.i32, shape: ivec3, i: ti.template(), j: ti.template()) -> ti.i32:
    """The mask changes nothing, but tells the compiler that the nodes after this one follow it in memory."""
    return (first + (i * shape.y + j) * shape.z) & 0xFFFFFF


@ti.func
def scatter(s: ti.template(), w: ti.i32, p: ti.i32, dt: ti.f32) -> None:
    """Add particle p's mass, momentum and impulse to its nodes (Hu et al. 2018, moving least squares)."""
    particle, near, shape = s.particle[w, p], s.stencil[w, p], s.patch[w, p >> s.world[w].patch_shift].size
    # Momentum gained with each step of one node along each axis.
    by_i, by_j, by_k = [particle.mass * s.gradient[w, a, p] for a in ti.static(range(3))]
    momentum = particle.mass * vec4(particle.v, particle.v_fourth) + dt * particle.force
    middle = momentum - near.offset.x * by_i - near.offset.y * by_j - near.offset.z * by_k
    # The same for a column of three nodes, with their weights along it.
    slab = near.weights[2, :].outer_product(vec4(1.0)) * ti.Matrix.rows(
        [middle - by_k, middle, middle + by_k]
    )
    across, along = near.weights[2, :].outer_product(by_i), near.weights[2, :].outer_product(by_j)
    for i, j in ti.static(ti.ndrange(3, 3)):
        column = _column(near.first, shape, i, j)
        share = (near.weights[0, i] * near.weights[1, j]) * _stepped(_stepped(slab, across, i), along, j)
        for k in ti.static(range(3)):
            add(s, s.node_momentum[w, column + k], share[k, :])


@ti.func
def _stepped(middle: ti.template(), step: ti.template(), node: ti.template()) -> ti.template():
    value = middle
    if ti.static(node != 1):
        value = middle + (node - 1) * step
    return value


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
                v = colliders.stop_node(
                    s, w, (origin + ivec3(i, column - i * across, k)) * s.world[w].cell, v
                )
            s.node_velocity[w, column * height + k] = vec4(v, 1)
            s.node_momentum[w, column * height + k] = vec4(0.0)


@ti.func
def _moments(weights: vec3, a: vec4, b: vec4, c: vec4) -> tuple[vec4, vec4]:
    """The weighted sum of three values in a row, and their moment about the middle one."""
    moment = weights[2] * c - weights[0] * a
    # In a plain sum of three products the compiler pairs the wrong terms, and takes twice as long.
    return moment + 2 * weights[0] * a + weights[1] * b, moment


@ti.func
def _read_column(s: ti.template(), w: ti.i32, first: ti.i32, weights: vec3) -> tuple[vec4, vec4]:
    a, b, c = [s.node_velocity[w, first + k] for k in ti.static(range(3))]
    return _moments(weights, a, b, c)


@ti.func
def gather(s: ti.template(), w: ti.i32, p: ti.i32) -> None:
    """Read particle p's velocity and its gradient from its nodes."""
    near, shape = s.stencil[w, p], s.patch[w, p >> s.world[w].patch_shift].size
    # The weights are a product of one factor an axis, so the sums can be taken an axis at a time.
    mean, by_i, by_j, by_k = vec4(0.0), vec4(0.0), vec4(0.0), vec4(0.0)
    for i in ti.static(range(3)):
        a, a_by_k = _read_column(s, w, _column(near.first, shape, i, 0), near.weights[2, :])
        b, b_by_k = _read_column(s, w, _column(near.first, shape, i, 1), near.weights[2, :])
        c, c_by_k = _read_column(s, w, _column(near.first, shape, i, 2), near.weights[2, :])
        slab, slab_by_j = _moments(near.weights[1, :], a, b, c)
        slab_by_k, _ = _moments(near.weights[1, :], a_by_k, b_by_k, c_by_k)
        weight = near.weights[0, i]
        mean, by_i = mean + weight * slab, by_i + (weight * (i - 1)) * slab
        by_j, by_k = by_j + weight * slab_by_j, by_k + weight * slab_by_k
    s.particle[w, p].v, s.particle[w, p].v_fourth = mean.xyz, mean.w
    s.gradient[w, 0, p] = 4 * (by_i - near.offset.x * mean)
    s.gradient[w, 1, p] = 4 * (by_j - near.offset.y * mean)
    s.gradient[w, 2, p] = 4 * (by_k - near.offset.z * mean)


@ti.func
def bypass(s: ti.template(), w: ti.i32, i: ti.i32, dt: ti.f32) -> None:
    """What the mesh solver does in place of the grid: Newton's second law at vertex i."""
    s.particle[w, i].v += dt / s.particle[w, i].mass * s.particle[w, i].force.xyz
