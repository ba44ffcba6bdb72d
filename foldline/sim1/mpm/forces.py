"""Applying the laws to the mesh: forces on vertices, and stress on the particles at face centres."""

from foldline.sim1.mpm import laws
from foldline.sim1.mpm.state import vec4
from foldline.sim1.runtime import ti


@ti.func
def load_vertex(s: ti.template(), w: ti.i32, i: ti.i32) -> None:
    """Start vertex i's force with its weight and its bending."""
    x = s.particle[w, i].x
    force = s.particle[w, i].mass * s.world[w].gravity
    for k in range(s.bend_start[w, i], s.bend_start[w, i + 1]):
        # Rows sum to zero, and differences keep the digits that positions in single precision would lose.
        force -= s.bend_stiffness[w, k] * (s.particle[w, s.bend_vertex[w, k]].x - x)
    s.particle[w, i].force = force


@ti.func
def load_face(s: ti.template(), w: ti.i32, f: ti.i32, dt: ti.f32) -> None:
    """Add face f's membrane force to its corners, and bring its centre particle up to date."""
    a, b, c = s.face[w, f].corners
    centre = s.world[w].vertices + f
    area, inverse = s.face[w, f].area, s.face[w, f].rest_inverse
    origin = s.particle[w, a].x
    ab, ac = s.particle[w, b].x - origin, s.particle[w, c].x - origin

    weft, warp = ab * inverse[0, 0] + ac * inverse[1, 0], ab * inverse[0, 1] + ac * inverse[1, 1]
    along_weft, along_warp = laws.membrane_stress(weft, warp, s.world[w].stretch, s.world[w].shear)
    on_b = -area * (along_weft * inverse[0, 0] + along_warp * inverse[0, 1])
    on_c = -area * (along_weft * inverse[1, 0] + along_warp * inverse[1, 1])
    s.particle[w, a].force -= on_b + on_c
    s.particle[w, b].force += on_b
    s.particle[w, c].force += on_c

    n = ab.cross(ac).normalized(1e-20)
    gradient = ti.Matrix.rows([s.gradient[w, axis, centre].xyz for axis in ti.static(range(3))])
    per_cell = s.world[w].per_cell
    d = s.face[w, f].director
    friction = s.world[w].table_friction + laws.DIRECTOR_EXTRA_FRICTION
    carried = d + dt * ((d * per_cell) @ gradient)
    d, traction = laws.director_traction(carried, n, n.dot((n * per_cell) @ gradient), friction)
    s.face[w, f].director = d
    s.particle[w, centre].stress = d.outer_product(vec4(area * laws.DIRECTOR_THICKNESS * traction, 0))

    # The centre keeps the velocity the grid gave it. Taking the corners' mean instead would add energy.
    s.particle[w, centre].x = origin + (ab + ac) * (1 / 3)
    drag = laws.air_pressure(s.particle[w, centre].v, n, s.world[w].air_drag)
    s.particle[w, centre].force = s.particle[w, centre].mass * s.world[w].gravity + area * drag
