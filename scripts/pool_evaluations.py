"""The results of `foldline evaluate` in several hidden worlds, together.

python -m scripts.pool_evaluations DIR DIR...

Each folder is one world's finished evaluation. Their tasks and sizes may differ, but not their conditions.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.stats import sem, t

from foldline.craft.discriminator.roc import auc
from foldline.evaluation.comparing.conditions import COMPARISONS
from foldline.evaluation.comparing.folder import EvaluationFolder
from foldline.evaluation.comparing.intervals import difference, rate
from foldline.evaluation.comparing.record import Evaluation, Interval
from foldline.evaluation.comparing.starts import REGIONS, Region
from foldline.evaluation.comparing.table import percent, points

Verdicts = list[str | None]
"""Why each rollout failed, or None."""

_BOTH = REGIONS[:2]
_COLUMNS = {"inside": _BOTH[:1], "outside": _BOTH[1:], "both": _BOTH}


class World:
    """One evaluation."""

    def __init__(self, path: Path) -> None:
        self.folder = EvaluationFolder(path)
        self.evaluation = Evaluation.model_validate_json(self.folder.result.read_bytes())

    def verdicts(self, condition: str, regions: Sequence[Region]) -> Verdicts:
        """In the order of their starts, which every condition shares."""
        protocol = self.evaluation.protocol
        kept = (self.folder.trials(condition, s, region) for s in range(protocol.seeds) for region in regions)
        return [each[start].reason for each in kept for start in sorted(each)[: protocol.rollouts]]

    def failures_predicted(self, conditions: Sequence[str]) -> float:
        """How much a start says of failure: the mean AUROC of the other policies' failures from it."""
        failed = np.array([[bool(each) for each in self.verdicts(name, _BOTH)] for name in conditions])
        mixed = [(own, failed.sum(axis=0) - own) for own in failed if 0 < own.sum() < len(own)]
        return float(np.mean([auc(rest[own], rest[~own]).value for own, rest in mixed] or np.nan))


def paired_gain(of: Sequence[Verdicts], over: Sequence[Verdicts]) -> Interval:
    """The mean of each world's difference.

    The interval spans Student's over the worlds, which has the luck of training in it, and Newcombe's over
    the rollouts, which is not empty when every world has the same difference.
    """
    gains = np.subtract(rate(of).by_seed, rate(over).by_seed)  # type: ignore[arg-type]
    reach = t.ppf(0.975, len(gains) - 1) * sem(gains)
    counted = difference(*(rate([[each for world in side for each in world]]) for side in (of, over)))
    return Interval(
        value=gains.mean(),
        low=max(min(gains.mean() - reach, counted.low), -1),
        high=min(max(gains.mean() + reach, counted.high), 1),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    try:
        worlds = [World(path) for path in parser.parse_args().folders]
    except FileNotFoundError as error:
        parser.error(f"{error.filename} is missing. Give the folders of finished evaluations.")
    first = worlds[0].evaluation
    if len({(world.evaluation.task, world.evaluation.seed) for world in worlds}) < max(len(worlds), 2):
        parser.error("Give two worlds or more, each of them once.")
    if odd := [world for world in worlds if world.evaluation.rates.keys() != first.rates.keys()]:
        parser.error(f"{odd[0].folder.folder} has other conditions. Run each with the same --only, or none.")
    comparison, names = COMPARISONS[first.protocol.policy], list(first.titles)

    def verdicts(name: str, regions: Sequence[Region]) -> list[Verdicts]:
        return [world.verdicts(name, regions) for world in worlds]

    def row(title: str, *cells: str) -> None:
        print(f"  {title:35}" + "".join(f"{cell:22}" for cell in cells))

    row("Success", *_COLUMNS, *(f"{w.evaluation.task} {w.evaluation.seed}" for w in worlds))
    for name in names:
        pooled = (percent(rate(verdicts(name, regions))) for regions in _COLUMNS.values())
        own = (", ".join(f"{w.evaluation.rates[name][r].value:.0%}" for r in _BOTH) for w in worlds)
        row(first.titles[name], *pooled, *own)
    row("Points gained by", *_COLUMNS)
    for title, (of, over) in comparison.gains.items():
        if of in names and over in names:
            row(title, *(points(paired_gain(verdicts(of, r), verdicts(over, r))) for r in _COLUMNS.values()))
    alike = [name for name in names if name == comparison.main or name.startswith("no_")]
    if len(alike) > 1:
        found = (f"{world.failures_predicted(alike):.2f}" for world in worlds)
        print(f"AUROC of the other {len(alike) - 1} policies' failures from the same start:", *found)


if __name__ == "__main__":
    main()
