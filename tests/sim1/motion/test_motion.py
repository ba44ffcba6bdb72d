import numpy as np
import pytest

from foldline.sim1.motion.ik import solve_joints
from foldline.sim1.motion.path import Path, bow
from foldline.sim1.rigs import Rig, rig_names


def test_a_move_starts_and_ends_at_rest_and_bows_in_the_middle():
    path = Path([0, 0, 0], 0.0, 0.0).move(
        1, 3, position=[2, 0, 0], gap=0.04, detour=bow(np.array([0, 0, 0.5]))
    )
    targets = path.sample(np.array([0, 1.01, 2, 2.99, 4]))
    expected = [[0, 0, 0], [0, 0, 0], [1, 0, 0.5], [2, 0, 0], [2, 0, 0]]
    assert targets.position == pytest.approx(np.array(expected), abs=1e-4)
    assert targets.gap[[0, 2, 4]] == pytest.approx([0, 0.02, 0.04])


def test_overlapping_moves_end_where_the_last_one_says():
    path = Path([0, 0, 0], 0.0, 0.0).move(0, 2, position=[1, 0, 0]).move(1, 3, position=[1, 1, 0])
    assert path.sample(np.array([3.0])).position[0] == pytest.approx([1, 1, 0])


def _reach(rig, goals):
    hands = rig.hands(rig.start)
    paths = [
        Path(hand.pinch_in_world[:3, 3], -np.arcsin(hand.pinch_in_world[2, 0]), 0.0).move(
            0, 1, position=goal, pitch=1.1
        )
        for hand, goal in zip(hands, goals, strict=True)
    ]
    return solve_joints(rig, rig.start, [path.sample(np.linspace(0, 1, 30)) for path in paths], 30)


@pytest.mark.parametrize("name", rig_names())
def test_joint_targets_put_level_fingers_on_the_goal(name):
    rig, goals = Rig(name), [(-0.1, -0.06, 0.01), (0.12, 0.0, 0.03)]
    joints, miss = _reach(rig, goals)
    assert miss < 0.001
    assert np.abs(np.diff(joints, axis=0)).max() < 0.2
    for hand, goal in zip(rig.hands(joints[-1]), goals, strict=True):
        assert hand.pinch_in_world[:3, 3] == pytest.approx(goal, abs=0.001)
        assert hand.pinch_in_world[2, :2] == pytest.approx([-np.sin(1.1), 0], abs=0.05)


def test_a_goal_out_of_reach_is_reported_and_the_joints_keep_their_limits():
    rig = Rig("so101")
    joints, miss = _reach(rig, [(-0.15, 0.5, 0.01), (0.15, 0, 0.01)])
    assert miss > 0.25
    low, high = rig.model.jnt_range.T
    assert all(((rig.to_qpos(row) >= low - 1e-6) & (rig.to_qpos(row) <= high + 1e-6)).all() for row in joints)
