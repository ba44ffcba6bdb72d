"""Following points of a faintly textured surface from one frame to the next."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

Pairs = tuple[NDArray[np.float64], NDArray[np.float64]]
"""[N, 2] pixels in one frame, across and down, and [N, 2] the same points in the next."""

_WINDOW, _LEVELS = 15, 3
_POINTS = 40
_ROUND_TRIP = 0.7  # px
_LEAST_PAIRS = 30


def texture(
    rgb: NDArray[np.uint8], surface: NDArray[np.bool_]
) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """[H, W] a surface's grain at even contrast, and [H, W] 1 well inside it.

    A wrist camera's fingers and their shadows travel with it, and would otherwise drown the table's grain.
    """
    grey, inside = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32), surface.astype(np.float32)
    share = cv2.blur(inside, (15, 15)) + 1e-3
    core = cv2.erode(inside, np.ones((3, 3), np.uint8))
    grain = (cv2.blur(grey, (3, 3)) - cv2.blur(grey * inside, (15, 15)) / share) * core
    spread = cv2.blur(np.abs(grain), (11, 11)) + 0.2
    even = np.clip(128 + 40 * grain / spread, 0, 255).astype(np.uint8)
    return even, np.asarray(cv2.erode(surface.view(np.uint8), np.ones((7, 7), np.uint8)), np.uint8)


def follow(
    before: NDArray[np.uint8],
    inside_before: NDArray[np.uint8],
    after: NDArray[np.uint8],
    inside_after: NDArray[np.uint8],
) -> Pairs:
    """Points that can be tracked there and back between two results of `texture`."""
    places = np.flatnonzero(inside_before)
    if not len(places):
        return np.zeros((0, 2)), np.zeros((0, 2))
    y, x = np.divmod(np.random.default_rng(0).choice(places, _POINTS), before.shape[1])
    starts = np.stack([x, y], axis=1).astype(np.float32)
    ends, there = _track(before, after, starts)
    returns, back = _track(after, before, ends)
    column, row = np.rint(ends).astype(int).clip(0, np.array(after.shape[::-1]) - 1).T
    sure = (
        there
        & back
        & (np.linalg.norm(returns - starts, axis=1) < _ROUND_TRIP)
        & (inside_after[row, column] > 0)
    )
    return starts[sure].astype(np.float64), ends[sure].astype(np.float64)


def _track(
    before: NDArray[np.uint8], after: NDArray[np.uint8], points: NDArray[np.float32]
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    ends, status, _ = cv2.calcOpticalFlowPyrLK(
        before, after, points, points.copy(), winSize=(_WINDOW, _WINDOW), maxLevel=_LEVELS
    )
    return np.asarray(ends, np.float32), status.ravel() > 0


def focal_length(pairs: Sequence[Pairs], depth: NDArray[np.float32]) -> float | None:
    """In pixels: that at which tracked points best keep their distances. None if too few were tracked."""
    height, width = depth.shape[1:]
    spans = []
    for row, both in enumerate(pairs):
        if len(both[0]) > 1:
            spans.append([_spans(points, depth[row + n]) for n, points in enumerate(both)])
    if sum(len(before) for before, _ in spans) < _LEAST_PAIRS:
        return None
    before, after = (np.concatenate(side) for side in zip(*spans, strict=True))
    # The cost is in pixels at every candidate, or the longest would always win.
    candidates = max(height, width) * np.geomspace(0.25, 3, 120)
    costs = [
        np.minimum(
            np.abs(np.log(np.hypot(*(before * [1, f]).T) / np.hypot(*(after * [1, f]).T))), 0.02
        ).mean()
        for f in candidates
    ]
    return float(candidates[np.argmin(costs)])


def _spans(points: NDArray[np.float64], depth: NDArray[np.float32]) -> NDArray[np.float64]:
    """[N, 2] from each point to the one before: the distance across, times the focal length, and in depth."""
    x, y = points.T.astype(np.float32)
    far = cv2.remap(depth, x[None], y[None], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)[0]
    across = (points - (np.array(depth.shape[::-1]) - 1) / 2) * far[:, None]
    lateral = np.linalg.norm(across - np.roll(across, 1, axis=0), axis=1)
    return np.stack([lateral + 1e-9, far - np.roll(far, 1)], axis=1)
