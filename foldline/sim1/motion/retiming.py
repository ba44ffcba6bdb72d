"""Giving a path that was made with a mouse the pace of a demonstration."""

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter1d

from foldline.sim1.arrays import Floats
from foldline.sim1.motion.poses import ANGLES, GAP, POSITION

_TURNING, _CLOSING = 6.0, 0.1  # rad for each m of the hand's speed; m/s
_WAIT = 0.4  # s for the servos to catch up before fingers move, and after
_SMOOTHING, _RATE = 0.1, 200  # s; Hz
_STILL = 1e-4  # m of a gap


def seconds_for(changes: Floats, speed: float) -> Floats:
    """[...] that hands take over [..., arms, 7] changes of pose, at `speed` m/s. They arrive together."""
    moving, turning = (np.linalg.norm(changes[..., part], axis=-1) / speed for part in (POSITION, ANGLES))
    return np.asarray(
        np.max([moving, turning / _TURNING, np.abs(changes[..., GAP]) / _CLOSING], axis=(0, -1))
    )


def retimed(poses: Floats, speed: float, fps: float) -> Floats:
    """The frames after the first of `poses` [T, arms, 7], along the same path at `speed` m/s.

    Pauses are left out, whatever their length, and corners are rounded.
    """
    poses = poses[np.append(True, seconds_for(np.diff(poses, axis=0), speed) > 1e-6)]
    changes = np.diff(poses, axis=0)
    gripping = np.abs(changes[..., GAP]).max(axis=1, initial=0) > _STILL
    waits = np.concatenate([[True], gripping[1:] != gripping[:-1], [True]])[: len(poses)]
    steps = np.column_stack([np.append(0, seconds_for(changes, speed)), _WAIT * waits + 1e-9]).ravel()
    path = make_interp_spline(steps.cumsum(), poses.repeat(2, axis=0), 1)
    fine = np.arange(0, steps.sum(), 1 / _RATE)
    smooth = gaussian_filter1d(path(fine), _SMOOTHING * _RATE, axis=0, mode="nearest")
    frames = np.arange(1, np.ceil(fine[-1] * fps) + 1) / fps
    return np.asarray(make_interp_spline(fine, smooth, 1)(frames.clip(max=fine[-1])))
