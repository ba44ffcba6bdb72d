import re

import numpy as np
import pytest

from foldline.jobs.recipes.recipe import Recipe
from foldline.sim1.filters import Commands, joint_at_fault, judge_motion
from foldline.sim1.motion.ik import solve_joints
from foldline.sim1.motion.path import Path
from foldline.sim1.motion.poses import poses_of
from foldline.sim1.props import Prop
from foldline.sim1.rigs import Rig
from foldline.sim1.tasks import REASONS, advise

FPS = 30


def verdict(left, right=(0.2, 0, 0.1), seconds=2.0, rig="aloha", props=(), jump=0.0, **turn):
    rig = Rig(rig)
    paths = [
        Path(pose).move(0, seconds, position=goal, **{"pitch": 1.0} | turn)
        for pose, goal in zip(poses_of(rig, [rig.start])[0], (left, right), strict=True)
    ]
    poses = np.stack([path.sample(np.arange(2 * FPS + 1) / FPS) for path in paths], axis=1)
    poses[FPS:, 0, 1] += jump
    joints, misses = solve_joints(rig, rig.start, poses, FPS)
    return judge_motion(rig, Commands(poses=poses, joints=joints, misses=misses, fps=FPS), joints, props)


@pytest.mark.parametrize(
    ("reason", "motion"),
    [
        (None, {"left": (-0.1, 0, 0.005)}),
        ("out_of_reach", {"left": (0.2, 0.4, 0.6)}),
        ("joint_limit", {"left": (-0.25, -0.45, 0.1), "right": (0.15, -0.05, 0.1), "rig": "so101"}),
        ("seam_jump", {"left": (-0.1, 0, 0.1), "jump": 0.03}),
        ("too_fast", {"left": (-0.15, 0, 0.3), "right": (0.15, 0, 0.3), "seconds": 0.8, "roll": 2.5}),
        ("hit_arm", {"left": (0.03, 0, 0.1), "right": (-0.03, 0, 0.1)}),
        ("hit_table", {"left": (-0.1, 0, -0.02)}),
        ("hit_table", {"left": (-0.1, 0, 0.005), "pitch": 0.0}),
        ("hit_prop", {"left": (-0.1, 0, 0.02), "props": [Prop(shape="peg", x=-0.1, y=0)]}),
    ],
)
def test_each_fault_in_a_motion_is_named(reason, motion):
    assert verdict(**motion) == reason


@pytest.mark.parametrize("joint", [1, 6, 12])
def test_the_joint_that_is_too_fast_is_named_with_its_limit(joint):
    rig = Rig("aloha")
    joints = np.tile(rig.start, (3, 1))
    joints[1:] += 0.9 * rig.most_speed / FPS
    joints[1:, joint] += 0.2 * rig.most_speed[joint] / FPS
    commands = Commands(poses=poses_of(rig, [rig.start] * 3), joints=joints, misses=np.zeros((3, 2)), fps=FPS)
    reason = judge_motion(rig, commands, joints, ())
    advice = advise([(None, ""), (reason, joint_at_fault(rig, commands, reason))])
    assert list(advice) == ["too_fast"]
    assert all(
        part in advice[reason] for part in (rig.joints[joint], f"{rig.most_speed[joint]:.3g}", "most_speed")
    )


def test_the_joint_at_its_limit_is_named_only_if_its_own_hand_misses():
    rig = Rig("aloha")
    joints = np.tile(rig.start, (3, 1))
    joints[:, 2], joints[2, 11] = rig.limits[0, 2], rig.limits[1, 11]
    misses = np.array([[0, 0], [0, 0], [0, 0.1]])
    commands = Commands(poses=poses_of(rig, joints), joints=joints, misses=misses, fps=FPS)
    assert judge_motion(rig, commands, joints, ()) == "joint_limit"
    assert joint_at_fault(rig, commands, "joint_limit").startswith("right_wrist_angle ")
    assert "setup.right_base" in joint_at_fault(rig, commands, "out_of_reach")


@pytest.mark.parametrize("reason", sorted(REASONS.keys() - {"crashed"}))
def test_every_reason_has_advice_that_names_settings_which_exist(reason):
    keys = re.findall(r"\b([a-z]+)\.([a-z_]+)", advise([(reason, "")])[reason])
    assert keys
    for section, key in keys:
        assert key in type(getattr(Recipe(task="fold_towel"), section)).model_fields
