"""Fitting a simulator's parameters to clips with CMA-ES, and finding how far the clips constrain each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from cmaes import CMA

from foldline.alignment.arrays import Floats
from foldline.parameters import Parameter
from foldline.settings import Progress

Values = dict[str, float]
Score = Callable[[Sequence[Values], Sequence[int]], Floats]
"""From candidates and clips' indices, to errors [candidates, clips]."""

POPULATION = 12
TOLERANCE = 0.03  # A range is where the error is not plainly this share over the least.
_PROBES = np.array([0.15, 0.6, 2.0])  # Steps either side of the fit
_FEWEST_PROFILED = 5  # Clips
_AVERAGED = 5  # The last generations' means. Each saw other clips, so one alone leans towards its own.


@dataclass(frozen=True, kw_only=True)
class Unknown:
    """A parameter to fit. The search starts in the middle of its span, and keeps within its limits."""

    parameter: Parameter
    usual: float
    """What it is put back to if the clips say nothing against that."""
    step: float
    """A change that is worth trying: a factor if the parameter is `scaling`, or else a difference."""

    @property
    def name(self) -> str:
        return self.parameter.key

    def to_steps(self, value: float) -> float:
        """Its place on the axis that is searched."""
        value = float(np.clip(value, *self.parameter.limits))
        return float(np.log(value) / np.log(self.step)) if self.parameter.scaling else value / self.step

    def from_steps(self, steps: float) -> float:
        """The inverse of `to_steps`."""
        value = self.step**steps if self.parameter.scaling else steps * self.step
        return float(np.clip(value, *self.parameter.limits))


@dataclass(frozen=True, kw_only=True)
class Fit:
    """The values that were found."""

    values: Values
    ranges: dict[str, tuple[float, float]]
    """Of each that the clips constrain, with the others held at their values."""
    unconstrained: tuple[str, ...]


def fit(
    unknowns: Sequence[Unknown],
    score: Score,
    clips: int,
    *,
    generations: int,
    batch: int,
    seed: int = 0,
    progress: Progress = lambda done, total: None,
) -> Fit:
    """Minimise the mean of `score`, on `batch` clips a generation.

    The first parameter is scanned over all of its range beforehand, since it may be decades from its start.
    """
    rng, batch, total = np.random.default_rng(seed), min(batch, clips), generations + len(unknowns) // 2 + 2
    order = np.concatenate([rng.permutation(clips) for _ in range(generations + 2)]).tolist()

    def errors(points: Sequence[Floats], chosen: Sequence[int]) -> Floats:
        return score([_values(unknowns, point) for point in points], chosen).mean(axis=1)

    progress(0, total)
    bounds = np.array([[p.to_steps(end) for end in p.parameter.limits] for p in unknowns])
    scan = np.tile([p.to_steps(sum(p.parameter.span) / 2) for p in unknowns], (POPULATION, 1))
    scan[:, 0] = np.linspace(bounds[0, 0], bounds[0, 1], POPULATION + 2)[1:-1]
    start = scan[errors(list(scan), order[:batch]).argmin()]

    search, means = CMA(start, 0.8, bounds=bounds, seed=seed, population_size=POPULATION), []
    for generation in range(1, generations + 1):
        progress(generation, total)
        points = [search.ask() for _ in range(POPULATION)]
        found = errors(points, order[generation * batch :][:batch])
        search.tell(list(zip(points, found.tolist(), strict=True)))
        means.append(search.mean.copy())
    best = np.clip(np.mean(means[-min(_AVERAGED, 1 + generations // 4) :], axis=0), *bounds.T)

    chosen = order[: min(clips, max(batch + batch // 2, _FEWEST_PROFILED))]
    result = _profile(unknowns, best, lambda candidates: score(candidates, chosen))
    progress(total, total)
    return result


def _values(unknowns: Sequence[Unknown], point: Floats) -> Values:
    return {p.name: p.from_steps(float(steps)) for p, steps in zip(unknowns, point, strict=True)}


def _profile(unknowns: Sequence[Unknown], best: Floats, errors: Callable[[Sequence[Values]], Floats]) -> Fit:
    values, offsets = _values(unknowns, best), np.concatenate([-_PROBES, _PROBES])
    probes = [
        values | {p.name: value}
        for p, steps in zip(unknowns, best, strict=True)
        for value in (*(p.from_steps(steps + offset) for offset in offsets), p.usual)
    ]
    found = errors([values, *probes])
    least, clips = max(float(found[0].mean()), 1e-12), found.shape[1]
    changes = (found[1:] - found[0]).reshape(len(unknowns), -1, clips) / least
    # A rise that only some clips show may be their accident, so two standard errors of it do not count.
    doubts = 2 * changes.std(axis=2) / np.sqrt(max(clips - 1, 1))
    rises = changes.mean(axis=2)
    rises[:, :-1] -= doubts[:, :-1]

    ranges, loose = {}, []
    for p, steps, rise in zip(unknowns, best, rises, strict=True):
        below, above = (_reach(side) for side in rise[:-1].reshape(2, -1))
        if below + above < _PROBES[-1] * 1.5:
            ranges[p.name] = p.from_steps(steps - below), p.from_steps(steps + above)
        else:
            loose.append((rise[-1], p))

    # Put back as many of the loose ones as costs next to nothing, the cheapest first.
    tries = [values]
    for _, p in sorted(loose, key=lambda entry: entry[0]):
        tries.append(tries[-1] | {p.name: p.usual})
    harmless = np.flatnonzero(errors(tries).mean(axis=1) <= (1 + TOLERANCE / 3) * least)
    return Fit(
        values=tries[harmless.max(initial=0)], ranges=ranges, unconstrained=tuple(p.name for _, p in loose)
    )


def _reach(rises: Floats) -> float:
    """The steps in which the error rises by `TOLERANCE`, if between probes it rises as their square."""
    roots = np.sqrt(np.maximum.accumulate(np.append(0, rises.clip(0)))) + 1e-9 * np.arange(len(rises) + 1)
    return float(np.interp(np.sqrt(TOLERANCE), roots, np.append(0, _PROBES)))
