"""Impulses that keep things apart (Bridson, Fedkiw and Anderson 2002).

The grid alone would let layers cross wherever they are not level, and knows nothing of colliders.
"""

from foldline.sim1.mpm import colliders, laws, pairs
from foldline.sim1.mpm.controls import Status
from foldline.sim1.mpm.state import Box, Contact, vec2, vec3
from foldline.sim1.mpm.time_step import CONTACT_WEIGHT
from foldline.sim1.runtime import ti

MOST_PASSES = 10
TOLERANCE = 1e-5  # m in a step
SLACK = 0.25  # Of the most by which any gap can close in a step


@ti.func
def least_parting_speed(gap: ti.f32, fastest: ti.f32, dt: ti.f32) -> ti.f32:
    """An open gap may just close in one step. An overlap is undone a tenth at a time."""
    return ti.select(gap > 0, -gap / dt, ti.min(-0.1 * gap / dt, fastest))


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
    s.world[w].approach, s.world[w].contacts = approach, 0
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
def detect_pair(s: ti.template(), w: ti.i32, k: ti.i32, dt: ti.f32) -> None:
    """List pair k if it will end the step nearly shut. Other contacts' impulses may shut it the rest."""
    near, approach = s.near[w, k], s.world[w].approach[0]
    gap = pairs.gap_ahead(s, w, near, dt)
    if gap < SLACK * approach:
        gap, contact = pairs.measure(s, w, near)
        s.near[w, k].axis, near.axis = contact.normal, contact.normal
        if pairs.gap_ahead(s, w, near, dt) < SLACK * approach:
            _list(s, w, contact, gap, dt)
    s.due[w, k] = gap + s.world[w].closed[0] - approach


@ti.func
def detect_touch(s: ti.template(), w: ti.i32, k: ti.i32, dt: ti.f32) -> None:
    """List touch k if its gap could shut."""
    gap, contact = colliders.measure(s, w, s.near[w, k])
    s.due[w, k] = gap + s.world[w].closed[1] - s.world[w].approach[1]
    if gap < s.world[w].approach[1]:
        _list(s, w, contact, gap, dt)


@ti.func
def _list(s: ti.template(), w: ti.i32, contact: Contact, gap: ti.f32, dt: ti.f32) -> None:
    contact.least = least_parting_speed(gap, s.world[w].parting_speed, dt)
    for corner in ti.static(range(4)):
        contact.mobility += contact.weights[corner] ** 2 / s.particle[w, contact.ids[corner]].mass
    slot = int(ti.atomic_add(s.world[w].contacts, 1.0))
    if slot < s.max_contacts:
        s.contact[w, slot] = contact
    else:
        s.world[w].status = Status.TANGLED.value


@ti.func
def correction(s: ti.template(), w: ti.i32, k: ti.i32) -> vec3:
    """The change to contact k's impulse that would satisfy it, if the others stayed as they are.

    An impulse can be taken back. Friction that only added up would do work, and walk a knot along a rope.
    """
    contact = s.contact[w, k]
    relative = -contact.against - contact.mobility * contact.given
    for corner in ti.static(range(4)):
        relative += contact.weights[corner] * s.particle[w, contact.ids[corner]].v
    change = laws.coulomb(relative, contact.normal, contact.least, contact.friction)
    return change / contact.mobility - contact.given


@ti.func
def strike(s: ti.template(), w: ti.i32, k: ti.i32, impulse: vec3) -> None:
    """Share an impulse among contact k's vertices."""
    given = s.contact[w, k].given + impulse
    s.contact[w, k].given = given
    hurry = CONTACT_WEIGHT * s.contact[w, k].mobility * given.dot(s.contact[w, k].normal)
    if hurry > s.world[w].liveliness:  # On a GPU, losing this race only understates it a little.
        s.world[w].liveliness = hurry
    for corner in ti.static(range(4)):
        i = s.contact[w, k].ids[corner]
        s.particle[w, i].v += s.contact[w, k].weights[corner] / s.particle[w, i].mass * impulse


@ti.func
def solve_in_turn(s: ti.template(), w: ti.i32, dt: ti.f32) -> None:
    """Gauss-Seidel passes over the contacts, until they are nearly satisfied."""
    for _ in range(MOST_PASSES):
        worst = 0.0
        for k in range(ti.min(int(s.world[w].contacts), s.max_contacts)):
            impulse = correction(s, w, k)
            if impulse.norm_sqr() > 0:
                strike(s, w, k, impulse)
                worst = ti.max(worst, impulse.norm_sqr() * s.contact[w, k].mobility ** 2)
        if worst * dt**2 < TOLERANCE**2:
            break
        for i in range(s.world[w].vertices):
            colliders.stop_vertex(s, w, i, dt)
