"""The CPU schedule: each world runs serially through all of a call's substeps, in one kernel launch."""

from foldline.sim1.mpm import contact, fingers, forces, grid, pairs, table
from foldline.sim1.mpm.state import Status, vec3
from foldline.sim1.runtime import ti

MAX_SPEED = 30.0  # m/s: nothing that an arm does to a cloth is this fast
FLOOR = -0.25  # m: a cloth that is wholly below this has fallen off the table


@ti.func
def _through_grid(s: ti.template(), w: ti.i32, dt: ti.f32) -> None:
    particles = s.world[w].vertices + s.world[w].faces
    for i in range(s.world[w].vertices):
        forces.load_vertex(s, w, i)
    for f in range(s.world[w].faces):
        forces.load_face(s, w, f, dt)
    for k in range(s.world[w].pins):
        fingers.load_pin(s, w, k)
    for p in range(particles):
        grid.scatter(s, w, p, dt)
    for i in range(s.world[w].grid_shape.x):
        for j in range(s.world[w].grid_shape.y):
            grid.update_column(s, w, i, j)
    for p in range(particles):
        grid.gather(s, w, p)


@ti.func
def _relative_speed(s: ti.template(), w: ti.i32) -> ti.f32:
    """A bound on how fast any two points of the cloth or the fingers approach each other."""
    low, high = s.particle[w, 0].v, s.particle[w, 0].v
    for i in range(s.world[w].vertices):
        low, high = ti.min(low, s.particle[w, i].v), ti.max(high, s.particle[w, i].v)
    for k in range(s.world[w].fingers):
        low = ti.min(low, s.finger[w, k].root_v, s.finger[w, k].tip_v)
        high = ti.max(high, s.finger[w, k].root_v, s.finger[w, k].tip_v)
    return (high - low).norm()


@ti.func
def _resolve_contact(s: ti.template(), w: ti.i32, dt: ti.f32) -> None:
    approach = dt * _relative_speed(s, w)
    s.world[w].slack -= approach
    if s.world[w].slack < 0:
        pairs.find_pairs(s, w)
        fingers.find_touches(s, w)
        s.world[w].slack = s.world[w].reach - contact.THICKNESS - approach
    for k in range(s.world[w].pins):
        fingers.carry_pin(s, w, k, dt)
    for k in range(s.world[w].touches):
        fingers.push_face(s, w, s.touch[w, k][0], s.touch[w, k][1], dt)
    for sweep in range(contact.PASSES):
        for k in range(s.world[w].pairs):
            if s.pair[w, k].clearance - approach < contact.THICKNESS:
                contact.separate(s, w, k, dt)
            if sweep == contact.PASSES - 1:
                s.pair[w, k].clearance -= approach


@ti.func
def _move(s: ti.template(), w: ti.i32, dt: ti.f32) -> None:
    low, high = vec3(1e9), vec3(-1e9)
    for i in range(s.world[w].vertices):
        if dt > 0:
            table.stop_vertex(s, w, i, dt)
        if s.particle[w, i].v.norm_sqr() < MAX_SPEED**2:
            s.particle[w, i].x += dt * s.particle[w, i].v
        else:  # Too fast, or NaN
            s.world[w].status = Status.UNSTABLE.value
        low, high = ti.min(low, s.particle[w, i].x), ti.max(high, s.particle[w, i].x)
    for k in range(s.world[w].fingers):
        fingers.move_finger(s, w, k, dt)
    if high.z < FLOOR:
        s.world[w].status = Status.FELL.value
    grid.lay_grid(s, w, low, high)


@ti.kernel
def advance(s: ti.template(), duration: ti.f32):  # noqa: ANN201 (Taichi refuses `-> None` on a kernel)
    """Move every running world on by `duration` seconds, each in equal substeps that it can take stably."""
    for w in range(s.worlds):
        if s.world[w].status == Status.RUNNING.value and s.world[w].vertices > 0:
            substeps = ti.ceil(duration / s.world[w].stable_step, ti.i32)
            dt = duration / substeps
            _move(s, w, 0.0)
            for _ in range(substeps):
                if s.world[w].status != Status.RUNNING.value:
                    break
                _through_grid(s, w, dt)
                _resolve_contact(s, w, dt)
                _move(s, w, dt)
