"""What `coverage`, `align` and `check` share: their arguments, and the comparison itself."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foldline.cli.terminal import say
from foldline.errors import BadInput

if TYPE_CHECKING:
    from foldline.alignment import Report

SOURCES = "a run folder, a LeRobot folder, a Hub dataset id or a descriptor table"

Synthetic = Annotated[str, typer.Argument(help=f"The synthetic episodes: {SOURCES}.")]
Real = Annotated[str, typer.Option("--reference", help=f"The real episodes: {SOURCES}.")]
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


def check_fail_under(fail_under: float | None) -> None:
    """Refuse a `--fail-under` that is no share."""
    if fail_under is not None and not 0 <= fail_under <= 1:
        raise BadInput(f"--fail-under is a share from 0 to 1, such as 0.8, and cannot be {fail_under:g}.")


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
    from foldline.cli.progress import TerminalReporter
    from foldline.jobs.describing import Extras
    from foldline.jobs.recipes.reading import read_recipe
    from foldline.jobs.reporting.flow import report_to

    ours, theirs = (
        Extras(descriptors=descriptors, embeddings=embeddings, table=table, cache=cache) for table in tables
    )
    settings = read_recipe(recipe) if recipe else None
    report = report_to(
        out,
        synthetic,
        real,
        settings,
        TerminalReporter(),
        weights=weights,
        stress=stress,
        synthetic_extras=ours,
        real_extras=theirs,
    )
    say(f"{report.summary()}\n\nReport   {out / 'index.html'}")
    if (out / "weights.csv").exists():
        say(f"Weights  {out / 'weights.csv'}")
    return report
