"""The GPU schedule: a block of threads takes each world through a substep, with a barrier after each stage.

A world's data then stays in one multiprocessor's cache, and a substep is three launches however many stages
it has. Every thread of a block must reach each barrier, so a condition around one is read before anything
can change it.
"""

# Taichi refuses `-> None` on a kernel.
# ruff: noqa: ANN201, ANN202

from collections.abc import Callable

from foldline.sim1.kernels import bound
from foldline.sim1.mpm import (
    cloth,
    colliders,
    contact,
    grid,
    integration,
    pairs,
    proximity,
    rope,
    stretch,
)
from foldline.sim1.mpm.state import BRANCHES, LANES, Box, State, vec4
from foldline.sim1.runtime import ti

# Contacts that share a vertex are solved together and must split its mass, which takes more passes than
# solving them in turn.
PASSES = 20

sync = ti.simt.block.sync


@ti.func
def _each(s: ti.template(), w: ti.i32, t: ti.i32, count: ti.i32, stage: ti.template()) -> None:
    """Thread t's share of `stage(s, w, k)` for k up to `count`. It then waits for the others."""
    for turn in range(pairs.runs(count - t, s.threads)):
        stage(s, w, t + turn * s.threads)
    sync()


@ti.func
def _each_timed(s: ti.template(), w: ti.i32, t: ti.i32, count: ti.i32, stage: ti.template()) -> None:
    """The same for a stage that also takes the substep's length."""
    for turn in range(pairs.runs(count - t, s.threads)):
        stage(s, w, t + turn * s.threads, s.world[w].dt)
    sync()


@ti.func
def _agreed(value: ti.i32) -> ti.i32:
    """`value`, once every thread has read it."""
    sync()
    return value


@ti.func
def _surveyed(s: ti.template(), w: ti.i32) -> Box:
    low, high = vec4(1e9), vec4(-1e9)
    for lane in range(LANES):
        low, high = ti.min(low, s.lane_box[w, lane].low), ti.max(high, s.lane_box[w, lane].high)
    return Box(low, high)


@ti.func
def _survey(s: ti.template(), w: ti.i32, t: ti.i32, member: ti.template(), use: ti.template()) -> None:
    """Call `use(s, w, box, dt)` once, with the range of the vertices' `member`."""
    if t < LANES:
        s.lane_box[w, t] = integration.bounds(s, w, member, t, LANES)
    sync()
    if t == 0:
        use(s, w, _surveyed(s, w), s.world[w].dt)
    sync()


@ti.func
def _contacts(s: ti.template(), w: ti.i32) -> ti.i32:
    return ti.min(int(s.world[w].contacts), s.max_contacts)


@ti.func
def _measure_face(s: ti.template(), w: ti.i32, f: ti.i32) -> None:
    cloth.read_face(s, w, f)
    cloth.measure_face(s, w, s.world[w], f)


@ti.func
def _bend_face(s: ti.template(), w: ti.i32, f: ti.i32) -> None:
    cloth.read_normals(s, w, f)
    cloth.bend_face(s, w, s.world[w], f)


@ti.func
def _turn_face(s: ti.template(), w: ti.i32, f: ti.i32) -> None:
    cloth.read_moments(s, w, f)
    cloth.turn_face(s, w, f)
    cloth.share_face(s, w, f)


@ti.func
def _pull_element(s: ti.template(), w: ti.i32, e: ti.i32) -> None:
    if s.world[w].rope:
        stretch.pull_segment(s, w, e)
    else:
        stretch.read_face(s, w, e)
        stretch.strain_face(s, w, s.world[w], e)
        stretch.pull_face(s, w, e)


@ti.func
def _load(s: ti.template(), w: ti.i32, t: ti.i32) -> None:
    elements = s.world[w].elements
    _each_timed(s, w, t, s.world[w].vertices, integration.load_vertex)
    _each_timed(s, w, t, _contacts(s, w), contact.carry_over)
    if s.world[w].rope:
        _each_timed(s, w, t, elements, rope.load_segment)
        _each_timed(s, w, t, elements - 1, rope.load_joint)
    else:
        _each(s, w, t, elements, _measure_face)
        _each(s, w, t, elements, _bend_face)
        _each(s, w, t, elements, _turn_face)


@ti.func
def _stretch(s: ti.template(), w: ti.i32, t: ti.i32) -> None:
    vertices, dt = s.world[w].vertices, s.world[w].dt
    if t < LANES:
        s.lane_box[w, t].high = vec4(stretch.most_stiffening(s, w, t, LANES))
    sync()
    if t == 0:
        stretch.plan(s, w, _surveyed(s, w).high.x, dt)
    _each_timed(s, w, t, vertices, stretch.begin)
    for stage in range(s.world[w].stages):
        _each(s, w, t, s.world[w].elements, _pull_element)
        for turn in range(pairs.runs(vertices - t, s.threads)):
            stretch.shift(s, w, t + turn * s.threads, stage, dt)
        sync()
        for k in range(ti.select(t == 0, s.world[w].pins, 0)):
            stretch.hold(s, w, k, stage, dt)
        sync()
    _each_timed(s, w, t, vertices, stretch.end)
    _each(s, w, t, s.world[w].pins, colliders.load_pin)


@ti.kernel
def _accelerate(s: ti.template()):
    ti.loop_config(block_dim=s.threads)
    for thread in range(s.worlds * s.threads):
        w, t = ti.raw_div(thread, s.threads), thread & (s.threads - 1)
        if _agreed(integration.running(s, w)):
            _load(s, w, t)
            _stretch(s, w, t)
            if s.world[w].on_grid:
                _each(s, w, t, s.world[w].patches, grid.lay_patch)
                if integration.running(s, w):
                    _each_timed(s, w, t, s.world[w].vertices, grid.scatter)
                    _each(s, w, t, int(s.world[w].nodes), grid.update_node)
                    _each(s, w, t, s.world[w].vertices, grid.gather)
            else:
                _each_timed(s, w, t, s.world[w].vertices, grid.bypass)


@ti.func
def _fit_branches(s: ti.template(), w: ti.i32, k: ti.i32) -> None:
    pairs.fit_branch(s, w, 1, k)
    pairs.fit_branch(s, w, 2, k)


@ti.func
def _fit_boxes(s: ti.template(), w: ti.i32, t: ti.i32) -> None:
    _each(s, w, t, pairs.runs(s.world[w].edges, BRANCHES), pairs.fit_leaf)
    _each(s, w, t, pairs.runs(s.world[w].edges, BRANCHES**2), _fit_branches)


@ti.func
def _list_near(s: ti.template(), w: ti.i32, t: ti.i32) -> None:
    edges, elements = s.world[w].edges, s.world[w].elements
    _survey(s, w, t, "v", contact.prepare)
    if s.world[w].stale[0]:
        _each(s, w, t, proximity.blocks(s, w), proximity.fit_block)
        _each(s, w, t, proximity.blocks(s, w), proximity.count_around)
        if t == 0:
            contact.review_pairs(s, w, proximity.drift(s, w))
        sync()
    _each(s, w, t, edges, pairs.mark_edge)
    stale = s.world[w].stale
    if stale[0] or s.world[w].newly_bent:
        _fit_boxes(s, w, t)
        _each(s, w, t, edges * stale[0], proximity.discount_edge)
        _each(s, w, t, elements * stale[0] * (1 - s.world[w].rope), pairs.find_vertices_near)
        _each(s, w, t, edges, pairs.find_edges_near)
    if stale[1] and s.world[w].colliders > 0:
        _each(s, w, t, elements, colliders.find_touches)


@ti.func
def _detect_touch(s: ti.template(), w: ti.i32, k: ti.i32, dt: ti.f32) -> None:
    if s.due[w, s.max_pairs + k] < s.world[w].closed[1]:
        contact.detect_touch(s, w, s.max_pairs + k, dt)


@ti.func
def _detect_pair(s: ti.template(), w: ti.i32, k: ti.i32, dt: ti.f32) -> None:
    if s.due[w, k] < s.world[w].closed[0] and contact.screen_pair(s, w, k):
        contact.detect_pair(s, w, k, dt)


@ti.kernel
def _detect(s: ti.template()):
    ti.loop_config(block_dim=s.threads)
    for thread in range(s.worlds * s.threads):
        w, t = ti.raw_div(thread, s.threads), thread & (s.threads - 1)
        if _agreed(integration.running(s, w)):
            if t == 0:
                colliders.carry_pins(s, w, s.world[w].dt)
            sync()
            _each_timed(s, w, t, s.world[w].vertices, contact.look_ahead)
            _list_near(s, w, t)
            _each_timed(s, w, t, ti.min(int(s.world[w].touches), s.max_touches), _detect_touch)
            _each_timed(s, w, t, ti.min(int(s.world[w].pairs), s.max_pairs), _detect_pair)


@ti.func
def _unshare(s: ti.template(), w: ti.i32, i: ti.i32) -> None:
    s.sharers[w, i] = 0


@ti.func
def _propose(s: ti.template(), w: ti.i32, k: ti.i32, dt: ti.f32) -> None:
    s.impulse[w, k] = contact.correction(s, w, k, dt)
    for corner in ti.static(range(4)):
        if s.impulse[w, k].norm_sqr() > 0 and s.contact[w, k].weights[corner] != 0:
            s.sharers[w, s.contact[w, k].ids[corner]] += 1


@ti.func
def _strike_shared(s: ti.template(), w: ti.i32, k: ti.i32) -> None:
    if s.impulse[w, k].norm_sqr() > 0:
        one, split = s.contact[w, k], 0.0
        for corner in ti.static(range(4)):
            i = one.ids[corner]
            split += one.weights[corner] ** 2 * s.sharers[w, i] / s.particle[w, i].mass
        contact.strike(s, w, k, s.impulse[w, k] * (one.mobility / split))


@ti.func
def _relax(s: ti.template(), w: ti.i32, t: ti.i32) -> None:
    """Jacobi passes with mass splitting (Tonge et al. 2012)."""
    contacts, vertices = _contacts(s, w), s.world[w].vertices
    for number in range(ti.select(contacts > 0, PASSES, 0)):
        _each(s, w, t, vertices, _unshare)
        _each_timed(s, w, t, contacts, _propose)
        _each(s, w, t, contacts, _strike_shared)
        _each_timed(s, w, t, vertices * (number & 1), colliders.stop_vertex)


@ti.kernel
def _move(s: ti.template()):
    ti.loop_config(block_dim=s.threads)
    for thread in range(s.worlds * s.threads):
        w, t = ti.raw_div(thread, s.threads), thread & (s.threads - 1)
        if _agreed(integration.running(s, w)):
            if s.world[w].rope:  # It has few contacts, and Jacobi passes are too weak for a tight knot's.
                if t == 0:
                    contact.solve_in_turn(s, w, s.world[w].dt)
                sync()
            else:
                _relax(s, w, t)
            _each_timed(s, w, t, s.world[w].vertices, integration.move_vertex)
            _survey(s, w, t, "v", contact.account)
            _survey(s, w, t, "x", integration.finish)


@ti.kernel
def count_crossings(s: ti.template()):
    """Bring the count up to date in each world that is `counting`, and has no substep left."""
    ti.loop_config(block_dim=s.threads)
    for thread in range(s.worlds * s.threads):
        w, t = ti.raw_div(thread, s.threads), thread & (s.threads - 1)
        if _agreed(integration.due_a_count(s, w)):
            s.world[w].crossings, s.world[w].counting = 0, 0
            _fit_boxes(s, w, t)
            _each(s, w, t, s.world[w].elements, pairs.count_crossings)


def stepper(state: State) -> Callable[[int], None]:
    """A function that gives each world up to so many of the substeps that it has left."""
    launches = [bound(kernel, state) for kernel in (_accelerate, _detect, _move)]

    def take(substeps: int) -> None:
        for launch in launches * substeps:
            launch()

    return take
