import numpy as np
import pytest

from foldline.sim1.filters import Commands, judge_motion
from foldline.sim1.motion.ik import solve_joints
from foldline.sim1.motion.path import Path
from foldline.sim1.motion.poses import poses_of
from foldline.sim1.props import Prop
from foldline.sim1.rigs import Rig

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
