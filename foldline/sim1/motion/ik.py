"""Inverse kinematics with mink: the joint targets that put the hands on their paths."""

from collections.abc import Sequence

import mink
import numpy as np

from foldline.sim1.motion.path import Floats, HandTargets
from foldline.sim1.rigs import ARMS, Rig

# Costs are in m for each rad. Position wins where an arm cannot have both, as near the edge of its reach.
_ORIENTATION_COST = 0.015
_POSTURE_COST = 0.002
_MOST_ITERATIONS = 30
_CONVERGED = 2e-4  # rad in one iteration


def solve_joints(rig: Rig, start: Floats, hands: Sequence[HandTargets]) -> tuple[Floats, float]:
    """[T, J] joint targets that go on from `start`, and the farthest in m that a hand is from its target."""
    configuration = mink.Configuration(rig.model, rig.to_qpos(start))
    pinches = [mink.FrameTask(f"{arm}_pinch", "site", 1.0, _ORIENTATION_COST, lm_damping=1.0) for arm in ARMS]
    posture = mink.PostureTask(rig.model, _POSTURE_COST)
    posture.set_target_from_configuration(configuration)
    limits = [mink.ConfigurationLimit(rig.model)]
    axes = [hand.base for hand in rig.hands(start)]

    targets, worst = [], 0.0
    for frame in range(len(hands[0].gap)):
        for task, hand, axis in zip(pinches, hands, axes, strict=True):
            task.set_target(_pinch_in_world(hand.position[frame], hand.pitch[frame], hand.roll[frame], axis))
        for _ in range(_MOST_ITERATIONS):
            change = mink.solve_ik(configuration, [*pinches, posture], 1.0, "daqp", 1e-5, limits=limits)
            configuration.integrate_inplace(change, 1.0)
            if np.abs(change).max() < _CONVERGED:
                break
        for arm, hand in zip(ARMS, hands, strict=True):
            reached = configuration.data.site(f"{arm}_pinch").xpos
            worst = max(worst, float(np.linalg.norm(reached - hand.position[frame])))
        targets.append(rig.from_qpos(configuration.q))
    joints = np.array(targets)
    joints[:, rig.grippers] = rig.opening_for([hand.gap for hand in hands]).T
    return joints, worst


def _pinch_in_world(position: Floats, pitch: float, roll: float, first_axis: Floats) -> mink.SE3:
    """Fingers that point away from the first joint: five joints are enough for it."""
    away = position - first_axis
    rotation = mink.SO3.from_z_radians(np.arctan2(away[1], away[0])) @ mink.SO3.from_y_radians(pitch)
    return mink.SE3.from_rotation_and_translation(rotation @ mink.SO3.from_x_radians(roll), position)
