"""Whether surfaces move as they do in the render. In a wrist view this is most of what changes."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from foldline.craft.gate.frames import Array, Frames
from foldline.datasets.episode import Label

_CHANGE = 6  # Levels
_WINDOW = 11
_POINTS = 24
_LEAST_TEXTURE = 3e-4  # OpenCV's smaller eigenvalue, per pixel of the window
_LEAST_STEP = 1.0  # px
_DEPTH_CHANGE = 2e-4  # m


@dataclass(frozen=True)
class Tally:
    """So many out of so many."""

    hits: int = 0
    total: int = 0

    def __add__(self, other: Self) -> "Tally":
        return Tally(self.hits + other.hits, self.total + other.total)

    def share(self, least: int) -> float | None:
        """None if there are too few to judge."""
        return self.hits / self.total if self.total >= least else None


def movement(render: Frames, restyled: Frames, row: int, later: int) -> Tally:
    """Of the pixels that change in the render as an outline passes, those that change when restyled."""
    moved, before, after = _changed(render, row, later, 2 * _CHANGE), render.mask(row), render.mask(later)
    if before is not None:
        moved &= before != after
    return Tally(int((moved & _changed(restyled, row, later, _CHANGE)).sum()), int(moved.sum()))


def _changed(frames: Frames, row: int, later: int, levels: int) -> Array:
    red, green, blue = cv2.split(cv2.absdiff(frames.rgb(row), frames.rgb(later)))
    return np.maximum(np.maximum(red, green), blue) > levels


def agreement(render: Frames, restyled: Frames, row: int, latest: int) -> tuple[Tally, Tally]:
    """Of the moving points that can be tracked in both clips, those that agree: object, then background."""
    if min(render.size) <= 2 * _WINDOW or latest == row:
        return Tally(), Tally()
    mask, depth, next_depth = render.mask(row), render.depth(row), render.depth(latest)
    moving = np.ones(render.size[::-1], bool)
    if depth is not None and next_depth is not None:
        # A shadow moves over a surface that does not, and another light would put it elsewhere.
        moving = np.abs(depth - next_depth) > _DEPTH_CHANGE
    if mask is None:
        surfaces = [np.zeros_like(moving), moving]
    else:
        surfaces = [mask == int(Label.OBJECT), (mask == int(Label.TABLE)) | (mask == int(Label.PROP))]
    window = np.ones((_WINDOW, _WINDOW), np.uint8)
    on_object, on_background = (
        _agreeing(render, restyled, row, latest, cv2.erode(surface.view(np.uint8), window) & moving)
        for surface in surfaces
    )
    return on_object, on_background


def _agreeing(render: Frames, restyled: Frames, row: int, latest: int, inside: Array) -> Tally:
    if np.count_nonzero(inside) < _WINDOW**2:
        return Tally()
    y, x = np.divmod(np.random.default_rng(0).choice(np.flatnonzero(inside), _POINTS), inside.shape[1])
    points = np.stack([x, y], axis=1).astype(np.float32)
    for later in (row + 1, latest):  # Slow motion needs the longer gap, and fast motion the shorter.
        step, sure = _track(render, row, later, points)
        points, step = points[sure], step[sure]
        far = np.linalg.norm(step, axis=1) > _LEAST_STEP
        if 2 * far.sum() >= len(far):
            break
    points, step = points[far], step[far]
    back, sure = _track(render, later, row, points + step)
    sure &= np.linalg.norm(step + back, axis=1) < 0.5
    points, step = points[sure], step[sure]
    other, sure = _track(restyled, row, later, points)
    alike = np.linalg.norm(other - step, axis=1) < 0.5 * np.linalg.norm(step, axis=1)
    return Tally(int((alike & sure).sum()), int(sure.sum()))


def _track(frames: Frames, start: int, end: int, points: Array) -> tuple[Array, Array]:
    """[N, 2] each point's step by Lucas and Kanade's method, and [N] whether it had the texture for that."""
    if not len(points):
        return points, np.zeros(0, bool)
    before, after = (cv2.cvtColor(frames.rgb(row), cv2.COLOR_RGB2GRAY) for row in (start, end))
    ends, status, _ = cv2.calcOpticalFlowPyrLK(
        before,
        after,
        points,
        points.copy(),
        winSize=(_WINDOW, _WINDOW),
        maxLevel=2,
        minEigThreshold=_LEAST_TEXTURE,
    )
    return ends - points, status.ravel() > 0
