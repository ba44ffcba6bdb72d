"""Measure the error rates of the comparison on simulated descriptors, where the truth is known.

    python scripts/check_statistics.py [--effort SHARE] [CASE]...

Everything is seeded. `halves` needs FOLDLINE_TEST_DATA. The tests run the same cases with fewer runs.
"""

import argparse
import itertools
import math
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist, pdist

from foldline.alignment import (
    AlignmentSettings,
    Descriptor,
    Descriptors,
    Layout,
    Report,
    assess,
    describe,
    write_report,
)
from foldline.alignment.arrays import Floats
from foldline.alignment.coverage import Coverage, cover, precision
from foldline.alignment.difference import compare
from foldline.alignment.gaps import Gap, find_gaps
from foldline.alignment.pairing import pair_up
from foldline.alignment.relabelling import Pool
from foldline.datasets import open_dataset
from foldline.errors import unknown_name

SETTINGS = AlignmentSettings(permutations=499)
SIZES = (10, 20, 50)


@dataclass(frozen=True, kw_only=True, eq=False)
class World:
    """Unit Gaussian descriptors, three factors explaining 60% of each."""

    rng: np.random.Generator
    loadings: Floats

    def draw(self, count: int) -> Floats:
        noise = self.rng.normal(size=(count, len(self.loadings)))
        return self.rng.normal(size=(count, 3)) @ self.loadings.T + math.sqrt(0.4) * noise


def worlds(runs: int, descriptors: int = 20) -> Iterator[World]:
    """A fresh correlation structure for each run."""
    for seed in range(runs):
        rng = np.random.default_rng([descriptors, seed])
        loadings = rng.normal(size=(descriptors, 3))
        yield World(rng=rng, loadings=math.sqrt(0.6) * loadings / np.linalg.norm(loadings, axis=1)[:, None])


def table(values: Floats, groups: np.ndarray | None = None) -> Descriptors:
    """Rows named from 0, and columns named d0, d1 and so on."""
    names = tuple(map(str, range(len(values))))
    columns = tuple(Descriptor(name=f"d{n}") for n in range(values.shape[1]))
    labels = names if groups is None else tuple(map(str, groups))
    return Descriptors(episodes=names, groups=labels, columns=columns, values=values)


def awkward(values: Floats, rng: np.random.Generator) -> Floats:
    """Make 9 descriptors skewed, tied, discrete, rarely set, constant or partly missing. d0 is left alone."""
    values = values.copy()
    values[:, 1:4] = np.exp(0.7 * values[:, 1:4])
    values[:, 4] = np.maximum(values[:, 4], 0)
    values[:, 5] = np.round(values[:, 5])
    values[:, 6] = values[:, 6] > 0
    values[:, 7] = values[:, 7] > 1.9
    values[:, 8] = 3.0
    values[rng.random(len(values)) < 0.2, 9] = np.nan
    return values


# These two run the parts of `assess` that a case needs, which is several times quicker than all of it.
def _tests(
    synthetic: Descriptors, real: Descriptors, rng: np.random.Generator
) -> tuple[bool, tuple[Gap, ...]]:
    pair, _ = pair_up(synthetic, real, rng)
    pool = Pool.of(pair, SETTINGS.permutations, rng)
    gaps, largest = find_gaps(pair, pool, SETTINGS.error_level)
    return compare(pool, largest).p_value <= SETTINGS.error_level, gaps


def _coverage(synthetic: Descriptors, real: Descriptors, rng: np.random.Generator) -> Coverage:
    coverage = cover(pair_up(synthetic, real, rng)[0], SETTINGS.error_level, rng)
    if coverage is None:
        raise ValueError("this case has too few rollouts for coverage")
    return coverage


def false_alarms(runs: int, n_real: int, *, messy: bool, rollouts: int = 100) -> Floats:
    """With no difference: how often `differs`, and how often a gap is named."""
    outcomes = []
    for world in worlds(runs):
        rows = world.draw(rollouts + n_real)
        rows = awkward(rows, world.rng) if messy else rows
        differs, gaps = _tests(table(rows[n_real:]), table(rows[:n_real]), world.rng)
        outcomes.append((differs, bool(gaps)))
    return np.mean(outcomes, axis=0)


def gap_naming(runs: int, n_real: int, shifted: int) -> Floats:
    """With some real episodes 3 sd off in d0: how often it and its side are named, and how often another."""
    outcomes = []
    for world in worlds(runs):
        real, up = world.draw(n_real), world.rng.random() < 0.5
        real[:shifted, 0] += 3 if up else -3
        named = {
            (g.descriptor.name, g.side) for g in _tests(table(world.draw(1000)), table(real), world.rng)[1]
        }
        outcomes.append((("d0", "above" if up else "below") in named, any(name != "d0" for name, _ in named)))
    return np.mean(outcomes, axis=0)


def hole(runs: int, apart: float) -> float:
    """The share flagged of real episodes midway between two synthetic modes that are `apart` sd apart."""
    flagged = []
    for world in worlds(runs):
        synthetic, real = world.draw(1000), world.draw(20)
        synthetic[:, 0] += world.rng.choice([-apart / 2, apart / 2], 1000)
        real[:, 0] *= 0.3
        flagged.append(1 - _coverage(table(synthetic), table(real), world.rng).value)
    return float(np.mean(flagged))


def false_flags(runs: int, rollouts: int, *, copies: int = 1, messy: bool = False) -> float:
    """With no difference: the share of real episodes flagged. Copies share 15 of their 20 descriptors."""
    flagged = []
    for world in worlds(runs):
        groups = np.repeat(np.arange(rollouts), copies)
        synthetic, real = world.draw(rollouts)[groups], world.draw(20)
        for side in (synthetic, real):
            side[:, 15:] = world.rng.normal(size=(len(side), 5))
        if messy:
            synthetic, real = awkward(synthetic, world.rng), awkward(real, world.rng)
        flagged.append(1 - _coverage(table(synthetic, groups), table(real), world.rng).value)
    return float(np.mean(flagged))


def outlier(runs: int, rollouts: int, restyled: int, descriptors: int, *, messy: bool = False) -> Floats:
    """One of 9 real episodes lies 6 sd from the mean of d0.

    How often it is reported as uncovered on d0, and the share of the other 8 that are flagged.
    A restyled copy is 4 sd off in the last 5 descriptors.
    """
    outcomes = []
    for world in worlds(runs, descriptors):
        groups = np.concatenate([np.arange(rollouts), np.arange(restyled)])
        synthetic, real = world.draw(rollouts), world.draw(9)
        if messy:
            synthetic, real = awkward(synthetic, world.rng), awkward(real, world.rng)
        synthetic = synthetic[groups]
        synthetic[rollouts:, -5:] += 4
        real[0, 0] = world.rng.choice([-6, 6])
        uncovered = _coverage(table(synthetic, groups), table(real), world.rng).uncovered
        named = {miss.episode: miss.descriptor.name for miss in uncovered}
        outcomes.append((named.pop("0", None) == "d0", len(named) / 8))
    return np.mean(outcomes, axis=0)


def too_wide(runs: int) -> Floats:
    """Precision at the right width and at twice it, and how often the second is warned of."""
    outcomes = []
    for world in worlds(runs):
        synthetic, real = world.draw(200), table(world.draw(20))
        right = precision(pair_up(table(synthetic), real, world.rng)[0], world.rng)
        wide = assess(table(2 * synthetic), real, SETTINGS)
        outcomes.append((right, wide.precision, any("too wide" in warning for warning in wide.warnings)))
    return np.mean(outcomes, axis=0)


def weights(runs: int, rollouts: int = 500) -> Floats:
    """Synthetic data 0.5 sd off and 1.3 times too wide, against 20 real episodes.

    The mean gain on 500 fresh episodes, the mean gain reported, and the least effective share.
    """
    outcomes = []
    for world in worlds(runs):
        synthetic, fresh = 1.3 * world.draw(rollouts) + 0.5, world.draw(500)
        weighting = assess(table(synthetic), table(world.draw(20)), SETTINGS).weighting
        before, after = (_energy(synthetic, w, fresh) for w in (np.ones(rollouts), weighting.values))
        outcomes.append((1 - after / before, weighting.gain or 0, weighting.effective_size / rollouts))
    gain, reported, share = np.transpose(outcomes)
    return np.array([gain.mean(), reported.mean(), share.min()])


def _energy(synthetic: Floats, weight: Floats, real: Floats) -> float:
    w = weight / weight.sum()
    within = w @ cdist(synthetic, synthetic) @ w / (1 - w @ w)
    return float(2 * w @ cdist(synthetic, real).mean(axis=1) - within - pdist(real).mean())


def uniform_weights(runs: int) -> float:
    """With no difference: how often the weights are all 1."""
    reports = (assess(table(world.draw(100)), table(world.draw(20)), SETTINGS) for world in worlds(runs))
    return float(np.mean([set(report.weights.values()) == {1.0} for report in reports]))


def random_halves(runs: int, path: Path) -> float:
    """How often two random halves of a real dataset are said to differ."""
    dataset = open_dataset(path)
    real, rng = describe(dataset.episodes, Layout.from_schema(dataset.schema)), np.random.default_rng(0)
    halves = (np.array_split(rng.permutation(real.episodes), 2) for _ in range(runs))
    return float(np.mean([_tests(real.select(a), real.select(b), rng)[0] for a, b in halves]))


def large_report() -> Report:
    """10,000 rollouts against 50 real episodes, on 60 descriptors in three families, with weights."""
    world = next(worlds(1, 60))
    columns = tuple(
        Descriptor(name=f"d{n}", family=("timing", "motion", "appearance")[n % 3]) for n in range(60)
    )
    sides = [table(awkward(rows, world.rng)) for rows in (1.3 * world.draw(10_000) + 0.5, world.draw(50))]
    synthetic, real = (Descriptors(**vars(side) | {"columns": columns}) for side in sides)
    return assess(synthetic, real)


def _show(
    case: str, runs: int, measure: Callable[..., float | Floats], *args: object, **options: object
) -> None:
    figures = " / ".join(f"{figure:.1%}" for figure in np.atleast_1d(measure(runs, *args, **options)))
    print(f"  {case:<58}{runs:>5} runs   {figures}", flush=True)


def _run(case: str, runs: Callable[[int], int]) -> None:
    if case == "alarms":
        print("No difference, 100 rollouts: differs / a gap named")
        for messy in (False, True):
            for n in SIZES:
                _show(
                    f"{n} real, {'awkward' if messy else 'Gaussian'}",
                    runs(1000),
                    false_alarms,
                    n,
                    messy=messy,
                )
    elif case == "gaps":
        print("Real episodes 3 sd off in one descriptor, 1,000 rollouts: named with its side / another named")
        for n, shifted in ((10, 2), (10, 3), (20, 5), (50, 12)):
            _show(f"{shifted} of {n} real", runs(100), gap_naming, n, shifted)
    elif case == "holes":
        print("Real episodes in a hole, 1,000 rollouts: flagged")
        for apart in (6, 8, 10):
            _show(f"modes {apart} sd apart", runs(40), hole, apart)
    elif case == "flags":
        print("No difference: real episodes flagged")
        for rollouts, messy in itertools.product((19, 39, 60), (False, True)):
            _show(f"{rollouts} rollouts{', awkward' * messy}", runs(300), false_flags, rollouts, messy=messy)
        _show("100 rollouts, five restyled copies of each", runs(200), false_flags, 100, copies=5)
    elif case == "outlier":
        print("One of 9 real episodes 6 sd off: uncovered, on that descriptor / the others flagged")
        for sizes, width, messy in itertools.product(((20, 8), (40, 8), (60, 60)), (60, 100), (False, True)):
            name = f"{sizes[0]} rollouts, {sizes[1]} restyled, {width} descriptors{', awkward' * messy}"
            _show(name, runs(200), outlier, *sizes, width, messy=messy)
    elif case == "precision":
        print("Precision at the right width / at twice it / warned of")
        _show("200 rollouts, 20 real", runs(50), too_wide)
    elif case == "weights":
        print("Weights, 20 real")
        _show("mismatch: true gain / reported / least effective share", runs(40), weights)
        _show("no difference: uniform", runs(200), uniform_weights)
    elif case == "halves" and (root := os.environ.get("FOLDLINE_TEST_DATA")):
        print("Random halves of the real folding set: differs")
        _show("9 against 8 episodes", runs(400), random_halves, Path(root, "data/so101_cloth_fold"))
    elif case == "halves":
        print("Random halves: skipped, because FOLDLINE_TEST_DATA is not set")
    else:
        start = time.perf_counter()
        with tempfile.TemporaryDirectory() as out:
            write_report(large_report(), Path(out))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
        print(f"10,000 rollouts, assessed and written: {time.perf_counter() - start:.1f} s, {peak:.2f} GB")


def main() -> None:
    cases = ["alarms", "gaps", "holes", "flags", "outlier", "precision", "weights", "halves", "large"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"any of {', '.join(cases)}; all by default")
    parser.add_argument("--effort", type=float, default=1.0, help="share of the usual number of runs")
    options = parser.parse_args()
    if unknown := [case for case in options.cases if case not in cases]:
        parser.error(unknown_name("case", unknown[0], cases))
    for case in options.cases or cases:
        _run(case, lambda usual: max(1, round(usual * options.effort)))


if __name__ == "__main__":
    main()
