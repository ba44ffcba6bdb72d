"""The verdict of a run's report, for a dataset's card."""

from pathlib import Path

from pydantic import BaseModel

from foldline.alignment.report.record import FORMAT_VERSION
from foldline.datasets.files import read_record

REFRESH = "Move it away, and run the same `foldline generate` command again."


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
    return read_record(Verdict, path, "report", FORMAT_VERSION, REFRESH) if path.is_file() else None
