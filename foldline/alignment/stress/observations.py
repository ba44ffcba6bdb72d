"""The sweep's predictions that a lab could refute with its robot, a ruler and scales.

A failure of the arms, the layout or the solver says nothing about cloth, so no prediction rests on one.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from scipy.stats import t as student

from foldline.alignment.stress.ladder import Ladder
from foldline.alignment.stress.rates import NOTICEABLE_MM, exceptions_allowed, too_many
from foldline.alignment.stress.record import Edge, Level, Observation, Sweep, Tally
from foldline.alignment.stress.sentences import quantity
from foldline.alignment.stress.trials import Result, Trial

MOST = 5
REAL_TRIES = 10


@dataclass(frozen=True, kw_only=True)
class _Case:
    """A level that a lab could set up, with both solvers' results."""

    ladder: Ladder
    level: Level
    other: Tally
    results: tuple[list[Result], list[Result]]

    @property
    def remoteness(self) -> float:
        """The nearer to the recipe, the likelier that such an object can be found."""
        return self.ladder.values.index(self.level.value) / len(self.ladder.values)

    def says(self, prediction: str, kind: str) -> Observation:
        parameter, value = self.ladder.parameter, self.level.value
        sentence = (
            f"{self.ladder.gauge(value)} ({parameter.key} = {quantity(value, parameter.unit)}). {prediction}"
        )
        fields = {"kind": kind, "key": parameter.key, "value": value, "sentence": sentence}
        return Observation.model_validate(fields)


def observe(
    sweep: Sweep,
    climbed: Sequence[tuple[Ladder, Edge]],
    results: Mapping[Trial, Result],
    meanings: Mapping[str, str],
) -> tuple[Observation, ...]:
    """The best of each kind in turn, and no parameter twice for one kind or at one value."""

    def both(key: str, value: float) -> tuple[list[Result], list[Result]]:
        first, second = (
            [results[Trial(index=i, key=key, value=value, second=other)] for i in sweep.attempts]
            for other in (False, True)
        )
        return first, second

    cases = [
        _Case(
            ladder=ladder,
            level=level,
            other=level.second.tally,
            results=both(ladder.parameter.key, level.value),
        )
        for ladder, edge in climbed
        for level in edge.levels
        if level.second and ladder.gauge(level.value) and level.value not in ladder.parameter.span
    ]
    cases = [case for case in cases if all(map(_about_the_object, case.results))]
    cases.sort(key=lambda case: case.remoteness)
    kinds = (
        _collapses(cases, meanings),
        _disputes(cases, sweep),
        _shapes(cases, both("", 0.0)),
        _survivals(cases),
    )
    chosen: list[Observation] = []

    def is_new(one: Observation) -> bool:
        return not any(
            one.key == old.key and (one.kind == old.kind or one.value == old.value) for old in chosen
        )

    for kind in kinds * MOST:
        chosen += islice(filter(is_new, kind), 1)
    return tuple(chosen[:MOST])


def _about_the_object(results: Sequence[Result]) -> bool:
    aside = sum(not result.succeeded and result.cause != "task" for result in results)
    return aside <= exceptions_allowed(len(results))


def _collapses(cases: Sequence[_Case], meanings: Mapping[str, str]) -> Iterator[Observation]:
    for case in cases:
        own = case.level.tally
        if own.high < 0.5 and (count := too_many(max(own.high, case.other.high), REAL_TRIES)) < REAL_TRIES:
            reason, times = next(iter(own.reasons.items()))
            prediction = (
                f"The task should fail: {_counts(case)}. In {times} failures, "
                f"{meanings.get(reason, reason)}. "
                f"{_or_more(count, 'successes')} would refute that."
            )
            yield case.says(prediction, "collapse")


def _survivals(cases: Sequence[_Case]) -> Iterator[Observation]:
    # The furthest from the recipe is the boldest claim.
    for case in reversed(cases):
        own = case.level.tally
        if own.low > 0.5 and (count := too_many(1 - min(own.low, case.other.low), REAL_TRIES)) < REAL_TRIES:
            prediction = (
                f"The task should still succeed: {_counts(case)}. "
                f"{_or_more(count, 'failures')} would refute that."
            )
            yield case.says(prediction, "survival")


def _disputes(cases: Sequence[_Case], sweep: Sweep) -> Iterator[Observation]:
    for case in cases:
        named = [(case.level.tally, sweep.solver), (case.other, sweep.other_solver)]
        (worse, gloomy), (better, hopeful) = sorted(named, key=lambda each: each[0].succeeded)
        wins, losses = too_many(worse.high, REAL_TRIES), too_many(1 - better.low, REAL_TRIES)
        refutations = [
            f"{_or_more(count, outcomes)} would refute {solver}."
            for count, outcomes, solver in ((wins, "successes", gloomy), (losses, "failures", hopeful))
            if count < REAL_TRIES
        ]
        if refutations and 2 * (better.succeeded - worse.succeeded) >= worse.tried:
            prediction = f"The solvers disagree: {better} succeed by {hopeful}, and {worse} by {gloomy}."
            yield case.says(" ".join([prediction, *refutations]), "dispute")


def _shapes(cases: Sequence[_Case], usual: tuple[list[Result], list[Result]]) -> Iterator[Observation]:
    """Changes are predicted, and not lengths: an error that both objects share then cancels."""
    found = []
    # Moving the scene changes lengths for reasons that need no simulator.
    for case in (case for case in cases if not case.ladder.parameter.key.startswith("scene.")):
        pairs = [list(zip(*each, strict=True)) for each in zip(case.results, usual, strict=True)]
        for name in usual[0][0].lengths:
            if not all(name in one.lengths for each in pairs for pair in each for one in pair):
                continue
            changes = 1000 * np.array(
                [[a.lengths[name] - b.lengths[name] for a, b in each] for each in pairs]
            )
            count, sign = changes.shape[1], np.sign(changes.mean())
            means = sign * changes.mean(axis=1)
            # Where the mean of the real tries should lie, by each solver
            margins = student.ppf(0.975, count - 1) * changes.std(axis=1, ddof=1)
            margins *= np.sqrt(1 / count + 1 / REAL_TRIES)
            least, most = (means - margins).min(), (means + margins).max()
            if least >= NOTICEABLE_MM:
                prediction = (
                    f"Afterwards its {name} should be {means[0]:.0f} mm {'more' if sign > 0 else 'less'} "
                    f"than the usual object's ({means[1]:.0f} mm by the other solver). A mean difference "
                    f"outside {np.floor(least):.0f} to {np.ceil(most):.0f} mm in {REAL_TRIES} pairs of real "
                    "tries would refute that."
                )
                found.append((least / most, case.says(prediction, "shape")))
    for _, observation in sorted(found, key=lambda each: -each[0]):
        yield observation


def _counts(case: _Case) -> str:
    return f"{case.level.tally} simulated attempts succeed, and {case.other} by the other solver"


def _or_more(count: int, outcomes: str) -> str:
    return f"{count} or more {outcomes} in {REAL_TRIES} real tries"
