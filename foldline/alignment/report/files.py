"""Writing the report's folder and the weights."""

from pathlib import Path

from foldline.alignment.findings import Report
from foldline.alignment.report.record import as_json
from foldline.atomic import write_text
from foldline.datasets import write_csv


def write_report(report: Report, out: Path) -> None:
    """Write `report.json`, `index.html`, `synthetic.csv` and `real.csv` in `out`, leaving its other files."""
    from foldline.alignment.report.page import render  # matplotlib is slow to import

    page, record = render(report), as_json(report)
    report.synthetic.write(out / "synthetic.csv")
    report.real.write(out / "real.csv")
    write_text(out / "index.html", page)
    write_text(out / "report.json", record)


def write_weights(report: Report, path: Path) -> None:
    """Write a CSV of each synthetic `episode` and its `weight`."""
    write_csv(path, ["episode", "weight"], report.weights.items())
