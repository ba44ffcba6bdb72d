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
_OUTPUTS += ("envelope.json", "envelope.npz", "measuring.json")

Synthetic = Annotated[str, typer.Argument(help=f"The synthetic episodes: {_SOURCES}.")]
Real = Annotated[str, typer.Option("--reference", help=f"The real episodes: {_SOURCES}.")]
Out = Annotated[Path, typer.Option("--out", help="The folder for the report.")]
RecipeFile = Annotated[
    Path | None, typer.Option("--recipe", help="Gives the rig and the joint map. A run supplies its own.")
]
Stress = Annotated[
    Path | None, typer.Option("--stress", help="A folder from `foldline stress`. A run supplies its own.")
]


def write_comparison(
    synthetic: str, real: str, out: Path, recipe: Path | None, *, weights: bool, stress: Path | None = None
) -> "Report":
    """Compare, write the report, and print its summary."""
    from foldline.alignment import write_report, write_weights
    from foldline.cli.progress import TerminalReporter
    from foldline.jobs.recipe_reading import read_recipe
    from foldline.jobs.scoring import compare

    _refuse_to_overwrite(out, [Path(source).expanduser().resolve() for source in (synthetic, real)])
    report = compare(
        synthetic, real, read_recipe(recipe) if recipe else None, TerminalReporter(), stress=stress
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
