"""`foldline init`: write a recipe to start from."""

from pathlib import Path
from typing import Annotated

import typer

from foldline.cli.terminal import say
from foldline.errors import BadInput


def init(
    recipe: Annotated[Path, typer.Argument(help="The TOML file to write.")],
    task: Annotated[
        str | None, typer.Option(help="What the arms do, such as fold_towel, or your own task file.")
    ] = None,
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
    earlier: Annotated[
        Path | None, typer.Option("--from", help="With --marks: a recipe to keep, but for its cameras.")
    ] = None,
) -> None:
    """Write a recipe, in a reference's columns, units and cameras if one is given."""
    import shlex

    from foldline.jobs.preparing.starter import write_refitted, write_starter

    if earlier and marks and not (task or rig or reference):
        notes = write_refitted(recipe, earlier, marks)
    elif earlier:
        raise BadInput("--from keeps that recipe's task, rig and reference. Give it with --marks alone.")
    elif task:
        notes = write_starter(recipe, task, rig, reference, marks)
    else:
        raise BadInput("Give --task, such as fold_towel.")
    for note in notes:
        say(f"Check: {note}", err=True)
    name = shlex.quote(str(recipe))
    look = f"foldline preview {name} --out look, and then " if reference or earlier else ""
    say(f"Wrote {recipe}. Next: {look}foldline generate {name} --out RUN")
