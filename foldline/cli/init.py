"""`foldline init` and `examples`: a recipe to start from."""

from pathlib import Path
from typing import Annotated

import typer

from foldline.cli.terminal import TerminalReporter, interruptible, say, say_next
from foldline.errors import BadInput


def init(
    recipe: Annotated[Path, typer.Argument(help="The TOML file to write.")],
    task: Annotated[
        str | None,
        typer.Option(
            help="What the arms do, such as fold_towel, or your own task file. "
            "By default, what the replays show."
        ),
    ] = None,
    rig: Annotated[
        str | None,
        typer.Option(
            help="aloha, so100, so101, piper, yam, arx_l5, wxai, franka or a rig file. "
            "By default, the reference's robot_type."
        ),
    ] = None,
    reference: Annotated[
        str | None, typer.Option(help="Your demonstrations: a LeRobot folder or a Hub id.")
    ] = None,
    instruction: Annotated[
        list[str] | None,
        typer.Option(
            help="Of a reference with several tasks, use the episodes with this one. * is any text."
        ),
    ] = None,
    units: Annotated[
        str | None,
        typer.Option(
            help="Of the reference's joint angles, if its data does not show them: "
            "degrees, normalised (-100 to 100), old_degrees, radians or ticks."
        ),
    ] = None,
    marks: Annotated[
        Path | None, typer.Option(help="A table of points in the reference's video, to fit cameras to.")
    ] = None,
    meshes: Annotated[
        str | None,
        typer.Option(
            help="The rig's published meshes: a MuJoCo Menagerie checkout, or menagerie to download them. "
            "By default, those in MENAGERIE_ROOT, or else simple shapes."
        ),
    ] = None,
    earlier: Annotated[
        Path | None,
        typer.Option(
            "--from",
            help="A recipe to fit again, keeping what you have set in it; with --marks, only its cameras.",
        ),
    ] = None,
) -> None:
    """Write a recipe. With a reference, fit a digital twin to its joints and video."""
    from foldline.jobs.init import twin_folder, write_marked, write_refitted, write_starter
    from foldline.jobs.recipes.reader import read_recipe

    if earlier and (task or rig or reference or units or meshes):
        raise BadInput(
            "--from keeps that recipe's task, rig, reference, units and meshes. Leave those options out."
        )
    chosen, reporter = instruction or (), TerminalReporter()
    with interruptible("Nothing was written: run the same command to begin again."):
        if earlier and marks:
            guesses = write_marked(recipe, earlier, marks, chosen)
        elif earlier:
            guesses = write_refitted(recipe, earlier, chosen, reporter)
        else:
            guesses = write_starter(
                recipe,
                task,
                rig,
                reference,
                marks,
                units=units,
                instructions=chosen,
                meshes=meshes,
                reporter=reporter,
            )
    for label, sentences in (("Note", guesses.notes), ("Fit", guesses.fits), ("Check", guesses.checks)):
        for sentence in sentences:
            say(f"{label}: {sentence}", err=True)
    say(f"Wrote {recipe}{f' and {twin_folder(recipe)}' if guesses.fits else ''}.")
    if guesses.fits:
        source = reference or read_recipe(recipe).reference.path
        say_next("replay", source, "--recipe", recipe, "--out", "replay")
    elif reference or earlier:
        say_next("preview", recipe, "--out", "look")
    else:
        say_next("generate", recipe, "--out", Path("runs", recipe.stem))


def examples(
    out: Annotated[Path, typer.Option(metavar="DIR", help="No file in it is replaced.")] = Path("examples"),
) -> None:
    """Copy the example recipes, rigs and task into a folder."""
    from foldline.jobs.examples import copy_examples

    written, differing = copy_examples(out)
    for path in differing:
        say(f"Kept {path}, which differs from this release's.", err=True)
    say(f"Wrote the examples to {out}." if written else f"{out} already has every example.")
    say_next("generate", out / "fold_towel.toml", "--out", "runs/towel", "--episodes", 4)
