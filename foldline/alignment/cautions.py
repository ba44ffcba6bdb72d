"""Warnings about what a comparison can show, as opposed to what it found."""

import math

import numpy as np
import scipy

from foldline.alignment.arrays import distances, standardise
from foldline.alignment.envelope.coverage import jeffreys_interval
from foldline.alignment.envelope.region import rollouts_needed
from foldline.alignment.statistics.difference import Difference
from foldline.alignment.statistics.pairing import Pair
from foldline.alignment.statistics.permutations import combined_p_value, p_values
from foldline.alignment.wording import listed

STAND_IN = (
    "The reference is a simulated stand-in, not real recordings. "
    "Here, 'real' means the stand-in, and nothing says how close the data is to reality."
)
TOO_WIDE = "The synthetic data is too wide"
FEW_REAL = 10
_MOST_ORDERED = 200


def about_sizes(pair: Pair, level: float) -> list[str]:
    """Too few real episodes to show much, or too few rollouts for coverage."""
    m, n = len(pair.real.drawn), len(pair.synthetic.drawn)
    found = []
    if m < FEW_REAL:
        found.append(
            f"Only {m} independent reference episodes score the data; {FEW_REAL} or more are advised. Even "
            f"with all of them covered, true coverage could be as low as {jeffreys_interval(1, m)[0]:.0%}."
        )
    if math.comb(m + n, m) * level < 4:
        found.append(f"With {n} synthetic and {m} real episodes, even a large difference can go undetected.")
    if n < rollouts_needed(level):
        found.append(
            f"Coverage is not given: at an error level of {level:g} it needs at least "
            f"{rollouts_needed(level)} independent rollouts, and there are {n}."
        )
    return found


def about_blanks(pair: Pair) -> list[str]:
    """Missing values, which are skipped and so cannot show as a gap."""
    found = []
    for side, sample in (("synthetic", pair.synthetic), ("real", pair.real)):
        blank = np.isnan(sample.values)
        if blank.any():
            names = [pair.columns[n].name for n in np.flatnonzero(blank.any(axis=0))]
            found.append(
                f"{blank.any(axis=1).sum():,} of {len(blank):,} {side} episodes lack a value, and are "
                f"compared on the rest. Missing: {listed(names)}."
            )
    return found


def about_width(pair: Pair, difference: Difference, level: float) -> list[str]:
    """Synthetic data so wide that it covers the real episodes without resembling them."""
    varies, ratios = pair.spread_ratios()
    if difference.p_value > level or not len(varies):
        return []
    if difference.wider_p_value > level / 2 and np.median(ratios) < 1.5:
        return []
    widest = [f"{pair.columns[varies[n]].name} ({ratios[n]:.1f} times)" for n in np.argsort(-ratios)[:3]]
    return [
        f"{TOO_WIDE}: it varies more than the real episodes do, which raises coverage "
        f"and lowers precision. Widest: {listed(widest)}."
    ]


def about_drift(pair: Pair, level: float, permutations: int, rng: np.random.Generator) -> list[str]:
    """Real episodes that trend in recording order, or resemble their neighbours in it."""
    ranks = standardise(
        scipy.stats.rankdata(pair.real.independent[:_MOST_ORDERED], axis=0, nan_policy="omit")
    )
    steps = np.arange(len(ranks))
    orders = np.vstack([steps, rng.permuted(np.tile(steps, (permutations, 1)), axis=1)])
    trend = np.abs((orders - steps.mean()) @ np.nan_to_num(ranks))
    stride = distances(ranks, ranks)[orders[:, :-1], orders[:, 1:]].sum(axis=1)
    if combined_p_value(p_values(trend.max(axis=1)), p_values(-stride)) > level:
        return []
    return [
        f"The real episodes drift in recording order (most in {pair.columns[np.argmax(trend[0])].name}), so "
        "they are not independent and differences are overstated. If they come from several sittings, name "
        "each in the group column of real.csv, and compare synthetic.csv with that."
    ]
