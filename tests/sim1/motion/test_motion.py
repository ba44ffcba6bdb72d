import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.sim1.motion.ik import solve_joints
from foldline.sim1.motion.path import Path, bow, through
from foldline.sim1.motion.poses import GAP, POSITION, ROLL, poses_of, roll_across, turn_in_world
from foldline.sim1.rigs import Rig, rig_names


def test_a_move_starts_and_ends_at_rest_and_bows_in_the_middle():
    path = Path(np.zeros(7)).move(1, 3, position=[2, 0, 0], gap=0.04, detour=bow([0, 0, 0.5]))
    poses = path.sample(np.array([0, 1.01, 2, 2.99, 4]))
    expected = [[0, 0, 0], [0, 0, 0], [1, 0, 0.5], [2, 0, 0], [2, 0, 0]]
    assert poses[:, POSITION] == pytest.approx(np.array(expected), abs=1e-4)
    assert poses[[0, 2, 4], GAP] == pytest.approx([0, 0.02, 0.04])


def test_overlapping_moves_end_where_the_last_one_says():
    path = Path(np.zeros(7)).move(0, 2, position=[1, 0, 0]).move(1, 3, position=[1, 1, 0])
    assert path.sample(np.array([3.0]))[0, POSITION] == pytest.approx([1, 1, 0])


def test_a_detour_passes_through_its_points():
    points = np.array([(0, 0, 0), (1, 2, 3), (4, 0, 0)])
    path = Path(np.zeros(7)).move(0, 2, position=points[-1], detour=through(points))
    assert path.sample(np.arange(3.0))[:, POSITION] == pytest.approx(points)


def _reach(rig, goals):
    paths = [
        Path(pose).move(0, 1, position=goal, pitch=1.1)
        for pose, goal in zip(poses_of(rig, [rig.start])[0], goals, strict=True)
    ]
    return solve_joints(
        rig, rig.start, np.stack([path.sample(np.linspace(0, 1, 30)) for path in paths], 1), 30
    )


@pytest.mark.parametrize("name", rig_names())
def test_joint_targets_put_level_fingers_on_the_goal(name):
    rig = Rig(name)
    goals = [(-0.1, -0.06, 0.01), (0.12, 0.0, 0.03)][: len(rig.arms)]
    joints, misses = _reach(rig, goals)
    assert misses.max() < 0.001
    assert np.abs(np.diff(joints, axis=0)).max() < 0.2
    for hand, goal in zip(rig.hands(joints[-1]), goals, strict=True):
        assert hand.pinch_in_world[:3, 3] == pytest.approx(goal, abs=0.001)
        assert hand.pinch_in_world[2, :2] == pytest.approx([-np.sin(1.1), 0], abs=0.05)


def test_a_goal_out_of_reach_is_reported_and_the_joints_keep_their_limits():
    rig = Rig("so101")
    joints, misses = _reach(rig, [(-0.15, 0.5, 0.01), (0.15, 0, 0.01)])
    assert misses[-1, 0] > 0.25 > 0.01 > misses[-1, 1]
    low, high = rig.model.jnt_range.T
    assert all(((rig.to_qpos(row) >= low - 1e-6) & (rig.to_qpos(row) <= high + 1e-6)).all() for row in joints)


@given(st.integers(0, 1000), st.floats(-3, 3))
def test_a_pose_gives_back_the_hands_frame_and_can_be_rolled_across_any_line(seed, heading):
    rig = Rig("aloha")
    joints = rig.start + np.random.default_rng(seed).uniform(-0.5, 0.5, 14)
    for pose, hand in zip(poses_of(rig, [joints])[0], rig.hands(joints), strict=True):
        assert turn_in_world(pose[None], hand.base).as_matrix()[0] == pytest.approx(
            hand.pinch_in_world[:3, :3]
        )
        pose[ROLL] = roll_across(pose, hand.base, heading, near=1.0)
        closing = turn_in_world(pose[None], hand.base).apply((0, 1, 0))[0]
        assert closing[:2] @ (np.cos(heading), np.sin(heading)) == pytest.approx(0, abs=1e-9)
        assert abs(pose[ROLL] - 1) <= np.pi / 2
