"""`foldline examples`: copy out the recipes that come with the package."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from foldline.cli.terminal import say


def examples(
    out: Annotated[Path, typer.Option(metavar="DIR", help="No file in it is replaced.")] = Path("examples"),
) -> None:
    """Copy the example recipes, rigs and task into a folder."""
    from foldline.jobs.recipes.examples import copy_examples

    written, differing = copy_examples(out)
    for path in differing:
        say(f"Kept {path}, which differs from this release's.", err=True)
    demo = shlex.quote(str(out / "demo.toml"))
    done = f"Wrote the examples to {out}" if written else f"{out} already has every example"
    say(f"{done}. Next: foldline generate {demo} --out runs/demo")
