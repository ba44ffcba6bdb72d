"""Which way a dataset's joints turn and where their zeros are, to the nearest quarter turn.

The joints alone rule out most: an arm keeps within its limits, stays above the table, and comes down to it.
The video chooses among the rest.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foldline.real2sim.twin.kinematics import Kinematics
from foldline.real2sim.twin.model import Guess, Motion
from foldline.sim1.arrays import Floats

_PAST_LIMITS = np.radians(25)  # A rough calibration puts an arm's stops this far from the model's.
_SAMPLES = 120
_MOST_TRIED, _MOST_KEPT = 1500, 6
_PLAUSIBLE = 6.0  # A misfit, in squared standard deviations


def likely_conventions(kinematics: Kinematics, motions: Sequence[Motion]) -> list[Guess]:
    """The likeliest first, for the joints between the first and the last. Both arms share a convention."""
    usual, rig = Guess.usual(kinematics), kinematics.rig
    every = np.concatenate([motion.at(motion.time) for motion in motions])
    recorded = every[np.linspace(0, len(every) - 1, _SAMPLES).astype(int)]
    if (usual_misfit := _misfit(kinematics, usual, recorded)) < _PLAUSIBLE:
        return [usual]
    inner = rig.arm_joints.reshape(len(rig.arms), -1).T[1:-1]
    options = []
    for joints in inner:
        turns = itertools.product((1, -1), np.radians([0, 90, -90, 180]))
        beyond = {
            turn: _beyond(turn[0] * recorded[:, joints] + turn[1], rig.limits[:, joints]) for turn in turns
        }
        options.append([turn for turn, by in beyond.items() if by < _PAST_LIMITS] or [(1, 0.0)])
    ranked = [(usual_misfit, usual)]
    for choice in itertools.islice(itertools.product(*options), _MOST_TRIED):
        signs, offsets = usual.signs.copy(), usual.offsets.copy()
        signs[inner], offsets[inner] = np.transpose(choice)[..., None]
        if offsets.any() or (signs < 0).any():
            guess = replace(usual, signs=signs, offsets=offsets)
            ranked.append((_misfit(kinematics, guess, recorded), guess))
    ranked.sort(key=lambda pair: pair[0])
    kept = [guess for misfit, guess in ranked[:_MOST_KEPT] if misfit < ranked[0][0] + _PLAUSIBLE]
    # The table may be where no rig expects it, so only the video can rule the usual convention out.
    return kept if any(guess is usual for guess in kept) else [*kept, usual]


def reversed_joint(kinematics: Kinematics, guess: Guess, joint: int) -> Guess:
    """With that joint of each arm, counted from the base, turning the other way."""
    signs = guess.signs.copy()
    signs[kinematics.rig.arm_joints.reshape(len(guess.bases), -1)[:, joint]] *= -1
    return replace(guess, signs=signs)


def _beyond(values: Floats, limits: Floats) -> float:
    return float(np.maximum(limits[0] - values, values - limits[1]).max(initial=0))


def _misfit(kinematics: Kinematics, guess: Guess, recorded: Floats) -> float:
    rig, poses = kinematics.rig, guess.poses(kinematics, recorded)
    inner = rig.arm_joints.reshape(len(rig.arms), -1)[:, 1:-1].ravel()
    beyond = _beyond((guess.signs * recorded + guess.offsets)[:, inner], rig.limits[:, inner])
    tips = kinematics.fingertips(poses)
    arm = int(np.ptp(tips, axis=0).max(axis=1).argmax())  # The other may be parked.
    low = np.argsort(tips[:, arm, 2])[: _SAMPLES // 15]
    table = float(tips[low, arm, 2].mean())
    links = [segment.link for segment in kinematics.segments if segment.arm == arm][2:]
    under = max(0, table - poses[:, links, 2, 3].min(initial=table))
    # At the table, fingers point down and not up, and are in front of the base and not behind it.
    pointing = poses[low, kinematics.hands[arm], 2, 3] - tips[low, arm, 2]
    x, y, _, yaw = guess.bases[arm]
    ahead = (tips[low, arm, :2] - (x, y)) @ (np.cos(yaw), np.sin(yaw))
    errors = [beyond / np.radians(15), table / (0.1 * kinematics.reach), under / 0.02]
    errors += [min(np.median(pointing) - 0.02, 0) / 0.02, min(np.median(ahead), 0) / (0.1 * kinematics.reach)]
    return float(np.square(errors).sum())
