"""What an export takes from a run's report: the verdict for its card, and the weights."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from foldline.alignment import Descriptors
from foldline.alignment.assessment import weights_for
from foldline.alignment.report.files import REAL, SYNTHETIC, WEIGHTS
from foldline.alignment.report.record import FORMAT_VERSION
from foldline.alignment.statistics.pairing import FEWEST
from foldline.datasets import read_table
from foldline.errors import BadInput
from foldline.jobs.recipes.recipe import Recipe
from foldline.reporter import Reporter
from foldline.storage.files import read_record

REFRESH = "Move it away, and run the same `foldline generate` command again."


class _Coverage(BaseModel):
    value: float | None = None
    low: float | None = None
    high: float | None = None


class _Gap(BaseModel):
    sentence: str
    intended: bool = False


class Verdict(BaseModel):
    """The keys of `report.json` that a card shows."""

    verdict: str
    reference_simulated: bool
    n_real: int
    n_synthetic: int
    coverage: _Coverage
    precision: float | None = None
    gaps: list[_Gap] = []


def read_verdict(report: Path) -> Verdict | None:
    """None if the run has no report."""
    path = report / "report.json"
    return read_record(Verdict, path, "report", FORMAT_VERSION, REFRESH) if path.is_file() else None


def read_weights(report: Path, episodes: int) -> NDArray[np.float64] | None:
    """[episodes] in the order of the run's dataset, as the report's file has them. None if there is none."""
    path = report / WEIGHTS
    if not path.is_file():
        return None
    table = read_table(path)
    columns = [name.lower() for name in table.columns]
    if "weight" not in columns:
        raise BadInput(f"{path}: there is no 'weight' column. {REFRESH}")
    if set(table.episodes) != set(map(str, range(episodes))):
        raise BadInput(
            f"{path}: its {len(table.episodes)} rows are not the {episodes} episodes of the run's dataset, "
            f"so the report is out of date. {REFRESH}"
        )
    weights = np.empty(episodes)
    weights[list(map(int, table.episodes))] = table.values[:, columns.index("weight")]
    for episode in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1]:
        raise BadInput(f"{path}: episode {episode} has a blank or negative weight. Give it 0 or more.")
    if not weights.any():
        raise BadInput(f"{path}: every weight is 0. Give some episodes more.")
    return weights


def mix_weights(
    report: Path, episodes: int, recipe: Recipe, validation: Collection[str], reporter: Reporter | None = None
) -> NDArray[np.float64]:
    """[episodes] with mean 1. All but those that the user set are fitted again without `validation`."""
    stored = read_weights(report, episodes)
    if stored is None:
        return np.ones(episodes)
    if validation and (report / REAL).is_file() and (report / SYNTHETIC).is_file():
        synthetic, real = (Descriptors.from_table(read_table(report / name)) for name in (SYNTHETIC, REAL))
        if synthetic.episodes != tuple(map(str, range(episodes))):
            raise BadInput(f"{report / SYNTHETIC}: its rows are not the run's episodes. {REFRESH}")
        others = real.select(name for name in real.episodes if name not in validation)
        before, after = fits = np.ones((2, episodes))
        with (reporter or Reporter()).stage("weigh") as progress:
            for number, side in enumerate((real, others)):
                if len(set(side.groups)) >= FEWEST:
                    fits[number] = weights_for(synthetic, side, recipe.alignment, seed=recipe.seed)
                progress(number + 1, len(fits))
        # A spreadsheet may have rounded the weights that the user did not touch.
        is_edited = ~np.isclose(stored, before, rtol=0.01, atol=0.005)
        stored = np.where(is_edited, stored, after)
    return stored / stored.mean()
