"""The places on a rig that someone can point to in a picture."""

import numpy as np
from numpy.typing import ArrayLike

from foldline.sim1.arrays import Floats
from foldline.sim1.rigs.rig import ARMS, Rig

LANDMARKS = tuple(f"{arm}_{part}" for arm in ARMS for part in ("fingertips", "finger_a", "finger_b"))
"""Midway between a hand's fingertips, and the very end of each finger."""


def landmarks(rig: Rig, values: ArrayLike) -> dict[str, Floats]:
    """Each of `LANDMARKS`, [3] m in the table frame, for the joint values [J]."""
    places = []
    for hand in rig.hands(values):
        along = hand.fingers[:, 1] - hand.fingers[:, 0]
        ends = hand.fingers[:, 1] + hand.radius * along / np.linalg.norm(along, axis=1, keepdims=True)
        places += [ends.mean(axis=0), *ends]
    return dict(zip(LANDMARKS, places, strict=True))
