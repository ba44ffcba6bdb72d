"""Applying the laws to a cloth: forces on vertices, and stress on the particles at face centres."""

from foldline.sim1.mpm import laws
from foldline.sim1.mpm.state import Face, add, vec4
from foldline.sim1.mpm.time_step import CENTRE_SHARE
from foldline.sim1.runtime import ti


@ti.func
def load_vertex(s: ti.template(), w: ti.i32, i: ti.i32) -> None:
    """Start vertex i's force with its weight and its bending."""
    x = s.particle[w, i].x
    force = s.particle[w, i].mass * (s.world[w].gravity - s.world[w].damping * s.particle[w, i].v)
    for k in range(s.bend_start[w, i], s.bend_start[w, i + 1]):
        # Rows sum to zero, and differences keep the digits that positions in single precision would lose.
        force -= s.bend_stiffness[w, k] * (s.particle[w, s.bend_vertex[w, k]].x - x)
    s.particle[w, i].force = vec4(force, 0)


@ti.func
def read_face(s: ti.template(), w: ti.i32, centre: ti.i32, f: ti.i32) -> None:
    """Copy what the laws need of face f, and put the particle at its `centre` in place."""
    a, b, c = [s.particle[w, s.element[w, f].corners[k]] for k in ti.static(range(3))]
    gradient = ti.Matrix.rows([s.gradient[w, axis, centre].xyz for axis in ti.static(range(3))])
    s.face[w, f] = Face(b.x - a.x, c.x - a.x, a.v + b.v + c.v, gradient)
    # The centre keeps the velocity the grid gave it. Taking the corners' mean instead would add energy.
    s.particle[w, centre].x = (a.x + b.x + c.x) * (1 / 3)


@ti.func
def load_face(s: ti.template(), w: ti.i32, world: ti.template(), f: ti.i32) -> None:
    """Turn face f's director. Leave its drag in `v`, and its stress as a change of velocity in `gradient`.

    A stress's impulse varies across the nodes as the velocity does (Hu et al. 2018).
    """
    face, area, d = s.face[w, f], s.element[w, f].size, s.element[w, f].director
    n = face.ab.cross(face.ac).normalized(1e-20)
    d, traction = laws.director_traction(
        d + world.dt * ((d * world.per_cell) @ face.gradient),
        n,
        n.dot((n * world.per_cell) @ face.gradient),
        world.table_friction + laws.DIRECTOR_EXTRA_FRICTION,
        world.layer_inertia / world.dt,
    )
    lever = 4 * world.dt * laws.DIRECTOR_THICKNESS / (CENTRE_SHARE * world.density) * world.per_cell * d
    s.element[w, f].director = d
    s.face[w, f].gradient = face.gradient - lever.outer_product(traction)
    s.face[w, f].v = area * laws.air_pressure(face.v * (1 / 3), n, world.air_drag)


@ti.func
def share_face(s: ti.template(), w: ti.i32, world: ti.template(), f: ti.i32) -> None:
    """Share face f's drag out as its mass is, and give its centre particle its weight and its stress."""
    drag, p = vec4(s.face[w, f].v, 0), world.vertices + f
    weight = s.particle[w, p].mass * (world.gravity - world.damping * s.particle[w, p].v)
    s.particle[w, p].force = vec4(weight, 0) + CENTRE_SHARE * drag
    for axis in ti.static(range(3)):
        s.gradient[w, axis, p] = vec4(s.face[w, f].gradient[axis, :], 0)
    drag *= (1 - CENTRE_SHARE * world.on_grid) / 3
    for k in ti.static(range(3)):
        add(s, s.particle[w, s.element[w, f].corners[k]].force, drag)
