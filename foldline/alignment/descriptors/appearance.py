"""Appearance descriptors: simple statistics of a few frames. To add one, add an entry to `_STATISTICS`."""

from collections.abc import Callable

import numpy as np

from foldline.alignment.arrays import Floats
from foldline.alignment.descriptors.glimpse import Glimpse, reduced
from foldline.alignment.descriptors.table import Descriptor

_SIDE = 48
"""Pixels. Every frame is reduced to this, so that compression noise does not count as appearance."""


def luma(rgb: np.ndarray) -> Floats:
    """[...] of [..., 3] RGB, after ITU-R BT.601."""
    return rgb @ np.array([0.299, 0.587, 0.114])


# Each takes [frames, height, width, 3] RGB in % of full scale.
_STATISTICS: dict[str, Callable[[Floats], np.floating]] = {
    "brightness": lambda rgb: luma(rgb).mean(),
    "contrast": lambda rgb: luma(rgb).std(axis=(1, 2)).mean(),
    "colourfulness": lambda rgb: np.ptp(rgb, axis=-1).mean(),
    "warmth": lambda rgb: (rgb[..., 0] - rgb[..., 2]).mean(),
    "greenness": lambda rgb: (rgb[..., 1] - (rgb[..., 0] + rgb[..., 2]) / 2).mean(),
    "detail": lambda rgb: np.hypot(*np.gradient(luma(rgb), axis=(1, 2))).mean(),
}


def appearance(glimpse: Glimpse) -> dict[Descriptor, float]:
    """The descriptors of a camera that shows something."""
    rgb = np.array([reduced(frame, _SIDE) for frame in glimpse.stills], float) * (100 / 255)
    return {
        Descriptor(name=f"{glimpse.camera}_{name}", family="appearance", unit="%"): float(statistic(rgb))
        for name, statistic in _STATISTICS.items()
    }
