"""Recorded motion, with grasps that are given."""

from itertools import pairwise

import numpy as np
import pytest

from foldline.sim1.motion.ik import solve_joints
from foldline.sim1.motion.poses import poses_of
from foldline.sim1.mpm.solver import shared_solver
from foldline.sim1.objects.material import RopeMaterial
from foldline.sim1.playback import Playback
from foldline.sim1.rigs import Rig, Setup
from foldline.sim1.simulator import Simulator, run_together
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.touch import Touch
from tests.twins import reaching

pytestmark = pytest.mark.xdist_group("solver")

RIG = Rig("so101", Setup(arms=1))
TOWEL = Tabletop(width=0.14, length=0.14, y=-0.02, vertices=11)
MIDDLE, NEAR_EDGE = 60, 5
ROWS = 10


def play(stops, touches, tabletop=TOWEL, opening=0.0):
    """Half a second from each stop of the fingertips to the next, with one of `touches` meanwhile."""
    path = np.concatenate([np.linspace(a, b, ROWS, endpoint=False) for a, b in pairwise(stops)])
    states, solver = reaching(RIG, path, opening), shared_solver(tabletop.body.vertices)
    rows = [[touch] for touch in touches for _ in range(ROWS)]
    course = Playback(RIG, solver).following(tabletop, np.arange(len(path)) * 0.05, states, rows)
    return run_together(solver, {0: course})[0], path


def test_a_grasp_lifts_the_cloth_though_the_fitted_fingers_are_open_and_above_it():
    played, path = play([(0, -0.02, 0.018), (0, -0.02, 0.1)], [Touch(kind="grasp")], opening=0.3)

    moved = played.vertices[-1, MIDDLE] - played.vertices[0, MIDDLE]
    assert moved == pytest.approx(path[-1] - path[0], abs=0.004)


def test_a_grasp_takes_the_place_that_it_is_given():
    played, _ = play([(0, -0.06, 0.005), (0, -0.06, 0.07)], [Touch(kind="grasp", place=(0.07, 0))])

    assert played.vertices[-1, :, 2].argmax() == NEAR_EDGE


def test_what_hangs_still_falls_when_it_is_let_go():
    grasp, up = Touch(kind="grasp"), (0, -0.09, 0.05)
    played, _ = play([(0, -0.09, 0.005), up, up, up, up], [grasp, grasp, grasp, None])

    assert played.vertices[3 * ROWS, NEAR_EDGE, 2] > 0.04
    assert played.settled[NEAR_EDGE, 2] < 0.015


def test_closed_fingers_that_plough_under_the_table_with_no_touch_leave_the_cloth_alone():
    played, _ = play([(-0.1, -0.02, -0.015), (0.1, -0.02, -0.015)], [None])

    assert not played.stopped
    assert np.abs(played.settled - played.vertices[0]).max() < 0.001


def test_a_press_drags_the_cloth_along_the_table_and_never_lifts_it():
    played, path = play([(0, -0.02, -0.01), (0, -0.07, 0.02)], [Touch(kind="press")])

    moved = played.vertices[-1, MIDDLE] - played.vertices[0, MIDDLE]
    assert moved == pytest.approx((*(path[-1] - path[0])[:2], 0), abs=0.004)


def test_a_grasp_far_from_the_object_takes_nothing():
    played, _ = play([(0, -0.02, 0.1), (0, -0.02, 0.12)], [Touch(kind="grasp")])

    assert not played.holding.any()


def test_a_second_grasp_takes_both_layers_of_a_fold():
    first, second, far = Touch(kind="grasp"), Touch(kind="grasp"), (0, 0.04, 0.008)
    stops = [(0, -0.085, 0.003), (0, -0.02, 0.05), far, far, (0, 0.03, 0.06)]
    played, _ = play(stops, [first, first, None, second])

    assert played.vertices[-1, [NEAR_EDGE, NEAR_EDGE + 99], 2].min() > 0.03


def test_a_rope_is_lifted_by_the_point_at_the_hand():
    rope = Tabletop(shape="rope", width=0.3, y=-0.02, vertices=21, material=RopeMaterial())
    played, _ = play([(0.045, -0.03, 0.01), (0.045, -0.03, 0.08)], [Touch(kind="grasp")], rope)

    assert played.vertices[-1, :, 2].argmax() == 13
    assert played.vertices[-1, 13, 2] > 0.06


@pytest.mark.parametrize("recorded", [True, False])
@pytest.mark.parametrize("pleat", [0, 0.056])
def test_a_pleat_is_held_straight_where_a_point_lets_the_cloth_droop(recorded, pleat):
    towel, down, up = TOWEL.model_copy(update={"pleat": pleat}), (0, -0.02, 0.004), (0, -0.02, 0.08)
    if recorded:
        vertices = play([down, up], [Touch(kind="grasp")], towel)[0].settled
    else:
        opened, closed = reaching(RIG, [down], 0.12)[0], reaching(RIG, np.linspace(down, up, 8))
        simulator = Simulator(RIG, shared_solver(towel.body.vertices))
        vertices = simulator.play(towel, opened, [*[closed[0]] * 4, *closed], 10).settled

    droop = vertices[MIDDLE, 2] - vertices[[MIDDLE - 22, MIDDLE + 22], 2].mean()
    assert vertices[:, 2].max() > 0.06
    assert (droop < 0.005) == bool(pleat)


def test_two_hands_stop_when_a_rope_that_was_fitted_too_short_is_taut():
    rig, rope = Rig("so101"), Tabletop(shape="rope", width=0.2, vertices=21, material=RopeMaterial())
    poses = np.repeat(poses_of(rig, [rig.start]), 30, axis=0)
    poses[..., :3] = np.linspace(1, 1.3, 30)[:, None, None] * [[-0.09, 0, 0], [0.09, 0, 0]] + (0, 0, 0.005)
    states = solve_joints(rig, solve_joints(rig, rig.start, poses[:1], 10)[0][0], poses, 10)[0]
    touches = [[Touch(kind="grasp"), Touch(kind="grasp")]] * 30
    course = Playback(rig, solver := shared_solver(21)).following(rope, np.arange(30) / 20, states, touches)
    played = run_together(solver, {0: course})[0]

    assert played.holding[-1].all()
    assert np.ptp(played.vertices[-1, :, 0]) == pytest.approx(0.2, abs=0.004)
