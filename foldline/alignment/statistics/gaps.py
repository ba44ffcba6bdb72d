"""Where does the synthetic data stop? The descriptors on which real episodes crowd the extreme ranks."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.stats import rankdata, wasserstein_distance

from foldline.alignment.arrays import Floats, mean_of_known
from foldline.alignment.descriptors.table import Descriptor
from foldline.alignment.statistics.crowding import Chance, far_surprise, hole_widths, surprise
from foldline.alignment.statistics.pairing import Pair
from foldline.alignment.statistics.relabelling import Pool
from foldline.alignment.statistics.scores import residuals
from foldline.alignment.wording import roughly, span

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
    """The gaps, largest first, and for each labelling a statistic that grows with its plainest gap."""
    values, m = pool.values, pool.n_real
    ranks = np.where(np.isnan(values), np.nan, rankdata(np.nan_to_num(values, nan=np.inf), axis=0))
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
            side, conditional = (
                _SIDES[stronger],
                bool(evidence[alone[:m, stronger, n] > 0.5].sum() < evidence.sum() / 2),
            )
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
        by = roughly(shift, "points" if unit == "%" else unit)
        return f"Real {label} is typically {by} {how}: {ranges}."
    return f"Real {label} reaches {how} than synthetic: {ranges}."
