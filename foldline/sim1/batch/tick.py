"""The kernels of a tick, in their order.

On a GPU each world or arm has a thread, and the CPU takes them in turn.
"""

# Taichi refuses `-> None` on a kernel.
# ruff: noqa: ANN201

from foldline.sim1.batch import grips, servos
from foldline.sim1.batch.state import (
    DONE,
    HALTED,
    HISTORY,
    IDLE,
    MOVING,
    PINCH,
    SOLVING,
    Facts,
    Hand,
    Placed,
    Tick,
)
from foldline.sim1.mpm import integration, transfer
from foldline.sim1.mpm.controls import MAX_COLLIDERS, MAX_HANDS, Status
from foldline.sim1.mpm.state import Box, Collider, ivec2, vec3
from foldline.sim1.mpm.transfer import Rows
from foldline.sim1.rigs.rig import TABLE_ALLOWANCE
from foldline.sim1.runtime import ti
from foldline.sim1.touch import DOUBT

Vertices = ti.types.ndarray(ti.f32, 3)

TICK_WIDTH, FACTS_WIDTH = (transfer.record_type(struct).itemsize // 4 for struct in (Tick, Facts))
SERVO_STEPS = 6  # In a launch. Software Vulkan ends a thread that loops for much longer.

_AT_REST = 0.004  # m/s
# An object is at rest once no vertex has moved so far for so long. Contacts may still make it quiver.
_REST_REACH, _REST_TIME = 3e-4, 0.1 - 1e-5  # m, s
_NEAR = 0.015  # m from a link to the object's bounding box, beyond what either may move in a tick
_PRESS = 0.002  # m into the table. A path that only grazes it may stray by less.
_CROSSING_INTERVAL = 0.1 - 1e-5  # s. Contact holds a crossing once it has formed, so none is lost between.
_FAR = 1e9


@ti.func
def _review_grips(s: ti.template(), a: ti.template(), w: ti.i32) -> ti.i32:
    """Whether a hand would take hold, which the tick must wait for."""
    control, wanted = a.control[w], 0
    for arm in range(ti.select(control.ticks == 0 or a.tick[w].crumpling, 0, control.arms)):
        if control.phase != HALTED and a.tick[w].failing >> arm & 1:
            grips.fail(a, w, arm)
        if not control.playback:
            a.arm[w, arm].wanted = grips.review(s, a, w, arm)
        wanted |= a.arm[w, arm].wanted
    for arm in range(ti.select(control.ticks == 0 or wanted, 0, control.arms)):
        grips.mark_pinched(s, a, w, arm)
    return wanted


@ti.func
def _send(a: ti.template(), w: ti.i32, rows: ti.template()) -> None:
    """Note the tick's joint targets. What a hand holds stops its fingers."""
    now, tick = a.control[w].ticks & (HISTORY - 1), a.tick[w]
    a.sent_for[w, now] = tick.duration
    for k in range(a.control[w].values):
        a.sent[w, now, k] = rows[w, TICK_WIDTH + k]
    for arm in range(a.control[w].arms):
        gripper = a.arm[w, arm].gripper
        if a.grip[w, arm].kind == PINCH:
            a.sent[w, now, gripper] = ti.max(a.sent[w, now, gripper], a.grip[w, arm].least_opening)
        a.arm[w, arm].steps_left = ti.select(tick.placed or tick.crumpling, 0, servos.steps_in(tick.duration))
        if tick.placed:
            for j in range(a.arm[w, arm].first, a.arm[w, arm].end):
                joint = a.joint[w, j]
                a.joint[w, j].q = joint.offset + joint.scale * a.sent[w, now, joint.value]


@ti.kernel
def begin(s: ti.template(), a: ti.template(), rows: Rows):
    """Start the tick in each world's row, unless the world is still in its last."""
    ti.loop_config(serialize=not s.parallel)
    for w in range(s.worlds):
        if a.control[w].phase != SOLVING:
            at = ti.Vector([w])
            transfer.fill(a.tick, Tick, at, rows, w)
            if a.tick[w].duration == 0:
                if a.control[w].phase != HALTED:
                    a.control[w].phase = IDLE
            elif _review_grips(s, a, w):
                a.control[w].phase = HALTED
            else:
                a.control[w].phase = MOVING
                _send(a, w, rows)


@ti.kernel
def drive(s: ti.template(), a: ti.template()):
    """Take up to `SERVO_STEPS` of each arm's steps."""
    ti.loop_config(serialize=not s.parallel, block_dim=32)
    for number in range(s.worlds * MAX_HANDS):
        w, arm = number // MAX_HANDS, number % MAX_HANDS
        if a.control[w].phase == MOVING and arm < a.control[w].arms:
            for _ in range(ti.min(a.arm[w, arm].steps_left, SERVO_STEPS)):
                servos.step(s, a, w, arm)


@ti.func
def _read_joints(a: ti.template(), w: ti.i32) -> None:
    for k in range(a.control[w].values):
        a.values[w, k] = 0
    for j in range(a.arm[w, a.control[w].arms - 1].end):
        joint = a.joint[w, j]
        a.values[w, joint.value] = (
            a.values[w, joint.value] + joint.share * (joint.q - joint.offset) / joint.scale
        )


@ti.func
def _place_hand(a: ti.template(), w: ti.i32, arm: ti.i32) -> ti.f32:
    """Pose the arm, and give what to add to the height of its fingers' colliders.

    Fingers at the table leave room for cloth, unless they are sent into it. They do not press it while they
    close: the grip makes that tuck.
    """
    own, before, lowest, sent = a.arm[w, arm], a.hand[w, arm], 0.0, 0.0
    last = ti.max(a.control[w].ticks - 1, 0) & (HISTORY - 1)
    for present in range(2):
        for j in range(own.first, own.end):
            value = ti.select(present, a.values[w, a.joint[w, j].value], a.sent[w, last, a.joint[w, j].value])
            a.link[w, j].at = a.joint[w, j].offset + a.joint[w, j].scale * value
        servos.pose(a, w, arm)
        sent, lowest = lowest, _FAR
        for end in range(4):
            a.finger_now[w, 4 * arm + end] = servos.finger_end(a, w, arm, end) + own.origin
            lowest = ti.min(lowest, a.finger_now[w, 4 * arm + end].z - own.radius)
    given = ti.min(ti.max(TABLE_ALLOWANCE - lowest, 0.0), a.control[w].give)
    for end in range(4):
        a.finger_now[w, 4 * arm + end].z = a.finger_now[w, 4 * arm + end].z + given
    turn, height = a.link[w, own.wrist].turn, lowest + given
    pinch = turn @ own.pinch + a.link[w, own.wrist].shift + own.origin + vec3(0, 0, given)
    gap = (a.finger_now[w, 4 * arm + 1] - a.finger_now[w, 4 * arm + 3]).norm() - 2 * own.radius
    a.hand_before[w, arm], a.hand[w, arm] = before, Hand(turn @ own.pinch_turn, pinch, gap, given)
    presses = sent < -_PRESS and ti.abs(gap - before.gap) < _AT_REST * a.tick[w].duration
    rise = ti.select(presses, -height, ti.max(TABLE_ALLOWANCE - height, 0.0))
    return ti.select(height > 1.1 * TABLE_ALLOWANCE, 0.0, rise)


@ti.func
def _place_shape(a: ti.template(), w: ti.i32, k: ti.i32, rises: ti.template(), extent: Box) -> ti.i32:
    """Make shape k a collider that moves to its new place, and give whether it could disturb the object."""
    shape, before, duration = a.shape[w, k], a.placed[w, k], a.tick[w].duration
    centre, axes = shape.centre, shape.axes
    if shape.joint >= 0:
        turn = a.link[w, shape.joint].turn
        centre, axes = turn @ centre + a.link[w, shape.joint].shift, turn @ axes
    if shape.arm >= 0:
        centre += a.arm[w, shape.arm].origin + vec3(0, 0, a.hand[w, shape.arm].given)
    v, spin = (centre - before.centre) / duration, grips.spin_between(before.axes, axes) / duration
    start = before.centre + vec3(0, 0, rises[0] * (shape.hand & 1) + rises[1] * (shape.hand >> 1))
    a.collider[w, k] = Collider(
        start, before.axes, shape.half, shape.radius, v, spin, shape.friction, shape.hand
    )
    reach = ti.abs(before.axes) @ shape.half + shape.radius
    room = ti.max(extent.low.xyz - start - reach, start - reach - extent.high.xyz).max()
    room -= duration * (v.norm() + a.control[w].speed)
    if shape.arm < 0:
        room = -_FAR
    elif a.control[w].playback and not shape.hand and start.z - reach.z <= DOUBT:
        room = _FAR  # A fitted link that is this low would crush the object against the table.
    a.placed[w, k] = Placed(centre, axes, room)
    return room < _NEAR and (shape.hand != 0 or v.norm() > _AT_REST)


@ti.func
def _set_colliders(s: ti.template(), a: ti.template(), w: ti.i32) -> None:
    """Give the solver those that are near, or the nearest of them."""
    near, count = _NEAR, MAX_COLLIDERS + 1
    while count > MAX_COLLIDERS:
        farthest, count = -_FAR, 0
        for k in range(ti.select(a.tick[w].crumpling, 0, a.control[w].shapes)):
            if a.placed[w, k].room < near:
                if count < MAX_COLLIDERS:
                    s.collider[w, count] = a.collider[w, k]
                farthest, count = ti.max(farthest, a.placed[w, k].room), count + 1
        near = farthest
    s.world[w].colliders, s.world[w].good_until[1] = count, -1


@ti.kernel
def engage(s: ti.template(), a: ti.template()):
    """Turn the arms' motion into colliders and pins, and schedule the solver's substeps."""
    ti.loop_config(serialize=not s.parallel, block_dim=32)
    for w in range(s.worlds):
        control = a.control[w]
        if control.phase == MOVING:
            _read_joints(a, w)
            rises, near, extent = ti.math.vec2(0.0), 0, integration.bounds(s, w, "x", 0, 1)
            for arm in range(control.arms):
                rises = ti.select(ivec2(0, 1) == arm, _place_hand(a, w, arm), rises)
            for k in range(control.shapes):
                near |= _place_shape(a, w, k, rises, extent)
            if control.playback:
                near = a.grip[w, 0].holds + a.grip[w, 1].holds > 0 or (near and extent.high.z > DOUBT)
            a.control[w].phase, a.control[w].ticks = DONE, control.ticks + 1
            # An object that is at rest and that nothing is about to touch is not simulated.
            # Never in part: a frozen part would hold on where the table's friction lets the real one slide.
            asleep = control.rested >= _REST_TIME and not near and a.tick[w].pushed == 0
            if control.ticks > 0 and not asleep and s.world[w].status == Status.RUNNING.value:
                for i in range(ti.select(control.rested == 0, s.world[w].vertices, 0)):
                    a.resting_at[w, i] = s.particle[w, i].x
                _set_colliders(s, a, w)
                if control.playback:
                    grips.ease(a, w)
                grips.set_pins(s, a, w)
                integration.schedule(s, w, a.tick[w].duration)
                a.control[w].phase, a.control[w].substeps = SOLVING, s.world[w].steps_left


@ti.kernel
def observe(s: ti.template(), a: ti.template()):
    """End the tick of each world that has taken its substeps."""
    ti.loop_config(serialize=not s.parallel, block_dim=32)
    for w in range(s.worlds):
        control, tick = a.control[w], a.tick[w]
        if control.phase == SOLVING and not integration.running(s, w):
            fastest, farthest = 0.0, 0.0
            for i in range(s.world[w].vertices):
                fastest = ti.max(fastest, s.particle[w, i].v.norm_sqr())
                farthest = ti.max(farthest, (s.particle[w, i].x - a.resting_at[w, i]).norm_sqr())
            # What hangs still from a recorded hand must fall when it is let go.
            hanging = control.playback and a.grip[w, 0].holds + a.grip[w, 1].holds > 0
            a.control[w].rested = ti.select(
                farthest < _REST_REACH**2 and not hanging, control.rested + tick.duration, 0.0
            )
            a.control[w].phase, a.control[w].speed = DONE, ti.sqrt(fastest)
            a.control[w].uncounted = control.uncounted + tick.duration
            for arm in range(control.arms):
                grips.slide(s, a, w, arm)
        ending = tick.last or (tick.settling and a.control[w].rested >= _REST_TIME)
        due = a.control[w].uncounted > ti.select(ending, 0.0, _CROSSING_INTERVAL)
        if a.control[w].phase == DONE and due and s.world[w].status == Status.RUNNING.value:
            s.world[w].counting, a.control[w].uncounted = 1, 0


@ti.kernel
def report(s: ti.template(), a: ti.template(), rows: Rows, vertices: Vertices):
    """Fill each world's row of `Facts` and joint values, and its vertices."""
    ti.loop_config(serialize=not s.parallel)
    for w in range(s.worlds):
        control, least = a.control[w], _FAR
        for arm in range(control.arms):
            for i in range(s.world[w].vertices):
                least = ti.min(least, (s.particle[w, i].x - a.hand[w, arm].pinch).norm_sqr())
        a.control[w].crossings = ti.max(control.crossings, s.world[w].crossings)
        a.facts[w] = Facts(
            phase=control.phase,
            status=s.world[w].status,
            at_rest=ti.select(control.rested >= _REST_TIME, 1, 0),
            crossings=a.control[w].crossings,
            substeps=ti.select(control.phase == SOLVING, s.world[w].steps_left, control.substeps),
            slipped=control.slipped,
            clearance=ti.sqrt(least),
            held=ivec2(a.grip[w, 0].kind, a.grip[w, 1].kind),
            wanted=ivec2(a.arm[w, 0].wanted, a.arm[w, 1].wanted),
        )
        at = ti.Vector([w])
        transfer.read(a.facts, Facts, at, rows, w)
        for k in range(control.values):
            rows[w, FACTS_WIDTH + k] = a.values[w, k]
    ti.loop_config(serialize=not s.parallel)
    for w, i in ti.ndrange(s.worlds, vertices.shape[1]):
        for axis in ti.static(range(3)):
            vertices[w, i, axis] = s.particle[w, i].x[axis]
