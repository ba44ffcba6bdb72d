"""Is a real episode covered? Cross-conformal prediction, with precision to keep it honest."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.stats import beta

from foldline.alignment.arrays import (
    Floats,
    Ints,
    Mask,
    distances,
    is_constant,
    mean_of_known,
    sd_of_known,
    standardise,
)
from foldline.alignment.descriptors import Descriptor
from foldline.alignment.pairing import Pair
from foldline.alignment.scores import neighbour_distances, residuals
from foldline.alignment.wording import amount, span

_FOLDS = 10
_REACH = 10.0
"""Among n Gaussian values, the nearest 5 are on average up to about this many sd / n from a fresh one."""
_MOST_REAL = 1000
"""Episodes that outline the real region, for precision."""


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


def rollouts_needed(level: float) -> int:
    """The fewest synthetic groups among which a rank can reach the error level, and one for each fold."""
    return max(math.ceil(1 / level - 1e-9) - 1, _FOLDS)


def cover(pair: Pair, level: float, rng: np.random.Generator) -> Coverage | None:
    """Rank real episodes among synthetic ones, each scored with its group held out. None if they are too few.

    Folds let every rollout both fit and calibrate. Split in halves, 40 rollouts leave 20 to calibrate,
    and one wild value among them sets the threshold.
    """
    synthetic = pair.synthetic
    measured = np.isfinite(pair.real.values).any(axis=1)
    calibrating = synthetic.drawn[np.isfinite(synthetic.independent).any(axis=1)]
    count = len(calibrating)
    if count < rollouts_needed(level):
        return None
    folds = (rng.permutation(len(synthetic.drawn)) % _FOLDS)[synthetic.groups]
    ours, theirs = _straighten(synthetic.values, pair.real.values)
    scaled = partial(_scaled, synthetic=ours, folds=folds, calibrating=calibrating, real=theirs)
    # In a small run one stray value would set a root mean square. In a large one it tells holes from tails.
    alone = scaled(neighbour_distances, order=1 if count < 200 else 2, floor=partial(_least_reach, count))
    jointly = scaled(residuals, order=4, floor=lambda _: np.where(_is_tied(ours), np.inf, 0.1))
    # No scale can be learnt for a descriptor that simulation never varies: any other value is new.
    alone[:, is_constant(ours)] = 0
    alone[count:][is_constant(ours) & _departs(ours, theirs)] = np.inf

    scores = np.maximum(alone, jointly).max(axis=1)
    rank = math.ceil((1 - level) * (count + 1) - 1e-9)
    threshold = np.sort(scores[:count])[rank - 1] + 1e-9
    scores, alone, jointly = scores[count:], alone[count:], jointly[count:]
    uncovered = tuple(
        _explain(pair, row, alone[row], jointly[row], threshold)
        for row in np.argsort(-scores, kind="stable").tolist()
        if scores[row] > threshold
    )
    share = 1 - len(uncovered) / int(measured.sum())
    low, high = jeffreys_interval(share, len(np.unique(pair.real.groups[measured])))
    return Coverage(value=share, low=low, high=high, uncovered=uncovered)


def jeffreys_interval(share: float, count: int) -> tuple[float, float]:
    """The 95% interval of a share seen in `count` independent trials."""
    low, high = beta.ppf([0.025, 0.975], share * count + 0.5, (1 - share) * count + 0.5)
    return 0.0 if share == 0 else min(float(low), share), 1.0 if share == 1 else max(float(high), share)


def precision(pair: Pair, rng: np.random.Generator) -> float:
    """The share of synthetic episodes as near their third real neighbour as 90% of real ones are."""
    synthetic, real = pair.balanced()
    real = real[rng.permutation(pair.real.drawn)[:_MOST_REAL]]
    synthetic, real = (side[np.isfinite(side).any(axis=1)] for side in (synthetic, real))
    k = min(3, len(real) - 1)
    among_real = distances(real, real)
    np.fill_diagonal(among_real, np.inf)
    radius = np.quantile(np.sort(among_real, axis=1)[:, k - 1], 0.9)
    reach = np.partition(distances(synthetic, real), k - 1, axis=1)[:, k - 1]
    return float(np.mean(reach <= radius + 1e-6))


def _scaled(
    score: Callable[[Floats, Floats], Floats],
    *,
    synthetic: Floats,
    folds: Ints,
    calibrating: Ints,
    real: Floats,
    order: int,
    floor: Callable[[Floats], Floats],
) -> Floats:
    """`score` of the calibrating rows, then the real ones, on a shared scale: about 1 is unusual.

    No row has a part in its own score or scale. In-sample residuals would be far too small when descriptors
    outnumber rows. The scale is a power mean of `order`, so heavy tails get a wider one.
    """

    masks = [folds == fold for fold in np.unique(folds)]
    held_out, ours = np.empty_like(synthetic), np.empty_like(synthetic)
    for held in masks:
        held_out[held] = np.abs(score(synthetic[~held], synthetic[held]))

    def scale(rows: Mask | slice) -> Floats:
        usual = np.maximum(mean_of_known(held_out[rows] ** order) ** (1 / order), floor(synthetic[rows]))
        return np.where(usual > 0, usual, np.inf)

    for held in masks:
        ours[held] = held_out[held] / scale(~held)
    theirs = np.abs(score(synthetic, real)) / scale(slice(None))
    scores = np.nan_to_num(np.vstack([ours[calibrating], theirs]))
    return scores / max(float(np.quantile(scores[: len(calibrating)].max(axis=1), 0.9)), 1.0)


def _straighten(synthetic: Floats, real: Floats) -> tuple[Floats, Floats]:
    """Take logarithms of positive descriptors with a long upper tail, which would hide other outliers."""
    positive = np.fmin.reduce(synthetic) > 0
    # Unlike a logarithm, arcsinh is defined for the real values that are not positive.
    knee = np.where(positive, np.nanmedian(synthetic, axis=0) / 10, 1.0)
    logs = [np.arcsinh(side / knee) for side in (synthetic, real)]
    before, after = (mean_of_known(standardise(side) ** 3) for side in (synthetic, logs[0]))
    helps = positive & (before > 0.5) & (np.abs(after) < before / 2)
    return np.where(helps, logs[0], synthetic), np.where(helps, logs[1], real)


def _least_reach(count: int, values: Floats) -> Floats:
    """[descriptors] the least scale for distances to neighbours among `count` independent rows.

    Within tight clusters or on a grid they are near 0, and any value off one would outweigh a true outlier.
    """
    steps = [np.diff(np.unique(column[np.isfinite(column)])) for column in values.T]
    half_step = np.array([np.median(step) / 2 if len(step) else 0.0 for step in steps])
    return np.maximum(half_step, _REACH / count * sd_of_known(values))


def _is_tied(values: Floats) -> np.ndarray:
    """[descriptors] whether three quarters of the values are the same, so that a linear fit says nothing."""
    return (values == np.nanmedian(values, axis=0)).sum(axis=0) >= 0.75 * np.isfinite(values).sum(axis=0)


def _departs(constant: Floats, rows: Floats) -> np.ndarray:
    """[rows, descriptors] whether a known value differs from its column's constant."""
    return np.isfinite(rows) & ~np.isclose(rows, mean_of_known(constant), rtol=1e-6, atol=0)


def _explain(pair: Pair, row: int, alone: Floats, jointly: Floats, threshold: float) -> Uncovered:
    # One wild value drags the residuals of its correlates with it, so the 1-D score is asked first.
    n = int(np.argmax(alone if alone.max() > threshold else np.maximum(alone, jointly)))
    descriptor, value = pair.columns[n], float(pair.real.values[row, n])
    low, high = float(np.nanmin(pair.synthetic.values[:, n])), float(np.nanmax(pair.synthetic.values[:, n]))
    if low <= value <= high:
        where = "rare within" if alone[n] > threshold else "at odds with its other descriptors, though within"
    else:
        where = "above" if value > high else "below"
    numbers = [low, high, value]
    sentence = (
        f"Its {descriptor.label} is {amount(value, descriptor.unit, numbers)}, "
        f"{where} the synthetic {span(low, high, descriptor.unit, numbers)}."
    )
    others = int(np.sum(alone > threshold)) - 1
    sentence += f" It is also out on {others} more." if others > 0 else ""
    return Uncovered(episode=pair.real.episodes[row], descriptor=descriptor, value=value, sentence=sentence)
