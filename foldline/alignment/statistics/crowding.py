"""How much the real episodes crowd each descriptor's extremes, beside what relabelling gives.

Every score is computed without regard to labels, so the permutation test is exact with all the rollouts
in it. With half of them held out, 40 rollouts could name nothing.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_ndtr, ndtri
from scipy.stats import rankdata

from foldline.alignment.arrays import Floats, mean_of_known
from foldline.alignment.statistics.relabelling import p_values

_FEW_SHARE = 0.7
"""Of the error level, for a few episodes far out. The rest is for many a little way out."""
_FAR_TAIL, _MOST_BONUS = 0.04, 2.5


@dataclass(frozen=True, kw_only=True, eq=False)
class Chance:
    """The [labellings] largest sums, over all descriptors and sides, of the two kinds of surprise."""

    many: Floats
    few: Floats
    smallest: Floats
    """The lesser of their p-values, each over its share of the error level."""

    @classmethod
    def of(cls, many: Floats, few: Floats) -> Self:
        smallest = np.minimum(p_values(many) / (1 - _FEW_SHARE), p_values(few) / _FEW_SHARE)
        return cls(many=many, few=few, smallest=smallest)

    def p_value(self, *, many: float = -np.inf, few: float = -np.inf) -> float:
        """Of one descriptor's sums, allowing for every descriptor, side and kind that was tried."""

        def share(largest: Floats, statistic: float) -> float:
            return float((1 + np.sum(largest[1:] >= statistic - 1e-8)) / len(largest))

        own = min(share(self.many, many) / (1 - _FEW_SHARE), share(self.few, few) / _FEW_SHARE)
        return share(-self.smallest, -own)


def surprise(scores: Floats, n_real: int) -> Floats:
    """max(0, log(tail / rank share)) for each score, centred in its column. Unknown scores give 0.

    The tail is the top tenth, widened in a small pool until all the real episodes fit in it.
    """
    return _beyond(np.clip(2.5 * n_real / len(scores), 0.1, 1.0), _rarity(scores))


def far_surprise(scores: Floats, n_real: int) -> Floats:
    """The same in a narrower tail, with credit for lying further out than a rank can say.

    The credit is what a Gaussian tail gives. It is capped, or heavy-tailed descriptors would drown the rest.
    """
    rarity = _rarity(scores)
    middle, *edges = np.quantile(np.nan_to_num(scores), [0.5, 1 - _FAR_TAIL, 0.99], axis=0)
    sd = np.max((edges - middle) / ndtri([1 - _FAR_TAIL, 0.99])[:, None], axis=0)
    far = (scores > edges[0]) & (sd > 1e-9)
    gaussian = -log_ndtr(((middle - scores) / np.maximum(sd, 1e-9))[far])
    rarity[far] += np.clip(gaussian - rarity[far], 0, _MOST_BONUS)
    return _beyond(np.clip(n_real / len(scores), _FAR_TAIL, 1.0), rarity)


def hole_widths(values: Floats, n_real: int) -> Floats:
    """How far each value is from a crowd on its nearer side: large in a hole, and 0 in the tails."""
    # Reaching past as many rows as are real stops them from filling the hole for each other.
    reach = max(1, min(n_real, len(values) // 4))
    order = np.argsort(values, axis=0)
    ordered = np.take_along_axis(values, order, axis=0)
    steps = ordered[reach:] - ordered[:-reach]
    widths, result = np.zeros_like(values), np.zeros_like(values)
    widths[reach:-reach] = np.nan_to_num(np.minimum(steps[:-reach], steps[reach:]))
    np.put_along_axis(result, order, widths, axis=0)
    # Tied values have no order, so they must not be given different widths.
    for n, column in enumerate(values.T):
        _, tie, counts = np.unique(column, return_inverse=True, return_counts=True)
        result[:, n] = (np.bincount(tie, result[:, n]) / counts)[tie]
    return np.where(np.isnan(values), np.nan, result)


def _rarity(scores: Floats) -> Floats:
    """-log of each score's rank share, from the top."""
    known = np.isfinite(scores)
    ranks = rankdata(np.where(known, -np.round(scores, 9), np.inf), axis=0)
    return np.where(known, np.log(np.maximum(known.sum(axis=0), 1) / ranks), np.nan)


def _beyond(tail: float, rarity: Floats) -> Floats:
    excess = np.maximum(0, np.log(tail) + rarity)
    return np.nan_to_num(excess - mean_of_known(excess))
