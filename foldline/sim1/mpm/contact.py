"""Impulses that keep things apart (Bridson, Fedkiw and Anderson 2002)."""

from foldline.sim1.mpm import colliders, laws, pairs
from foldline.sim1.mpm.controls import Status
from foldline.sim1.mpm.state import Box, Contact, add, vec2, vec3, vec4
from foldline.sim1.mpm.time_step import CONTACT_WEIGHT
from foldline.sim1.runtime import ti

MOST_PASSES = 40  # A vertex that is drawn into a fold is wedged there, and takes most of them.
MOST_CHANGE = 4.0  # m/s that one contact gives a cloth. Contacts that cannot all be met would have no end.
TOLERANCE = 1e-5  # m in a step
SLACK = 0.25  # Of the most by which any gap can close in a step
_UNCROSSING_SPEED = 1.0  # m/s
_DEEP = 0.4  # Of the distance that a pair keeps
_BEARING = -1.0  # In `due`, for a pair whose force was carried over


@ti.func
def carry_over(s: ti.template(), w: ti.i32, k: ti.i32, dt: ti.f32) -> None:
    """Start this substep with the force that contact k bore in the last.

    The stages and the grid then feel it, and a stack at rest needs one pass however high it is.
    """
    contact = s.contact[w, k]
    if contact.pair < s.max_pairs and contact.given.norm_sqr() > 0:
        change = laws.warm_start(contact.mobility * contact.given, s.world[w].warm_start * dt)
        force = change / (contact.mobility * dt)
        s.bearing[w, contact.pair], s.due[w, contact.pair] = force, _BEARING
        for corner in ti.static(range(4)):
            add(s, s.particle[w, contact.ids[corner]].force, contact.weights[corner] * vec4(force, 0))


@ti.func
def look_ahead(s: ti.template(), w: ti.i32, i: ti.i32, dt: ti.f32) -> None:
    """Stop vertex i at the table, and note where it will be if it meets nothing else."""
    colliders.stop_vertex(s, w, i, dt)
    s.ahead[w, i], s.stirred[w, i] = vec4(s.particle[w, i].x + dt * s.particle[w, i].v, 0), 0


@ti.func
def prepare(s: ti.template(), w: ti.i32, velocities: Box, dt: ti.f32) -> None:
    """Bound how far any gap can close in this step, and mark a list of near things that could miss one."""
    low, high = velocities.low.xyz, velocities.high.xyz
    rigid = 0.0
    for k in range(s.world[w].colliders):
        collider = s.collider[w, k]
        passing = ti.max(collider.v - low, high - collider.v).norm()
        rigid = ti.max(rigid, passing + collider.spin.norm() * collider.half.norm())
    approach = dt * vec2((high - low).norm(), rigid)
    s.world[w].closed = s.world[w].closed + approach
    s.world[w].approach, s.world[w].contacts, s.world[w].newly_bent = approach, 0, 0
    s.world[w].liveliness = ti.max(s.world[w].liveliness, (high - low).norm())
    s.world[w].stale = ti.select(s.world[w].closed > s.world[w].good_until, 1, 0)
    if s.world[w].stale[1]:
        s.world[w].touches, s.world[w].closed[1], s.world[w].good_until[1] = 0, approach[1], s.world[w].margin


@ti.func
def review_pairs(s: ti.template(), w: ti.i32, drift: ti.f32) -> None:
    """Keep the pairs if near parts have moved by only `drift` against each other, or else empty the list.

    Layers that are carried together then keep their pairs, however fast they go.
    """
    approach, margin = s.world[w].approach[0], s.world[w].margin
    if drift + 2 * approach < margin:
        s.world[w].stale[0] = 0
        s.world[w].good_until[0] = s.world[w].closed[0] - approach + margin - drift
    else:
        s.world[w].pairs, s.world[w].closed[0], s.world[w].good_until[0] = 0, approach, margin


@ti.func
def account(s: ti.template(), w: ti.i32, velocities: Box, dt: ti.f32) -> None:
    """Replace the step's bound by how far gaps did close. Contact has taken out the fastest motion."""
    s.world[w].closed[0] += dt * (velocities.high - velocities.low).xyz.norm() - s.world[w].approach[0]


@ti.func
def _slack(s: ti.template(), w: ti.i32) -> ti.f32:
    """The gap that other contacts' impulses may yet shut in this step."""
    return SLACK * ti.min(s.world[w].approach[0], ti.select(s.world[w].rope, 1.0, s.world[w].thickness))


@ti.func
def screen_pair(s: ti.template(), w: ti.i32, k: ti.i32) -> ti.i32:
    """Whether pair k, which is due, bears a load or may end the step nearly shut."""
    gap, bearing = pairs.gap_ahead(s, w, s.near[w, k]), s.due[w, k] == _BEARING
    s.due[w, k] = gap + s.world[w].closed[0] - s.world[w].approach[0]
    return ti.select(gap < _slack(s, w), 1, 0) | ti.select(bearing, 1, 0)


@ti.func
def detect_pair(s: ti.template(), w: ti.i32, k: ti.i32, dt: ti.f32) -> None:
    """Measure pair k, which has passed the screen, and list it if that was right."""
    near = s.near[w, k]
    gap, contact = pairs.measure(s, w, near)
    s.near[w, k].axis, near.axis, contact.given = contact.normal, contact.normal, dt * s.bearing[w, k]
    if contact.given.norm_sqr() > 0 or (
        pairs.gap_ahead(s, w, near) < _slack(s, w) and not pairs.is_shared(near, contact.weights)
    ):
        s.bearing[w, k] = vec3(0.0)
        _list(s, w, k, contact, gap, dt)
    s.due[w, k] = gap + s.world[w].closed[0] - s.world[w].approach[0]


@ti.func
def detect_touch(s: ti.template(), w: ti.i32, k: ti.i32, dt: ti.f32) -> None:
    """List touch k if its gap could shut."""
    gap, contact = colliders.measure(s, w, s.near[w, k])
    s.due[w, k] = gap + s.world[w].closed[1] - s.world[w].approach[1]
    if gap < s.world[w].approach[1]:
        _list(s, w, k, contact, gap, dt)


@ti.func
def _list(s: ti.template(), w: ti.i32, k: ti.i32, contact: Contact, gap: ti.f32, dt: ti.f32) -> None:
    contact.pair, contact.least = k, colliders.least_parting_speed(gap, s.world[w].parting_speed, dt)
    if k < s.max_pairs:  # A deep overlap is undone at once, before it is a crossing or is forgotten.
        crossed = -gap - _DEEP * pairs.kept_apart(s, w, s.near[w, k].other)
        if crossed > 0 and not s.world[w].rope:
            contact.least = ti.max(contact.least, ti.min(crossed / dt, _UNCROSSING_SPEED))
    for corner in ti.static(range(4)):
        contact.mobility += contact.weights[corner] ** 2 / s.particle[w, contact.ids[corner]].mass
    slot = int(ti.atomic_add(s.world[w].contacts, 1.0))
    if slot < s.max_contacts:
        s.contact[w, slot] = contact
    else:
        s.world[w].status = Status.TANGLED.value


@ti.func
def correction(s: ti.template(), w: ti.i32, k: ti.i32, dt: ti.f32) -> vec3:
    """The change to contact k's impulse that would satisfy it, if the others stayed as they are.

    An impulse can be taken back. Friction that only added up would do work, and walk a knot along a rope.
    """
    contact = s.contact[w, k]
    relative = -contact.against - contact.mobility * contact.given
    for corner in ti.static(range(4)):
        relative += contact.weights[corner] * s.particle[w, contact.ids[corner]].v
    change = laws.coulomb(relative, contact.normal, contact.least, contact.friction)
    most = ti.select(s.world[w].rope, 1e9, MOST_CHANGE)
    if contact.traction > 0:
        change, most = -relative * vec3(1, 1, 0), contact.traction * dt * contact.mobility
    if change.norm_sqr() > most * most:
        change *= most / change.norm()
    return change / contact.mobility - contact.given


@ti.func
def strike(s: ti.template(), w: ti.i32, k: ti.i32, impulse: vec3) -> None:
    """Share an impulse among contact k's vertices."""
    s.contact[w, k].given = s.contact[w, k].given + impulse
    hurry = CONTACT_WEIGHT * s.contact[w, k].mobility * impulse.dot(s.contact[w, k].normal)
    if hurry > s.world[w].liveliness:  # On a GPU, losing this race only understates it a little.
        s.world[w].liveliness = hurry
    for corner in ti.static(range(4)):
        i = s.contact[w, k].ids[corner]
        s.particle[w, i].v += s.contact[w, k].weights[corner] / s.particle[w, i].mass * impulse


@ti.func
def solve_in_turn(s: ti.template(), w: ti.i32, dt: ti.f32) -> None:
    """Gauss-Seidel passes over the contacts. Each takes only those whose vertices the last one stirred."""
    least = (TOLERANCE / dt) ** 2
    for turn in range(MOST_PASSES):
        settled = 1
        for k in range(ti.min(int(s.world[w].contacts), s.max_contacts)):
            ids = s.contact[w, k].ids
            if ti.max(*[s.stirred[w, ids[corner]] for corner in ti.static(range(4))]) >= turn:
                impulse = correction(s, w, k, dt)
                if impulse.norm_sqr() > 0:
                    strike(s, w, k, impulse)
                    if impulse.norm_sqr() * s.contact[w, k].mobility ** 2 > least:
                        settled = 0
                        for corner in ti.static(range(4)):
                            s.stirred[w, ids[corner]] = turn + 1
        if settled:
            break
        for i in range(s.world[w].vertices):
            if s.stirred[w, i] > turn:
                colliders.stop_vertex(s, w, i, dt)
