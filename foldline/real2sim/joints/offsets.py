"""Fitting joints' zero positions and the table's height to what demonstrations must have been like.

Fingers close at the table. Two hands that carry one object keep level, keep their distance and lean alike.
That decides only a few combinations of the offsets, so the smallest corrections that fit are taken.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from foldline.sim1.arrays import Floats
from foldline.sim1.demos.segments import cut
from foldline.sim1.motion.poses import HEIGHT, PITCH, POSITION, ROLL, poses_of
from foldline.sim1.rigs import Rig

# Standard deviations. The first two are what is believed beforehand.
_OFFSET, _TABLE = np.radians(10), 0.01
_TOUCH, _LEVEL, _APART, _LEAN = 0.003, 0.02, 0.015, np.radians(10)
_GOOD_ENOUGH = 0.004  # m. Grasps this near the table need no fit.
_WORTHWHILE = 4.0  # The least fall in the sum of squares for which offsets change: two standard deviations
_SAMPLES = 7  # Of each carry
_MOST_EPISODES = 20


@dataclass(frozen=True, kw_only=True, eq=False)
class Offsets:
    """Corrections, and the root mean square height of the grasps above the table in m."""

    joints: Floats
    """[J] rad to add to the recorded values."""
    base_height: float
    """m to add to both bases."""
    before: float
    after: float


def fit_offsets(rig: Rig, episodes: Sequence[Floats], rope: bool) -> Offsets | None:
    """From episodes' joints [T, J] at `cutting.RATE`. None if no hand in them takes hold."""
    grasps, arms, carries = [], [], []
    for joints in episodes[:_MOST_EPISODES]:
        for piece in cut(poses_of(rig, joints))[:1]:  # Later grasps may be on top of other layers.
            grasps += [joints[hold.grasp] for hold in piece.holds]
            arms += [hold.arm for hold in piece.holds]
            first, last = max(hold.grasp for hold in piece.holds), min(hold.release for hold in piece.holds)
            if len(piece.holds) == 2 and first < last:
                carries.append(joints[np.linspace(first, last, _SAMPLES).astype(int)])
    if not grasps:
        return None
    free = rig.arm_joints
    touching = rig.hands(rig.start)[0].radius + 0.001
    start = _roll_offsets(rig, np.array(grasps), np.array(arms))

    def offsets(values: Floats) -> Floats:
        return start + np.bincount(free, values[:-1], len(start))

    def heights(values: Floats) -> Floats:
        return poses_of(rig, grasps + offsets(values))[range(len(arms)), arms, HEIGHT] + values[-1] - touching

    def residuals(values: Floats) -> Floats:
        parts = [values[:-1] / _OFFSET, values[-1:] / _TABLE, heights(values) / _TOUCH]
        for left, right in (poses_of(rig, carry + offsets(values)).swapaxes(0, 1) for carry in carries):
            apart = np.linalg.norm((left - right)[:, POSITION], axis=1)
            unlike = [(left - right)[:, HEIGHT] / _LEVEL, (left - right)[:, PITCH] / _LEAN]
            unlike += [] if rope else [(apart - apart.mean()) / _APART]
            parts.append(np.concatenate(unlike) / np.sqrt(_SAMPLES))
        return np.concatenate(parts)

    values = np.zeros(len(free) + 1)
    before = float(np.sqrt(np.mean(heights(values) ** 2)))
    if before > _GOOD_ENOUGH:
        fit = least_squares(residuals, values, loss="soft_l1", x_scale=0.1, ftol=1e-4)
        # What is believed beforehand is centred on the given offsets, so every fit would move them a little.
        if 2 * (np.sum(np.sqrt(1 + residuals(values) ** 2) - 1) - fit.cost) > _WORTHWHILE:
            values = fit.x
    after = float(np.sqrt(np.mean(heights(values) ** 2)))
    return Offsets(joints=offsets(values), base_height=float(values[-1]), before=before, after=after)


def _roll_offsets(rig: Rig, grasps: Floats, arms: np.ndarray) -> Floats:
    """A wrist's zero hardly moves the fingertips. One far from its start is turned until they are level."""
    offsets = np.zeros(len(rig.joints))
    for arm, joint in enumerate(np.subtract(rig.grippers, 1)):
        own = grasps[arms == arm]
        if len(own) and abs(np.median(own[:, joint]) - rig.start[joint]) > np.pi / 3:
            turned = own.copy()
            turned[:, joint] += rig.start[joint] - np.median(own[:, joint])
            if np.abs(np.median(poses_of(rig, turned)[:, arm, ROLL])) < np.pi / 4:
                offsets[joint] = turned[0, joint] - own[0, joint]
    return offsets
