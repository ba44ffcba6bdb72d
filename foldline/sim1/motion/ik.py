"""Inverse kinematics with mink: the joint targets that put the hands on their paths."""

from collections.abc import Sequence

import mink
import numpy as np
from scipy.interpolate import CubicSpline

from foldline.sim1.motion.path import Floats, HandTargets
from foldline.sim1.rigs import ARMS, Rig

# Costs are in m for each rad. Position wins where an arm cannot have both, as near the edge of its reach.
_ORIENTATION_COST = 0.015
_POSTURE_COST = 0.002
_MOST_ITERATIONS = 30
_CONVERGED = 5e-3  # rad in one iteration. What is left of the miss is about its square.
_KNOT_RATE = 10  # Hz at which joints are solved for. A spline joins them.


def solve_joints(rig: Rig, start: Floats, hands: Sequence[HandTargets], fps: float) -> tuple[Floats, float]:
    """[T, J] joint targets that go on from `start`, and the farthest in m that a hand is from its target."""
    configuration = mink.Configuration(rig.model, rig.to_qpos(start))
    pinches = [mink.FrameTask(f"{arm}_pinch", "site", 1.0, _ORIENTATION_COST, lm_damping=1.0) for arm in ARMS]
    posture = mink.PostureTask(rig.model, _POSTURE_COST)
    posture.set_target_from_configuration(configuration)
    limits = [mink.ConfigurationLimit(rig.model)]
    axes, count = [hand.base for hand in rig.hands(start)], len(hands[0].gap)
    knots = np.union1d(np.arange(0, count, max(1, round(fps / _KNOT_RATE))), [count - 1])

    solved, worst = [], 0.0
    for frame in knots:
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
        solved.append(configuration.q)
    between = CubicSpline(knots, solved)(np.arange(count)) if count > 1 else np.array(solved)
    joints = np.array([rig.from_qpos(qpos) for qpos in np.clip(between, *rig.model.jnt_range.T)])
    joints[:, rig.grippers] = rig.opening_for([hand.gap for hand in hands]).T
    return joints, worst


def _pinch_in_world(position: Floats, pitch: float, roll: float, first_axis: Floats) -> mink.SE3:
    """Fingers that point away from the first joint: five joints are enough for it."""
    away = position - first_axis
    rotation = mink.SO3.from_z_radians(np.arctan2(away[1], away[0])) @ mink.SO3.from_y_radians(pitch)
    return mink.SE3.from_rotation_and_translation(rotation @ mink.SO3.from_x_radians(roll), position)
