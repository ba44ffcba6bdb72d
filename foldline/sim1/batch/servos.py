"""An arm's dynamics, as `rigs.Servos` has MuJoCo compute them. Tests hold the two together.

Forces and inertia are by recursive Newton-Euler and composite bodies (Featherstone 2008). Joint limits and
the table are MuJoCo's soft constraints (Todorov 2014), and damping is implicit. Servos take up the arm's
weight.
"""

from foldline.sim1.batch.state import HISTORY
from foldline.sim1.mpm.state import mat3, vec3
from foldline.sim1.rigs.rig import TABLE_ALLOWANCE, TABLE_RESPONSE
from foldline.sim1.rigs.servos import LONGEST_STEP
from foldline.sim1.runtime import ti

_LIMIT_RESPONSE = 0.02  # s
_MOST_PASSES = 30
_CONVERGED = 1e-3  # m/s² or rad/s²


@ti.func
def steps_in(duration: ti.f32) -> ti.i32:
    """How many steps the servos take in a tick."""
    return int(ti.ceil(duration * (1 / LONGEST_STEP) - 1e-4))


@ti.func
def pose(a: ti.template(), w: ti.i32, arm: ti.i32) -> None:
    """Forward kinematics for each link's `at`, as a product of exponentials."""
    for j in range(a.arm[w, arm].first, a.arm[w, arm].end):
        parent, axis, anchor = a.joint[w, j].parent, a.joint[w, j].axis, a.joint[w, j].anchor
        turn, shift = ti.Matrix.identity(ti.f32, 3), vec3(0.0)
        if parent >= 0:
            turn, shift = a.link[w, parent].turn, a.link[w, parent].shift
        way, moved = turn @ axis, a.link[w, j].at - a.joint[w, j].zero
        about, along = vec3(0.0), way
        if a.joint[w, j].slides:
            shift += moved * way
        else:
            pivot, cosine = turn @ anchor + shift, ti.cos(moved)
            x, y, z = ti.sin(moved) * axis
            own = mat3(cosine, -z, y, z, cosine, -x, -y, x, cosine) + (1 - cosine) * axis.outer_product(axis)
            turn = turn @ own
            shift, about, along = pivot - turn @ anchor, way, pivot.cross(way)
        a.link[w, j].turn, a.link[w, j].shift = turn, shift
        a.link[w, j].about, a.link[w, j].along = about, along


@ti.func
def finger_end(a: ti.template(), w: ti.i32, arm: ti.i32, end: ti.i32) -> vec3:
    """From the arm's origin, as it was last posed. The first finger's root and tip come first."""
    j = ti.select(end < 2, a.arm[w, arm].finger_joints[0], a.arm[w, arm].finger_joints[1])
    return a.link[w, j].turn @ a.finger[w, 4 * arm + end] + a.link[w, j].shift


@ti.func
def _transmit(a: ti.template(), w: ti.i32, arm: ti.i32, ago: ti.f32) -> None:
    """Move the set points, through their backlash, to what was sent `ago` s before the tick's end."""
    tick = a.control[w].ticks
    oldest = ti.max(tick - HISTORY + 2, 1)
    while tick > oldest and ago > a.sent_for[w, tick & (HISTORY - 1)]:
        ago, tick = ago - a.sent_for[w, tick & (HISTORY - 1)], tick - 1
    later, earlier = tick & (HISTORY - 1), (tick - 1) & (HISTORY - 1)
    back = ti.min(ago / a.sent_for[w, later], 1.0)
    for j in range(a.arm[w, arm].first, a.arm[w, arm].end):
        value, play = a.joint[w, j].value, a.joint[w, j].play
        sent = a.sent[w, later, value] + back * (a.sent[w, earlier, value] - a.sent[w, later, value])
        target = a.joint[w, j].offset + a.joint[w, j].scale * sent
        a.joint[w, j].set_point = ti.min(ti.max(a.joint[w, j].set_point, target - play), target + play)
        a.link[w, j].at = a.joint[w, j].q


@ti.func
def _carry_out(a: ti.template(), w: ti.i32, j: ti.i32) -> None:
    """Link j's motion and inertia, and the wrench that it needs if no joint accelerates."""
    link, parent, speed = a.link[w, j], a.joint[w, j].parent, a.joint[w, j].v
    spin, velocity, spin_rate, acceleration = vec3(0.0), vec3(0.0), vec3(0.0), vec3(0.0)
    if parent >= 0:
        spin, velocity = a.link[w, parent].spin, a.link[w, parent].velocity
        spin_rate, acceleration = a.link[w, parent].spin_rate, a.link[w, parent].acceleration
    spin_rate += speed * spin.cross(link.about)
    acceleration += speed * (spin.cross(link.along) + velocity.cross(link.about))
    spin, velocity = spin + speed * link.about, velocity + speed * link.along
    mass, centre = a.joint[w, j].mass, link.turn @ a.joint[w, j].centre + link.shift
    moment, inertia = mass * centre, link.turn @ a.joint[w, j].inertia @ link.turn.transpose()
    inertia += moment.dot(centre) * ti.Matrix.identity(ti.f32, 3) - moment.outer_product(centre)
    angular, linear = inertia @ spin + moment.cross(velocity), mass * velocity + spin.cross(moment)
    torque = inertia @ spin_rate + moment.cross(acceleration) + spin.cross(angular) + velocity.cross(linear)
    a.link[w, j].spin, a.link[w, j].velocity = spin, velocity
    a.link[w, j].spin_rate, a.link[w, j].acceleration = spin_rate, acceleration
    a.link[w, j].mass, a.link[w, j].moment, a.link[w, j].inertia = mass, moment, inertia
    a.link[w, j].torque = torque
    a.link[w, j].force = mass * acceleration + spin_rate.cross(moment) + spin.cross(linear)


@ti.func
def _carry_in(a: ti.template(), w: ti.i32, j: ti.i32, first: ti.i32) -> None:
    """Joint j's row of the mass matrix and the force on it. Its parent takes on what it carries."""
    link, joint = a.link[w, j], a.joint[w, j]
    angular = link.inertia @ link.about + link.moment.cross(link.along)
    linear = link.mass * link.along + link.about.cross(link.moment)
    ancestor = j
    for k in range(j - first + 1):
        entry = 0.0
        if j - k == ancestor:
            entry = a.link[w, ancestor].about.dot(angular) + a.link[w, ancestor].along.dot(linear)
            ancestor = a.joint[w, ancestor].parent
        a.mass_matrix[w, j, j - k - first] = entry + ti.select(k == 0, joint.armature, 0.0)
    aim = ti.min(ti.max(joint.set_point, joint.range[0]), joint.range[1])
    wanted = joint.gains[0] * (aim - joint.q) - joint.gains[1] * joint.v
    servo = ti.min(ti.max(wanted, joint.servo_force[0]), joint.servo_force[1])
    drive = ti.min(ti.max(servo, joint.joint_force[0]), joint.joint_force[1])
    bias = link.about.dot(link.torque) + link.along.dot(link.force)
    a.row[w, 0, j] = drive - joint.damping * joint.v - bias
    a.link[w, j].damping = joint.damping + ti.select(servo == wanted, joint.gains[1], 0.0)
    if joint.parent >= 0:
        up = a.link[w, joint.parent]
        a.link[w, joint.parent].mass = up.mass + link.mass
        a.link[w, joint.parent].moment = up.moment + link.moment
        a.link[w, joint.parent].inertia = up.inertia + link.inertia
        a.link[w, joint.parent].torque = up.torque + link.torque
        a.link[w, joint.parent].force = up.force + link.force


@ti.func
def _list_constraints(s: ti.template(), a: ti.template(), w: ti.i32, arm: ti.i32) -> ti.i32:
    """Give a row to each joint that is past a limit, and each end of a finger that is in the table."""
    own, count = a.arm[w, arm], 0
    for j in range(own.first, own.end + 4):
        gap, sign, mobility, response, x, ancestor = 0.0, 0.0, 0.0, _LIMIT_RESPONSE, vec3(0.0), -1
        if j < own.end:
            below, above = a.joint[w, j].q - a.joint[w, j].range[0], a.joint[w, j].range[1] - a.joint[w, j].q
            gap, mobility = ti.min(below, above), a.joint[w, j].mobility
            sign = ti.select(below < above, 1.0, -1.0)
        else:
            x, second, response = finger_end(a, w, arm, j - own.end), j - own.end >= 2, TABLE_RESPONSE
            ancestor = ti.select(second, own.finger_joints[1], own.finger_joints[0])
            mobility = ti.select(second, own.finger_mobility[1], own.finger_mobility[0])
            at, table = x + own.origin, s.world[w].table
            if ti.min(at.x - table[0], table[1] - at.x, at.y - table[2], table[3] - at.y) > 0:
                gap = at.z - own.radius - (TABLE_ALLOWANCE - a.control[w].give)
        if gap < 0:
            count, speed = count + 1, 0.0
            for back in range(own.end - own.first):
                k = own.end - 1 - back
                entry = ti.select(k == j, sign, 0.0)
                if k == ancestor:
                    entry, ancestor = (
                        (a.link[w, k].along + a.link[w, k].about.cross(x)).z,
                        a.joint[w, k].parent,
                    )
                a.row[w, count, k], speed = entry, speed + entry * a.joint[w, k].v
            # MuJoCo's usual impedance: from 0.9 to 0.95 over the first millimetre or milliradian.
            depth = ti.min(-1e3 * gap, 1.0)
            firm = 0.9 + 0.05 * ti.select(depth < 0.5, 2 * depth * depth, 1 - 2 * (1 - depth) * (1 - depth))
            rate = 1 / (0.95 * response)
            aim = -rate * (2 * speed + rate * firm * gap)
            a.constraint[w, arm, count] = vec3(aim, (1 - firm) / firm * mobility, 0)
    return count


@ti.func
def _factorise(a: ti.template(), w: ti.i32, first: ti.i32, end: ti.i32, dt: ti.f32) -> None:
    """Cholesky's factor of the mass matrix with `dt` s of damping. Its diagonal is kept inverted."""
    for j in range(first, end):
        for k in range(first, j + 1):
            entry = a.mass_matrix[w, j, k - first]
            for i in range(k - first):
                entry -= a.factor[w, j, i] * a.factor[w, k, i]
            if k < j:
                a.factor[w, j, k - first] = entry * a.factor[w, k, k - first]
            else:
                a.factor[w, j, k - first] = 1 / ti.sqrt(entry + dt * a.link[w, j].damping)


@ti.func
def _respond(a: ti.template(), w: ti.i32, first: ti.i32, end: ti.i32, row: ti.i32) -> None:
    for j in range(first, end):
        entry = a.row[w, row, j]
        for k in range(first, j):
            entry -= a.factor[w, j, k - first] * a.response[w, row, k]
        a.response[w, row, j] = entry * a.factor[w, j, j - first]
    for back in range(end - first):
        j = end - 1 - back
        entry = a.response[w, row, j]
        for k in range(j + 1, end):
            entry -= a.factor[w, k, j - first] * a.response[w, row, k]
        a.response[w, row, j] = entry * a.factor[w, j, j - first]


@ti.func
def _constrain(a: ti.template(), w: ti.i32, arm: ti.i32, count: ti.i32) -> None:
    """Add the constraints' forces to row 0, by projected Gauss-Seidel."""
    first, end = a.arm[w, arm].first, a.arm[w, arm].end
    for _ in range(_MOST_PASSES):
        worst = 0.0
        for row in range(1, count + 1):
            aim, softness, force = a.constraint[w, arm, row]
            short, slope = aim - softness * force, softness
            for j in range(first, end):
                short -= a.row[w, row, j] * a.response[w, 0, j]
                slope += a.row[w, row, j] * a.response[w, row, j]
            change = ti.max(short / slope, -force)
            a.constraint[w, arm, row].z, worst = force + change, ti.max(worst, ti.abs(change * slope))
            for j in range(first, end):
                a.response[w, 0, j] = a.response[w, 0, j] + change * a.response[w, row, j]
                a.row[w, 0, j] = a.row[w, 0, j] + change * a.row[w, row, j]
        if worst < _CONVERGED:
            break


@ti.func
def step(s: ti.template(), a: ti.template(), w: ti.i32, arm: ti.i32) -> None:
    """Take the next of the tick's steps."""
    first, end, left = a.arm[w, arm].first, a.arm[w, arm].end, a.arm[w, arm].steps_left - 1
    dt, a.arm[w, arm].steps_left = a.tick[w].duration / steps_in(a.tick[w].duration), left
    _transmit(a, w, arm, left * dt + a.control[w].delay)
    pose(a, w, arm)
    for j in range(first, end):
        _carry_out(a, w, j)
    for back in range(end - first):
        _carry_in(a, w, end - 1 - back, first)
    count = _list_constraints(s, a, w, arm)
    for damped in range(ti.select(count > 0, 0, 1), 2):
        _factorise(a, w, first, end, damped * dt)
        for row in range(1 + count * (1 - damped)):
            _respond(a, w, first, end, row)
        if not damped:
            _constrain(a, w, arm, count)
    for j in range(first, end):
        speed = a.joint[w, j].v + dt * a.response[w, 0, j]
        a.joint[w, j].v, a.joint[w, j].q = speed, a.joint[w, j].q + dt * speed
