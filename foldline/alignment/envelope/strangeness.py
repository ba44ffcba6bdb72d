"""Cross-conformal scores: how strange each value of an episode is, beside rollouts that were held out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from foldline.alignment.arrays import Floats, Ints, Mask, is_constant, mean_of_known, sd_of_known, standardise
from foldline.alignment.envelope.holes import cluster_depths, hole_depths
from foldline.alignment.statistics.scores import neighbour_distances, residuals

ALONE, IN_HOLE, BETWEEN_CLUSTERS, JOINTLY = range(4)
"""The kinds of score, plainest first."""

_REACH = 10.0
"""Among n Gaussian values, the nearest 5 are on average up to about this many sd / n from a fresh one."""
_SHALLOW = 3.0
"""A hole scores 0 up to this depth, which noise on a hill reaches, and 1 at twice it."""

Score = Callable[[Floats, Floats], Floats]


@dataclass(frozen=True, kw_only=True, eq=False)
class _HeldOut:
    """One kind of score."""

    scores: Floats
    """[groups, descriptors] of each group's drawn row, which had no part in its own score or scale."""
    scale: Floats
    """[descriptors] what a new row's score is divided by."""

    def only(self, kept: Ints) -> Self:
        return replace(self, scores=self.scores[:, kept], scale=self.scale[kept])


@dataclass(frozen=True, kw_only=True, eq=False)
class Strangeness:
    """Scores on a shared scale, where about 1 is unusual.

    Folds let every rollout both fit and calibrate. Split in halves, 40 rollouts leave 20 to calibrate,
    and one wild value among them sets the threshold.
    """

    known: Floats
    """[rows, descriptors], straightened."""
    knees: Floats
    folds: Ints
    drawn: Ints
    level: float
    alone: _HeldOut
    holes: Floats

    @classmethod
    def fit(cls, values: Floats, folds: Ints, drawn: Ints, level: float) -> Self:
        """`folds` has each row's, and keeps groups whole. `drawn` has one row of each group."""
        knees, count = _knees(values), int(np.isfinite(values[drawn]).any(axis=1).sum())
        known = _straightened(values, knees)
        # In a small run one stray value would set a root mean square. A large run needs one for its tails.
        order, floor = 1 if count < 200 else 2, partial(_least_reach, count)
        alone = _scaled(neighbour_distances, known, folds, drawn, order=order, floor=floor)
        holes = _held_out(hole_depths, known[drawn], folds[drawn])
        return cls(known=known, knees=knees, folds=folds, drawn=drawn, level=level, alone=alone, holes=holes)

    def only(self, kept: Ints) -> Self:
        """On some of the descriptors, without scoring each by itself again."""
        return replace(
            self,
            known=self.known[:, kept],
            knees=self.knees[kept],
            alone=self.alone.only(kept),
            holes=self.holes[:, kept],
        )

    @cached_property
    def calibration(self) -> Floats:
        """[groups, descriptors] the largest score of each held-out value. NaN where there is no value."""
        return np.max(self._unscaled / self._norms, axis=0)

    def of(self, rows: Floats) -> Floats:
        """[kinds, rows, descriptors]. Each row's depend on that row alone. Blanks score 0."""
        known, rows = self.known, _straightened(rows, self.knees)
        alone = neighbour_distances(known, rows) / self.alone.scale
        # No scale can be learnt for a descriptor that simulation never varies: any other value is new.
        departs = np.isfinite(rows) & ~np.isclose(rows, mean_of_known(known), rtol=1e-6, atol=0)
        alone[departs & is_constant(known)] = np.inf
        depths = (_deep(score(known[self.drawn], rows)) for score in (hole_depths, cluster_depths))
        scores = np.stack([alone, *depths, np.abs(residuals(known, rows)) / self._jointly.scale])
        return np.where(np.isnan(scores), 0.0, scores) / self._norms

    @cached_property
    def _jointly(self) -> _HeldOut:
        floor = np.where(_is_tied(self.known), np.inf, 0.1)
        return _scaled(residuals, self.known, self.folds, self.drawn, order=4, floor=lambda _: floor)

    @cached_property
    def _unscaled(self) -> Floats:
        known = self.known[self.drawn]
        clusters = _held_out(cluster_depths, known, self.folds[self.drawn])
        scores = np.stack([self.alone.scores, _deep(self.holes), _deep(clusters), self._jointly.scores])
        return np.where(np.isnan(known), np.nan, np.nan_to_num(scores))

    @cached_property
    def _norms(self) -> Floats:
        """[kinds, 1, 1] so that no kind takes the whole error level."""
        largest = np.fmax.reduce(self._unscaled, axis=2)
        largest = largest[:, np.isfinite(largest[ALONE])]
        norms = np.maximum(np.quantile(largest, 0.9, axis=1), 1.0)
        # Holes reach the edge where the others would with half the level. A few rows cannot place that.
        holes, others = [IN_HOLE, BETWEEN_CLUSTERS], [ALONE, JOINTLY]
        deep, far = (1 - max(self.level / 2, rows / largest.shape[1]) for rows in (2, 4))
        edge = np.quantile((largest[others] / norms[others, None]).max(axis=0), far)
        norms[holes] = max(np.quantile(largest[holes].max(axis=0), deep), 1.0) / max(edge, 1.0)
        return norms[:, None, None]


def _deep(depths: Floats) -> Floats:
    return np.sqrt(np.maximum(depths - _SHALLOW, 0) / _SHALLOW)


def _held_out(score: Score, known: Floats, folds: Ints) -> Floats:
    """In-sample residuals would be far too small when descriptors outnumber rows."""
    result = np.empty_like(known)
    for fold in np.unique(folds):
        result[folds == fold] = np.abs(score(known[folds != fold], known[folds == fold]))
    return result


def _scaled(
    score: Score, known: Floats, folds: Ints, drawn: Ints, *, order: int, floor: Callable[[Floats], Floats]
) -> _HeldOut:
    """The scale is a power mean of `order`, so heavy tails get a wider one."""
    scores = _held_out(score, known, folds)
    powers, scaled = scores**order, np.empty_like(scores)

    def scale(rows: Mask | slice) -> Floats:
        usual = np.maximum(mean_of_known(powers[rows]) ** (1 / order), floor(known[rows]))
        return np.where(usual > 0, usual, np.inf)

    for fold in np.unique(folds):
        scaled[folds == fold] = scores[folds == fold] / scale(folds != fold)
    return _HeldOut(scores=scaled[drawn], scale=scale(slice(None)))


def _knees(values: Floats) -> Floats:
    """[descriptors] where a positive one with a long upper tail, which would hide other outliers, is bent."""
    positive = np.fmin.reduce(values) > 0
    knees = np.where(positive, np.nanmedian(values, axis=0) / 10, np.nan)
    before, after = (mean_of_known(standardise(side) ** 3) for side in (values, _straightened(values, knees)))
    return np.where((before > 0.5) & (np.abs(after) < before / 2), knees, np.nan)


def _straightened(values: Floats, knees: Floats) -> Floats:
    # Unlike a logarithm, arcsinh is defined for the real values that are not positive.
    return np.where(np.isnan(knees), values, np.arcsinh(values / knees))


def _least_reach(count: int, values: Floats) -> Floats:
    """[descriptors] the least scale for distances to neighbours among `count` independent rows.

    Within tight clusters or on a grid they are near 0, and any value off one would outweigh a true outlier.
    """
    steps = [np.diff(np.unique(column[np.isfinite(column)])) for column in values.T]
    half_step = np.array([np.median(step) / 2 if len(step) else 0.0 for step in steps])
    return np.where(is_constant(values), np.inf, np.maximum(half_step, _REACH / count * sd_of_known(values)))


def _is_tied(values: Floats) -> Mask:
    """[descriptors] whether three quarters of the values are the same, so that a linear fit says nothing."""
    return (values == np.nanmedian(values, axis=0)).sum(axis=0) >= 0.75 * np.isfinite(values).sum(axis=0)
