"""Writing the report's folder and the weights."""

import json
from pathlib import Path

from foldline.alignment.envelope.files import write_envelope
from foldline.alignment.findings import Report
from foldline.atomic import write_text
from foldline.datasets import write_csv


def write_report(report: Report, out: Path) -> None:
    """Write `report.json`, `index.html`, the envelope and both tables in `out`, leaving its other files."""
    # Reading a recipe imports this package, and needs neither the templates nor the advice.
    from foldline.alignment.report.page.rendering import render
    from foldline.alignment.report.record import as_json

    text = as_json(report)
    page = render(report, json.loads(text))
    report.synthetic.write(out / "synthetic.csv")
    report.real.write(out / "real.csv")
    write_envelope(report.envelope, out)
    write_text(out / "index.html", page)
    write_text(out / "report.json", text)


def write_weights(report: Report, path: Path) -> None:
    """Write a CSV of each synthetic `episode` and its `weight`."""
    write_csv(path, ["episode", "weight"], report.weights.items())
