"""Whether surfaces move as they do in the render. In a wrist view this is most of what changes."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from foldline.craft.gate.frames import Array, Frames
from foldline.datasets.labels import Label

_CHANGE = 6  # Levels
_WINDOW = 11
_POINTS = 20
_LEAST_TEXTURE = 1e-3  # OpenCV's smaller eigenvalue, per pixel of the window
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


def agreement(render: Frames, restyled: Frames, row: int, later: int) -> tuple[Tally, Tally]:
    """Of the moving points that can be tracked in both clips, those that agree: object, then background."""
    if min(render.size) <= 2 * _WINDOW:
        return Tally(), Tally()
    mask, depth, next_depth = render.mask(row), render.depth(row), render.depth(later)
    moving = np.ones(render.size[::-1], bool)
    if depth is not None and next_depth is not None:
        # A shadow moves over a surface that does not, and another light would put it elsewhere.
        moving = np.abs(depth - next_depth) > _DEPTH_CHANGE
    if mask is None:
        surfaces = [np.zeros_like(moving), moving]
    else:
        surfaces = [mask == int(Label.OBJECT), (mask == int(Label.TABLE)) | (mask == int(Label.PROP))]
    plain, styled = (
        [cv2.cvtColor(f.rgb(r), cv2.COLOR_RGB2GRAY) for r in (row, later)] for f in (render, restyled)
    )
    on_object, on_background = (_agreeing(plain, styled, surface, moving) for surface in surfaces)
    return on_object, on_background


def _agreeing(plain: list[Array], styled: list[Array], surface: Array, moving: Array) -> Tally:
    inside = cv2.erode(surface.view(np.uint8), np.ones((_WINDOW, _WINDOW), np.uint8)) & moving
    if np.count_nonzero(inside) < _WINDOW**2:
        return Tally()
    places = np.flatnonzero(inside)
    y, x = np.divmod(np.random.default_rng(0).choice(places, _POINTS, replace=False), inside.shape[1])
    points = np.stack([x, y], axis=1).astype(np.float32)
    step, sure = _track(plain[0], plain[1], points)
    sure &= np.linalg.norm(step, axis=1) > _LEAST_STEP
    points, step = points[sure], step[sure]
    back, sure = _track(plain[1], plain[0], points + step)
    sure &= np.linalg.norm(step + back, axis=1) < 0.5
    points, step = points[sure], step[sure]
    other, sure = _track(styled[0], styled[1], points)
    alike = np.linalg.norm(other - step, axis=1) < 0.5 * np.linalg.norm(step, axis=1)
    return Tally(int((alike & sure).sum()), int(sure.sum()))


def _track(before: Array, after: Array, points: Array) -> tuple[Array, Array]:
    """[N, 2] each point's step by Lucas and Kanade's method, and [N] whether it had the texture for that."""
    if not len(points):
        return points, np.zeros(0, bool)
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
