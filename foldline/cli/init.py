"""`foldline init`: write a recipe to start from."""

from pathlib import Path
from typing import Annotated

import typer

from foldline.cli.terminal import say


def init(
    recipe: Annotated[Path, typer.Argument(help="The TOML file to write.")],
    task: Annotated[str, typer.Option(help="What the arms do, such as fold_towel, or your own task file.")],
    rig: Annotated[
        str | None,
        typer.Option(help="aloha, so101 or a rig file. By default, the one that fits the reference."),
    ] = None,
    reference: Annotated[
        str | None, typer.Option(help="Your demonstrations: a LeRobot folder or a Hub id.")
    ] = None,
    marks: Annotated[
        Path | None, typer.Option(help="A table of points in the reference's video, to fit cameras to.")
    ] = None,
) -> None:
    """Write a recipe, in a reference's columns, units and cameras if one is given."""
    import shlex

    from foldline.jobs.starter import write_starter

    for note in write_starter(recipe, task, rig, reference, marks):
        say(f"Check: {note}", err=True)
    say(f"Wrote {recipe}. Next: foldline generate {shlex.quote(str(recipe))} --out RUN")
