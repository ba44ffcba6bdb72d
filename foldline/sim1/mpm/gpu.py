"""The GPU schedule: each stage of a substep runs over all particles of all worlds at once, with atomics.

A loop has a thread for everything that a world could hold, or strides through a longer list. All counts stay
on the device, so the host queues a call's substeps without waiting for any.
"""

# Taichi refuses `-> None` on a kernel.
# ruff: noqa: ANN201, ANN202

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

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
    transfer,
)
from foldline.sim1.mpm.controls import MAX_PINS
from foldline.sim1.mpm.state import BLOCK, BRANCHES, LANES, Box, State, vec4
from foldline.sim1.mpm.transfer import Controls, Rows
from foldline.sim1.runtime import ti

# Contacts that share a vertex are solved together and must split its mass, which takes more passes than
# solving them in turn.
PASSES = 20


@ti.func
def _is_face(s: ti.template(), w: ti.i32, f: ti.i32) -> ti.i32:
    return integration.running(s, w) and not s.world[w].rope and f < s.world[w].elements


@ti.kernel
def _load(s: ti.template()):
    for w, i in ti.ndrange(s.worlds, s.max_vertices):
        if integration.running(s, w) and i < s.world[w].vertices:
            stretch.begin(s, w, i, s.world[w].dt)
            integration.load_vertex(s, w, i, s.world[w].dt)
    for w, thread in ti.ndrange(s.worlds, s.max_vertices):
        if integration.running(s, w):
            for turn in range(pairs.runs(int(s.world[w].contacts) - thread, s.max_vertices)):
                contact.carry_over(s, w, thread + turn * s.max_vertices, s.world[w].dt)
    for w, e in ti.ndrange(s.worlds, s.max_elements):
        if integration.running(s, w) and e < s.world[w].elements:
            if s.world[w].rope:
                rope.load_segment(s, w, e, s.world[w].dt)
            else:
                cloth.read_face(s, w, e)
                cloth.measure_face(s, w, s.world[w], e)
    for w, f in ti.ndrange(s.worlds, s.max_elements):
        if _is_face(s, w, f):
            cloth.read_normals(s, w, f)
            cloth.bend_face(s, w, s.world[w], f)
    for w, f in ti.ndrange(s.worlds, s.max_elements):
        if _is_face(s, w, f):
            cloth.read_moments(s, w, f)
            cloth.turn_face(s, w, f)
            cloth.share_face(s, w, f)
    for w, e in ti.ndrange(s.worlds, s.max_vertices):
        if integration.running(s, w) and s.world[w].rope and e < s.world[w].elements - 1:
            rope.load_joint(s, w, e, s.world[w].dt)
    for w, lane in ti.ndrange(s.worlds, LANES):
        if integration.running(s, w):
            s.lane_box[w, lane].high = vec4(stretch.most_stiffening(s, w, lane, LANES))
    for w in range(s.worlds):
        if integration.running(s, w):
            stretch.plan(s, w, _surveyed(s, w).high.x, s.world[w].dt)


@ti.kernel
def _stretch(s: ti.template(), stage: ti.i32):
    for w, e in ti.ndrange(s.worlds, s.max_elements):
        if integration.running(s, w) and stage < s.world[w].stages and e < s.world[w].elements:
            if s.world[w].rope:
                stretch.pull_segment(s, w, e)
            else:
                stretch.read_face(s, w, e)
                stretch.strain_face(s, w, s.world[w], e)
                stretch.pull_face(s, w, e)
    for w, i in ti.ndrange(s.worlds, s.max_vertices):
        if integration.running(s, w) and stage < s.world[w].stages and i < s.world[w].vertices:
            stretch.shift(s, w, i, stage, s.world[w].dt)
    for w in range(s.worlds):
        if integration.running(s, w) and stage < s.world[w].stages:
            for k in range(s.world[w].pins):
                stretch.hold(s, w, k, stage, s.world[w].dt)


@ti.func
def _accelerate(s: ti.template()) -> None:
    for w, i in ti.ndrange(s.worlds, s.max_vertices):
        if integration.running(s, w) and i < s.world[w].vertices:
            stretch.end(s, w, i, s.world[w].dt)
    for w, k in ti.ndrange(s.worlds, MAX_PINS):
        if integration.running(s, w) and k < s.world[w].pins:
            colliders.load_pin(s, w, k)
    for w, k in ti.ndrange(s.worlds, s.max_vertices):
        if integration.running(s, w) and s.world[w].on_grid and k < s.world[w].patches:
            grid.lay_patch(s, w, k)
    for w, p in ti.ndrange(s.worlds, s.max_vertices):
        if integration.running(s, w) and p < s.world[w].vertices:
            if s.world[w].on_grid:
                grid.scatter(s, w, p, s.world[w].dt)
            else:
                grid.bypass(s, w, p, s.world[w].dt)
    for w, thread in ti.ndrange(s.worlds, s.max_vertices):
        if integration.running(s, w):
            for turn in range(pairs.runs(int(s.world[w].nodes) - thread, s.max_vertices)):
                grid.update_node(s, w, thread + turn * s.max_vertices)
    for w, p in ti.ndrange(s.worlds, s.max_vertices):
        if integration.running(s, w) and s.world[w].on_grid and p < s.world[w].vertices:
            grid.gather(s, w, p)


@ti.func
def _survey(s: ti.template(), member: ti.template()) -> None:
    for w, lane in ti.ndrange(s.worlds, LANES):
        if integration.running(s, w):
            s.lane_box[w, lane] = integration.bounds(s, w, member, lane, LANES)


@ti.func
def _surveyed(s: ti.template(), w: ti.i32) -> Box:
    low, high = vec4(1e9), vec4(-1e9)
    for lane in range(LANES):
        low, high = ti.min(low, s.lane_box[w, lane].low), ti.max(high, s.lane_box[w, lane].high)
    return Box(low, high)


@ti.func
def _is_stale(s: ti.template(), w: ti.i32, kind: ti.template()) -> ti.i32:
    return integration.running(s, w) and s.world[w].stale[kind] != 0


@ti.func
def _is_listing(s: ti.template(), w: ti.i32) -> ti.i32:
    return integration.running(s, w) and (s.world[w].stale[0] | s.world[w].newly_bent) != 0


@ti.func
def _fit_boxes(s: ti.template(), always: ti.template()) -> None:
    for w, leaf in ti.ndrange(s.worlds, s.max_leaves):
        if always or _is_listing(s, w):
            pairs.fit_leaf(s, w, leaf)
    for w, k in ti.ndrange(s.worlds, -(-s.max_leaves // BRANCHES)):
        if always or _is_listing(s, w):
            pairs.fit_branch(s, w, 1, k)
            pairs.fit_branch(s, w, 2, k)


@ti.func
def _review_pairs(s: ti.template()) -> None:
    for w, block in ti.ndrange(s.worlds, s.max_vertices // BLOCK):
        if _is_stale(s, w, 0) and block < proximity.blocks(s, w):
            proximity.fit_block(s, w, block)
    for w, block in ti.ndrange(s.worlds, s.max_vertices // BLOCK):
        if _is_stale(s, w, 0) and block < proximity.blocks(s, w):
            proximity.count_around(s, w, block)
    for w in range(s.worlds):
        if _is_stale(s, w, 0):
            contact.review_pairs(s, w, proximity.drift(s, w))
    for w, e in ti.ndrange(s.worlds, s.max_edges):
        if integration.running(s, w) and e < s.world[w].edges:
            pairs.mark_edge(s, w, e)
            if s.world[w].stale[0]:
                proximity.discount_edge(s, w, e)


@ti.func
def _find_contacts(s: ti.template()) -> None:
    _survey(s, "v")
    for w in range(s.worlds):
        if integration.running(s, w):
            contact.prepare(s, w, _surveyed(s, w), s.world[w].dt)
    _review_pairs(s)
    _fit_boxes(s, False)
    for w, item in ti.ndrange(s.worlds, s.max_edges):
        if _is_listing(s, w):
            if s.world[w].stale[0] and item < s.world[w].elements and not s.world[w].rope:
                pairs.find_vertices_near(s, w, item)
            if item < s.world[w].edges:
                pairs.find_edges_near(s, w, item)
        if _is_stale(s, w, 1) and item < s.world[w].elements + s.world[w].vertices:
            colliders.find_touches(s, w, item)
    for w, thread in ti.ndrange(s.worlds, s.max_elements):
        if integration.running(s, w):
            for turn in range(pairs.runs(int(s.world[w].touches) - thread, s.max_elements)):
                k = s.max_pairs + thread + turn * s.max_elements
                if s.due[w, k] < s.world[w].closed[1]:
                    contact.detect_touch(s, w, k, s.world[w].dt)
            for turn in range(pairs.runs(int(s.world[w].pairs) - thread, s.max_elements)):
                k = thread + turn * s.max_elements
                if s.due[w, k] < s.world[w].closed[0] and contact.screen_pair(s, w, k):
                    contact.detect_pair(s, w, k, s.world[w].dt)


@ti.func
def _relax_contacts(s: ti.template(), tally: ti.template()) -> None:
    """One Jacobi pass with mass splitting (Tonge et al. 2012). It uses one tally, and clears the other."""
    for w, thread in ti.ndrange(s.worlds, s.max_vertices):
        if integration.running(s, w) and not s.world[w].rope:
            s.sharers[w, 1 - tally, thread] = 0
            for turn in range(pairs.runs(int(s.world[w].contacts) - thread, s.max_vertices)):
                k = thread + turn * s.max_vertices
                s.impulse[w, k] = contact.correction(s, w, k, s.world[w].dt)
                for corner in ti.static(range(4)):
                    if s.impulse[w, k].norm_sqr() > 0 and s.contact[w, k].weights[corner] != 0:
                        s.sharers[w, tally, s.contact[w, k].ids[corner]] += 1
    for w, thread in ti.ndrange(s.worlds, s.max_vertices):
        if integration.running(s, w) and not s.world[w].rope:
            for turn in range(pairs.runs(int(s.world[w].contacts) - thread, s.max_vertices)):
                k = thread + turn * s.max_vertices
                if s.impulse[w, k].norm_sqr() > 0:
                    one, split = s.contact[w, k], 0.0
                    for corner in ti.static(range(4)):
                        i = one.ids[corner]
                        split += one.weights[corner] ** 2 * s.sharers[w, tally, i] / s.particle[w, i].mass
                    contact.strike(s, w, k, s.impulse[w, k] * (one.mobility / split))


@ti.kernel
def _collide(s: ti.template()):
    _accelerate(s)
    for w in range(s.worlds):
        if integration.running(s, w):
            colliders.carry_pins(s, w, s.world[w].dt)
    for w, i in ti.ndrange(s.worlds, s.max_vertices):
        if integration.running(s, w) and i < s.world[w].vertices:
            contact.look_ahead(s, w, i, s.world[w].dt)
    _find_contacts(s)
    for w in range(s.worlds):
        # A rope has few contacts, and Jacobi passes are too weak to hold those of a tight knot.
        if integration.running(s, w) and s.world[w].rope:
            contact.solve_in_turn(s, w, s.world[w].dt)


@ti.kernel
def _relax_twice(s: ti.template()):
    _relax_contacts(s, 0)
    _relax_contacts(s, 1)
    for w, i in ti.ndrange(s.worlds, s.max_vertices):
        if integration.running(s, w) and i < s.world[w].vertices:
            colliders.stop_vertex(s, w, i, s.world[w].dt)


@ti.kernel
def _finish(s: ti.template()):
    for w, i in ti.ndrange(s.worlds, s.max_vertices):
        if integration.running(s, w) and i < s.world[w].vertices:
            integration.move_vertex(s, w, i, s.world[w].dt)
    _survey(s, "v")
    for w in range(s.worlds):
        if integration.running(s, w):
            contact.account(s, w, _surveyed(s, w), s.world[w].dt)
    _survey(s, "x")
    for w in range(s.worlds):
        if integration.running(s, w):
            integration.finish(s, w, _surveyed(s, w), s.world[w].dt)


@ti.kernel
def _take_controls(s: ti.template(), plans: Rows, held: Rows, rigid: Rows):
    for w in range(s.worlds):
        transfer.take_controls(s, w, plans, held, rigid)


def advancer(state: State, controls: Controls, out: NDArray[np.float32]) -> Callable[[int, int], None]:
    """A function that takes every world's substeps and fills `out`, given the most substeps and stages."""

    def advance(substeps: int, stages: int) -> None:
        _take_controls(state, *controls)
        for _ in range(substeps):
            _load(state)
            for stage in range(stages):
                _stretch(state, stage)
            _collide(state)
            for _pass in range(PASSES // 2):
                _relax_twice(state)
            _finish(state)
        count_crossings(state)  # Now, so that asking for them costs no second wait.
        transfer.get_vertices(state, out)

    return advance


@ti.kernel
def count_crossings(s: ti.template()):
    """Bring every world's count up to date."""
    for w in range(s.worlds):
        s.world[w].crossings = 0
    _fit_boxes(s, True)
    for w, e in ti.ndrange(s.worlds, s.max_elements):
        if e < s.world[w].elements:
            pairs.count_crossings(s, w, e)
