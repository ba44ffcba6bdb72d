"""`foldline demo`: the main path, on simulated recordings."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from foldline.cli.terminal import TerminalReporter, interruptible, say, say_next, without_next

# `generate` would make 100 episodes, restyle them all, and train for four times as long.
_SMALLER = ("--episodes", 24, "--set", "craft.episodes=4", "--set", "craft.train_steps=600")


def demo(
    context: typer.Context,
    out: Annotated[
        Path,
        typer.Option(metavar="RUN", help="The run. The rest goes beside it. Give it again to resume."),
    ] = Path("runs/demo"),
) -> None:
    """Try the main path on simulated recordings, in a few minutes."""
    from foldline.jobs.examples import examples_folder
    from foldline.jobs.recipes.reader import read_recipe
    from foldline.jobs.recordings import simulate_recordings

    out = out if out.name not in ("", "..") else out.resolve()
    recordings, recipe, replay, mixed = (
        out.with_name(out.name + ending) for ending in ("-recordings", ".toml", "-replay", "-mixed")
    )
    if not recordings.exists():
        say("Simulating a lab's recordings. No later step is told its cameras, look or towel.")
        with interruptible("Run the same command to begin again."):
            simulate_recordings(read_recipe(examples_folder() / "demo.toml"), recordings, TerminalReporter())
    steps = (
        (recipe.exists(), ("init", recipe, "--reference", recordings)),
        (replay.exists(), ("replay", recordings, "--recipe", recipe, "--out", replay)),
        (False, ("generate", recipe, "--out", out, *_SMALLER)),  # It resumes by itself.
        (False, ("export", out, "--out", mixed, "--real-share", 0.5)),
    )
    for done, words in steps:
        line = list(map(str, words))
        say(f"\n$ foldline {shlex.join(line)}{'  (done before)' * done}")
        with without_next():
            if not done and (status := context.find_root().command.main(line, standalone_mode=False)):
                raise typer.Exit(status)
    say(
        "\nAll of this is simulated, the recordings too. Open these:\n"
        f"  {replay / 'index.html'}  (each recording beside its replay in the twin)\n"
        f"  {out / 'preview.mp4'}  (new episodes, plain and restyled)\n"
        f"  {out / 'report/index.html'}  (where they stop resembling the recordings)\n"
        f"  {mixed / 'README.md'}  (the dataset to train on)"
    )
    say_next("init", "fold.toml", "--reference", "YOUR_DATASET")
