"""Intervals on success, which varies both from start to start and from one training seed to the next."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from foldline.alignment.stress.rates import exact_interval
from foldline.evaluation.comparing.record import EpisodeEquivalence, Interval, Rate

_RESAMPLES = 4000


def rate(reasons: Sequence[Sequence[str | None]]) -> Rate:
    """From each seed's verdicts, None for a success. Some seed must have one.

    The interval spans both the exact binomial one and a bootstrap of seeds and then of their starts. The
    first knows nothing of seeds, and the second is empty when every rollout ends alike.
    """
    won, tried = np.array([(each.count(None), len(each)) for each in reasons]).T
    rng = np.random.default_rng(0)
    seeds = rng.choice(np.flatnonzero(tried), (_RESAMPLES, np.count_nonzero(tried)))
    shares = rng.binomial(tried[seeds], won[seeds] / tried[seeds]).sum(axis=1) / tried[seeds].sum(axis=1)
    ends = [*np.quantile(shares, (0.025, 0.975)), *exact_interval(won.sum(), tried.sum())]
    return Rate(
        value=won.sum() / tried.sum(),
        low=min(ends),
        high=max(ends),
        succeeded=won.sum(),
        tried=tried.sum(),
        by_seed=tuple(w / n if n else None for w, n in zip(won, tried, strict=True)),
        failures=dict(Counter(reason for each in reasons for reason in each if reason).most_common()),
    )


def difference(a: Interval, b: Interval) -> Interval:
    """`a` less `b`, by Newcombe's method. It ignores that they share their starts, and so errs wide."""
    value = a.value - b.value
    return Interval(
        value=value,
        low=value - np.hypot(a.value - a.low, b.high - b.value),
        high=value + np.hypot(a.high - a.value, b.value - b.low),
    )


def worth(sizes: Sequence[int], rates: Sequence[Interval], demos: Interval, count: int) -> EpisodeEquivalence:
    """Where success against `sizes` first reaches that of `count` demonstrations, over that count."""
    gaps = [difference(each, demos) for each in rates]
    value, low, high = (
        _crossing(sizes, [getattr(gap, end) for gap in gaps]) for end in ("value", "high", "low")
    )
    least, most = sizes[0] / count, sizes[-1] / count

    def words(size: float) -> str:
        return (
            f"{least:.2g} or fewer"
            if size == 0
            else f"over {most:.2g}"
            if size == np.inf
            else f"{size / count:.2g}"
        )

    sentence = f"One demonstration is worth {words(value)} aligned episodes"
    sentence += "." if low == high else f" (from {words(low)} to {words(high)})."
    if not demos.value:
        value = low = high = 0.0
        sentence = "The demonstrations alone never succeed, so there is no level to match."
    found = [size / count if 0 < size < np.inf else None for size in (value, low, high)]
    return EpisodeEquivalence(value=found[0], low=found[1], high=found[2], sentence=sentence)


def _crossing(sizes: Sequence[int], gaps: Sequence[float]) -> float:
    """Interpolated in the logarithm of the size. It is 0 below the sizes, and infinite above them."""
    first = next((n for n, gap in enumerate(gaps) if gap >= 0), None)
    if not first:
        return np.inf if first is None else 0.0
    pair = slice(first - 1, first + 1)
    return float(np.exp(np.interp(0, gaps[pair], np.log(sizes[pair]))))
