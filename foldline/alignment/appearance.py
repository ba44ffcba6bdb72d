"""Appearance descriptors: simple statistics of a few frames. To add one, add an entry to `_STATISTICS`."""

from collections.abc import Callable

import cv2
import numpy as np

from foldline.alignment.arrays import Floats
from foldline.alignment.descriptors import Descriptor
from foldline.datasets import Video

_FRAMES = 5
_SIZE = (48, 48)
"""Every frame is reduced to this, so that resolution and compression noise do not count as appearance."""
_BLACK = 3
"""Of 255. A camera that shows nothing brighter was not working."""


def _luma(rgb: Floats) -> Floats:
    return rgb @ np.array([0.299, 0.587, 0.114])  # ITU-R BT.601


# Each takes [frames, height, width, 3] RGB in % of full scale.
_STATISTICS: dict[str, Callable[[Floats], np.floating]] = {
    "brightness": lambda rgb: _luma(rgb).mean(),
    "contrast": lambda rgb: _luma(rgb).std(axis=(1, 2)).mean(),
    "colourfulness": lambda rgb: np.ptp(rgb, axis=-1).mean(),
    "warmth": lambda rgb: (rgb[..., 0] - rgb[..., 2]).mean(),
    "detail": lambda rgb: np.hypot(*np.gradient(_luma(rgb), axis=(1, 2))).mean(),
}


def appearance(camera: str, video: Video) -> dict[Descriptor, float] | None:
    """One camera's descriptors, or None if its video is empty or black."""
    if len(video) == 0:
        return None
    indices = np.unique(((np.arange(_FRAMES) + 0.5) / _FRAMES * len(video)).astype(int))
    frames = video.read(indices.tolist())
    small = np.stack([cv2.resize(frame, _SIZE, interpolation=cv2.INTER_AREA) for frame in frames])
    if small.max() <= _BLACK:
        return None
    rgb = small.astype(float) * (100 / 255)
    prefix = camera.removeprefix("observation.images.")
    return {
        Descriptor(name=f"{prefix}_{name}", family="appearance", unit="%"): float(statistic(rgb))
        for name, statistic in _STATISTICS.items()
    }
