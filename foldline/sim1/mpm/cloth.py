"""Applying the laws to a cloth: forces on vertices, and stress on the particles at face centres."""

from foldline.sim1.mpm import laws
from foldline.sim1.mpm.state import vec3, vec4
from foldline.sim1.runtime import ti


@ti.func
def load_vertex(s: ti.template(), w: ti.i32, i: ti.i32) -> None:
    """Start vertex i's force with its weight and its bending."""
    x = s.particle[w, i].x
    force = s.particle[w, i].mass * (s.world[w].gravity - s.world[w].damping * s.particle[w, i].v)
    for k in range(s.bend_start[w, i], s.bend_start[w, i + 1]):
        # Rows sum to zero, and differences keep the digits that positions in single precision would lose.
        force -= s.bend_stiffness[w, k] * (s.particle[w, s.bend_vertex[w, k]].x - x)
    s.particle[w, i].force = force


@ti.func
def load_face(s: ti.template(), w: ti.i32, f: ti.i32, dt: ti.f32) -> None:
    """Add face f's membrane force to its corners, and its drag to them or to its centre particle."""
    a, b, c = s.element[w, f].corners
    area, inverse = s.element[w, f].size, s.element[w, f].rest_inverse
    origin = s.particle[w, a].x
    ab, ac = s.particle[w, b].x - origin, s.particle[w, c].x - origin
    n, on_each = ab.cross(ac).normalized(1e-20), vec3(0.0)
    if s.world[w].on_grid:
        _load_centre(s, w, f, origin + (ab + ac) * (1 / 3), n, dt)
    else:
        va, vb, vc = s.particle[w, a].v, s.particle[w, b].v, s.particle[w, c].v
        on_each = area / 3 * laws.air_pressure((va + vb + vc) / 3, n, s.world[w].air_drag)
        ab += laws.LOOK_AHEAD * dt * (vb - va)
        ac += laws.LOOK_AHEAD * dt * (vc - va)

    weft, warp = ab * inverse[0, 0] + ac * inverse[1, 0], ab * inverse[0, 1] + ac * inverse[1, 1]
    stiffness = vec3(s.world[w].weft, s.world[w].warp, s.world[w].shear)
    along_weft, along_warp = laws.membrane_stress(weft, warp, stiffness)
    on_b = -area * (along_weft * inverse[0, 0] + along_warp * inverse[0, 1])
    on_c = -area * (along_weft * inverse[1, 0] + along_warp * inverse[1, 1])
    s.particle[w, a].force += on_each - on_b - on_c
    s.particle[w, b].force += on_each + on_b
    s.particle[w, c].force += on_each + on_c


@ti.func
def _load_centre(s: ti.template(), w: ti.i32, f: ti.i32, x: vec3, n: vec3, dt: ti.f32) -> None:
    centre, area, per_cell = s.world[w].vertices + f, s.element[w, f].size, s.world[w].per_cell
    gradient = ti.Matrix.rows([s.gradient[w, axis, centre].xyz for axis in ti.static(range(3))])
    d = s.element[w, f].director
    friction = s.world[w].table_friction + laws.DIRECTOR_EXTRA_FRICTION
    carried = d + dt * ((d * per_cell) @ gradient)
    d, traction = laws.director_traction(carried, n, n.dot((n * per_cell) @ gradient), friction)
    s.element[w, f].director = d
    s.particle[w, centre].stress = d.outer_product(vec4(area * laws.DIRECTOR_THICKNESS * traction, 0))

    # The centre keeps the velocity the grid gave it. Taking the corners' mean instead would add energy.
    v = s.particle[w, centre].v
    weight = s.particle[w, centre].mass * (s.world[w].gravity - s.world[w].damping * v)
    s.particle[w, centre].x = x
    s.particle[w, centre].force = weight + area * laws.air_pressure(v, n, s.world[w].air_drag)
