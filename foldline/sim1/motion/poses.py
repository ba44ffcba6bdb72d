"""What a hand does, in terms that do not depend on the arm that it is on.

A pose is 7 numbers, and a motion is [T, arms, 7]. Its angles are taken from the direction away from the arm's
base. So a pose can be moved about the table, or to another rig, and five joints are still enough for it.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from foldline.sim1.arrays import Floats
from foldline.sim1.rigs import Rig

POSITION = slice(0, 3)
"""m, of the point where the fingertips meet."""
HEIGHT = 2
ANGLES = slice(3, 6)
PITCH, YAW, ROLL = 3, 4, 5
"""rad, in turn: the fingers point down, and aside, and roll about that line from being level."""
GAP = 6
"""m between the fingertips."""


def _facing(position: Floats, base: Floats) -> Rotation:
    away = np.atleast_2d(position - base)
    return Rotation.from_rotvec(np.outer(np.arctan2(away[:, 1], away[:, 0]), (0, 0, 1)))


def turn_in_world(poses: Floats, base: Floats) -> Rotation:
    """The pinch frame for each of one hand's `poses` [T, 7], on an arm whose first joint is at `base`."""
    return _facing(poses[:, POSITION], base) * Rotation.from_euler("YZX", poses[:, ANGLES])


def angles_of(turn: Rotation, position: Floats, base: Floats) -> Floats:
    """[T, 3] the inverse of `turn_in_world`."""
    return np.asarray((_facing(position, base).inv() * turn).as_euler("YZX"))


def poses_of(rig: Rig, joints: ArrayLike) -> Floats:
    """[T, arms, 7] for the joint values [T, J]."""
    frames = [rig.hands(row, rigid=True) for row in np.asarray(joints)]
    poses = np.zeros((len(frames), len(rig.arms), 7))
    for arm, hands in enumerate(zip(*frames, strict=True)):
        pinches = np.array([hand.pinch_in_world for hand in hands])
        angles = angles_of(Rotation.from_matrix(pinches[:, :3, :3]), pinches[:, :3, 3], hands[0].base)
        poses[:, arm, POSITION], poses[:, arm, GAP] = pinches[:, :3, 3], [hand.gap for hand in hands]
        poses[:, arm, ANGLES] = np.unwrap(angles, axis=0)
    return poses


def roll_across(pose: Floats, base: Floats, heading: float, near: float) -> float:
    """The roll nearest to `near` at which the fingers close across a level line with this heading."""
    unrolled = np.append(pose[:ROLL], (0, 0))[None]
    _, closing, up = turn_in_world(unrolled, base).inv().apply([np.cos(heading), np.sin(heading), 0])[0]
    roll = np.arctan2(-closing, up)
    return float(roll - np.pi * np.round((roll - near) / np.pi))
