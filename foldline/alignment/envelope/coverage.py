"""How many real episodes lie in the synthetic envelope, with precision to keep that honest."""

from dataclasses import dataclass

import numpy as np
import scipy

from foldline.alignment.arrays import Floats, distances
from foldline.alignment.descriptors.table import Descriptor
from foldline.alignment.envelope.region import Envelope
from foldline.alignment.envelope.verdicts import Verdict
from foldline.alignment.statistics.pairing import Pair, Sample

_MOST_REAL = 1000
"""Episodes that outline the real region, for precision."""
_MOST_LEFT_OUT, _FEWEST_LEFT_OUT = 50, 6


@dataclass(frozen=True, kw_only=True)
class Uncovered:
    """A real episode that the synthetic data does not reach, and the descriptor on which it is furthest."""

    episode: str
    descriptor: Descriptor
    value: float
    sentence: str


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """The share of real episodes that are no stranger than synthetic ones are to each other."""

    value: float
    low: float
    """With `high`, the 95% Jeffreys interval over independent real episodes."""
    high: float
    uncovered: tuple[Uncovered, ...]
    """Furthest first."""
    verdicts: tuple[Verdict, ...] = ()
    """On every real episode, in their order."""


def cover(envelope: Envelope, real: Sample) -> Coverage | None:
    """None if there are too few rollouts to reach the error level."""
    if not envelope.usable:
        return None
    verdicts = envelope.judge(real.episodes, real.values)
    uncovered = tuple(
        Uncovered(
            episode=v.episode,
            descriptor=v.departures[0].descriptor,
            value=v.departures[0].value,
            sentence=v.sentence,
        )
        for v in sorted((v for v in verdicts if v.departures), key=lambda v: -v.strangeness)
    )
    measured = np.isfinite(real.values).any(axis=1)
    share = 1 - len(uncovered) / int(measured.sum())
    low, high = jeffreys_interval(share, len(np.unique(real.groups[measured])))
    return Coverage(value=share, low=low, high=high, uncovered=uncovered, verdicts=verdicts)


def jeffreys_interval(share: float, count: int) -> tuple[float, float]:
    """The 95% interval of a share seen in `count` independent trials."""
    low, high = scipy.stats.beta.ppf([0.025, 0.975], share * count + 0.5, (1 - share) * count + 0.5)
    return 0.0 if share == 0 else min(float(low), share), 1.0 if share == 1 else max(float(high), share)


def precision(pair: Pair, rng: np.random.Generator) -> float:
    """The share of synthetic episodes as near their third real neighbour as 90% of real ones are."""
    synthetic, real = _measured(pair, rng)
    return _share_near(distances(synthetic, real), distances(real, real))


def real_precision(pair: Pair, rng: np.random.Generator) -> float | None:
    """The precision of real against real: of each real episode, left out in turn. None for under 6."""
    real = _measured(pair, rng)[1][:_MOST_LEFT_OUT]
    if len(real) < _FEWEST_LEFT_OUT:
        return None
    apart = distances(real, real)
    rests = ~np.eye(len(real), dtype=bool)
    return float(np.mean([_share_near(apart[~rest][:, rest], apart[rest][:, rest]) for rest in rests]))


def _measured(pair: Pair, rng: np.random.Generator) -> tuple[Floats, Floats]:
    synthetic, real = pair.balanced()
    real = real[rng.permutation(pair.real.drawn)[:_MOST_REAL]]
    return synthetic[np.isfinite(synthetic).any(axis=1)], real[np.isfinite(real).any(axis=1)]


def _share_near(to_real: Floats, among_real: Floats) -> float:
    k = min(3, len(among_real) - 1)
    others = np.where(np.eye(len(among_real), dtype=bool), np.inf, among_real)
    radius = np.quantile(np.sort(others, axis=1)[:, k - 1], 0.9)
    return float(np.mean(np.partition(to_real, k - 1, axis=1)[:, k - 1] <= radius + 1e-6))
