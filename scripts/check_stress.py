"""The stress sweep's search on made-up worlds whose edge is known. No physics is run.

python -m scripts.check_stress
"""

import argparse
from dataclasses import dataclass

import numpy as np
from scipy.stats import norm

from foldline.alignment.stress.ladder import ladders
from foldline.alignment.stress.search import LevelSearch
from foldline.alignment.stress.trials import Result, Trial, TrialRunner
from foldline.parameters import Parameter

PARAMETER = Parameter(key="stiffness", span=(1.0, 1.0), limits=(1.0, 1000.0), scaling=True)


@dataclass(frozen=True, kw_only=True)
class World:
    """An attempt succeeds below a value that is log-normal about `median`."""

    seed: int
    median: float
    spread: float = 0.4
    chaotic: bool = False
    """Whether that value is drawn afresh at each level, so that repeating an attempt is no help."""
    flaky: float = 0.0
    """The share of trials that fail anyway."""

    @property
    def edge(self) -> float:
        """Where half succeed."""
        return float(self.median * np.exp(-self.spread * norm.ppf(0.5 / (1 - self.flaky))))

    def __call__(self, trials: list[Trial]) -> list[Result]:
        results = []
        for trial in trials:
            fresh = np.random.default_rng([self.seed, trial.index, round(1000 * trial.value)])
            own = fresh if self.chaotic else np.random.default_rng([self.seed, trial.index])
            holds = trial.value < self.median * np.exp(self.spread * own.normal())
            results.append(Result(reason=None if holds and fresh.random() >= self.flaky else "failed"))
        return results


def measure(runs: int, trials: int, *, endless: bool = False, **kind: float) -> dict[str, float]:
    """Over worlds of one kind: how often the interval holds the edge, its width, and the rollouts spent."""
    (ladder,), rows = ladders(PARAMETER), []
    for seed in range(runs):
        median = (
            1e9 if endless else float(np.exp(np.random.default_rng(seed).uniform(np.log(5), np.log(200))))
        )
        world = World(seed=seed, median=median, **kind)
        bench = TrialRunner(world)
        ((held, fallen),) = bench.finish([LevelSearch(ladder, range(trials), bench.results).bracket()])
        low = ladder.values[held or 0]
        high = np.inf if fallen is None else ladder.values[fallen]
        rows.append((low <= world.edge <= high, high / low, len(bench.results), fallen is not None))
    covered, width, rollouts, collapsed = np.array(rows).T
    return {
        "covered": covered.mean(),
        "collapsed": collapsed.mean(),
        "factor": np.median(width),
        "rollouts": rollouts.mean(),
        "grid": trials * len(ladder.values),
    }


KINDS = {
    "each attempt has its own edge": {},
    "chaotic": {"chaotic": True},
    "chaotic, and 20% fail anywhere": {"chaotic": True, "flaky": 0.2},
    "no edge": {"endless": True},
    "no edge, and 20% fail anywhere": {"endless": True, "flaky": 0.2},
    "no edge, and 40% fail anywhere": {"endless": True, "flaky": 0.4},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=300)
    runs = parser.parse_args().runs
    for name, kind in KINDS.items():
        for trials in (6, 20):
            found = measure(runs, trials, **kind)
            print(f"{name:<32} {trials:>2} trials:", ", ".join(f"{k} {v:.3g}" for k, v in found.items()))


if __name__ == "__main__":
    main()
