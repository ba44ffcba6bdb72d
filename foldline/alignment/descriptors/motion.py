"""Descriptors of the joints' motion, which need no rig. To add one, add an entry to the list here."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from foldline.alignment.descriptors.layout import Layout
from foldline.alignment.descriptors.measure import Measure, measure
from foldline.alignment.descriptors.trace import STEP, Trace, peak, speed

_STILL = "the arms do not move"
_SWEEP = 0.2
"""s, a Gaussian's standard deviation. It keeps deliberate motion, under about 1 Hz."""


def joint_measures(layout: Layout) -> list[Measure]:
    """What can be measured on any robot."""
    unit = layout.joint_unit
    return [
        measure("timing:duration [s]", lambda t: t.duration),
        measure("timing:idle_share [%]", _idle_share),
        measure(f"joints:peak_joint_speed [{unit}/s]", lambda t: peak(speed(t.joints))),
        measure("smoothness:jerkiness [1/s]", _jerkiness, _STILL),
        measure("smoothness:speed_surges", _surges, _STILL, decimals=1),
        measure(f"smoothness:joint_wobble [{unit}]", _wobble, decimals=2 if unit == "deg" else None),
        *(
            entry
            for n, column in enumerate(layout.arm_joints)
            for entry in _one_joint(n, layout.joints[column], layout.units[column])
        ),
    ]


def _one_joint(joint: int, name: str, unit: str) -> list[Measure]:
    return [
        measure(f"joints:{name}_mean [{unit}]", lambda t: t.joints[:, joint].mean()),
        measure(f"joints:{name}_range [{unit}]", lambda t: np.ptp(t.joints[:, joint])),
    ]


def _idle_share(trace: Trace) -> float:
    speeds = speed(trace.joints)
    return 100 * float(np.mean(speeds <= 0.1 * peak(speeds))) if np.isfinite(speeds).all() else np.nan


def _jerkiness(trace: Trace) -> float:
    """RMS acceleration over RMS speed: the angular frequency, for a sinusoid."""
    velocity = np.gradient(trace.joints, STEP, axis=0)
    if not np.abs(velocity).sum() > 1e-9:
        return np.nan
    return float(np.linalg.norm(speed(velocity)) / np.linalg.norm(velocity))


def _surges(trace: Trace) -> float:
    """The rises and falls of speed, counted in full ones. Unlike a count of peaks, it has no threshold."""
    speeds = speed(trace.joints)
    return float(np.abs(np.diff(speeds)).sum() / (2 * peak(speeds))) if peak(speeds) > 1e-9 else np.nan


def _wobble(trace: Trace) -> float:
    """The RMS distance of the joints from a smoother path. Smoothing what is left again spares slow bends."""
    left = trace.joints
    for _ in range(2):
        left = left - gaussian_filter1d(left, _SWEEP / STEP, axis=0, mode="nearest")
    return float(np.sqrt(np.mean(left**2)))
