"""A critic for each family, which tells rollouts from real episodes without pairing them.

Each is a kernel critic: the energy distance's best witness is known in closed form, so it is as well trained
as it can be at every step, and has nothing to overfit 20 episodes with.
"""

import numpy as np

from foldline.alignment.arrays import Floats, distances, even_mixture, mean_of_known
from foldline.alignment.descriptors.table import Descriptor

_REACH = 5.0
"""The weight of real values that no rollout reaches. The energy distance alone would give up the tails."""
_END_ROWS = 4


class Critics:
    """Each looks at its family's descriptors together, and at each alone, which is far keener on width."""

    def __init__(self, columns: tuple[Descriptor, ...], real: Floats, synthetic: Floats) -> None:
        """Both are [rows, columns] with no NaN. Between them they set each descriptor's scale."""
        self._centre, self._scale = mean_of_known(real), even_mixture(real, synthetic)[1]
        self._real = (real - self._centre) / self._scale
        families = np.array([column.family for column in columns])
        self._families = [np.flatnonzero(families == name) for name in dict.fromkeys(families)]
        self._say = np.ones(len(columns))
        for family in self._families:
            self._say[family] = 1 / np.sqrt(len(family))

    def __call__(self, values: Floats, weights: Floats) -> tuple[float, Floats]:
        """How well they tell these rows from the real ones, up to a constant, and its gradient in `values`.

        `weights` sum to 1.
        """
        rows = (values - self._centre) / self._scale
        each, slopes = _alone(rows, self._real, weights)
        beyond, outwards = _beyond(rows, self._real)
        total = float((each + _REACH * beyond) @ self._say)
        slopes = (slopes + _REACH * outwards) * self._say
        for family in self._families:
            value, slope = _together(rows[:, family], self._real[:, family], weights)
            total += value
            slopes[:, family] += slope
        return total, slopes / self._scale


def _alone(rows: Floats, real: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """[columns] 2 E|x - y| - E|x - x'| in one dimension, and its gradient."""
    across, order = rows[:, None] - real, np.argsort(rows, axis=0)
    ranked, below_less_above = weights[order], np.empty_like(rows)
    np.put_along_axis(below_less_above, order, 2 * np.cumsum(ranked, axis=0) - ranked - 1, axis=0)
    value = 2 * weights @ (np.abs(across).mean(axis=1) - rows * below_less_above)
    return value, 2 * weights[:, None] * (np.sign(across).mean(axis=1) - below_less_above)


def _beyond(rows: Floats, real: Floats) -> tuple[Floats, Floats]:
    """[columns] how far real values lie outside the rows' range, on average, and its gradient."""
    value, slopes = np.zeros(rows.shape[1]), np.zeros_like(rows)
    for sign in (-1, 1):
        ends = np.argpartition(sign * rows, -_END_ROWS, axis=0)[-_END_ROWS:]
        past = np.maximum(sign * (real - np.take_along_axis(rows, ends, axis=0).mean(axis=0)), 0)
        value += past.mean(axis=0)
        np.put_along_axis(slopes, ends, -sign * (past > 0).mean(axis=0) / _END_ROWS, axis=0)
    return value, slopes


def _together(rows: Floats, real: Floats, weights: Floats) -> tuple[float, Floats]:
    across, among = distances(rows, real), distances(rows, rows)
    np.fill_diagonal(among, 0)  # Rounding leaves it a little over.
    value = 2 * weights @ across.mean(axis=1) - weights @ among @ weights

    def towards(others: Floats, apart: Floats, shares: Floats) -> Floats:
        pulls = shares / np.where(apart > 1e-6, apart, np.inf)
        return np.asarray(rows * pulls.sum(axis=1, keepdims=True) - pulls @ others)

    even = np.full(len(real), 1 / len(real))
    return float(value), 2 * weights[:, None] * (towards(real, across, even) - towards(rows, among, weights))
