"""Pins, which carry the points that a gripper pinches."""

from foldline.sim1.mpm import table
from foldline.sim1.mpm.state import vec3, vec4
from foldline.sim1.runtime import ti

LEARNING = 0.5
_CATCHING_UP = 2.0  # m/s at the most, for a point that is taken hold of some way from its pin


@ti.func
def load_pin(s: ti.template(), w: ti.i32, k: ti.i32) -> None:
    """Apply the force that pin k has found it needs against what the grid brings it from around."""
    pin = s.pin[w, k]
    for corner in ti.static(range(3)):
        s.particle[w, pin.ids[corner]].force += vec4(pin.weights[corner] * pin.force, 0)


@ti.func
def carry_pin(s: ti.template(), w: ti.i32, k: ti.i32, dt: ti.f32) -> None:
    """Move pin k's point with its gripper, and add what that took to the pin's force.

    Corrections alone would drag one face through its neighbours, which follow the grid. Heavy particles
    would lock the cloth's angle as well as its place.
    """
    pin = s.pin[w, k]
    x, v, mobility = vec3(0.0), vec3(0.0), 0.0
    for corner in ti.static(range(3)):
        x += pin.weights[corner] * s.particle[w, pin.ids[corner]].x
        v += pin.weights[corner] * s.particle[w, pin.ids[corner]].v
        mobility += pin.weights[corner] ** 2 / s.particle[w, pin.ids[corner]].mass
    off = pin.x - x
    wanted = pin.v + off * ti.min(0.1 / dt, _CATCHING_UP * ti.rsqrt(off.norm_sqr() + 1e-20))
    if s.world[w].has_table and table.surface(s, w, x)[1].z > 0:
        # A finger that presses on the table does not take the object into it.
        wanted.z = ti.max(wanted.z, (s.world[w].clearance + 5e-4 - x.z) * 0.1 / dt)
    impulse = (wanted - v) / mobility
    for corner in ti.static(range(3)):
        i = pin.ids[corner]
        s.particle[w, i].v += pin.weights[corner] / s.particle[w, i].mass * impulse
    s.pin[w, k].force = pin.force + LEARNING * impulse / dt
    s.pin[w, k].x = pin.x + dt * pin.v
    if pin.grips:
        e = pin.ids[0]
        s.segment[w, e].spin, s.segment[w, e].torque = pin.spin.dot(s.segment[w, e].tangent), 0.0
