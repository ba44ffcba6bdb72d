"""Writing the report's folder."""

import json
from pathlib import Path

from foldline.alignment.envelope.files import write_envelope
from foldline.alignment.report.result import Report
from foldline.datasets import write_csv
from foldline.storage import manifest

RECORD, SYNTHETIC, REAL, WEIGHTS = "report.json", "synthetic.csv", "real.csv", "weights.csv"
FILES = ("index.html", RECORD, SYNTHETIC, REAL, WEIGHTS, "envelope.json", "envelope.npz")


def write_report(report: Report, out: Path, *, weights: bool = False) -> None:
    """Write the report's `FILES` in `out`, leaving its other files.

    The weights are written if they are asked for, or if old ones are there, which would not belong to it.
    """
    # Reading a recipe imports this package, and needs neither the templates nor the advice.
    from foldline.alignment.report.page.html import render
    from foldline.alignment.report.record import as_json

    text = as_json(report)
    page = render(report, json.loads(text))
    manifest.adopt(out, FILES)
    with manifest.new_files(out) as scratch:
        report.synthetic.write(scratch / SYNTHETIC)
        report.real.write(scratch / REAL)
        write_envelope(report.envelope, scratch)
        (scratch / "index.html").write_text(page, encoding="utf-8")
        (scratch / RECORD).write_text(text, encoding="utf-8")
        if weights or (out / WEIGHTS).exists():
            write_csv(scratch / WEIGHTS, ["episode", "weight"], report.weights.items())


def remove_report(out: Path) -> None:
    """Delete the report's `FILES`, and the folder if it holds nothing else."""
    if out.is_dir():
        manifest.adopt(out, FILES)
        with manifest.new_files(out, remove=FILES):
            pass
        if [path.name for path in out.iterdir()] == [manifest.FILE]:
            (out / manifest.FILE).unlink()
            out.rmdir()
