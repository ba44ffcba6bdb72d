"""The part of the `sensors` family that shows in the joints: how they follow commands, and are read."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from foldline.alignment.arrays import Floats
from foldline.alignment.descriptors.layout import Layout
from foldline.alignment.descriptors.measure import Measure, measure
from foldline.alignment.descriptors.trace import STEP, Trace
from foldline.datasets.joints.lag import best_lag

_NOT_FOLLOWED = "the state does not repeat the action, which may not be joint targets"
_NOT_COMMANDED = "the actions are not commands to the servos: they copy the states, or are not joint targets"
_TOO_SHORT = "the episodes are too short or too still"
_FEWEST = 15
"""Readings, or distinct ones."""
_ORDER = 4
"""Differences of this order leave nothing of a cubic, and 70 times white noise's variance."""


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
