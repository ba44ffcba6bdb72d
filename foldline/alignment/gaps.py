"""Where does the synthetic data stop? The descriptors on which real episodes crowd the extreme ranks."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.stats import rankdata, wasserstein_distance

from foldline.alignment.arrays import Floats, mean_of_known
from foldline.alignment.descriptors import Descriptor
from foldline.alignment.pairing import Pair
from foldline.alignment.relabelling import Pool
from foldline.alignment.scores import residuals
from foldline.alignment.wording import amount, span

Side = Literal["above", "below", "both", "between"]
"""Where real episodes lie, relative to the synthetic ones. `between` is in a hole between modes."""
_SIDES: tuple[Side, ...] = ("above", "below", "both", "between")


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
    """The gaps, largest first, and the [labellings] largest statistic that each is compared with.

    Every score is computed without regard to labels, so the permutation test is exact with all the
    rollouts in it. With half of them held out, 40 rollouts could name nothing.
    """
    values, m = pool.values, pool.n_real
    ranks = rankdata(values, axis=0, nan_policy="omit")
    outlying = np.abs(ranks - mean_of_known(ranks))
    surprise = np.stack(
        [_surprise(s, m) for s in (values, -values, outlying, _hole_widths(values, m))], axis=1
    )
    marginal = pool.real_sums(surprise)  # [labellings, sides, descriptors]
    conditional = pool.real_sums(_surprise(np.abs(residuals(values, values)), m))
    largest = np.maximum(marginal.max(axis=(1, 2)), conditional.max(axis=1))

    def p_value(statistic: float) -> float:
        return float((1 + np.sum(largest[1:] >= statistic - 1e-9)) / len(largest))

    gaps, rest = [], []
    for n in range(len(pair.columns)):
        found = marginal[0, :, n]
        if (p := p_value(found.max())) <= level:
            # The thin tail of a skewed descriptor is also a hole, but a direction is easier to act on.
            side = _SIDES[np.argmax(found[:3] if p_value(found[:3].max()) <= level else found)]
            if side == "both":
                side = _lean(surprise[:m, 2, n], values[:m, n] - np.nanmedian(values[:, n]))
            gaps.append(_gap(pair, n, side, p, conditional=False))
        else:
            rest.append(n)
    # A descriptor that is off makes its correlates look off too, so each named one stops being a predictor.
    while len(rest) > 1:
        left_over = residuals(values[:, rest], values[:, rest])
        scores = _surprise(np.abs(left_over), m)[:m]
        worst = int(np.argmax(scores.sum(axis=0)))
        if (p := p_value(scores[:, worst].sum())) > level:
            break
        side = _lean(scores[:, worst], left_over[:m, worst])
        gaps.append(_gap(pair, rest.pop(worst), side, p, conditional=True))
    return tuple(sorted(gaps, key=lambda gap: -gap.size)), largest


def _surprise(scores: Floats, n_real: int) -> Floats:
    """max(0, log(tail / rank share)) for each score, centred in its column. Unknown scores give 0.

    The tail is the top tenth, widened in a small pool until all the real episodes fit in it.
    """
    tail = np.clip(2.5 * n_real / len(scores), 0.1, 1.0)
    ranks = rankdata(-np.round(scores, 9), axis=0, nan_policy="omit")
    surprise = np.maximum(0, np.log(tail * np.maximum(np.isfinite(scores).sum(axis=0), 1) / ranks))
    return np.nan_to_num(surprise - mean_of_known(surprise))


def _hole_widths(values: Floats, n_real: int) -> Floats:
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


def _lean(surprise: Floats, offsets: Floats) -> Side:
    """The side that holds three quarters of the real episodes' surprise, if one does."""
    evidence = np.maximum(surprise, 0)
    above = evidence[offsets > 0].sum()
    return (
        "above" if above >= 0.75 * evidence.sum() else "below" if above <= 0.25 * evidence.sum() else "both"
    )


def _gap(pair: Pair, n: int, side: Side, p_value: float, *, conditional: bool) -> Gap:
    synthetic, real = (c[np.isfinite(c)] for c in (pair.synthetic.values[:, n], pair.real.values[:, n]))
    distance = float(wasserstein_distance(synthetic, real))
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
        by = amount(shift, "points" if unit == "%" else unit, [shift])
        return f"Real {label} is typically {by} {how}: {ranges}."
    return f"Real {label} reaches {how} than synthetic: {ranges}."
