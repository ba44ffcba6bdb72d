"""Inverse kinematics with mink: the joint targets that put the hands on their paths."""

from itertools import pairwise

import mink
import numpy as np
from scipy.interpolate import CubicSpline

from foldline.sim1.arrays import Floats
from foldline.sim1.motion.poses import GAP, POSITION, turn_in_world
from foldline.sim1.rigs import Rig

# Costs are in m for each rad. Position wins where an arm cannot have places, as near the edge of its reach.
_ORIENTATION_COST = 0.015
_POSTURE_COST = 0.002
_MOST_ITERATIONS = 30
_CONVERGED = 5e-3  # rad in one iteration. What is left of the miss is about its square.
_KEPT = 0.9  # At each knot, of how far a free joint is from the posture
_KNOT_RATE = 10  # Hz at which joints are solved for. A spline joins them. With a posture, twice that.


def solve_joints(
    rig: Rig,
    before: Floats,
    poses: Floats,
    fps: float,
    posture: Floats | None = None,
    within: Floats | None = None,
) -> tuple[Floats, Floats]:
    """[T, J] joint targets for `poses` [T, arms, 7], which go on from those of the frame `before`.

    Also [T, arms], m by which each hand misses its place. `posture` [T + 1, J] are the joints of someone who
    made nearly this motion, from the frame before. The targets keep their elbows, pauses and tremor.
    `within` [2, J] are the least and the greatest joints, in place of the rig's limits.
    """
    ends = rig.model.jnt_range.T if within is None else np.sort(rig.to_qpos(within), axis=0)
    configuration = mink.Configuration(rig.model, np.clip(rig.to_qpos(before), *ends))
    pinches = [
        mink.FrameTask(f"{arm}_pinch", "site", 1.0, _ORIENTATION_COST, lm_damping=1.0) for arm in rig.arms
    ]
    steady = mink.PostureTask(rig.model, _POSTURE_COST)
    limits = [mink.ConfigurationLimit(rig.model)]
    if within is not None:
        limits[0].lower, limits[0].upper = ends
    knots = np.arange(len(poses) - 1, -1, -max(1, round(fps / _KNOT_RATE / (1 if posture is None else 2))))[
        ::-1
    ]
    targets = [
        np.hstack([turn_in_world(own, hand.base).as_quat(scalar_first=True), own[:, POSITION]])
        for own, hand in zip(poses[knots].swapaxes(0, 1), rig.hands(before), strict=True)
    ]

    solved, misses = [configuration.q], []
    guide = np.zeros((len(poses) + 1, len(solved[0]))) if posture is None else rig.to_qpos(posture)
    at_knots = guide[np.append(0, knots + 1)]
    for places, (was, usual) in zip(zip(*targets, strict=True), pairwise(at_knots), strict=True):
        if posture is not None:
            configuration.update(np.clip(usual + _KEPT * (solved[-1] - was), *ends))
        steady.set_target(configuration.q)  # It only steadies joints that the pose leaves free.
        for task, target in zip(pinches, places, strict=True):
            task.set_target(mink.SE3(target))
        for _ in range(_MOST_ITERATIONS):
            change = mink.solve_ik(configuration, [*pinches, steady], 1.0, "daqp", 1e-5, limits=limits)
            configuration.integrate_inplace(change, 1.0)
            if np.abs(change).max() < _CONVERGED:
                break
        reached = np.array([configuration.data.site(f"{arm}_pinch").xpos for arm in rig.arms])
        misses.append(np.linalg.norm(reached - np.array(places)[:, 4:], axis=1))
        solved.append(configuration.q)
    frames = np.arange(len(poses))
    between = guide[1:] + CubicSpline(np.append(-1, knots), solved - at_knots)(frames)
    between = np.clip(between, *ends)
    joints = np.array([rig.from_qpos(qpos) for qpos in between])
    joints[:, rig.grippers] = rig.opening_for(poses[..., GAP])
    return joints, np.array(misses)[np.searchsorted(knots, frames)]
