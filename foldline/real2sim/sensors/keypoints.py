"""A keypoint tracker's noise, losses and latency, from its readings and the joints beside them."""

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.rigs import Rig
from foldline.sim1.sensors.keypoints import last_seen, tracker_eye

Floats = NDArray[np.floating]
Mask = NDArray[np.bool_]

_MEDIAN_OF_A_NORMAL = 0.6745  # Of its absolute value, in standard deviations
_FEWEST = 8  # Readings
_LONGEST_LATENCY = 0.6  # s
_MOVED = 0.02  # m
_SEEN_THROUGH = 2  # Times as telling as a point that is missing where it should be


def find_noise(points: Floats) -> float:
    """m along each axis. Second differences remove steady motion, and the median what is left of it."""
    bends = np.abs(np.diff(points, 2, axis=0))
    known = bends[np.isfinite(bends)]
    return float(np.median(known) / _MEDIAN_OF_A_NORMAL / np.sqrt(6)) if len(known) >= _FEWEST else np.nan


def behind_the_arms(rig: Rig, joints: Floats, points: Floats) -> Mask:
    """[T, N] whether an arm is in front of the place where each point was first seen."""
    eye, places = tracker_eye(rig), last_seen(points)[0]
    return np.array([rig.hides(row, eye, np.nan_to_num(places)) for row in joints])


def find_lost(points: Floats, behind: Mask) -> float:
    """The share of readings that are missing, among those of points that no arm has come in front of yet.

    Once one has, the point may have been taken, and nothing says whether it is in sight.
    """
    # An arm's edge is only about where the encoders put it, so the row before is left out too.
    clear = ~np.logical_or.accumulate(behind)[2:]
    missing = np.asarray(np.isnan(points[1:-1]).any(axis=2))
    return float(missing[clear].mean()) if clear.sum() >= _FEWEST else np.nan


def find_latency(points: Floats, behind: Mask, row_time: float) -> float:
    """s by which points vanish later than the arms come in front of them, while they lie where they began.

    How a carried point trails the hand would not do: cloth sags and swings, which looks like more latency.
    """
    missing, places = np.isnan(points).any(axis=2), last_seen(points)
    unmoved = ~np.logical_or.accumulate(np.linalg.norm(places - places[0], axis=2) > _MOVED)
    rows, scores = np.arange(len(points)), []
    for shift in range(round(_LONGEST_LATENCY / row_time) + 1):
        expected = behind[np.maximum(rows - shift, 0)]
        # A point is often lost in plain sight, and never seen through an arm.
        scores.append(np.where(missing, 1, -_SEEN_THROUGH)[expected & unmoved].sum())
    return float(np.argmax(scores) * row_time) if max(scores) >= _FEWEST else np.nan
