"""What hands do in every tick with what they hold. `grasp.py` and `touch.py` choose the holds."""

from foldline.sim1.batch.state import GRASP, MAX_HOLDS, NOTHING, PINCH, PRESS, Hand
from foldline.sim1.grasp import GIVE, PAD_LENGTH, RELEASE
from foldline.sim1.mpm import geometry, transfer
from foldline.sim1.mpm.state import Pin, ivec3, mat3, vec3
from foldline.sim1.runtime import ti
from foldline.sim1.touch import DOUBT

_DRAW_IN_SPEED = 0.05  # m/s at which a held point slides in between the pads
_MARKED = 4  # A bit of `pinched` that no hand has


@ti.func
def spin_between(before: mat3, after: mat3) -> vec3:
    """The rotation vector that takes one rotation matrix to another nearby."""
    turn = after @ before.transpose()
    return 0.5 * vec3(turn[2, 1] - turn[1, 2], turn[0, 2] - turn[2, 0], turn[1, 0] - turn[0, 1])


@ti.func
def _let_go(a: ti.template(), w: ti.i32, arm: ti.i32, kind: ti.i32) -> None:
    if a.grip[w, arm].kind == kind:
        a.grip[w, arm].kind, a.grip[w, arm].holds = NOTHING, 0
        a.grip[w, arm].least_gap = 0


@ti.func
def fail(a: ti.template(), w: ti.i32, arm: ti.i32) -> None:
    """Drop what is pinched or, if that is nothing, take nothing at the next closing."""
    a.arm[w, arm].missing = ti.select(a.grip[w, arm].kind == PINCH, 0, 1)
    _let_go(a, w, arm, PINCH)


@ti.func
def review(s: ti.template(), a: ti.template(), w: ti.i32, arm: ti.i32) -> ti.i32:
    """Let go, or give what the hand would now take. Fingers that are already closed take nothing."""
    own, hand, wanted = a.arm[w, arm], a.hand[w, arm], NOTHING
    if hand.gap > ti.max(own.closed_gap, a.grip[w, arm].least_gap) + RELEASE:
        a.arm[w, arm].closed = 0
        _let_go(a, w, arm, PINCH)
    elif hand.gap < own.closed_gap and not own.closed:
        a.arm[w, arm].closed, a.arm[w, arm].missing = 1, 0
        wanted = ti.select(own.missing, NOTHING, PINCH)
    if a.control[w].presses and wanted == NOTHING:
        top, reach = -1e9, a.control[w].spacing + own.radius
        for i in range(s.world[w].vertices):
            if (s.particle[w, i].x - hand.pinch).xy.norm() < reach:
                top = ti.max(top, s.particle[w, i].x.z)
        bears = hand.pinch.z - own.radius - top < (1 + own.pressing) * GIVE and a.grip[w, arm].kind != PINCH
        a.arm[w, arm].pressing = ti.select(bears, 1, 0)
        if not bears:
            _let_go(a, w, arm, PRESS)
        elif not own.pressing:
            wanted = PRESS
    return wanted


@ti.func
def _spread(s: ti.template(), w: ti.i32, bit: ti.i32) -> None:
    """Give the bit to every corner of a face that has it at one."""
    for f in range(s.world[w].elements):
        i, j, k = s.element[w, f].corners
        if (s.pinched[w, i] | s.pinched[w, j] | s.pinched[w, k]) & bit:
            for corner in ti.static((i, j, k)):
                s.pinched[w, corner] = s.pinched[w, corner] | _MARKED
    for i in range(s.world[w].vertices):
        if s.pinched[w, i] & _MARKED:
            s.pinched[w, i] = (s.pinched[w, i] ^ _MARKED) | bit


@ti.func
def _to_fingers(a: ti.template(), w: ti.i32, arm: ti.i32, x: vec3) -> ti.f32:
    least = 1e9
    for finger in range(2):
        root, tip = a.finger_now[w, 4 * arm + 2 * finger], a.finger_now[w, 4 * arm + 2 * finger + 1]
        least = ti.min(least, (x - root - geometry.along_segment(x, root, tip) * (tip - root)).norm())
    return least


@ti.func
def mark_pinched(s: ti.template(), a: ti.template(), w: ti.i32, arm: ti.i32) -> None:
    """Mark the vertices that would really be squashed between the fingers, which therefore do not push them.

    Fingers that are still through the cloth pass through it as they open, until they are clear. A recorded
    hand also passes through whatever lies low.
    """
    control, own, grip, bit = a.control[w], a.arm[w, arm], a.grip[w, arm], 1 << arm
    opening = own.passing and grip.kind != PINCH and not control.playback
    for _ in range(ti.select(opening and not s.world[w].rope, 2, 0)):
        _spread(s, w, bit)
    if opening or own.pressing or grip.fresh or control.playback:
        clear, passing = own.radius + control.cord + control.spacing * (1 + 0.5 * control.playback), 0
        for i in range(s.world[w].vertices):
            x, pinched = s.particle[w, i].x, s.pinched[w, i] & bit != 0
            away = _to_fingers(a, w, arm, x)
            if control.playback:
                pinched = x.z < DOUBT or (away < clear and (pinched or grip.holds > 0))
            elif opening:
                pinched = pinched and away < clear
            pinched = pinched or (own.pressing != 0 and away < PAD_LENGTH + own.radius)
            for k in range(ti.select(control.playback or (grip.fresh and grip.kind == PINCH), grip.holds, 0)):
                hold, at = a.hold[w, arm * MAX_HOLDS + k], vec3(0.0)
                for corner in ti.static(range(3)):
                    at += hold.weights[corner] * s.particle[w, hold.corners[corner]].x
                if (
                    not hold.couple
                    and (x - at).norm() < PAD_LENGTH + control.spacing * (1 + control.playback) / 2
                ):
                    pinched = True
            s.pinched[w, i] = (s.pinched[w, i] & ~bit) | ti.select(pinched, bit, 0)
            passing |= ti.select(pinched, 1, 0)
        a.arm[w, arm].passing, a.grip[w, arm].fresh = passing, 0


@ti.func
def _frame(a: ti.template(), w: ti.i32, arm: ti.i32, hand: Hand) -> tuple[mat3, vec3]:
    """What the held points are fixed in. For a press it stays on the table, and level."""
    turn, origin = hand.turn, hand.pinch
    if a.grip[w, arm].kind == PRESS:
        since = turn @ a.grip[w, arm].first_turn.transpose()
        cosine, sine, _ = vec3(since[0, 0] + since[1, 1], since[1, 0] - since[0, 1], 0).normalized(1e-20)
        turn, origin.z = mat3(cosine, -sine, 0, sine, cosine, 0, 0, 0, 1), 0.0
    return [turn, origin + a.grip[w, arm].error]


@ti.func
def ease(a: ti.template(), w: ti.i32) -> None:
    """Have two recorded hands give way if they would stretch what is between them.

    Real hands stop when it is taut, so the excess is an error in the fitted hands or the fitted object.
    """
    if a.grip[w, 0].holds > 0 and a.grip[w, 1].holds > 0:
        between = vec3(0.0)
        for arm in range(2):
            grip, pinch = a.grip[w, arm], a.hand[w, arm].pinch
            between += (2 * arm - 1) * (pinch * vec3(1, 1, ti.select(grip.kind == GRASP, 1, 0)) + grip.error)
        a.apart[w, 1] = ti.min(a.apart[w, 1], ti.max(a.apart[w, 0], between.norm()))
        excess = between * ti.max(1 - a.apart[w, 1] / (between.norm() + 1e-12), 0.0) / 2
        a.grip[w, 0].error, a.grip[w, 1].error = a.grip[w, 0].error + excess, a.grip[w, 1].error - excess


@ti.func
def set_pins(s: ti.template(), a: ti.template(), w: ti.i32) -> None:
    """Pins that take the held points along with their hands, and the pushed ones with the push."""
    tick, count = a.tick[w], 0
    for arm in range(a.control[w].arms + 1):
        pushing, slot = arm == a.control[w].arms, ti.min(arm, a.control[w].arms - 1)
        grip = a.grip[w, slot]
        before, start = _frame(a, w, slot, a.hand_before[w, slot])
        after, end = _frame(a, w, slot, a.hand[w, slot])
        step = grip.drawn_in * ti.min(1.0, _DRAW_IN_SPEED * tick.duration / (grip.drawn_in.norm() + 1e-12))
        if not pushing:
            a.grip[w, slot].drawn_in = grip.drawn_in - step
        for k in range(ti.select(pushing, tick.pushed, grip.holds)):
            pin, old = Pin(weights=vec3(1, 0, 0), v=tick.push, hand=-1), s.pin[w, count]
            if pushing:
                pin.ids = ivec3(a.pushed[w, k])
                pin.x = ti.select(tick.crumpling, tick.push_from, s.particle[w, a.pushed[w, k]].x)
            else:
                hold = a.hold[w, arm * MAX_HOLDS + k]
                point = 1 - hold.couple
                place = hold.place + point * step
                a.hold[w, arm * MAX_HOLDS + k].place = place
                pin.ids, pin.weights, pin.x = hold.corners, hold.weights, before @ hold.place + point * start
                pin.v = (after @ place + point * end - pin.x) / tick.duration
                pin.spin, pin.grips = spin_between(before, after) / tick.duration, s.world[w].rope
                pin.hand = ti.select(grip.kind == PINCH and point, arm, -1)
                pin.limit, pin.couple = hold.limit, hold.couple
            s.pin[w, count] = pin
            transfer.keep_force(s, w, count, old)
            count += 1
    s.world[w].pins = count


@ti.func
def slide(s: ti.template(), a: ti.template(), w: ti.i32, arm: ti.i32) -> None:
    """Let what is pinched slip as far as its pins gave way, and drop it once it has all gone."""
    slip = s.slip[w, arm]
    if a.grip[w, arm].kind == PINCH and slip.norm_sqr() > 0:
        a.grip[w, arm].bite = a.grip[w, arm].bite - slip.norm()
        for k in range(arm * MAX_HOLDS, arm * MAX_HOLDS + a.grip[w, arm].holds):
            a.hold[w, k].place = a.hold[w, k].place + (1 - a.hold[w, k].couple) * (slip @ a.hand[w, arm].turn)
        if a.grip[w, arm].bite < 0:
            a.control[w].slipped = 1
            _let_go(a, w, arm, PINCH)
