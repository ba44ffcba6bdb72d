"""The energy distance between two tables of descriptors, on a scale that is fixed beforehand."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from foldline.alignment.arrays import Floats, Ints, distances, even_mixture
from foldline.alignment.descriptors.table import Descriptors
from foldline.errors import BadInput

_BLOCK = 1000
"""Rows whose distances are held at once."""
_FEWEST_TO_HALVE, _MOST_TO_HALVE, _HALVINGS = 6, 300, 1000


@dataclass(frozen=True, kw_only=True, eq=False)
class Scale:
    """The descriptors that a distance is taken over, and what counts as 1 in each.

    Distances can be compared, such as before and after steering, only if they share one.
    """

    names: tuple[str, ...]
    centre: Floats
    spread: Floats

    @classmethod
    def of(cls, first: Descriptors, *others: Descriptors) -> Self:
        """The standard deviations of an even mixture of the tables, where all have values and these vary."""
        tables = (first, *others)
        names = [
            name
            for name in first.names
            if all(name in table.names and np.isfinite(table.column(name)).any() for table in tables)
        ]
        centre, spread = even_mixture(*(_columns(table, names) for table in tables))
        kept = np.flatnonzero(np.isfinite(spread))
        if not len(kept):
            raise BadInput(
                "there is no distance to measure: no descriptor both varies and is in every table."
            )
        return cls(names=tuple(names[n] for n in kept), centre=centre[kept], spread=spread[kept])

    def apply(self, table: Descriptors) -> Floats:
        """[episodes, names] standardised values, NaN where the table has none."""
        return (_columns(table, self.names) - self.centre) / self.spread


def energy_distance(a: Descriptors, b: Descriptors, scale: Scale) -> float:
    """2 E|X - Y| - E|X - X'| - E|Y - Y'|, unbiased: about 0, and maybe below it, for one population.

    Each group of episodes counts once, and its members are not compared with each other.
    """
    x, y = _measured(a, scale), _measured(b, scale)
    return 2 * _mean_distance(x, y) - _mean_distance(x, x) - _mean_distance(y, y)


def real_against_real(real: Descriptors, scale: Scale, n_synthetic: int) -> tuple[float, float] | None:
    """The middle 95% of the distances that `n_synthetic` more real episodes would score against `real`.

    None for under 6 independent episodes.
    """
    values, groups = _measured(real, scale)
    rows = values[np.unique(groups, return_index=True)[1][:_MOST_TO_HALVE]]
    return between_halves(distances(rows, rows), (len(np.unique(groups)), n_synthetic))


def between_halves(apart: Floats, sizes: tuple[int, int]) -> tuple[float, float] | None:
    """The middle 95% of the energy distance between random halves of rows that are this far `apart`.

    Halves are noisier than the samples that they stand for, so they are rescaled to samples of `sizes`.
    """
    count = len(apart)
    if count < _FEWEST_TO_HALVE or min(sizes) < 2:
        return None
    m, n = count // 2, count - count // 2
    apart = apart - np.diag(np.diag(apart))
    first = np.random.default_rng(0).permuted(np.tile(np.arange(count) < m, (_HALVINGS, 1)), axis=1)
    within = ((first @ apart) * first).sum(axis=1)
    energy = from_sums(within, first @ apart.sum(axis=1), float(apart.sum()), m, n)
    low, high = np.quantile(energy, [0.025, 0.975]) * np.sqrt(_variance(*sizes) / _variance(m, n))
    return float(low), float(high)


def from_sums(within: Floats, to_all: Floats, total: float, m: int, n: int) -> Floats:
    """The distance of m rows from the other n, given their summed distances to each other and to all rows."""
    between = to_all - within
    return 2 * between / (m * n) - within / (m * (m - 1)) - (total - 2 * between - within) / (n * (n - 1))


def _variance(m: int, n: int) -> float:
    """Of the statistic within one population, up to a factor that the population sets."""
    return 1 / (m * (m - 1)) + 1 / (n * (n - 1)) + 2 / (m * n)


def _columns(table: Descriptors, names: Sequence[str]) -> Floats:
    return np.ascontiguousarray(table.columns_named(names))  # A sum's last digits depend on the layout.


def _measured(table: Descriptors, scale: Scale) -> tuple[Floats, Ints]:
    """The rows with any value, and their groups."""
    values = scale.apply(table)
    kept = np.isfinite(values).any(axis=1)
    names, groups = np.unique(np.array(table.groups)[kept], return_inverse=True)
    if len(names) < 2:
        raise BadInput("an energy distance needs at least 2 independent episodes with values on each side.")
    return values[kept], groups


def _mean_distance(x: tuple[Floats, Ints], y: tuple[Floats, Ints]) -> float:
    total = mass = 0.0
    ours, theirs = (1 / np.bincount(groups)[groups] for _, groups in (x, y))
    for start in range(0, len(ours), _BLOCK):
        block = slice(start, start + _BLOCK)
        weights = np.outer(ours[block], theirs)
        if x is y:
            weights[x[1][block, None] == y[1]] = 0
        total += float(np.vdot(weights, distances(x[0][block], y[0])))
        mass += float(weights.sum())
    return total / mass
