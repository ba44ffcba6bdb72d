"""What a gripper does to cloth: its fingers push it, and pins carry the points that they pinch."""

from foldline.sim1.mpm import contact, geometry, laws, table
from foldline.sim1.mpm.state import ivec2, vec3
from foldline.sim1.runtime import ti

FRICTION = 0.5
PIN_LEARNING = 0.5


@ti.func
def _point(s: ti.template(), w: ti.i32, f: ti.i32, weights: vec3) -> tuple[vec3, vec3, ti.f32]:
    """The position, velocity and inverse mass of a point on face f."""
    x, v, mobility = vec3(0.0), vec3(0.0), 0.0
    for k in ti.static(range(3)):
        i = s.face[w, f].corners[k]
        x += weights[k] * s.particle[w, i].x
        v += weights[k] * s.particle[w, i].v
        mobility += weights[k] ** 2 / s.particle[w, i].mass
    return [x, v, mobility]


@ti.func
def _strike(s: ti.template(), w: ti.i32, f: ti.i32, weights: vec3, impulse: vec3) -> None:
    for k in ti.static(range(3)):
        i = s.face[w, f].corners[k]
        s.particle[w, i].v += weights[k] / s.particle[w, i].mass * impulse


@ti.func
def load_pin(s: ti.template(), w: ti.i32, k: ti.i32) -> None:
    """Apply the force that pin k has found it needs, so that the grid carries it to the cloth around."""
    pin = s.pin[w, k]
    for corner in ti.static(range(3)):
        s.particle[w, s.face[w, pin.face].corners[corner]].force += pin.weights[corner] * pin.force


@ti.func
def carry_pin(s: ti.template(), w: ti.i32, k: ti.i32, dt: ti.f32) -> None:
    """Move pin k's point with its gripper, and add what that took to the pin's force.

    Corrections alone would drag one face through its neighbours, which follow the grid. Heavy particles
    would lock the cloth's angle as well as its place.
    """
    pin = s.pin[w, k]
    x, v, mobility = _point(s, w, pin.face, pin.weights)
    wanted = pin.v + 0.1 * (pin.x - x) / dt
    if table.surface(s, w, x)[1].z > 0:  # A finger that presses on the table does not take cloth into it.
        wanted.z = ti.max(wanted.z, (2 * table.CLEARANCE - x.z) * 0.1 / dt)
    impulse = (wanted - v) / mobility
    _strike(s, w, pin.face, pin.weights, impulse)
    s.pin[w, k].force = pin.force + PIN_LEARNING * impulse / dt
    s.pin[w, k].x = pin.x + dt * pin.v


@ti.func
def push_face(s: ti.template(), w: ti.i32, k: ti.i32, f: ti.i32, dt: ti.f32) -> None:
    """Keep face f out of finger k, a capsule."""
    finger = s.finger[w, k]
    a, b, c = [s.particle[w, s.face[w, f].corners[corner]].x for corner in ti.static(range(3))]
    along, weights = 0.0, vec3(1 / 3)
    for _ in range(3):  # Alternating projections between two convex shapes close in on their nearest points.
        along = geometry.along_segment(
            weights[0] * a + weights[1] * b + weights[2] * c, finger.root, finger.tip
        )
        weights = geometry.on_triangle(ti.math.mix(finger.root, finger.tip, along), a, b, c)
    x, v, mobility = _point(s, w, f, weights)
    between = x - ti.math.mix(finger.root, finger.tip, along)
    distance = between.norm()
    gap = distance - finger.radius - table.CLEARANCE
    if s.face[w, f].pinched & (1 << k):
        if gap > 0 and not finger.holding:
            s.face[w, f].pinched &= ~(1 << k)
    elif distance > 1e-7:
        relative = v - ti.math.mix(finger.root_v, finger.tip_v, along)
        change = laws.coulomb(relative, between / distance, contact.least_parting_speed(gap, dt), FRICTION)
        _strike(s, w, f, weights, change / mobility)


@ti.func
def move_finger(s: ti.template(), w: ti.i32, k: ti.i32, dt: ti.f32) -> None:
    """Advance finger k along its straight path."""
    s.finger[w, k].root += dt * s.finger[w, k].root_v
    s.finger[w, k].tip += dt * s.finger[w, k].tip_v


@ti.func
def find_touches(s: ti.template(), w: ti.i32) -> None:
    """List the faces within the world's reach of each finger."""
    s.world[w].touches = 0
    for k in range(s.world[w].fingers):
        root, tip = s.finger[w, k].root, s.finger[w, k].tip
        reach = s.finger[w, k].radius + s.world[w].reach + 2 / 3 * s.world[w].longest_edge
        for f in range(s.world[w].faces):
            centre, _, _ = _point(s, w, f, vec3(1 / 3))
            nearest = ti.math.mix(root, tip, geometry.along_segment(centre, root, tip))
            if (centre - nearest).norm_sqr() < reach**2:
                s.touch[w, s.world[w].touches] = ivec2(k, f)
                s.world[w].touches += 1
            elif not s.finger[w, k].holding:
                s.face[w, f].pinched &= ~(1 << k)
