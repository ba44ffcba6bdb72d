"""Applying the laws to a cloth: its weight, its drag and its bending. Stretch is in `stretch.py`."""

from foldline.sim1.mpm import laws
from foldline.sim1.mpm.state import add, vec3, vec4
from foldline.sim1.runtime import ti

# Without viscosity a fold's loop would ring for seconds, since its threads do not slip in so small a motion.
VISCOUS_SHARE = 0.4  # Of the bending stiffness, which a sudden bend meets besides
RELAXATION_RATE = 45.0  # Per s. The loss is greatest at this angular frequency, which is about a loop's.


@ti.func
def read_face(s: ti.template(), w: ti.i32, f: ti.i32) -> None:
    """Copy what the laws need of face f's corners."""
    a, b, c = [s.particle[w, s.element[w, f].corners[k]] for k in ti.static(range(3))]
    s.face[w, f].ab, s.face[w, f].ac, s.face[w, f].v = b.x - a.x, c.x - a.x, a.v + b.v + c.v


@ti.func
def measure_face(s: ti.template(), w: ti.i32, world: ti.template(), f: ti.i32) -> None:
    """Find face f's normal and its stiffening, and leave in `v` the drag on each corner."""
    inverse, ab, ac = s.element[w, f].rest_inverse, s.face[w, f].ab, s.face[w, f].ac
    weft, warp = ab * inverse[0, 0] + ac * inverse[1, 0], ab * inverse[0, 1] + ac * inverse[1, 1]
    n = ab.cross(ac).normalized(1e-20)
    s.element[w, f].director, strain = n, ti.sqrt(ti.max(weft.norm_sqr(), warp.norm_sqr())) - 1
    s.element[w, f].stiffest = laws.stiffening_allowed(s.element[w, f].stiffest, strain, world)
    pressure = laws.air_pressure(s.face[w, f].v * (1 / 3), n, world.air_drag)
    s.face[w, f].v = s.element[w, f].size * (1 / 3) * pressure


@ti.func
def read_normals(s: ti.template(), w: ti.i32, f: ti.i32) -> None:
    """Copy the normals of the faces around face f."""
    across = [s.element[w, s.hinges[w, f].faces[k]].director for k in ti.static(range(3))]
    s.face[w, f].normals = ti.Matrix.rows(across)


@ti.func
def _edges(s: ti.template(), w: ti.i32, f: ti.i32) -> ti.template():
    """By rows, counter-clockwise, each opposite the corner of its number."""
    return ti.Matrix.rows([s.face[w, f].ac - s.face[w, f].ab, -s.face[w, f].ac, s.face[w, f].ab])


@ti.func
def bend_face(s: ti.template(), w: ti.i32, world: ti.template(), f: ti.i32) -> None:
    """Find the moments that face f's energy puts on its hinges.

    Part of the stiffness is elastic until a hinge creases. The rest is friction between threads, which slip
    much sooner (Grosberg 1966). A Maxwell element beside them damps it, and leaves every shape at rest alone.
    """
    n, edges, hinges = s.element[w, f].director, _edges(s, w, f), s.hinges[w, f]
    bend, slope = vec3(0.0), vec3(0.0)
    for k in ti.static(range(3)):
        other = s.face[w, f].normals[k, :]
        size, slope[k] = laws.hinge_bend(n, other)
        bend[k] = ti.select(n.cross(other).dot(edges[k, :]) < 0, -size, size)
    unstuck = laws.yielded(hinges.unstuck, bend, hinges.slip)
    crease = laws.yielded(hinges.crease, bend, vec3(world.yield_bend))
    lag = (bend - hinges.relaxed) * (1 - RELAXATION_RATE * world.dt)
    s.hinges[w, f].unstuck, s.hinges[w, f].crease, s.hinges[w, f].relaxed = unstuck, crease, bend - lag
    held = bend - crease - world.hysteresis * (unstuck - crease) + VISCOUS_SHARE * lag
    s.face[w, f].moment = slope * (hinges.form @ held)


@ti.func
def read_moments(s: ti.template(), w: ti.i32, f: ti.i32) -> None:
    """Leave in `push` the moments that the faces around face f put on its hinges."""
    for k in ti.static(range(3)):
        theirs, side = s.face[w, s.hinges[w, f].faces[k]].moment, s.hinges[w, f].sides[k]
        s.face[w, f].push[k] = ti.select(side == 0, theirs[0], ti.select(side == 1, theirs[1], theirs[2]))


@ti.func
def turn_face(s: ti.template(), w: ti.i32, f: ti.i32) -> None:
    """Turn the moments on face f into forces along its normal at its corners (Bridson et al. 2003)."""
    edges, moments, torque = _edges(s, w, f), s.face[w, f].push + s.face[w, f].moment, vec3(0.0)
    for k in ti.static(range(3)):
        torque += moments[k] * ti.rsqrt(edges[k, :].norm_sqr() + 1e-20) * edges[k, :]
    # A face that has wrinkled to a sliver would be stiffer than the step allows.
    twice_area = ti.max(s.face[w, f].ab.cross(s.face[w, f].ac).norm(), 1.6 * s.element[w, f].size)
    s.face[w, f].push = edges @ torque * (1 / twice_area)


@ti.func
def share_face(s: ti.template(), w: ti.i32, f: ti.i32) -> None:
    """Add face f's drag and bending to its corners."""
    drag, n = vec4(s.face[w, f].v, 0), vec4(s.element[w, f].director, 0)
    for k in ti.static(range(3)):
        add(s, s.particle[w, s.element[w, f].corners[k]].force, drag + s.face[w, f].push[k] * n)
