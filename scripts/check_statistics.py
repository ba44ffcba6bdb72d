"""The figures in docs/results.md: error rates where the truth is known, each beside its target.

    python -m scripts.check_statistics [--effort SHARE] [--seed N] [CASE]...

The methods were chosen on other seeds than 0. `halves` needs FOLDLINE_TEST_DATA. It exits with 1 if a
target is missed. The tests run the same cases with fewer runs.
"""

import argparse
import itertools
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from foldline.alignment.arrays import Floats
from foldline.errors import unknown_name
from foldline.jobs.describing import describe_source
from foldline.jobs.recipes.reader import read_recipe
from scripts.comparisons import cases
from scripts.comparisons.cases import SIZES
from scripts.comparisons.worlds import Runs


@dataclass(frozen=True)
class Figure:
    """One of a case's results, and its target if it has one."""

    name: str
    most: float | None = None
    least: float | None = None

    def missed(self, value: float) -> bool:
        return (self.most is not None and value > self.most) or (
            self.least is not None and value < self.least
        )

    def show(self, value: float) -> str:
        target = f"<= {self.most:.1%}" if self.most else f">= {self.least:.1%}" if self.least else ""
        return f"{self.name} {value:.1%}" + (
            f" ({target}{', MISSED' * self.missed(value)})" if target else ""
        )


Row = tuple[str, int, Callable[[Runs], float | Floats], list[Figure]]
_ALARMS = [Figure("differs", most=0.075), Figure("a gap named", most=0.09)]


def alarms() -> Iterator[Row]:
    """No difference, 100 rollouts"""
    for shape, n in itertools.product(("Gaussian", "awkward"), SIZES):
        yield f"{n} real, {shape}", 1000, partial(cases.false_alarms, n_real=n, shape=shape), _ALARMS


def mixed() -> Iterator[Row]:
    """No difference, 100 rollouts, 90 mixed descriptors in 9 families"""
    for n in SIZES:
        yield f"{n} real", 300, partial(cases.false_alarms, n_real=n, shape="mixed"), _ALARMS
    figures = [Figure("any differs", most=0.075), Figure("flagged in each", most=0.08)]
    yield "20 real, by family", 60, partial(cases.family_alarms, n_real=20), figures


def gaps() -> Iterator[Row]:
    """A quarter of real episodes, rounded each way, 3 sd off in one descriptor; 1,000 rollouts"""
    figures = [Figure("named with its side", least=0.95), Figure("another named")]
    for n, shifted, runs in ((10, 2, 600), (10, 3, 200), (20, 5, 100), (50, 12, 50), (50, 13, 50)):
        yield f"{shifted} of {n}", runs, partial(cases.gap_naming, n_real=n, shifted=shifted), figures


def holes() -> Iterator[Row]:
    """Real episodes midway between two modes: the share flagged"""
    targets, others = ([Figure(f"of {n}", least=least) for n in SIZES] for least in (0.95, None))
    yield "6 sd apart, 1,000 rollouts", 100, partial(cases.hole, apart=6), targets
    yield "8 sd apart, 1,000 rollouts", 30, partial(cases.hole, apart=8), targets
    for apart, rollouts in ((5, 1000), (6, 200), (8, 200), (8, 60)):
        yield (
            f"{apart} sd apart, {rollouts:,} rollouts",
            30,
            partial(cases.hole, apart=apart, rollouts=rollouts),
            others,
        )
    yield "3 sd apart in all 20, 1,000 rollouts", 30, partial(cases.hole, apart=3, descriptors=20), others


def flags() -> Iterator[Row]:
    """No difference: the share of real episodes flagged"""
    yield "five copies of 100 rollouts", 100, cases.copies, [Figure(f"of {n}", most=0.08) for n in SIZES]
    sizes = [(19, "awkward", 100), (60, "awkward", 60), (40, "mixed", 40), (200, "mixed", 20)]
    for rollouts, shape, runs in sizes:
        measure = partial(cases.false_flags, rollouts=rollouts, shape=shape)
        yield f"{rollouts} rollouts, {shape}", runs, measure, [Figure("of 50", most=0.08)]


def outlier() -> Iterator[Row]:
    """One of 9 real episodes 6 sd off in one of 90 descriptors"""
    figures = [Figure("flagged on it"), Figure("the others flagged")]
    for rollouts, restyled in ((20, 8), (40, 8), (60, 60)):
        measure = partial(cases.outlier, rollouts=rollouts, restyled=restyled, descriptors=90)
        yield f"{rollouts} rollouts, {restyled} restyled", 40, measure, figures


def precision() -> Iterator[Row]:
    """Synthetic data twice too wide"""
    figures = [Figure("precision", most=0.15), Figure("warned", least=1), Figure("at the right width")]
    yield "200 rollouts, 20 real", 50, cases.too_wide, figures


def weights() -> Iterator[Row]:
    """Weights for 500 rollouts that are 0.5 sd off and 1.3 times too wide, and for 100 that are not"""
    for n, runs in ((10, 30), (20, 150), (50, 30)):
        gain = Figure("distance removed", least=0.5 if n == 20 else None)
        figures = [gain, Figure("least effective share", least=0.5), Figure("gain reported")]
        yield f"mismatch, {n} real", runs, partial(cases.weights, n_real=n), figures
    for n in SIZES:
        yield (
            f"no mismatch, {n} real",
            100,
            partial(cases.uniform_weights, n_real=n),
            [Figure("uniform", least=0.9)],
        )


def halves() -> Iterator[Row]:
    """Random halves of the real folding set"""
    if not (root := os.environ.get("FOLDLINE_TEST_DATA")):
        print("  skipped, because FOLDLINE_TEST_DATA is not set")
        return
    recipe = read_recipe(Path(__file__).parents[1] / "examples/real_fold.toml")
    real = describe_source(str(Path(root, "data/so101_cloth_fold")), recipe).descriptors
    measure = partial(cases.random_splits, episodes=real, n_real=len(real) // 2)
    name = f"{len(real)} episodes, {np.isfinite(real.values).any(axis=0).sum()} descriptors"
    yield name, 400, measure, [Figure("differs", most=0.1), Figure("a gap named")]


def main() -> None:
    every = {
        case.__name__: case
        for case in (alarms, mixed, gaps, holes, flags, outlier, precision, weights, halves)
    }
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(every)}; all by default")
    parser.add_argument("--effort", type=float, default=1.0, help="share of the usual number of runs")
    parser.add_argument("--seed", type=int, default=0)
    options, missed = parser.parse_args(), False
    if unknown := [case for case in options.cases if case not in every]:
        parser.error(unknown_name("case", unknown[0], every))
    for case in options.cases or every:
        print(every[case].__doc__)
        for name, usual, measure, figures in every[case]():
            runs = Runs(count=max(1, round(usual * options.effort)), seed=options.seed)
            results = list(zip(figures, np.atleast_1d(measure(runs)).tolist(), strict=True))
            print(
                f"  {name:<38}{runs.count:>5} runs   {'; '.join(f.show(v) for f, v in results)}", flush=True
            )
            missed |= any(figure.missed(value) for figure, value in results)
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
