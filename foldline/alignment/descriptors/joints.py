"""Descriptors of the joints' motion and of the servos, which need no rig. To add one, extend a list."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, uniform_filter1d

from foldline.alignment.arrays import Floats
from foldline.alignment.descriptors.measure import Measure, measure
from foldline.alignment.descriptors.trace import STEP, Layout, Trace, peak, speed
from foldline.datasets.lag import best_lag

_STILL = "the arms do not move"
_SWEEP = 0.2
"""s, a Gaussian's standard deviation. It keeps deliberate motion, under about 1 Hz."""


_NOT_FOLLOWED = "the state does not repeat the action, which may not be joint targets"
_NOT_COMMANDED = "the actions are not commands to the servos: they copy the states, or are not joint targets"
_TOO_SHORT = "the episodes are too short or too still"
_FEWEST = 15
"""Readings, or distinct ones."""
_ORDER = 4
"""Differences of this order leave nothing of a cubic, and 70 times white noise's variance."""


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


def servo_measures(layout: Layout) -> list[Measure]:
    """What can be measured on any robot."""
    unit = layout.joint_unit
    fine = 2 if unit == "deg" else None
    return [
        # Any finer, and it would differ between frame rates that are nearly the same.
        measure("sensors:command_lag [s]", _lag, _NOT_FOLLOWED, decimals=2),
        measure(f"sensors:tracking_error [{unit}]", _tracking_error, _NOT_COMMANDED),
        measure(f"sensors:encoder_step [{unit}]", _encoder_step, _TOO_SHORT, decimals=fine),
        measure(f"sensors:encoder_noise [{unit}]", _encoder_noise, _TOO_SHORT, decimals=fine),
    ]


def _lag(trace: Trace) -> float:
    """The delay at which the state best repeats the command, if it does at all."""
    return np.nan if trace.commands is None else STEP * best_lag(trace.joints, trace.commands, STEP)


def _tracking_error(trace: Trace) -> float:
    """The RMS error that neither the lag nor a fixed offset explains: backlash, sag and a soft servo."""
    lag = _lag(trace)
    if trace.commands is None or trace.guided or np.isnan(lag):
        return np.nan
    clock = STEP * np.arange(len(trace.joints))
    delayed = np.column_stack([np.interp(clock - lag, clock, column) for column in trace.commands.T])
    inside = (clock >= lag) & (clock <= clock[-1] + lag)
    return float(np.sqrt((trace.joints - delayed)[inside].var(axis=0).mean()))


def _encoder_step(trace: Trace) -> float:
    """The median over the joints that move."""
    levels = (np.unique(column[np.isfinite(column)]) for column in trace.readings.T)
    steps = [_spacing(values) for values in levels if len(values) >= _FEWEST]
    return float(f"{np.median(steps):.3g}") if steps else np.nan


def _spacing(levels: Floats) -> float:
    """The step of the grid that the closest of these sorted values lie on, or 0 if there is none."""
    gaps = np.sort(np.diff(levels))[: _FEWEST // 2]
    if gaps[0] < 2e-6 * np.abs(levels).max():  # That is float32's own grid.
        return 0.0
    for parts in (1, 2, 3):  # At a low frame rate, no two readings may be one step apart.
        counts = gaps * parts / gaps[0]
        if np.abs(counts - counts.round()).max() < 0.05:
            return float(gaps.sum() / counts.round().sum())
    return 0.0


def _encoder_noise(trace: Trace) -> float:
    """The standard deviation of the readings in each joint's stillest third, as the median over joints."""
    if len(trace.readings) < _FEWEST:
        return np.nan
    rough = np.diff(trace.readings, _ORDER, axis=0)
    # Stillness is judged on the smoothed trace, so that it does not pick the moments when the noise is small.
    moving = uniform_filter1d(np.abs(np.gradient(trace.joints, axis=0)), round(0.5 / STEP), axis=0)
    places = (np.arange(len(rough)) + _ORDER / 2) * (len(moving) - 1) / (len(trace.readings) - 1)
    stillest = np.argsort(moving[places.round().astype(int)], axis=0, kind="stable")[: len(rough) // 3]
    return float(np.median(np.sqrt(np.mean(np.take_along_axis(rough, stillest, axis=0) ** 2, axis=0) / 70)))
