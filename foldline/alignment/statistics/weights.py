"""Weights that move the synthetic episodes towards the real ones, used only where they are seen to help."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from foldline.alignment.arrays import Floats, Ints, distances, mean_of_known
from foldline.alignment.statistics.pairing import Pair

_MOST_ANCHORS, _MOST_REAL = 1000, 300
_FOLDS, _MOST_STEPS = 5, 500
_LEAST_PENALTY = 0.5
"""Over the number of real episodes. With less, weights follow their noise."""
_PRIOR_WIDTHS, _PRIOR_ODDS = np.array([[1.0], [10.0], [100.0]]), np.array([[0.9], [0.09], [0.01]])
LEAST_WEIGHT = 0.01
"""Beside a mean of 1. No episode is dropped outright."""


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
    """Minimise energy distance + penalty * chi-square(weights, uniform), keeping `least_share` of the sample.

    The effective sample size is a function of that divergence, so no other penalty gains more for it.
    """
    synthetic, real = pair.balanced()
    real = real[rng.permutation(pair.real.drawn)[:_MOST_REAL]]
    anchors = rng.permutation(len(synthetic))[:_MOST_ANCHORS]
    to_anchors = distances(synthetic, synthetic[anchors])
    to_anchors[anchors, np.arange(len(anchors))] = 0
    gain = _cross_fitted_gain(
        to_anchors[anchors], synthetic[anchors], real, pair.synthetic.groups[anchors], least_share
    )
    if gain is None or gain <= 0:
        return uniform(
            pair, "weighting brought the data no closer to real episodes held out of the fit", gain
        )
    values = _fit(to_anchors, _pull(synthetic, real), anchors, least_share, n_real=len(real))
    reason = "the data differs, and weighting brought it closer to real episodes held out of the fit"
    return Weighting(values=values * len(values), applied=True, gain=gain, reason=reason)


def minimise(apart: Floats, pull: Floats, penalty: float, start: Floats | None = None) -> Floats:
    """The n weights w that minimise 2 w.pull - w.apart.w + penalty * n * w.w, by Nesterov's method.

    They sum to 1, and none is under `LEAST_WEIGHT` / n.
    """
    flattest = penalty * len(pull)
    # The Frobenius norm of the doubly centred distances bounds their curvature.
    means = apart.mean(axis=0)
    centred = np.vdot(apart, apart) - 2 * len(pull) * means @ means + (len(pull) * means.mean()) ** 2
    steepest = flattest + np.sqrt(max(centred, 0))
    momentum = (1 - np.sqrt(flattest / steepest)) / (1 + np.sqrt(flattest / steepest))
    weights = ahead = np.full(len(pull), 1 / len(pull)) if start is None else start
    for _ in range(_MOST_STEPS):
        before = weights
        weights = _nearest_weights(ahead - (pull - apart @ ahead + flattest * ahead) / steepest)
        if np.abs(weights - ahead).sum() * steepest < 1e-4 * flattest:
            break
        ahead = weights + momentum * (weights - before)
    return weights


def _nearest_weights(values: Floats) -> Floats:
    """The Euclidean projection on the allowed weights."""
    levels = (np.cumsum(np.sort(values)[::-1]) - (1 - LEAST_WEIGHT)) / np.arange(1, len(values) + 1)
    return np.maximum(values - levels.max(), 0) + LEAST_WEIGHT / len(values)


def _pull(synthetic: Floats, real: Floats) -> Floats:
    """[synthetic rows] the mean distance to the real ones, once their mean is rid of its likely noise.

    Along the main axes the mean of a few episodes is far off by chance, and weights would follow it there.
    Each axis's offset becomes its posterior mean, under a heavy-tailed prior that keeps a plain offset whole.
    """
    centre = mean_of_known(synthetic)
    ours, theirs = np.nan_to_num(synthetic - centre), np.nan_to_num(real - mean_of_known(real))
    axes = np.linalg.eigh(ours.T @ ours)[1]
    offset = np.where(np.isfinite(real).any(axis=0), mean_of_known(real) - centre, 0) @ axes
    noise = np.sum((theirs @ axes) ** 2, axis=0) / (len(real) * max(len(real) - 1, 1)) + 1e-12
    signal = max(float(np.mean(offset**2 - noise)), 1e-12) * _PRIOR_WIDTHS
    likelihood = softmax(
        np.log(_PRIOR_ODDS) - (offset**2 / (signal + noise) + np.log(signal + noise)) / 2, axis=0
    )
    by_chance = offset * np.sum(likelihood * noise / (signal + noise), axis=0)
    return distances(synthetic, real - axes @ by_chance).mean(axis=1)


def _fit(to_anchors: Floats, pull: Floats, anchors: Ints, least_share: float, *, n_real: int) -> Floats:
    """[rows] weights summing to 1, under the least penalty from its least up that keeps enough of them.

    The problem is solved on the anchors. Its optimum is the critic (push - pull) / (penalty * n), clipped,
    which extends the weights to every other row without a distance between each two of them.
    """
    apart = to_anchors[anchors]
    on_anchors = None

    def solve(penalty: float) -> Floats:
        nonlocal on_anchors
        on_anchors = minimise(apart, pull[anchors], penalty, on_anchors)
        return _nearest_weights((to_anchors @ on_anchors - pull) / (penalty * len(pull)))

    low = high = _LEAST_PENALTY / n_real
    while _effective_share(best := solve(high)) < least_share:
        low, high = high, 2 * high
    while high > 1.01 * low:
        middle = float(np.sqrt(low * high))
        if _effective_share(weights := solve(middle)) >= least_share:
            high, best = middle, weights
        else:
            low = middle
    return best


def _cross_fitted_gain(
    apart: Floats, synthetic: Floats, real: Floats, groups: Ints, least_share: float
) -> float | None:
    """Scored on the real episodes that set them, weights claim several times their true gain."""
    to_real = distances(synthetic, real)
    n, m = to_real.shape
    folds = np.arange(m) % _FOLDS
    unrelated = groups[:, None] != groups
    if not unrelated.any():
        return None

    def distance(weights: Floats, held_out: np.ndarray) -> float:
        within = weights @ (apart * unrelated) @ weights / (weights @ unrelated @ weights)
        return float(np.sum(2 * weights @ to_real[:, held_out] - within)) / m

    within_real = float(distances(real, real)[np.triu_indices(m, 1)].mean())
    before, after = distance(np.full(n, 1 / n), folds >= 0) - within_real, -within_real
    for fold in np.unique(folds):
        kept = real[folds != fold]
        after += distance(
            _fit(apart, _pull(synthetic, kept), np.arange(n), least_share, n_real=len(kept)), folds == fold
        )
    # The unbiased distance can come out below 0, but no more than all of it can be removed.
    return min(1 - after / before, 1.0) if before > 1e-9 else None


def _effective_share(weights: Floats) -> float:
    return float(weights.sum() ** 2 / (weights**2).sum() / len(weights))
