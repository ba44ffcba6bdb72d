"""Ranges that together narrow gaps which no single range closes, tried on the model of the run's attempts."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from foldline.alignment.arrays import Floats
from foldline.alignment.report.advice.ranges import FURTHEST, LEAST_RELIEF, MOST_HARM, rounded, scale_of
from foldline.alignment.report.advice.response import Response
from foldline.parameters import Parameter, Span

_MOST_KEYS = 3
_SHIFTS = (0, 0.25, 0.5, 0.75, 1, 1.5, 2, FURTHEST)  # Widths of the range
_WIDTHS = (1, 0.5, 2)
_SHARES = np.linspace(0.05, 0.95, 10)
_FEWEST = 10  # Rollouts
_WORTH_A_KEY = 0.1  # Of the gaps' distance
_UNHARMED = 0.3  # Standard deviations by which any descriptor may come to differ, as if by chance


@dataclass(frozen=True, kw_only=True)
class Trial:
    """New ranges, and what the model says that they do."""

    ranges: tuple[tuple[Parameter, Span], ...]
    reliefs: dict[int, float]
    """By column, the share of its distance from the scoring episodes that goes, if that is much."""
    response: Response
    """With these ranges."""


def distances(made: Floats, real: Floats, scale: Floats) -> Floats:
    """[descriptors] Wasserstein distances over `scale`, by quantiles. 0 where a side has no values."""
    known = np.isfinite(made).any(axis=0) & np.isfinite(real).any(axis=0)
    found = np.zeros(len(scale))
    ours, theirs = (np.nanquantile(side[:, known], _SHARES, axis=0) for side in (made, real))
    found[known] = np.abs(ours - theirs).mean(axis=0).ravel() / scale[known]
    return found


def less_scatter(
    response: Response, gaps: Sequence[int], real: Floats, basis: Floats, *, spared: Collection[str]
) -> Trial | None:
    """The lower half of a range that scatters attempts, if the rollouts that drew from it are nearer."""
    scale, trials = scale_of(response.values, basis), []
    for k, (parameter, effect) in enumerate(zip(response.parameters, response.effects, strict=True)):
        low, middle = parameter.span[0], round(float(np.mean(parameter.span)), 2)
        near = response.values[response.settings[:, k] < middle]
        if not effect.scatters or parameter.key in spared or not _FEWEST <= len(near) < len(response.values):
            continue
        fitted, scored = (
            1 - distances(near, each, scale) / (distances(response.values, each, scale) + 1e-12)
            for each in (basis, real)
        )
        if reliefs := {n: float(scored[n]) for n in gaps if min(fitted[n], scored[n]) > LEAST_RELIEF}:
            trials.append(Trial(ranges=((parameter, (low, middle)),), reliefs=reliefs, response=response))
    return max(trials, key=lambda trial: sum(trial.reliefs.values()), default=None)


def search_ranges(
    response: Response,
    gaps: Sequence[int],
    real: Floats,
    basis: Floats,
    *,
    spared: Collection[str],
    guarded: Collection[int],
) -> Trial | None:
    """Ranges are chosen by the `basis` episodes alone, and given only if they help the `real` ones too.

    The keys in `spared` stay, and the `guarded` columns may not get worse at all.
    """
    scale, first = scale_of(response.values, basis), response
    aimed, protected = (np.isin(np.arange(len(scale)), list(each)) for each in (gaps, guarded))
    now, chosen = distances(response.values, basis, scale), dict[int, Span]()
    for _ in range(_MOST_KEYS):
        best, most = None, _WORTH_A_KEY * now[aimed].sum()
        for k, parameter in enumerate(response.parameters):
            moves = response.slopes[k] != 0
            if k in chosen or parameter.key in spared or not (moves & aimed).any():
                continue
            for span in _spans(parameter):
                after = now.copy()
                after[moves] = distances(
                    response.moved(k, span).values[:, moves], basis[:, moves], scale[moves]
                )
                gain, harm = (now - after)[aimed].sum(), (after - np.maximum(now, _UNHARMED)).clip(0)
                if gain - harm.sum() > most and harm.sum() < MOST_HARM * gain and not harm[protected].any():
                    best, most = (k, span, after), gain - harm.sum()
        if best is None:
            break
        k, span, now = best
        chosen[k] = span
        response = response.moved(k, chosen[k])
    before, after = (distances(each.values, real, scale) for each in (first, response))
    reliefs = {n: float(1 - after[n] / before[n]) for n in gaps if after[n] < (1 - LEAST_RELIEF) * before[n]}
    ranges = tuple((first.parameters[k], span) for k, span in chosen.items())
    return Trial(ranges=ranges, reliefs=reliefs, response=response) if reliefs else None


def _spans(parameter: Parameter) -> Iterator[Span]:
    """Around its own. A fixed value moves by shares of itself."""
    middle, half = float(np.mean(parameter.span)), float(np.ptp(parameter.span)) / 2
    unit, tried = 2 * half or abs(middle) / 4, {parameter.span}
    for width, shift, way in itertools.product(_WIDTHS, _SHIFTS, (-1, 1)):
        span = rounded(middle + way * shift * unit + width * half * np.array([-1, 1]), parameter)
        if span not in tried:
            tried.add(span)
            yield span
