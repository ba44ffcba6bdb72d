"""What the object meets: the table, rigid colliders, and the pins that a gripper carries."""

from foldline.sim1.mpm import geometry, laws
from foldline.sim1.mpm.controls import MAX_HANDS, Status
from foldline.sim1.mpm.state import Contact, Near, ivec4, vec3, vec4
from foldline.sim1.runtime import ti

THICKNESS = 0.04  # m


LEARNING = 0.5
_CATCHING_UP = 2.0  # m/s at the most, for a point that is taken hold of some way from its pin
_BEARING_DOWN = -0.5  # The upward part of a normal
# Pile gives way for half of a cloth's thickness. A face then resists with this: chosen, and not measured.
_SQUEEZING = 4000.0  # N/m
_SLIP_SPEED = 2.0  # m/s under a pull of twice a hand's limit, or more


@ti.func
def least_parting_speed(gap: ti.f32, fastest: ti.f32, dt: ti.f32) -> ti.f32:
    """An open gap may just close in one step. An overlap is undone a tenth at a time."""
    return ti.select(gap > 0, -gap / dt, ti.min(-0.1 * gap / dt, fastest))


@ti.func
def surface(s: ti.template(), w: ti.i32, x: vec3) -> tuple[ti.f32, vec3]:
    """How far `x` is outside the slab's nearest face (negative within), and that face's normal."""
    bounds = s.world[w].table
    distance, n = x.z, vec3(0, 0, 1)
    for axis, sign in ti.static([(0, -1), (0, 1), (1, -1), (1, 1)]):
        beyond = sign * (x[axis] - bounds[2 * axis + (sign + 1) // 2])
        if beyond > distance:
            distance, n = beyond, sign * ti.Vector.unit(3, axis, ti.f32)
    if distance < -THICKNESS - x.z:
        distance, n = -THICKNESS - x.z, vec3(0, 0, -1)
    return [distance, n]


@ti.func
def stop_vertex(s: ti.template(), w: ti.i32, i: ti.i32, dt: ti.f32) -> ti.f32:
    """Keep vertex i above the table. Gives the square of the change in its velocity."""
    x, before = s.particle[w, i].x, s.support[w, i]
    free, support = s.particle[w, i].v - before, vec3(0.0)
    if x.z + dt * free.z < s.world[w].clearance and s.world[w].has_table:
        distance, n = surface(s, w, x)
        least = least_parting_speed(distance - s.world[w].clearance, 0.2, dt)
        support = laws.coulomb(free, n, least, s.world[w].table_friction)
    s.particle[w, i].v, s.support[w, i] = free + support, support
    return (support - before).norm_sqr()


@ti.func
def outside(half: vec3, x: vec3) -> tuple[ti.f32, vec3]:
    """How far `x` is outside a box about the origin (negative within), and the way out."""
    out = x - ti.math.clamp(x, -half, half)
    distance = out.norm()
    n = out / ti.max(distance, 1e-20)
    if distance < 1e-7:
        beyond = ti.abs(x) - half
        distance = beyond.max()
        n = ti.select(beyond == distance, ti.select(x < 0, -1.0, 1.0), 0.0).normalized(1e-20)
    return [distance, n]


@ti.func
def _nearest(s: ti.template(), w: ti.i32, ids: ivec4, k: ti.i32) -> tuple[ti.f32, vec3, vec3, vec3]:
    """Collider k's gap to an element, the latter's weights, and their normal and place by k."""
    collider = s.collider[w, k]
    a, b, c = [(s.particle[w, ids[n]].x - collider.centre) @ collider.axes for n in ti.static(range(3))]
    weights, x = vec3(1, 0, 0), (a + b + c) / 3
    for _ in range(3):  # Alternating projections between two convex shapes close in on their nearest points.
        target = ti.math.clamp(x, -collider.half, collider.half)
        if ids[1] == ids[2]:
            along = geometry.along_segment(target, a, b)
            weights = vec3(1 - along, along, 0)
        else:
            weights = geometry.on_triangle(target, a, b, c)
        x = weights[0] * a + weights[1] * b + weights[2] * c
    distance, n = outside(collider.half, x)
    return [distance - collider.radius - s.world[w].clearance, weights, n, x]


@ti.func
def measure(s: ti.template(), w: ti.i32, near: Near) -> tuple[ti.f32, Contact]:
    """A touch's gap, and the contact that it would be. A hand passes through what it has pinched."""
    collider, ids = s.collider[w, near.other], near.ids
    gap, weights, n, x = _nearest(s, w, ids, near.other)
    if (s.pinched[w, ids[0]] | s.pinched[w, ids[1]] | s.pinched[w, ids[2]]) & collider.hand:
        gap = s.world[w].margin
    against = collider.v + collider.spin.cross(collider.axes @ x)
    contact = Contact(ids, vec4(weights, 0), collider.axes @ n, 0.0, against, collider.friction)
    low = (collider.centre + collider.axes @ x).z < s.world[w].clearance + 2 * s.world[w].thickness
    if gap < 0 and low and contact.normal.z < _BEARING_DOWN and s.world[w].has_table and not s.world[w].rope:
        # Cloth that is squeezed against the table has nowhere to go. It stays with the rougher of the two.
        excess = collider.friction - s.world[w].table_friction
        contact.normal, contact.against = vec3(0, 0, -1), against * ti.select(excess > 0, 1.0, 0.0)
        contact.traction = ti.max((-gap - s.world[w].clearance) * _SQUEEZING * ti.abs(excess), 1e-9)
    return [gap, contact]


@ti.func
def find_touches(s: ti.template(), w: ti.i32, e: ti.i32) -> None:
    """List the colliders near element e."""
    corners = s.element[w, e].corners
    a, b, c = [s.particle[w, corners[n]].x for n in ti.static(range(3))]
    x = (a + b + c) / 3
    size = ti.sqrt(ti.max((a - x).norm_sqr(), (b - x).norm_sqr(), (c - x).norm_sqr()))
    for k in range(s.world[w].colliders):
        collider = s.collider[w, k]
        out = ti.max(ti.abs((x - collider.centre) @ collider.axes) - collider.half, 0.0)
        reach = collider.radius + s.world[w].clearance + size
        if out.norm_sqr() < (reach + s.world[w].margin) ** 2:
            slot = int(ti.atomic_add(s.world[w].touches, 1.0))
            if slot < s.max_touches:
                s.near[w, s.max_pairs + slot] = Near(ids=ivec4(corners, corners[0]), other=k)
                s.due[w, s.max_pairs + slot] = out.norm() - reach
            else:
                s.world[w].status = Status.TANGLED.value


@ti.func
def move(s: ti.template(), w: ti.i32, k: ti.i32, dt: ti.f32) -> None:
    """Advance collider k at its steady speed and spin."""
    collider = s.collider[w, k]
    x, y, z = dt * collider.spin
    turn = ti.Matrix([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    s.collider[w, k].centre = collider.centre + dt * collider.v
    s.collider[w, k].axes = collider.axes + turn @ (collider.axes + turn @ collider.axes / 2)


@ti.func
def load_pin(s: ti.template(), w: ti.i32, k: ti.i32) -> None:
    """Apply the force that pin k has found it needs against what the grid brings it from around."""
    pin = s.pin[w, k]
    for corner in ti.static(range(3)):
        s.particle[w, pin.ids[corner]].force += vec4(pin.weights[corner] * pin.force, 0)


@ti.func
def carry_pins(s: ti.template(), w: ti.i32, dt: ti.f32) -> None:
    """Move every pin. A hand's pins give way together under any pull beyond its limit: Coulomb's law."""
    for hand in range(MAX_HANDS):
        pull, limit = vec3(0.0), 0.0
        for k in range(s.world[w].pins):
            if s.pin[w, k].hand == hand:
                pull, limit = pull + s.pin[w, k].pull - s.pin[w, k].force, s.pin[w, k].limit
        if pull.norm() > limit:
            slip = dt * _SLIP_SPEED * ti.min(pull.norm() / (limit + 1e-9) - 1, 1.0) * pull.normalized()
            s.slip[w, hand] = s.slip[w, hand] + slip
            for k in range(s.world[w].pins):
                if s.pin[w, k].hand == hand:
                    s.pin[w, k].x = s.pin[w, k].x + slip
    for k in range(s.world[w].pins):
        _carry_pin(s, w, k, dt)


@ti.func
def _carry_pin(s: ti.template(), w: ti.i32, k: ti.i32, dt: ti.f32) -> None:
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
    steady = pin.v
    if s.world[w].has_table and surface(s, w, x)[1].z > 0 and not pin.couple:
        # A finger that presses on the table does not take the object into it.
        least = (s.world[w].clearance + 5e-4 - x.z) * 0.1 / dt
        wanted.z, steady.z = ti.max(wanted.z, least), ti.max(steady.z, ti.min(least, 0.0))
    impulse = (wanted - v) / mobility
    if pin.couple:
        along = x.normalized(1e-20)
        impulse, steady = impulse - impulse.dot(along) * along, v
        impulse *= ti.min(1.0, pin.limit * dt * ti.rsqrt(impulse.norm_sqr() + 1e-30))
    for corner in ti.static(range(3)):
        i = pin.ids[corner]
        s.particle[w, i].v += pin.weights[corner] / s.particle[w, i].mass * impulse
    # Not what makes up for its distance: against a contact, that would grow until it crossed the layers.
    s.pin[w, k].force = pin.force + LEARNING * (steady - v) / (mobility * dt)
    s.pin[w, k].x = pin.x + dt * pin.v
    if pin.grips:
        e = pin.ids[0]
        s.segment[w, e].spin, s.segment[w, e].torque = pin.spin.dot(s.segment[w, e].tangent), 0.0
