"""How near inferred actions are to the true ones, beside a guess that never looks at the video."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from foldline.settings import Settings

LEVEL = 0.9
"""The share of true values that an interval should hold."""
REACH = 1.645
"""Deviations to either side, for that interval."""

Motion = NDArray[np.floating]
"""[T, columns]."""


class Accuracy(Settings):
    """Mean absolute errors over held-out episodes' frames, for each action column in its own unit."""

    episodes: int
    error: tuple[float, ...]
    baseline: tuple[float, ...]
    """The mean trajectory's."""
    coverage: float
    """The share of true actions within `REACH` deviations."""
    ratio: float
    """The error over the baseline, each summed over the columns in the rig's units, so that they add up."""


def mean_trajectory(episodes: Sequence[Motion], length: int) -> Motion:
    """[length, columns] the mean of `episodes`, each at the same share of its own length."""
    shares = np.linspace(0, 1, length)
    stretched = [
        [np.interp(shares, np.linspace(0, 1, len(one)), column) for column in one.T] for one in episodes
    ]
    return np.asarray(np.mean(stretched, axis=0).T)


def measure_accuracy(
    true: Sequence[Motion],
    inferred: Sequence[Motion],
    deviations: Sequence[Motion],
    training: Sequence[Motion],
    units: NDArray[np.floating],
) -> Accuracy:
    """Each of the first three has an array for each held-out episode. `units` is each column's per radian."""
    errors = np.abs(np.concatenate(inferred) - np.concatenate(true))
    baseline = np.abs(np.concatenate([mean_trajectory(training, len(one)) - one for one in true])).mean(
        axis=0
    )
    return Accuracy(
        episodes=len(true),
        error=errors.mean(axis=0).tolist(),
        baseline=baseline.tolist(),
        coverage=float((errors <= REACH * np.concatenate(deviations)).mean()),
        ratio=float((errors.mean(axis=0) / units).sum() / max((baseline / units).sum(), 1e-12)),
    )
