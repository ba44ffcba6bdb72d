"""A few boxes around a mesh, which stand in for it where it pushes cloth."""

from dataclasses import dataclass

import numpy as np

from foldline.sim1.arrays import Floats
from foldline.sim1.rigs.frames import matrix

MOST_BOXES = 4
_WORTH_A_BOX = 0.08  # Of the first box's volume, that a cut must save
_CUTS = np.linspace(0, 1, 9)[1:-1]
_THINNEST = 0.001  # m, half of a side
_MOST_POINTS = 4000


@dataclass(frozen=True, kw_only=True, eq=False)
class Box:
    """In the frame of the points that it holds."""

    pose: Floats
    """[4, 4]."""
    half: Floats
    """[3] m."""


def boxes_around(points: Floats) -> list[Box]:
    """Up to `MOST_BOXES` that hold `points` [N, 3], by cutting wherever that saves the most volume."""
    if not len(points):
        return []
    principal = np.linalg.svd(points - points.mean(axis=0), full_matrices=len(points) < 3)[2].T
    principal[:, 2] = np.cross(principal[:, 0], principal[:, 1])
    axes = min(np.eye(3), principal, key=lambda axes: _volume(points @ axes))
    groups = [points @ axes]
    worth = _WORTH_A_BOX * _volume(groups[0])
    while len(groups) < MOST_BOXES:
        cuts = [(*_best_cut(group), k) for k, group in enumerate(groups)]
        saving, axis, place, k = max(cuts)
        if saving < worth:
            break
        below = groups[k][:, axis] < place
        groups[k : k + 1] = groups[k][below], groups[k][~below]
    return [Box(pose=matrix(axes @ (g.min(axis=0) + g.max(axis=0)) / 2, axes), half=_half(g)) for g in groups]


def _best_cut(points: Floats) -> tuple[float, int, float]:
    """The volume that it saves, its axis, and its place along that."""
    points = points[:: 1 + len(points) // _MOST_POINTS]
    whole, best = _volume(points), (0.0, 0, 0.0)
    for axis, along in enumerate(points.T):
        for place in along.min() + _CUTS * np.ptp(along):
            below = along < place
            if below.any() and not below.all():
                best = max(best, (whole - _volume(points[below]) - _volume(points[~below]), axis, place))
    return best


def _half(points: Floats) -> Floats:
    return np.maximum(np.ptp(points, axis=0) / 2, _THINNEST)


def _volume(points: Floats) -> float:
    return float(8 * _half(points).prod())
