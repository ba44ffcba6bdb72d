"""Weights that move the synthetic episodes towards the real ones, used only where they are seen to help."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from foldline.alignment.arrays import Floats, Ints, distances
from foldline.alignment.pairing import Pair

_MOST_ANCHORS, _MOST_REAL = 1000, 300
_FOLDS = 5


@dataclass(frozen=True, kw_only=True, eq=False)
class Weighting:
    """A weight for each synthetic episode."""

    values: Floats
    """[episodes] with mean 1."""
    applied: bool
    """If not, they are all 1."""
    gain: float | None
    """The share of the energy distance removed, on real episodes held out of the fit. None if not tried."""
    reason: str

    @property
    def effective_size(self) -> float:
        """Kish's effective sample size, in episodes."""
        return _effective_share(self.values) * len(self.values)


def uniform(pair: Pair, reason: str, gain: float | None = None) -> Weighting:
    """No weighting, and why."""
    return Weighting(values=np.ones(len(pair.synthetic.values)), applied=False, gain=gain, reason=reason)


def weigh(pair: Pair, least_share: float, rng: np.random.Generator) -> Weighting:
    """Minimise energy distance + penalty * KL(weights, uniform), keeping `least_share` of the sample."""
    synthetic, real = pair.balanced()
    real = real[rng.permutation(pair.real.drawn)[:_MOST_REAL]]
    anchors = rng.permutation(len(synthetic))[:_MOST_ANCHORS]
    to_real, to_anchors = distances(synthetic, real), distances(synthetic, synthetic[anchors])
    to_anchors[anchors, np.arange(len(anchors))] = 0
    gain = _cross_fitted_gain(
        to_anchors[anchors],
        to_real[anchors],
        distances(real, real),
        pair.synthetic.groups[anchors],
        least_share,
    )
    if gain is None or gain <= 0:
        return uniform(
            pair, "weighting brought the data no closer to real episodes held out of the fit", gain
        )
    values = _fit(to_anchors, to_real.mean(axis=1), anchors, least_share, n_real=len(real))
    reason = "the data differs, and weighting brought it closer to real episodes held out of the fit"
    return Weighting(values=values * len(values), applied=True, gain=gain, reason=reason)


def minimise(apart: Floats, pull: Floats, penalty: float, start: Floats | None = None) -> Floats:
    """The weights w, summing to 1, that minimise 2 w.pull - w.apart.w + penalty * KL(w, uniform)."""
    root = np.sqrt(
        len(pull)
    )  # Logits on this scale have a curvature near 1, which L-BFGS starts by assuming.

    def objective(scaled: Floats) -> tuple[float, Floats]:
        logs = log_softmax(scaled * root)
        weights = np.exp(logs)
        push = apart @ weights
        slope = 2 * (pull - push) + penalty * logs
        return float(weights @ (slope + push)), root * weights * (slope - weights @ slope)

    first = np.zeros(len(pull)) if start is None else np.log(np.maximum(start, 1e-300)) / root
    found = minimize(objective, first, jac=True, method="L-BFGS-B", options={"ftol": 1e-10, "gtol": 1e-6})
    return softmax(found.x * root)


def _fit(to_anchors: Floats, pull: Floats, anchors: Ints, least_share: float, *, n_real: int) -> Floats:
    """[rows] weights summing to 1, under the least penalty from 8 / `n_real` up that keeps enough of them.

    The problem is solved on the anchors. At its optimum, log w is the critic 2 (push - pull) / penalty,
    which extends the weights to every other row without a distance between each two of them.
    """
    apart = to_anchors[anchors]
    on_anchors = None

    def solve(penalty: float) -> Floats:
        nonlocal on_anchors
        on_anchors = minimise(apart, pull[anchors], penalty, on_anchors)
        return softmax(2 * (to_anchors @ on_anchors - pull) / penalty)

    low = high = 8 / n_real
    while _effective_share(best := solve(high)) < least_share:
        low, high = high, 2 * high
    while high > 1.1 * low:
        middle = float(np.sqrt(low * high))
        if _effective_share(weights := solve(middle)) >= least_share:
            high, best = middle, weights
        else:
            low = middle
    return best


def _cross_fitted_gain(
    apart: Floats, to_real: Floats, among_real: Floats, groups: Ints, least_share: float
) -> float | None:
    """Scored on the real episodes that set them, weights claim several times their true gain."""
    n, m = to_real.shape
    folds = np.arange(m) % _FOLDS
    unrelated = groups[:, None] != groups
    if not unrelated.any():
        return None

    def distance(weights: Floats, held_out: np.ndarray) -> float:
        within = weights @ (apart * unrelated) @ weights / (weights @ unrelated @ weights)
        return float(np.sum(2 * weights @ to_real[:, held_out] - within)) / m

    within_real = float(among_real[np.triu_indices(m, 1)].mean())
    before, after = distance(np.full(n, 1 / n), folds >= 0) - within_real, -within_real
    for fold in np.unique(folds):
        kept = to_real[:, folds != fold]
        after += distance(
            _fit(apart, kept.mean(axis=1), np.arange(n), least_share, n_real=kept.shape[1]), folds == fold
        )
    # The unbiased distance can come out below 0, but no more than all of it can be removed.
    return min(1 - after / before, 1.0) if before > 1e-9 else None


def _effective_share(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights**2).sum() / len(weights))
