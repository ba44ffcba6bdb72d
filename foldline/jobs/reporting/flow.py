"""`coverage` and `align`, as one function: compare two sources, and write the report in a folder."""

import re
from pathlib import Path

from foldline.alignment import Report, write_report
from foldline.alignment.report.files import FILES, RECORD
from foldline.datasets import is_table, open_dataset
from foldline.datasets.sources import path_of
from foldline.errors import BadInput
from foldline.jobs.describing import Extras
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.reporting.compare import compare
from foldline.jobs.runs.run import Run
from foldline.reporter import Reporter
from foldline.storage import manifest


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
    _refuse_other_report_for_a_run(out, synthetic, real)
    report = compare(
        synthetic,
        real,
        recipe,
        reporter,
        stress=stress,
        synthetic_extras=synthetic_extras,
        real_extras=real_extras,
    )
    write_report(report, out, weights=weights)
    return report


def _refuse_other_report_for_a_run(out: Path, synthetic: str, real: str) -> None:
    """An export takes its weights and its verdict from `RUN/report`, so that is about the run's reference."""
    runs = (Run(folder.parent) for folder in (out.absolute(), out.resolve()) if folder.name == "report")
    for run in filter(Run.exists, runs):
        own, given = (run.folder.resolve(), run.dataset.resolve()), path_of(synthetic)
        is_own = given and given.expanduser().resolve() in own and not is_table(real)
        if not (is_own and run.part_of(open_dataset(real))):
            raise BadInput(
                f"{out}: this is the report of the run {run.folder} against its own reference, from which "
                "`export` takes its weights. Choose another folder for this comparison."
            )


def _refuse_to_overwrite(out: Path, inputs: list[Path]) -> None:
    if out.exists() and not out.is_dir():
        raise BadInput(f"{out}: this is a file. Give a folder for the report.")
    for source in inputs:
        in_dataset = any(
            (root / "meta").is_dir() and out.resolve().is_relative_to(root)
            for root in (source, source / "dataset")
        )
        if in_dataset or source in [(out / name).resolve() for name in FILES]:
            raise BadInput(f"{out}: writing here would change the input {source}. Choose another folder.")
    record = out / RECORD
    if (out / manifest.FILE).exists():
        manifest.check_files(out, FILES)
    elif not (record.is_file() and b'"reference_simulated"' in record.read_bytes()):
        for name in FILES:
            if (out / name).exists():
                raise BadInput(f"{out / name}: this is not from a Foldline report. Choose another folder.")
