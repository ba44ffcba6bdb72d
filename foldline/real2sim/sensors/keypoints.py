"""A keypoint tracker's noise, losses and latency, from its readings and the joints beside them."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.rigs import Rig
from foldline.sim1.sensors.keypoints import last_seen, tracker_eye
from foldline.sim1.sensors.settings import LONGEST_LATENCY

Floats = NDArray[np.floating]
Mask = NDArray[np.bool_]

_MEDIAN_OF_A_NORMAL = 0.6745  # Of its absolute value, in standard deviations
_FEWEST = 8  # Readings
_MOVED, _LOW = 0.02, 0.03  # m
_STRAY = 0.03  # The chance that a point is on the wrong side of where an arm's edge is thought to be
_CLEAR = 6.0  # A difference of log likelihoods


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


def latency_evidence(
    rig: Rig, joints: Floats, points: Floats, behind: Mask, noise: float, lost: float, row_time: float
) -> Floats:
    """The log likelihood of each latency in rows, from 0 on, by when points vanish behind the arms.

    Only rows from before the object is taken count. A point in a hand stays hidden, and a carried cloth sags
    and swings. Both would look like more latency.
    """
    missing, places = np.asarray(np.isnan(points).any(axis=2)), last_seen(points)
    openings, heights = joints[:, rig.grippers], rig.pinch_poses(joints)[:, :, 2, 3]
    closed = openings < np.maximum.accumulate(openings) / 2
    taken = np.asarray((closed & (heights < np.nanmax(places[0, :, 2], initial=0) + _LOW)).any(axis=1))
    moved = np.linalg.norm(places - places[0], axis=2) > _MOVED + 4 * np.nan_to_num(noise)
    counted = ~np.logical_or.accumulate(moved | taken[:, None])
    lost = np.clip(np.nan_to_num(lost), _STRAY, 1 - 2 * _STRAY)
    odds: Floats = np.where(missing, np.log((1 - _STRAY) / lost), np.log(_STRAY / (1 - lost))) * counted
    shifts = range(min(round(LONGEST_LATENCY / row_time) + 1, len(points)))
    # The first reading has every point, whatever is in the way.
    return np.array([odds[shift + 1 :][behind[1 : len(points) - shift]].sum() for shift in shifts])


def find_latency(evidence: Sequence[Floats], row_time: float) -> float:
    """s, from all the episodes' `latency_evidence`. One alone shows too few points vanish."""
    pooled = np.sum([own[: min(map(len, evidence))] for own in evidence], axis=0)
    return float(pooled.argmax() * row_time) if min(pooled.max(), np.ptp(pooled)) > _CLEAR else np.nan
