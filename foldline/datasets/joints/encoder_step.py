"""An encoder's step, from one joint's readings [T] and in their units."""

import math

import numpy as np
from numpy.typing import NDArray

_FEWEST_VALUES = 15
_OFF_GRID = 0.1  # Steps, as a root mean square. Values that lie anywhere are 0.29 off.
_FINEST = 8  # Of float32's own steps


def find_step(readings: NDArray[np.float32]) -> float:
    """The spacing of the grid that they lie on, wherever its zero is, and even if they were rounded since."""
    values = np.unique(readings[np.isfinite(readings)]).astype(np.float64)
    if len(values) < _FEWEST_VALUES:
        return math.nan
    gaps = np.diff(values)
    closest = gaps[gaps < 1.4 * gaps.min()].mean()
    for parts in (1, 2, 3):  # A joint that never creeps has no two readings one step apart.
        step = closest / parts
        if step < _FINEST * np.spacing(np.float32(np.abs(values).max())):
            break
        # Short gaps fix the step well enough to count the steps in longer ones.
        for most in 2.0 ** np.arange(2, math.log2(gaps.max() / step) + 3):
            short = gaps[gaps < most * step]
            step = short.sum() / np.round(short / step).sum()
        counts = np.append(0, np.round(gaps / step).cumsum())
        step, zero = np.polyfit(counts, values, 1)
        if np.std(values - zero - step * counts) < _OFF_GRID * step:
            return float(step)
    return math.nan
