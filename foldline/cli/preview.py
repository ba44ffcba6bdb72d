"""`foldline preview`: look at a recipe before running it."""

from pathlib import Path
from typing import Annotated

import typer

from foldline.cli.options import ChangesOption
from foldline.cli.terminal import say, say_next
from foldline.errors import BadInput


def preview(
    recipe: Annotated[Path, typer.Argument(help="A TOML file, such as `foldline init` writes.")],
    out: Annotated[Path, typer.Option(help="The folder for the contact sheets.")],
    frames: Annotated[
        list[str] | None,
        typer.Option("--frame", metavar="EPISODE:FRAME", help="Show this real frame. Give it for each one."),
    ] = None,
    attempts: Annotated[int, typer.Option(min=0, help="In the pilot. 0 makes no estimate.")] = 4,
    workers: Annotated[
        int | None, typer.Option(min=1, help="The cores to estimate for. By default, this machine's.")
    ] = None,
    changes: ChangesOption = None,
) -> None:
    """Draw the simulated scene over real frames, and estimate the job's time and disk."""
    if attempts == 1:
        raise BadInput("--attempts cannot be 1: the first one compiles, and is not timed. Give 2 or more.")
    chosen = [_frame(text) for text in frames or []]

    from foldline.cli.terminal import TerminalReporter
    from foldline.jobs.recipes.reader import read_recipe

    settings = read_recipe(recipe, changes or [])

    from foldline.jobs.preview.flow import preview_recipe

    result = preview_recipe(
        settings, out, frames=chosen, attempts=attempts, workers=workers, reporter=TerminalReporter()
    )
    for path, real in result.sheets.items():
        say(f"Sheet  {path}  ({'real, simulated and overlaid' if real else 'the simulated scene alone'})")
    if result.estimate:
        say(f"\n{result.estimate}")
    say_next("generate", recipe, "--out", Path("runs", recipe.stem))


def _frame(text: str) -> tuple[str, int]:
    episode, _, frame = (part.strip() for part in text.rpartition(":"))
    if not (episode and frame.isdecimal()):
        raise BadInput(f"--frame: '{text}' is not EPISODE:FRAME. Write it like 3:120.")
    return episode, int(frame)
