"""Impulses that keep things apart (Bridson, Fedkiw and Anderson 2002).

The grid alone would let layers cross wherever they are not level, and knows nothing of colliders.
"""

from foldline.sim1.mpm import colliders, laws, pairs, table
from foldline.sim1.mpm.state import Box, vec2, vec3
from foldline.sim1.mpm.status import Status
from foldline.sim1.runtime import ti

MOST_PASSES = 10
TOLERANCE = 1e-5  # m in a step


@ti.func
def least_parting_speed(gap: ti.f32, fastest: ti.f32, dt: ti.f32) -> ti.f32:
    """An open gap may just close in one step. An overlap is undone a tenth at a time."""
    return ti.select(gap > 0, -gap / dt, ti.min(-0.1 * gap / dt, fastest))


@ti.func
def prepare(s: ti.template(), w: ti.i32, velocities: Box, dt: ti.f32) -> None:
    """Bound how far any gap can close in this step, and empty a list of near things that could miss one."""
    low, high = velocities.low.xyz, velocities.high.xyz
    rigid = 0.0
    for k in range(s.world[w].colliders):
        collider = s.collider[w, k]
        passing = ti.max(collider.v - low, high - collider.v).norm()
        rigid = ti.max(rigid, passing + collider.spin.norm() * collider.half.norm())
    approach = dt * vec2((high - low).norm(), rigid)
    stale = s.world[w].closed + approach > s.world[w].margin
    s.world[w].closed = ti.select(stale, 0.0, s.world[w].closed) + approach
    s.world[w].approach, s.world[w].stale = approach, ti.select(stale, 1, 0)
    s.world[w].contacts = 0
    if stale[0]:
        s.world[w].pairs = 0
    if stale[1]:
        s.world[w].touches = 0


@ti.func
def detect(s: ti.template(), w: ti.i32, k: ti.i32, kind: ti.template(), dt: ti.f32) -> None:
    """Measure near thing k, a pair (kind 0) or a touch (kind 1), and list it if its gap could shut."""
    gap, contact = ti.static((pairs.measure, colliders.measure)[kind])(s, w, s.near[w, k])
    s.due[w, k] = gap + s.world[w].closed[kind] - s.world[w].approach[kind]
    if gap < s.world[w].approach[kind]:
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
    s.contact[w, k].given = s.contact[w, k].given + impulse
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
            table.stop_vertex(s, w, i, dt)
