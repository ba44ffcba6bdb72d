"""The pooled episodes, and the random relabellings that every permutation test shares."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy
from scipy.sparse import csr_array

from foldline.alignment.arrays import Floats, Ints, standardise
from foldline.alignment.statistics.pairing import Pair

_MOST_SYNTHETIC, _MOST_REAL = 2000, 300
"""Distances grow with the square of the pool, and past these sizes more rows add little power."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Pool:
    """One episode from each group, the real ones first."""

    values: Floats
    """[N, descriptors], standardised without regard to which rows are real."""
    labellings: Ints
    """[1 + permutations, real episodes] the rows called real: first truly, then at random."""

    @classmethod
    def of(cls, pair: Pair, permutations: int, rng: np.random.Generator) -> Self:
        real = rng.permutation(pair.real.measured)[:_MOST_REAL]
        synthetic = rng.permutation(pair.synthetic.measured)[:_MOST_SYNTHETIC]
        values = standardise(np.vstack([real, synthetic]))
        drawn = _subsets(permutations, len(real), len(values), rng)
        return cls(values=values, labellings=np.vstack([np.arange(len(real)), drawn]))

    @property
    def n_real(self) -> int:
        return self.labellings.shape[1]

    def real_sums(self, scores: Floats) -> Floats:
        """[labellings, ...] the sum of [N, ...] `scores` over the rows called real."""
        count, m = self.labellings.shape
        starts = np.arange(count + 1) * m
        called_real = csr_array((np.ones(count * m), self.labellings.ravel(), starts), (count, len(scores)))
        return np.reshape(called_real @ scores.reshape(len(scores), -1), (count, *scores.shape[1:]))


def _subsets(count: int, size: int, rows: int, rng: np.random.Generator) -> Ints:
    """[count, size] uniformly drawn subsets of the rows, by Floyd's algorithm."""
    taken, drawn, each = np.zeros((count, rows), bool), np.empty((count, size), np.intp), np.arange(count)
    for k, last in enumerate(range(rows - size, rows)):
        pick = rng.integers(0, last + 1, count)
        drawn[:, k] = np.where(taken[each, pick], last, pick)
        taken[each, drawn[:, k]] = True
    return drawn


def p_values(statistics: Floats) -> Floats:
    """For each labelling, the share of labellings whose statistic is at least as large."""
    # Rounding keeps sums of the same numbers in another order tied.
    return scipy.stats.rankdata(-np.round(statistics, 9), method="max") / len(statistics)


def combined_p_value(*p: Floats) -> float:
    """The p-value of the smallest of several tests' `p_values`, so that they share one error level."""
    smallest = np.min(p, axis=0)
    return float(np.mean(smallest <= smallest[0]))
