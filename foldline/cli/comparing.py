"""What `coverage` and `align` share: their arguments, and the comparison itself."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foldline.cli.terminal import say
from foldline.errors import BadInput

if TYPE_CHECKING:
    from foldline.alignment import Report

_SOURCES = "a run folder, a LeRobot folder, a Hub dataset id or a descriptor table"
_OUTPUTS: tuple[str, ...] = ("index.html", "report.json", "synthetic.csv", "real.csv", "weights.csv")
_OUTPUTS += ("envelope.json", "envelope.npz")

Synthetic = Annotated[str, typer.Argument(help=f"The synthetic episodes: {_SOURCES}.")]
Real = Annotated[str, typer.Option("--reference", help=f"The real episodes: {_SOURCES}.")]
Out = Annotated[Path, typer.Option("--out", help="The folder for the report.")]
RecipeFile = Annotated[
    Path | None, typer.Option("--recipe", help="Gives the rig and the joint map. A run supplies its own.")
]
Stress = Annotated[
    Path | None, typer.Option("--stress", help="A folder from `foldline stress`. A run supplies its own.")
]
OwnDescriptors = Annotated[
    Path | None, typer.Option("--descriptors", help="A Python file of more descriptors. It is run.")
]
Embeddings = Annotated[
    str | None, typer.Option("--embeddings", metavar="MODEL", help="A DINOv2 model's Hub id or folder.")
]
SyntheticTable = Annotated[
    Path | None, typer.Option("--synthetic-table", help="More columns for the synthetic episodes.")
]
RealTable = Annotated[
    Path | None, typer.Option("--reference-table", help="More columns for the real episodes.")
]
NoCache = Annotated[bool, typer.Option("--no-cache", help="Measure every episode afresh, and keep nothing.")]


def write_comparison(
    synthetic: str,
    real: str,
    out: Path,
    recipe: Path | None,
    *,
    weights: bool,
    stress: Path | None = None,
    descriptors: Path | None = None,
    embeddings: str | None = None,
    tables: tuple[Path | None, Path | None] = (None, None),
    cache: bool = True,
) -> "Report":
    """Compare, write the report, and print its summary. `tables` are the synthetic side's and the real's."""
    from foldline.alignment import write_report, write_weights
    from foldline.cli.progress import TerminalReporter
    from foldline.datasets.sources import path_of
    from foldline.jobs.describing import Extras
    from foldline.jobs.recipe_reading import read_recipe
    from foldline.jobs.scoring import compare

    inputs = (path_of(synthetic), path_of(real), *tables)
    _refuse_to_overwrite(out, [path.expanduser().resolve() for path in inputs if path])
    ours, theirs = (
        Extras(descriptors=descriptors, embeddings=embeddings, table=table, cache=cache) for table in tables
    )
    settings = read_recipe(recipe) if recipe else None
    report = compare(
        synthetic,
        real,
        settings,
        TerminalReporter(),
        stress=stress,
        synthetic_extras=ours,
        real_extras=theirs,
    )
    write_report(report, out)
    say(f"{report.summary()}\n\nReport   {out / 'index.html'}")
    if weights or (out / "weights.csv").exists():  # Old weights would not belong to the new report.
        write_weights(report, out / "weights.csv")
        say(f"Weights  {out / 'weights.csv'}")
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
