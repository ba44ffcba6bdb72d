"""`foldline coverage`, `align` and `check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from foldline.cli.terminal import say, say_next
from foldline.errors import BadInput, FellShort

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
    from foldline.cli.terminal import TerminalReporter
    from foldline.jobs.describing import Extras
    from foldline.jobs.recipes.reader import read_recipe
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
    say_next("check", out, "NEW_RECORDINGS")
    return report


def coverage(
    synthetic: Synthetic,
    reference: Real,
    out: Out,
    recipe: RecipeFile = None,
    fail_under: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Exit with 1 if coverage is below this, from 0 to 1."),
    ] = None,
    stress: Stress = None,
    descriptors: OwnDescriptors = None,
    embeddings: Embeddings = None,
    synthetic_table: SyntheticTable = None,
    reference_table: RealTable = None,
    no_cache: NoCache = False,
) -> None:
    """Report how much of the real data the synthetic data covers, and name the gaps."""
    check_fail_under(fail_under)
    found = write_comparison(
        synthetic,
        reference,
        out,
        recipe,
        weights=False,
        stress=stress,
        descriptors=descriptors,
        embeddings=embeddings,
        tables=(synthetic_table, reference_table),
        cache=not no_cache,
    ).coverage
    if fail_under is None:
        return
    if found is None:
        raise FellShort("There are too few rollouts to measure coverage, so --fail-under is not met.")
    if found.value < fail_under:
        raise FellShort(f"Coverage is {found.value:.1%}, under the {fail_under:.1%} that was asked for.")


def align(
    synthetic: Synthetic,
    reference: Real,
    out: Out,
    recipe: RecipeFile = None,
    stress: Stress = None,
    descriptors: OwnDescriptors = None,
    embeddings: Embeddings = None,
    synthetic_table: SyntheticTable = None,
    reference_table: RealTable = None,
    no_cache: NoCache = False,
) -> None:
    """Weigh synthetic episodes towards the real ones, and write weights.csv beside the report."""
    write_comparison(
        synthetic,
        reference,
        out,
        recipe,
        weights=True,
        stress=stress,
        descriptors=descriptors,
        embeddings=embeddings,
        tables=(synthetic_table, reference_table),
        cache=not no_cache,
    )


def check(
    report_dir: Annotated[str, typer.Argument(help="A report's folder, or a run that has one.")],
    dataset: Annotated[str, typer.Argument(help=f"The new episodes: {SOURCES}.")],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every episode.")] = False,
    family: Annotated[
        str | None, typer.Option(metavar="NAME", help="Check one family of descriptors, such as motion.")
    ] = None,
    recipe: Annotated[
        Path | None,
        typer.Option(help="Measure with this recipe's rig and joint map, not the report's."),
    ] = None,
    descriptors: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The report's Python file of descriptors. It is run.")
    ] = None,
    embeddings: Annotated[
        str | None, typer.Option(metavar="MODEL", help="The report's DINOv2 model, by Hub id or folder.")
    ] = None,
    table: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of more descriptors, joined by episode.")
    ] = None,
    fail_under: Annotated[
        float | None,
        typer.Option(metavar="SHARE", help="Exit with 1 if less than this share is inside, from 0 to 1."),
    ] = None,
) -> None:
    """Say which new episodes lie outside a report's validity envelope, and on which descriptor."""
    from foldline.alignment.envelope import verdicts
    from foldline.cli.terminal import TerminalReporter
    from foldline.jobs.describing import Extras
    from foldline.jobs.recipes.reader import read_recipe
    from foldline.jobs.reporting.checking import check_source

    check_fail_under(fail_under)
    given = read_recipe(recipe) if recipe else None
    extras = Extras(descriptors=descriptors, embeddings=embeddings, table=table)
    found = check_source(
        report_dir, dataset, family=family, recipe=given, extras=extras, reporter=TerminalReporter()
    )
    say(verdicts.as_json(found) if as_json else verdicts.as_text(found))
    if fail_under is not None and found.share_inside < fail_under:
        raise FellShort(
            f"{found.share_inside:.1%} lie inside, under the {fail_under:.1%} that was asked for."
        )
