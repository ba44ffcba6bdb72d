"""Colours that jump from frame to frame."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from foldline.craft.gate.frames import Array, Frames

_LEAST_PIXELS = 30
_COARSE = 3


def jumps(render: Frames, restyled: Frames, row: int) -> dict[int, float]:
    """For each surface's label, the levels by which a frame strays from the mean of its two neighbours."""
    if not 0 < row < render.length - 1:
        return {}
    plain, styled = (_bend(frames, row) for frames in (render, restyled))
    masks = [m for other in (row - 1, row, row + 1) if (m := render.mask(other)) is not None]
    labels = np.zeros(plain.shape[:2], np.int16)
    if masks:
        around = np.ones((_COARSE, _COARSE), np.uint8)
        low, high = cv2.erode(np.minimum.reduce(masks), around), cv2.dilate(np.maximum.reduce(masks), around)
        labels = np.where(low == high, low.astype(np.int16), -1)[::_COARSE, ::_COARSE]
    found = {}
    for label in np.flatnonzero(np.bincount(labels.ravel() + 1)[1:] >= _LEAST_PIXELS):
        surface = labels == label
        found[int(label)] = _middle(styled[surface]) - _middle(plain[surface])
    return found


def _bend(frames: Frames, row: int) -> Array:
    before, now, after = (
        cv2.blur(frames.rgb(other), (_COARSE, _COARSE))[::_COARSE, ::_COARSE].astype(np.float32)
        for other in (row - 1, row, row + 1)
    )
    return now - (before + after) / 2


def _middle(bends: Array) -> float:
    """A pattern that moves brightens as many pixels as it darkens, so the median ignores it."""
    return float(np.abs(np.partition(bends, len(bends) // 2, axis=0)[len(bends) // 2]).max())


def flicker(instants: Sequence[Mapping[int, float]]) -> float | None:
    """The worst surface's usual jump."""
    surfaces = defaultdict(list)
    for instant in instants:
        for label, jump in instant.items():
            surfaces[label].append(jump)
    often = [values for values in surfaces.values() if 2 * len(values) >= max(map(len, surfaces.values()))]
    return max((max(0.0, float(np.median(values))) for values in often), default=None)
