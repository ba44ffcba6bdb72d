"""Colours that jump from frame to frame, and patterns that are drawn afresh in each."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from foldline.craft.gate.frames import Array, Frames
from foldline.datasets.labels import Label

_LEAST_PIXELS, _MOST_PIXELS = 16, 300
_LEAST_INSTANTS = 3
_SMOOTHING = 5  # px. Grain is not flicker.


def jumps(render: Frames, restyled: Frames, row: int) -> dict[int, float]:
    """For each surface's label, the levels by which a frame strays from the mean of its two neighbours."""
    if not 0 < row < render.length - 1:
        return {}
    rows = row - 1, row, row + 1
    found = {
        label: _bias(restyled, rows, pixels) - _bias(render, rows, pixels)
        for label, pixels in _surfaces(render, rows).items()
    }
    for label, boiling in _boiling(render, restyled, rows).items():
        found[label] = max(found.get(label, 0.0), boiling)
    return found


def _surfaces(render: Frames, rows: Sequence[int]) -> dict[int, tuple[Array, ...]]:
    """Pixels that keep their label. They are the clip's own: reduced, a rope would mix with the table."""
    step, mask = max(1, int(render.scale / 2)), render.clip.mask
    if mask is None:
        labels = np.zeros(render.clip.rgb[0, ::step, ::step].shape[:2], np.uint8)
        kept = labels == 0
    else:
        before, labels, after = (mask[row, ::step, ::step] for row in rows)
        kept = (before == labels) & (labels == after)
    surfaces: dict[int, tuple[Array, ...]] = {}
    for label in range(int(labels.max()) + 1):
        places = np.flatnonzero(kept & (labels == label))
        if len(places) >= _LEAST_PIXELS:
            # An odd stride does not fall in with the rows of the picture.
            y, x = np.divmod(places[:: len(places) // _MOST_PIXELS | 1], len(labels[0]))
            surfaces[label] = step * y, step * x
    return surfaces


def _bend(before: Array, now: Array, after: Array) -> Array:
    return now - (before.astype(np.float32) + after) / 2


def _bias(frames: Frames, rows: Sequence[int], pixels: tuple[Array, ...]) -> float:
    """A pattern that moves brightens as many pixels as it darkens, so the median ignores it."""
    bends = np.sort(_bend(*(frames.clip.rgb[row][pixels] for row in rows)), axis=0)
    low, middle, high = (bends[len(bends) * quarters // 4] for quarters in (1, 2, 3))
    standard_error = (high - low) / np.sqrt(len(bends))
    return max(0.0, float((np.abs(middle) - standard_error).max()))


def _boiling(render: Frames, restyled: Frames, rows: Sequence[int]) -> dict[int, float]:
    """How much each pixel jumps, either way, on the parts of a surface that stand still in the render."""
    changed = cv2.cvtColor(cv2.absdiff(render.rgb(rows[0]), render.rgb(rows[2])), cv2.COLOR_RGB2GRAY) > 1
    before, after, mask = render.depth(rows[0]), render.depth(rows[2]), render.mask(rows[1])
    if before is not None:
        changed |= before != after
        table = np.zeros_like(changed) if mask is None else mask == Label.TABLE
        if (before != after)[table].sum() > table.sum() / 2:
            changed |= before == 0  # The camera moves, though a plain backdrop with no depth cannot show it.
    window, grid = (_SMOOTHING, _SMOOTHING), np.s_[1::3, 1::3]
    still = cv2.dilate(changed.view(np.uint8), np.ones(window, np.uint8))[grid] == 0
    if not still.any():
        return {}
    bends = np.abs(_bend(*(cv2.blur(restyled.rgb(row), window)[grid][still] for row in rows))).mean(axis=1)
    labels = np.zeros(len(bends), np.uint8) if mask is None else mask[grid][still]
    return {
        int(label): float(np.median(bends[labels == label]))
        for label in np.flatnonzero(np.bincount(labels) >= _LEAST_PIXELS)
    }


def flicker(instants: Sequence[Mapping[int, float]]) -> float | None:
    """The worst surface's usual jump."""
    surfaces = defaultdict(list)
    for instant in instants:
        for label, jump in instant.items():
            surfaces[label].append(jump)
    usual = (float(np.median(values)) for values in surfaces.values() if len(values) >= _LEAST_INSTANTS)
    return max((max(0.0, jump) for jump in usual), default=None)
