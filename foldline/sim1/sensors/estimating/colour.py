"""How exposure and white balance differ between one camera's episodes."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.sensors.estimating.footage import UNCLIPPED, Footage
from foldline.sim1.sensors.optics import linear

FEWEST_EPISODES = 3
_LEAST_UNCLIPPED = 0.05  # Of the picture


def find_gains(footage: Sequence[Footage]) -> NDArray[np.float64]:
    """[episodes, 3] stops of exposure, white balance and tint, from those of the usual episode.

    Each pixel is compared with the same one in the others, so that an object which lies elsewhere counts
    little. A change in the room's light cannot be told from one in the camera.
    """
    gains = np.full((len(footage), 3), np.nan)
    if len(footage) < FEWEST_EPISODES:
        return gains
    means = np.array([each.mean for each in footage])
    usual = np.median(means, axis=0)
    for number, mean in enumerate(means):
        both = np.concatenate([mean, usual], axis=2)
        unclipped = ((both > UNCLIPPED[0]) & (both < UNCLIPPED[1])).all(axis=2)
        if unclipped.mean() > _LEAST_UNCLIPPED:
            red, green, blue = np.log2(linear(mean[unclipped]) / linear(usual[unclipped])).T
            gains[number] = np.median(
                [(red + green + blue) / 3, red - blue, green - (red + blue) / 2], axis=1
            )
    known = np.isfinite(gains[:, 0])
    return gains - np.median(gains[known], axis=0) if known.any() else gains
