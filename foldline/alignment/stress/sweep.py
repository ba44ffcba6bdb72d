"""The whole sweep: the recipe's own attempts, every edge, and what follows from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from foldline.alignment.stress.ladder import Ladder
from foldline.alignment.stress.observations import observe
from foldline.alignment.stress.rates import FEWEST_TRIALS, main_cause, second_opinion, tally
from foldline.alignment.stress.record import (
    Edge,
    Level,
    OtherSolverResult,
    ParameterResult,
    Probe,
    Sweep,
    Tally,
)
from foldline.alignment.stress.search import LevelSearch
from foldline.alignment.stress.sentences import cautions, edge_sentence, reasons_text
from foldline.alignment.stress.trials import Asking, Trial, TrialRunner
from foldline.errors import BadInput, FellShort

PATIENCE = 5  # Attempts under the recipe, for each success that is needed


@dataclass(frozen=True, kw_only=True)
class Subject:
    """What is swept, in words."""

    task: str
    solver: str = "mpm"
    other_solver: str = "mesh"
    meanings: Mapping[str, str] = field(default_factory=dict)
    """Of the reasons for failure."""


@dataclass(frozen=True, kw_only=True)
class Baseline:
    """The recipe as it is."""

    attempts: tuple[int, ...]
    """The first that succeed. One that fails anyway could say nothing about a parameter."""
    tally: Tally
    second: OtherSolverResult


def find_baseline(runner: TrialRunner, trials: int) -> Baseline:
    """Run the recipe's attempts in order until `trials` succeed, and run those by the other solver too."""
    if trials < FEWEST_TRIALS:
        raise BadInput(f"{trials} trials a level can show nothing. Ask for {FEWEST_TRIALS} or more.")
    own: list[Trial] = []
    while (counted := tally(runner.run(own))).succeeded < trials:
        if len(own) >= PATIENCE * trials:
            raise FellShort(
                f"Only {counted} attempts succeed inside the recipe's own ranges ({reasons_text(counted)}), "
                "so there is no success to lose. Change its [scene], [setup] or [motion] first."
            )
        own += [Trial(index=len(own) + more) for more in range(trials - counted.succeeded)]
    good = [trial for trial in own if runner.results[trial].succeeded]
    second = second_opinion(runner.run(good), runner.run([replace(one, second=True) for one in good]), None)
    return Baseline(attempts=tuple(trial.index for trial in good), tally=counted, second=second)


def expected_rollouts(edges: int, trials: int) -> tuple[tuple[int, int], tuple[int, int]]:
    """About how many a sweep takes by each solver: if no edge collapses, and if each does."""
    fewest = trials + edges * (trials + 4), trials + edges * trials
    return fewest, (trials + edges * (7 * trials // 2 + 4), trials + edges * 2 * trials)


def sweep(runner: TrialRunner, baseline: Baseline, ladders: Sequence[Ladder], subject: Subject) -> Sweep:
    """Climb every ladder."""
    edges = runner.finish([_edge(runner, baseline, ladder, subject) for ladder in ladders])
    climbed = list(zip(ladders, edges, strict=True))
    parameters = tuple(
        ParameterResult(
            key=parameter.key,
            unit=parameter.unit,
            span=parameter.span,
            scaling=parameter.scaling,
            edges=tuple(edge for ladder, edge in climbed if ladder.parameter == parameter),
        )
        for parameter in dict.fromkeys(ladder.parameter for ladder in ladders)
    )
    found = Sweep(
        task=subject.task,
        solver=subject.solver,
        other_solver=subject.other_solver,
        attempts=baseline.attempts,
        baseline=baseline.tally,
        baseline_second=baseline.second,
        parameters=parameters,
        observations=(),
        warnings=(),
        rollouts=len(runner.results),
    )
    observations = observe(found, climbed, runner.results, subject.meanings)
    crashed = sum(result.reason == "crashed" for result in runner.results.values())
    return found.model_copy(update={"observations": observations, "warnings": cautions(found, crashed)})


def _edge(runner: TrialRunner, baseline: Baseline, ladder: Ladder, subject: Subject) -> Asking[Edge]:
    climb = LevelSearch(ladder, baseline.attempts, runner.results)
    held, fallen = yield from climb.bracket()
    last = len(ladder.values) - 1 if fallen is None else fallen
    trials = {
        rung: [Trial(index=i, key=ladder.parameter.key, value=ladder.values[rung]) for i in baseline.attempts]
        for rung in (held, last)
        if rung is not None
    }
    yield trials[last]
    first = {rung: runner.run(each) for rung, each in trials.items()}
    again = {
        rung: [replace(trial, second=True) for trial in each]
        for rung, each in trials.items()
        if any(result.succeeded or result.cause in ("task", "solver") for result in first[rung])
    }
    yield [trial for each in again.values() for trial in each]
    second = {rung: second_opinion(first[rung], runner.run(again[rung]), baseline.second) for rung in again}
    levels = {
        rung: Level(value=ladder.values[rung], tally=tally(results), second=second.get(rung))
        for rung, results in first.items()
    }
    edge = Edge(
        side=ladder.side,
        ending="collapse" if fallen is not None else "cost" if ladder.cut_short else "limit",
        held=None if held is None else levels[held],
        last=levels[last],
        cause=main_cause(first[last]),
        probes=tuple(
            Probe(value=ladder.values[rung], tried=len(seen), succeeded=sum(seen.values()))
            for rung, seen in sorted(climb.seen.items())
            if rung not in levels
        ),
    )
    return edge.model_copy(
        update={"sentence": edge_sentence(edge, ladder.parameter.unit, subject.other_solver)}
    )
