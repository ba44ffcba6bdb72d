"""The CPU schedule: one thread takes each world in turn through a stage of the substep.

Each stage is a kernel of its own, because Taichi's compile time grows with the square of a kernel's length.
"""

# Taichi refuses `-> None` on a kernel.
# ruff: noqa: ANN201, ANN202

from collections.abc import Callable

import numpy as np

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
from foldline.sim1.mpm.state import BRANCHES, State
from foldline.sim1.runtime import ti


@ti.func
def _load(s: ti.template(), w: ti.i32, dt: ti.f32) -> None:
    for i in range(s.world[w].vertices):
        integration.load_vertex(s, w, i, dt)
    for k in range(ti.min(int(s.world[w].contacts), s.max_contacts)):
        contact.carry_over(s, w, k, dt)
    if s.world[w].rope:
        for e in range(s.world[w].elements):
            rope.load_segment(s, w, e, dt)
        for e in range(s.world[w].elements - 1):
            rope.load_joint(s, w, e, dt)
    else:
        world = s.world[w]
        for f in range(world.elements):
            cloth.read_face(s, w, f)
        for f in range(world.elements):
            cloth.measure_face(s, w, world, f)
        for f in range(world.elements):
            cloth.read_normals(s, w, f)
        for f in range(world.elements):
            cloth.bend_face(s, w, world, f)
        for f in range(world.elements):
            cloth.read_moments(s, w, f)
        for f in range(world.elements):
            cloth.turn_face(s, w, f)
        for f in range(world.elements):
            cloth.share_face(s, w, f)


@ti.func
def _stretch(s: ti.template(), w: ti.i32, dt: ti.f32) -> None:
    stretch.plan(s, w, stretch.most_stiffening(s, w, 0, 1), dt)
    world = s.world[w]
    for i in range(s.world[w].vertices):
        stretch.begin(s, w, i, dt)
    for stage in range(s.world[w].stages):
        if s.world[w].rope:
            for e in range(s.world[w].elements):
                stretch.pull_segment(s, w, e)
        else:
            for f in range(s.world[w].elements):
                stretch.read_face(s, w, f)
            for f in range(s.world[w].elements):
                stretch.strain_face(s, w, world, f)
            for f in range(s.world[w].elements):
                stretch.pull_face(s, w, f)
        for i in range(s.world[w].vertices):
            stretch.shift(s, w, i, stage, dt)
        for k in range(s.world[w].pins):
            stretch.hold(s, w, k, stage, dt)
    for i in range(s.world[w].vertices):
        stretch.end(s, w, i, dt)
    for k in range(s.world[w].pins):
        colliders.load_pin(s, w, k)


@ti.func
def _accelerate(s: ti.template(), w: ti.i32, dt: ti.f32) -> None:
    if s.world[w].on_grid:
        for k in range(s.world[w].patches):
            grid.lay_patch(s, w, k)
            patch = s.patch[w, k]
            if integration.running(s, w):
                for member in range(patch.start, patch.stop):
                    grid.scatter(s, w, s.members[w, member], dt)
                for node in range(patch.end):
                    grid.update_node(s, w, node)
                for member in range(patch.start, patch.stop):
                    grid.gather(s, w, s.members[w, member])
    else:
        for i in range(s.world[w].vertices):
            grid.bypass(s, w, i, dt)


@ti.func
def _fit_boxes(s: ti.template(), w: ti.i32) -> None:
    for leaf in range(pairs.runs(s.world[w].edges, BRANCHES)):
        pairs.fit_leaf(s, w, leaf)
    for level in ti.static((1, 2)):
        for k in range(pairs.runs(s.world[w].edges, BRANCHES ** (level + 1))):
            pairs.fit_branch(s, w, level, k)


@ti.func
def _review_pairs(s: ti.template(), w: ti.i32) -> None:
    for block in range(proximity.blocks(s, w)):
        proximity.fit_block(s, w, block)
    for block in range(proximity.blocks(s, w)):
        proximity.count_around(s, w, block)
    contact.review_pairs(s, w, proximity.drift(s, w))


@ti.func
def _list_near(s: ti.template(), w: ti.i32, dt: ti.f32) -> None:
    contact.prepare(s, w, integration.bounds(s, w, "v", 0, 1), dt)
    if s.world[w].stale[0]:
        _review_pairs(s, w)
    for e in range(ti.select(s.world[w].rope and not s.world[w].stale[0], 0, s.world[w].edges)):
        pairs.mark_edge(s, w, e)
    if s.world[w].stale[0] or s.world[w].newly_bent:
        _fit_boxes(s, w)
        if s.world[w].stale[0]:
            for e in range(s.world[w].edges):
                proximity.discount_edge(s, w, e)
            for f in range(ti.select(s.world[w].rope, 0, s.world[w].elements)):
                pairs.find_vertices_near(s, w, f)
        for e in range(s.world[w].edges):
            pairs.find_edges_near(s, w, e)
    if s.world[w].stale[1] and s.world[w].colliders > 0:
        for e in range(s.world[w].elements):
            colliders.find_touches(s, w, e)


@ti.func
def _detect(s: ti.template(), w: ti.i32, dt: ti.f32) -> None:
    closed = s.world[w].closed
    for k in range(s.max_pairs, s.max_pairs + ti.min(int(s.world[w].touches), s.max_touches)):
        if s.due[w, k] < closed[1]:
            contact.detect_touch(s, w, k, dt)
    # Each sieve writes every pair and steps past those that it keeps. Branches here would be unpredictable.
    due, near = 0, 0
    for k in range(ti.min(int(s.world[w].pairs), s.max_pairs)):
        s.chosen[w, due] = k
        due += ti.select(s.due[w, k] < closed[0], 1, 0)
    for place in range(due):
        k = s.chosen[w, place]
        s.chosen[w, near] = k
        near += contact.screen_pair(s, w, k)
    for place in range(near):
        contact.detect_pair(s, w, s.chosen[w, place], dt)


@ti.func
def _look_ahead(s: ti.template(), w: ti.i32, dt: ti.f32) -> None:
    colliders.carry_pins(s, w, dt)
    for i in range(s.world[w].vertices):
        contact.look_ahead(s, w, i, dt)


@ti.func
def _move(s: ti.template(), w: ti.i32, dt: ti.f32) -> None:
    contact.solve_in_turn(s, w, dt)
    for i in range(s.world[w].vertices):
        integration.move_vertex(s, w, i, dt)
    contact.account(s, w, integration.bounds(s, w, "v", 0, 1), dt)
    integration.finish(s, w, integration.bounds(s, w, "x", 0, 1), dt)


_SUBSTEP = _load, _stretch, _accelerate, _look_ahead, _list_near, _detect, _move


@ti.kernel
def _run(s: ti.template(), stage: ti.template()):
    ti.loop_config(serialize=True)
    for number in range(s.worlds):
        w = number & ti.static((1 << (s.worlds - 1).bit_length()) - 1)  # A known range makes addresses cheap.
        if integration.running(s, w):
            stage(s, w, s.world[w].dt)


@ti.kernel
def _most_left(s: ti.template(), out: ti.types.ndarray(ti.i32, 0)):
    out[None] = 0
    ti.loop_config(serialize=True)
    for w in range(s.worlds):
        out[None] = ti.max(out[None], ti.select(integration.running(s, w), s.world[w].steps_left, 0))


def stepper(state: State) -> Callable[[int], None]:
    """A function that gives each world all the substeps that it has left, however many it is asked for."""
    left = np.zeros((), np.int32)
    count, launches = bound(_most_left, state, left), [bound(_run, state, stage) for stage in _SUBSTEP]

    def take(substeps: int) -> None:
        count()
        for launch in launches * int(left):
            launch()

    return take


@ti.kernel
def count_crossings(s: ti.template()):
    """Bring the count up to date in each world that is `counting`."""
    ti.loop_config(serialize=True)
    for w in range(s.worlds):
        if integration.due_a_count(s, w):
            s.world[w].crossings, s.world[w].counting = 0, 0
            _fit_boxes(s, w)
            for e in range(s.world[w].elements):
                pairs.count_crossings(s, w, e)
