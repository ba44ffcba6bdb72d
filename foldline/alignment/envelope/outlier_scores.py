"""Cross-conformal scores: how strange each value of an episode is, beside rollouts that were held out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from foldline.alignment.arrays import Floats, Ints, Mask, is_constant, mean_of_known, sd_of_known, standardise
from foldline.alignment.statistics.scores import neighbour_distances, residuals

_COMPONENTS = 3


ALONE, IN_HOLE, BETWEEN_CLUSTERS, JOINTLY = range(4)
"""The kinds of score, plainest first."""

_REACH = 10.0
"""Among n Gaussian values, the nearest 5 are on average up to about this many sd / n from a fresh one."""
_SHALLOW = 3.0
"""A hole scores 0 up to this depth, which noise on a hill reaches, and 1 at twice it."""

Score = Callable[[Floats, Floats], Floats]


def hole_depths(known: Floats, rows: Floats) -> Floats:
    """[rows, descriptors] the depth of each value, one descriptor at a time.

    It is about 1 on a hill and 0 in a tail. Distance to neighbours cannot tell a hole from a tail, and tails,
    which every descriptor has, use up the error level.
    """
    result = np.where(np.isnan(rows), np.nan, 0.0)
    for n in np.flatnonzero(~is_constant(known)):
        result[:, n] += _depths(known[np.isfinite(known[:, n]), n], np.nan_to_num(rows[:, n]))
    return result


def cluster_depths(known: Floats, rows: Floats) -> Floats:
    """[rows, descriptors] the depth along the main axes, each put down to the descriptor that leads it.

    Two clusters can overlap in every descriptor and still be far apart.
    """
    result = np.where(np.isnan(rows), np.nan, 0.0)
    varies = ~is_constant(known)
    if varies.sum() < 2:
        return result
    centre, sd = mean_of_known(known), np.where(varies, sd_of_known(known), np.inf)
    ours, theirs = (known - centre) / sd, (rows - centre) / sd
    filled = np.nan_to_num(ours)
    axes = np.linalg.eigh(filled.T @ filled)[1][:, ::-1][:, : min(_COMPONENTS, int(varies.sum()) - 1)]
    depths = hole_depths(_along(axes, ours), _along(axes, theirs))
    for axis, depth in zip(axes.T, np.nan_to_num(depths.T), strict=True):
        lead = np.argmax(np.abs(axis))
        result[:, lead] = np.maximum(result[:, lead], depth)
    return result


def _along(axes: Floats, rows: Floats) -> Floats:
    # A row that lacks much of an axis would be drawn to its middle, which is where the hole is.
    held = np.isfinite(rows) @ axes**2
    return np.nan_to_num(rows) @ axes / np.where(held > 0.8, held, np.nan)


def _depths(values: Floats, at: Floats) -> Floats:
    count = len(values)
    near, crowd = max(4, round(np.sqrt(count) / 2)), max(8, count // 12)
    if count < 2 * crowd:
        return np.zeros(len(at))
    values = _untied(np.sort(values))
    # The floor keeps a value that is just off a tight cluster from counting as deep.
    spacing = np.maximum(
        (values[crowd - 1 :] - values[: 1 - crowd]) / (crowd - 1), values.std() / (2 * count)
    )
    none = np.full(crowd, np.inf)
    before = np.concatenate([none, np.minimum.accumulate(spacing)])
    after = np.concatenate([np.minimum.accumulate(spacing[::-1])[::-1], none])
    place = np.searchsorted(values, at)
    padded = np.concatenate([np.full(near, -np.inf), values, np.full(near, np.inf)])
    reach = np.abs(padded[place[:, None] + np.arange(2 * near)] - at[:, None])
    radius = np.partition(reach, near - 1, axis=1)[:, near - 1]
    return 2 * radius / near / np.maximum(before[place], after[place])


def _untied(ordered: Floats) -> Floats:
    """Spread tied values over their grid's step, so that the space between two steps is no hole."""
    unique, first, counts = np.unique(ordered, return_index=True, return_counts=True)
    if len(unique) == len(ordered):
        return ordered
    # Two or three values are modes, and do not show a grid.
    step = float(np.median(np.diff(unique))) / (1 if len(unique) > 3 else 4)
    within = (np.arange(len(ordered)) - np.repeat(first, counts) + 0.5) / np.repeat(counts, counts)
    return np.sort(ordered + step * (within - 0.5))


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
class OutlierScorer:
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
