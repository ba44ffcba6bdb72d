"""The part of the `sensors` family that shows in the pictures: noise, blur and repeated frames."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from foldline.alignment.arrays import Floats
from foldline.alignment.descriptors.appearance import luma
from foldline.alignment.descriptors.glimpse import Glimpse, reduced
from foldline.alignment.descriptors.table import Descriptor

_SIDE, _BLOCK = 96, 8
"""Pixels. At full size, codecs differ more than cameras do."""
_UNCLIPPED = (4, 96)
"""% of full scale."""
_MOVED, _SAME = 4.0, 0.15
"""A change in % of full scale that no codec makes, and the share of it that a repeated frame stays under."""


def imaging(glimpse: Glimpse) -> dict[Descriptor, float]:
    """The descriptors of a camera that shows something."""
    greys = np.array([_grey(frame, _SIDE) for frame in glimpse.stills])
    found = {"noise": _noise(greys), "sharpness": _sharpness(greys), "repeated_frames": _repeated(glimpse)}
    return {
        Descriptor(name=f"{glimpse.camera}_{name}", family="sensors", unit="%"): value
        for name, value in found.items()
    }


def _grey(frame: NDArray[np.uint8], side: int) -> Floats:
    return luma(reduced(frame, side)) * (100 / 255)


def _noise(greys: Floats) -> float:
    """The grain of the plainer blocks. Unlike a difference of frames, it is blind to motion and frame rate.

    Second differences along both axes leave nothing of a shaded surface, and 6 times white noise.
    """
    count = _SIDE // _BLOCK
    blocks = greys.reshape(-1, count, _BLOCK, count, _BLOCK).swapaxes(2, 3).reshape(-1, _BLOCK, _BLOCK)
    levels = blocks.mean(axis=(1, 2))
    blocks = blocks[(levels > _UNCLIPPED[0]) & (levels < _UNCLIPPED[1])]
    grain = np.sqrt(np.mean(np.diff(np.diff(blocks, 2, axis=1), 2, axis=2) ** 2, axis=(1, 2))) / 6
    return float(np.quantile(grain, 0.35)) if len(grain) else np.nan


def _sharpness(greys: Floats) -> float:
    """The share of the edges' steepness that a blur of one more pixel takes away. Contrast cancels out."""

    def steepness(pictures: Floats) -> float:
        # The fourth power listens to edges, and not to the grain between them.
        return float(sum(np.mean(np.diff(pictures, axis=axis) ** 4) for axis in (1, 2)) ** 0.25)

    own = steepness(greys)
    return 100 * (1 - steepness(gaussian_filter(greys, (0, 1, 1))) / own) if own > 0.01 else np.nan


def _repeated(glimpse: Glimpse) -> float:
    """The share of steps in which the picture stands still, next to one in which it clearly moves."""
    steps = repeats = 0
    for burst in glimpse.bursts:
        greys = np.array([_grey(frame, _SIDE // 3) for frame in burst])
        changes = np.abs(np.diff(greys, axis=0)).max(axis=(1, 2))
        if len(changes) > 1 and changes.max() > _MOVED:
            steps += len(changes)
            repeats += int(np.sum(changes < min(_SAME * changes.max(), _MOVED / 2)))
    return 100 * repeats / max(steps, 1)
