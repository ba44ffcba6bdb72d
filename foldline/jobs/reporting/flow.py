"""`coverage` and `align`, as one function: compare two sources, and write the report in a folder."""

import re
from pathlib import Path

from foldline.alignment import Report, write_report, write_weights
from foldline.datasets.sources import path_of
from foldline.errors import BadInput
from foldline.jobs.describing import Extras
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.reporter import Reporter
from foldline.jobs.reporting.scoring import compare

_OUTPUTS = (
    "index.html",
    "report.json",
    "synthetic.csv",
    "real.csv",
    "weights.csv",
    "envelope.json",
    "envelope.npz",
)


def report_to(
    out: Path,
    synthetic: str,
    real: str,
    recipe: Recipe | None = None,
    reporter: Reporter | None = None,
    *,
    weights: bool = False,
    stress: Path | None = None,
    synthetic_extras: Extras | None = None,
    real_extras: Extras | None = None,
) -> Report:
    """`compare`, then write. `out` is refused first if that would change an input or another file."""
    if re.match(r"\w{2,}:/", str(out)):  # A path keeps only one of a URI's slashes.
        raise BadInput(f"--out {out}: a report is written on this machine. Give a folder, not a URI.")
    tables = [Path(each.table) for each in (synthetic_extras, real_extras) if each and each.table]
    inputs = (path_of(synthetic), path_of(real), *tables)
    _refuse_to_overwrite(out, [path.expanduser().resolve() for path in inputs if path])
    report = compare(
        synthetic,
        real,
        recipe,
        reporter,
        stress=stress,
        synthetic_extras=synthetic_extras,
        real_extras=real_extras,
    )
    write_report(report, out)
    if weights or (out / "weights.csv").exists():  # Old weights would not belong to the new report.
        write_weights(report, out / "weights.csv")
    return report


def _refuse_to_overwrite(out: Path, inputs: list[Path]) -> None:
    if out.exists() and not out.is_dir():
        raise BadInput(f"{out}: this is a file. Give a folder for the report.")
    for source in inputs:
        in_dataset = any(
            (root / "meta").is_dir() and out.resolve().is_relative_to(root)
            for root in (source, source / "dataset")
        )
        if in_dataset or source in [(out / name).resolve() for name in _OUTPUTS]:
            raise BadInput(f"{out}: writing here would change the input {source}. Choose another folder.")
    record = out / "report.json"
    if not (record.is_file() and b'"reference_simulated"' in record.read_bytes()):
        for name in _OUTPUTS:
            if (out / name).exists():
                raise BadInput(f"{out / name}: this is not from a Foldline report. Choose another folder.")
