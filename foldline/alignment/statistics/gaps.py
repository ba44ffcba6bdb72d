"""Where does the synthetic data stop? The descriptors on which real episodes crowd the extreme ranks.

Every score is computed without regard to labels, so the permutation test is exact with all the rollouts
in it. With half of them held out, 40 rollouts could name nothing.
"""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import scipy
from scipy.special import log_ndtr, ndtri

from foldline.alignment.arrays import Floats, mean_of_known
from foldline.alignment.descriptors.table import Descriptor
from foldline.alignment.statistics.pairing import Pair
from foldline.alignment.statistics.permutations import Pool, p_values
from foldline.alignment.statistics.scores import residuals
from foldline.alignment.wording import roughly, span

_FEW_SHARE = 0.7
"""Of the error level, for a few episodes far out. The rest is for many a little way out."""
_FAR_TAIL, _MOST_BONUS = 0.04, 2.5


Side = Literal["above", "below", "both", "between"]
"""Where real episodes lie, relative to the synthetic ones. `between` is in a hole between modes."""
_SIDES: tuple[Side, ...] = ("above", "below", "both", "between")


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
    ranks = scipy.stats.rankdata(np.where(known, -np.round(scores, 9), np.inf), axis=0)
    return np.where(known, np.log(np.maximum(known.sum(axis=0), 1) / ranks), np.nan)


def _beyond(tail: float, rarity: Floats) -> Floats:
    excess = np.maximum(0, np.log(tail) + rarity)
    return np.nan_to_num(excess - mean_of_known(excess))


@dataclass(frozen=True, kw_only=True)
class Gap:
    """A descriptor on which real episodes lie where few synthetic ones do."""

    descriptor: Descriptor
    side: Side
    conditional: bool
    """Whether it shows only once the episodes' other descriptors are taken into account."""
    p_value: float
    """Allowing for every descriptor and side that was tried."""
    size: float
    """The 1-D Wasserstein distance between the sides, in their standard deviations."""
    sentence: str


def find_gaps(pair: Pair, pool: Pool, level: float) -> tuple[tuple[Gap, ...], Floats]:
    """The gaps, largest first, and for each labelling a statistic that grows with its plainest gap."""
    values, m = pool.values, pool.n_real
    ranks = np.where(
        np.isnan(values), np.nan, scipy.stats.rankdata(np.nan_to_num(values, nan=np.inf), axis=0)
    )
    outlying = np.abs(ranks - mean_of_known(ranks))
    alone = np.stack([surprise(s, m) for s in (values, -values, outlying, hole_widths(values, m))], axis=1)
    marginal = pool.real_sums(alone)  # [labellings, sides, descriptors]
    left_over, many, few = _given_the_rest(values, m)
    chance = Chance.of(
        np.maximum(marginal.max(axis=(1, 2)), pool.real_sums(many).max(axis=1)),
        pool.real_sums(few).max(axis=(1, 2)),
    )

    gaps, rest = [], []
    for n in range(len(pair.columns)):
        found = marginal[0, :, n]
        if (p := chance.p_value(many=found.max())) <= level:
            # The thin tail of a skewed descriptor is also a hole, but a direction is easier to act on.
            side = _SIDES[np.argmax(found[:3] if chance.p_value(many=found[:3].max()) <= level else found)]
            if side == "both":
                side = _lean(alone[:m, 2, n], values[:m, n] - np.nanmedian(values[:, n]))
            gaps.append(_gap(pair, n, side, p, conditional=False))
        else:
            rest.append(n)
    # A descriptor that is off makes its correlates look off too, so each named one stops being a predictor.
    while rest:
        if gaps:
            left_over, many, few = _given_the_rest(values[:, rest], m)
        sums, far = many[:m].sum(axis=0), few[:m].sum(axis=0)  # [descriptors], [sides, descriptors]
        p, _, worst = min(
            (chance.p_value(many=sums[k], few=far[:, k].max()), -sums[k] - far[:, k].max(), k)
            for k in {int(np.argmax(sums)), int(np.argmax(far.max(axis=0)))}
        )
        if p > level:
            break
        n, stronger = rest.pop(worst), int(np.argmax(far[:, worst]))
        side, conditional = _lean(many[:m, worst], left_over[:m, worst]), True
        if (
            chance.p_value(few=far[stronger, worst]) <= level
            and far[:, worst].min() < 0.7 * far[stronger, worst]
        ):
            # Where the episodes behind it are extreme outright too, that is the plainer thing to say.
            evidence = np.maximum(few[:m, stronger, worst], 0)
            side = _SIDES[stronger]
            conditional = bool(evidence[alone[:m, stronger, n] > 0.5].sum() < evidence.sum() / 2)
        gaps.append(_gap(pair, n, side, p, conditional=conditional))
    return tuple(sorted(gaps, key=lambda gap: -gap.size)), -chance.smallest


def _given_the_rest(values: Floats, n_real: int) -> tuple[Floats, Floats, Floats]:
    """Each value's residual, the surprise at its size, and its [N, 2 sides, descriptors] far surprise."""
    left_over = residuals(values, values)
    far = np.stack([far_surprise(signed, n_real) for signed in (left_over, -left_over)], axis=1)
    return left_over, surprise(np.abs(left_over), n_real), far


def _lean(surprises: Floats, offsets: Floats) -> Side:
    """The side that holds three quarters of the real episodes' surprise, if one does."""
    evidence = np.maximum(surprises, 0) ** 2  # Or a few ordinary episodes would outweigh a far one.
    above = evidence[offsets > 0].sum()
    return (
        "above" if above >= 0.75 * evidence.sum() else "below" if above <= 0.25 * evidence.sum() else "both"
    )


def _gap(pair: Pair, n: int, side: Side, p_value: float, *, conditional: bool) -> Gap:
    synthetic, real = (c[np.isfinite(c)] for c in (pair.synthetic.values[:, n], pair.real.values[:, n]))
    distance = float(scipy.stats.wasserstein_distance(synthetic, real))
    # Two different constants have no spread to measure by.
    sd = max(float(np.sqrt((synthetic.var() + real.var()) / 2)), distance / 100)
    return Gap(
        descriptor=pair.columns[n],
        side=side,
        conditional=conditional,
        p_value=p_value,
        size=distance / sd if sd else 0.0,
        sentence=_sentence(pair.columns[n], side, conditional, synthetic, real),
    )


def _sentence(descriptor: Descriptor, side: Side, conditional: bool, synthetic: Floats, real: Floats) -> str:
    label, unit = descriptor.label, descriptor.unit
    low, high = np.quantile(synthetic, [0.025, 0.975], method="nearest")
    numbers = [low, high, real.min(), real.max()]
    ranges = f"real {span(real.min(), real.max(), unit, numbers)}, synthetic {span(low, high, unit, numbers)}"
    if side == "between":
        return f"Real {label} falls where the synthetic values have a hole: {ranges}."
    if conditional:
        how = {"above": "higher", "below": "lower", "both": "further off"}[side]
        return f"In some real episodes {label} is {how} than their other descriptors predict: {ranges}."
    if side == "both":
        return f"Real {label} spreads wider than synthetic: {ranges}."
    shift = float(np.median(real) - np.median(synthetic)) * (1 if side == "above" else -1)
    how = "higher" if side == "above" else "lower"
    if shift > synthetic.std():
        by = roughly(shift, "points" if unit == "%" else unit)
        return f"Real {label} is typically {by} {how}: {ranges}."
    return f"Real {label} reaches {how} than synthetic: {ranges}."
