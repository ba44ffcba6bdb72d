"""The two ends of a substep: starting the forces, and then moving everything and checking it."""

from foldline.sim1.mpm import colliders, laws
from foldline.sim1.mpm.controls import MAX_HANDS, Status
from foldline.sim1.mpm.state import Box, vec4
from foldline.sim1.mpm.time_step import LONGEST_STRIDE
from foldline.sim1.runtime import ti

MAX_SPEED = 30.0  # m/s: nothing that an arm does to a cloth or a rope is this fast


@ti.func
def running(s: ti.template(), w: ti.i32) -> ti.i32:
    """Whether world w has a substep to take."""
    return s.world[w].steps_left > 0 and s.world[w].status == Status.RUNNING.value


@ti.func
def due_a_count(s: ti.template(), w: ti.i32) -> ti.i32:
    """Whether world w's crossings are to be counted now."""
    return s.world[w].counting != 0 and not running(s, w)


@ti.func
def schedule(s: ti.template(), w: ti.i32, seconds: ti.f32) -> None:
    """Divide `seconds` into substeps that suit how world w has just moved."""
    step = ti.min(LONGEST_STRIDE / (s.world[w].liveliness + 1e-9), s.world[w].longest_step)
    step = ti.select(step > s.world[w].shortest_step, step, s.world[w].shortest_step)
    steps = ti.ceil(seconds / step - 1e-4)
    s.world[w].steps_left, s.world[w].dt, s.world[w].liveliness = int(steps), seconds / ti.max(steps, 1), 0
    for hand in range(MAX_HANDS):
        s.slip[w, hand] = 0.0


@ti.func
def bounds(s: ti.template(), w: ti.i32, member: ti.template(), first: ti.i32, stride: ti.template()) -> Box:
    """The range of the position `x` or the velocity `v`, over every `stride`th vertex from `first`."""
    low, high = vec4(1e9), vec4(-1e9)
    for k in range(ti.raw_div(s.world[w].vertices - first + stride - 1, stride)):
        particle = s.particle[w, first + k * stride]
        value = vec4(0.0)
        if ti.static(member == "x"):
            value = vec4(particle.x, particle.mass)
        else:
            value = vec4(particle.v, particle.v_fourth)
        low, high = ti.select(value < low, value, low), ti.select(value > high, value, high)
    return Box(low, high)


@ti.func
def load_vertex(s: ti.template(), w: ti.i32, i: ti.i32, dt: ti.f32) -> None:
    """Start vertex i's force with its weight, its damping, and the table's support in the last substep."""
    support = laws.warm_start(s.support[w, i], s.world[w].warm_start * dt)
    s.support[w, i] = support
    pull = s.world[w].gravity - s.world[w].damping * s.particle[w, i].v + support * (1 / dt)
    s.particle[w, i].force = s.particle[w, i].mass * vec4(pull, 0)


@ti.func
def move_vertex(s: ti.template(), w: ti.i32, i: ti.i32, dt: ti.f32) -> None:
    """Advance vertex i, unless it has blown up."""
    colliders.stop_vertex(s, w, i, dt)
    if s.particle[w, i].v.norm_sqr() < MAX_SPEED**2:
        s.before[w, i] = s.particle[w, i].x
        s.particle[w, i].x = s.particle[w, i].x + dt * s.particle[w, i].v
    else:  # Too fast, or NaN
        s.world[w].status = Status.UNSTABLE.value


@ti.func
def finish(s: ti.template(), w: ti.i32, extent: Box, dt: ti.f32) -> None:
    """Move the colliders, and check that the object is in the workspace."""
    low, high = extent.low.xyz, extent.high.xyz
    for k in range(s.world[w].colliders):
        colliders.move(s, w, k, dt)
    if high.z < s.world[w].workspace_low.z:
        s.world[w].status = Status.FELL.value
    elif ti.max(s.world[w].workspace_low - high, low - s.world[w].workspace_high).max() > 0:
        s.world[w].status = Status.LEFT.value
    s.world[w].nodes = 0
    s.world[w].steps_left -= 1
