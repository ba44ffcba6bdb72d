"""Particle to grid and back: APIC with quadratic weights, on cells that are wider than they are high."""

from foldline.sim1.mpm import table
from foldline.sim1.mpm.state import Status, ivec3, mat3, vec3, vec4
from foldline.sim1.runtime import ti


@ti.func
def lay_grid(s: ti.template(), w: ti.i32, low: vec3, high: vec3) -> None:
    """Fit the grid to a box around the cloth. It then stays in cache, and sweeping all of it is cheap."""
    cell = s.world[w].cell
    first, last = ti.floor(low / cell - 0.51), ti.floor(high / cell - 0.49)
    shape = last - first + 3
    if shape.x * shape.y * shape.z <= s.max_nodes:
        s.world[w].grid_origin = ti.cast(first, ti.i32)
        s.world[w].grid_shape = ti.cast(shape, ti.i32)
    else:
        s.world[w].status = Status.UNSTABLE.value


@ti.func
def stencil(s: ti.template(), w: ti.i32, x: vec3) -> tuple[ti.i32, vec3, mat3]:
    """The first of the 27 nodes around `x`, x's place from it in cells, and weights by [axis, node]."""
    in_cells = x * s.world[w].per_cell
    base = ti.floor(in_cells - 0.5)
    fx = in_cells - base
    weights = ti.Matrix.cols([0.5 * (1.5 - fx) ** 2, 0.75 - (fx - 1) ** 2, 0.5 * (fx - 0.5) ** 2])
    node, shape = ti.cast(base, ti.i32) - s.world[w].grid_origin, s.world[w].grid_shape
    return [(node.x * shape.y + node.y) * shape.z + node.z, fx, weights]


@ti.func
def scatter(s: ti.template(), w: ti.i32, p: ti.i32, dt: ti.f32) -> None:
    """Add particle p's mass, momentum and impulse to its nodes (Hu et al. 2018, moving least squares)."""
    particle, shape = s.particle[w, p], s.world[w].grid_shape
    first, fx, weights = stencil(s, w, particle.x)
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
                s.node_momentum[w, column + k] = s.node_momentum[w, column + k] + weight * value
                value += by_k
            bottom += by_j
        corner += by_i


@ti.func
def update_column(s: ti.template(), w: ti.i32, i: ti.i32, j: ti.i32) -> None:
    """Turn a column of nodes' momentum into velocity, stop it at the table, and clear it for next time."""
    shape = s.world[w].grid_shape
    column = (i * shape.y + j) * shape.z
    for k in range(shape.z):
        momentum = s.node_momentum[w, column + k]
        if momentum.w > 0:
            v = momentum.xyz * (1 / ti.max(momentum.w, 1e-30))
            x = (s.world[w].grid_origin + ivec3(i, j, k)) * s.world[w].cell
            if x.z <= 0:
                v = table.stop_node(s, w, x, v)
            s.node_velocity[w, column + k] = vec4(v, 1)
            s.node_momentum[w, column + k] = vec4(0.0)


@ti.func
def gather(s: ti.template(), w: ti.i32, p: ti.i32) -> None:
    """Read particle p's velocity and its gradient from its nodes."""
    shape = s.world[w].grid_shape
    first, fx, weights = stencil(s, w, s.particle[w, p].x)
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
