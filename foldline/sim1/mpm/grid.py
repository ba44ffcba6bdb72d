"""Particle to grid and back: APIC with quadratic weights, in several velocity fields.

Layers or strands that shared a field would weld wherever they came within a cell of each other. So each small
patch of the object has a grid of its own (Bardenhagen, Brackbill and Sulsky 2000), and `contact.py` keeps
patches apart. Where a cloth folds within a patch, the part that has turned over has a second field.
"""

from foldline.sim1.mpm.controls import Status
from foldline.sim1.mpm.state import Stencil, add, ivec2, vec3, vec4
from foldline.sim1.runtime import ti


@ti.func
def _normal(s: ti.template(), w: ti.i32, p: ti.i32) -> vec3:
    return s.element[w, s.vertex_face[w, p]].director


@ti.func
def lay_patch(s: ti.template(), w: ti.i32, k: ti.i32) -> None:
    """Fit a box of nodes to each of patch k's fields, and find its particles' stencils."""
    patch, per_cell = s.patch[w, k], s.world[w].per_cell
    facing = _normal(s, w, s.members[w, patch.start]) * (1 - s.world[w].rope)
    low, high, other_low, other_high = vec3(1e9), vec3(-1e9), vec3(1e9), vec3(-1e9)
    for member in range(patch.start, patch.stop):
        p = s.members[w, member]
        middle, side = ti.floor(s.particle[w, p].x * per_cell + 0.5), _normal(s, w, p).dot(facing) < 0
        s.stencil[w, p].side = ti.select(side, 1, 0)
        if side:
            other_low, other_high = ti.min(other_low, middle), ti.max(other_high, middle)
        else:
            low, high = ti.min(low, middle), ti.max(high, middle)
    shape, other_shape = high - low + 3, ti.max(other_high - other_low + 3, 0.0)
    nodes, other_nodes = shape.x * shape.y * shape.z, other_shape.x * other_shape.y * other_shape.z
    first = 0.0
    if ti.static(s.parallel):
        first = ti.atomic_add(s.world[w].nodes, nodes + other_nodes)
    if first + nodes + other_nodes <= s.max_nodes:
        s.patch[w, k].first, s.patch[w, k].end = int(first), int(first + nodes + other_nodes)
        for member in range(patch.start, patch.stop):
            p = s.members[w, member]
            side = s.stencil[w, p].side
            box = ti.select(side, other_low, low), ti.select(side, other_shape, shape)
            _find_stencil(s, w, p, first + side * nodes, box[0], box[1])
    else:
        s.world[w].status = Status.OUTGREW.value


@ti.func
def _find_stencil(s: ti.template(), w: ti.i32, p: ti.i32, first: ti.f32, low: vec3, shape: vec3) -> None:
    """Find particle p's nodes, its offset in cells from the middle one, and their weights."""
    in_cells = s.particle[w, p].x * s.world[w].per_cell
    middle = ti.floor(in_cells + 0.5)
    offset, node = in_cells - middle, middle - low
    weights = ti.Matrix.cols([0.5 * (0.5 - offset) ** 2, 0.75 - offset**2, 0.5 * (0.5 + offset) ** 2])
    own = int(first + (node.x * shape.y + node.y) * shape.z + node.z)
    s.stencil[w, p] = Stencil(own, ivec2(int(shape.y * shape.z), int(shape.z)), 0, offset, weights)


@ti.func
def _column(near: Stencil, i: ti.template(), j: ti.template()) -> ti.i32:
    """The mask changes nothing, but tells the compiler that the nodes after this one follow it in memory."""
    return (near.first + i * near.strides[0] + j * near.strides[1]) & 0xFFFFFF


@ti.func
def scatter(s: ti.template(), w: ti.i32, p: ti.i32, dt: ti.f32) -> None:
    """Add particle p's mass, momentum and impulse to its nodes (Hu et al. 2018, moving least squares)."""
    particle, near = s.particle[w, p], s.stencil[w, p]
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
        column = _column(near, i, j)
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
def update_node(s: ti.template(), w: ti.i32, node: ti.i32) -> None:
    """Turn a node's momentum into velocity, and clear it for next time."""
    momentum = s.node_momentum[w, node]
    s.node_velocity[w, node] = momentum * (1 / ti.max(momentum.w, 1e-30))
    s.node_momentum[w, node] = vec4(0.0)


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
    near = s.stencil[w, p]
    # The weights are a product of one factor an axis, so the sums can be taken an axis at a time.
    mean, by_i, by_j, by_k = vec4(0.0), vec4(0.0), vec4(0.0), vec4(0.0)
    for i in ti.static(range(3)):
        a, a_by_k = _read_column(s, w, _column(near, i, 0), near.weights[2, :])
        b, b_by_k = _read_column(s, w, _column(near, i, 1), near.weights[2, :])
        c, c_by_k = _read_column(s, w, _column(near, i, 2), near.weights[2, :])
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
