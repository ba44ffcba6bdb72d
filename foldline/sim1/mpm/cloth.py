"""Applying the laws to a cloth: forces on vertices, and stress on the particles at face centres."""

from foldline.sim1.mpm import laws
from foldline.sim1.mpm.pacing import CENTRE_SHARE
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
    """Share face f's drag out as its mass is, and bring its centre particle up to date if it has one."""
    a, b, c = s.element[w, f].corners
    origin = s.particle[w, a].x
    ab, ac = s.particle[w, b].x - origin, s.particle[w, c].x - origin
    n = ab.cross(ac).normalized(1e-20)
    v = (s.particle[w, a].v + s.particle[w, b].v + s.particle[w, c].v) * (1 / 3)
    drag = s.element[w, f].size * laws.air_pressure(v, n, s.world[w].air_drag)
    if s.world[w].on_grid:
        _load_centre(s, w, f, origin + (ab + ac) * (1 / 3), n, CENTRE_SHARE * drag, dt)
        drag *= 1 - CENTRE_SHARE
    for corner in ti.static((a, b, c)):
        s.particle[w, corner].force += drag * (1 / 3)


@ti.func
def _load_centre(s: ti.template(), w: ti.i32, f: ti.i32, x: vec3, n: vec3, drag: vec3, dt: ti.f32) -> None:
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
    s.particle[w, centre].force = weight + drag
