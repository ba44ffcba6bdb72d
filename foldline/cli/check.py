"""`foldline check`: which new episodes lie outside a report's validity envelope."""

from pathlib import Path
from typing import Annotated

import typer

from foldline.cli.comparing import SOURCES, check_fail_under
from foldline.cli.terminal import say
from foldline.errors import FellShort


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
    from foldline.alignment.envelope import wording
    from foldline.cli.progress import TerminalReporter
    from foldline.jobs.describing import Extras
    from foldline.jobs.recipes.reading import read_recipe
    from foldline.jobs.reporting.checking import check_source

    check_fail_under(fail_under)
    given = read_recipe(recipe) if recipe else None
    extras = Extras(descriptors=descriptors, embeddings=embeddings, table=table)
    found = check_source(
        report_dir, dataset, family=family, recipe=given, extras=extras, reporter=TerminalReporter()
    )
    say(wording.as_json(found) if as_json else wording.as_text(found))
    if fail_under is not None and found.share_inside < fail_under:
        raise FellShort(
            f"{found.share_inside:.1%} lie inside, under the {fail_under:.1%} that was asked for."
        )
