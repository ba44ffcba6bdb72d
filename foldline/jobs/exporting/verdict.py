"""What an export takes from a run's report: the verdict for its card, and the weights."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from foldline.alignment.report.record import FORMAT_VERSION
from foldline.datasets import read_table
from foldline.datasets.files import read_record
from foldline.errors import BadInput

_REFRESH = "Run the same `foldline generate` command again."


class _Coverage(BaseModel):
    value: float | None = None
    low: float | None = None
    high: float | None = None


class _Gap(BaseModel):
    sentence: str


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
    return read_record(Verdict, path, "report", FORMAT_VERSION, _REFRESH) if path.is_file() else None


def read_weights(report: Path, episodes: int) -> NDArray[np.float64] | None:
    """[episodes] in the order of the run's dataset, with mean 1. None if the run has no weights."""
    path = report / "weights.csv"
    if not path.is_file():
        return None
    table = read_table(path)
    columns = [name.lower() for name in table.columns]
    if "weight" not in columns:
        raise BadInput(f"{path}: there is no 'weight' column. {_REFRESH}")
    if set(table.episodes) != set(map(str, range(episodes))):
        raise BadInput(
            f"{path}: its {len(table.episodes)} rows are not the {episodes} episodes of the run's dataset, "
            f"so the report is out of date. {_REFRESH}"
        )
    weights = np.empty(episodes)
    weights[list(map(int, table.episodes))] = table.values[:, columns.index("weight")]
    for episode in np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))[:1]:
        raise BadInput(f"{path}: episode {episode} has a blank or negative weight. Give it 0 or more.")
    if not weights.any():
        raise BadInput(f"{path}: every weight is 0. Give some episodes more.")
    return weights / weights.mean()
