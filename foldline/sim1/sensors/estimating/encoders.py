"""An encoder's noise, from one joint's readings [T] and in their units."""

import math

import numpy as np
from numpy.typing import NDArray

_WINDOW = 12  # Readings, over which slow motion is a cubic


def find_scatter(readings: NDArray[np.float32]) -> float:
    """Their standard deviation about a smooth path, in the third of the episode where the joint moves least.

    Stillness is judged by the fitted path, which does not depend on the noise that is left around it.
    """
    if len(readings) < 3 * _WINDOW:
        return math.nan
    windows = np.lib.stride_tricks.sliding_window_view(readings.astype(np.float64), _WINDOW)
    basis = np.linalg.qr(np.vander(np.linspace(-1, 1, _WINDOW), 4, increasing=True))[0]
    fits = windows @ basis
    variances = ((windows - fits @ basis.T) ** 2).sum(axis=1) / (_WINDOW - 4)
    stillest = np.argsort(np.linalg.norm(fits[:, 1:], axis=1), kind="stable")[: len(windows) // 3]
    return float(np.sqrt(variances[stillest].mean()))


def noise_beyond(scatter: float, step: float) -> float:
    """What rounding to `step` does not explain (Sheppard's correction)."""
    return math.sqrt(max(scatter**2 - step**2 / 12, 0))
