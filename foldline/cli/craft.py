"""`foldline craft`: restyling outside `generate`."""

from pathlib import Path
from typing import Annotated

import typer

from foldline.cli.options import ChangesOption, RayOption, TrainingDeviceOption, WorkersOption
from foldline.cli.terminal import interruptible, say, say_next

app = typer.Typer(
    name="craft", help="Train a restyling model, and restyle a run or a dataset.", no_args_is_help=True
)

_GO_ON = "Finished work is kept: run the same command to go on."
BackendOption = Annotated[str | None, typer.Option(metavar="NAME", help="small, or vace, which needs a GPU.")]


@app.command()
def train(
    source: Annotated[
        str, typer.Argument(help="A recipe, or the reference: a LeRobot folder, run or Hub id.")
    ],
    out: Annotated[Path, typer.Option(help="The model folder. Give it again to resume.")],
    backend: BackendOption = None,
    steps: Annotated[int | None, typer.Option(min=1, help="In place of craft.train_steps.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="In place of the recipe's seed.")] = None,
    all_episodes: Annotated[
        bool, typer.Option("--all-episodes", help="Learn from the episodes kept for scoring, too.")
    ] = False,
    workers: Annotated[int | None, typer.Option(min=1, help="Cores to use. By default, all.")] = None,
    device: TrainingDeviceOption = "cpu",
    changes: ChangesOption = None,
) -> None:
    """Make a restyling model from a reference's video."""
    from foldline.cli.terminal import TerminalReporter
    from foldline.datasets.cameras import camera_name
    from foldline.jobs.recipes.reader import as_changes
    from foldline.jobs.restyle.train import is_recipe, train_model, training_recipe

    flags = as_changes({"craft.backend": backend, "craft.train_steps": steps, "seed": seed})
    recipe = training_recipe(source, [*(changes or []), *flags])
    with interruptible(_GO_ON):
        trained = train_model(
            recipe,
            out,
            knows_rig=is_recipe(source),
            all_episodes=all_episodes,
            threads=workers,
            device=device,
            reporter=TerminalReporter(),
        )
    say(f"Learned from {trained.episodes} episodes, leaving {trained.held_out} for scoring.")
    say(f"Model  {out}  ({recipe.craft.backend}, for {', '.join(map(camera_name, trained.cameras))})")
    say_next("craft", "apply", "RUN", "--model", out, "--out", "restyled")


@app.command()
def apply(
    source: Annotated[str, typer.Argument(help="A run, a LeRobot folder or a Hub id.")],
    out: Annotated[Path, typer.Option(help="The new LeRobot dataset. Give it again to resume.")],
    model: Annotated[Path | None, typer.Option(help="From `craft train`. By default, the run's own.")] = None,
    backend: BackendOption = None,
    recipe: Annotated[Path | None, typer.Option(help="Take the settings from its craft section.")] = None,
    episodes: Annotated[int | None, typer.Option(min=1, help="Take only so many, from the first.")] = None,
    copies: Annotated[int | None, typer.Option(min=1, help="Restyled looks of each.")] = None,
    keep_plain: Annotated[bool, typer.Option("--keep-plain", help="Export the originals too.")] = False,
    seed: Annotated[
        int | None,
        typer.Option(
            min=0, max=2**62 - 1, help="Decides the looks. By default 0, or one more than a run's own."
        ),
    ] = None,
    workers: WorkersOption = None,
    ray: RayOption = None,
    changes: ChangesOption = None,
) -> None:
    """Restyle a run or a dataset into a new dataset, dropping the clips that fail the gate."""
    from foldline.cli.terminal import TerminalReporter
    from foldline.jobs.recipes.reader import as_changes
    from foldline.jobs.restyle import apply as applying
    from foldline.jobs.restyle.train import applying_settings

    flags = {"backend": backend, "episodes": episodes, "copies": copies, "keep_plain": keep_plain or None}
    flagged = as_changes({f"craft.{key}": value for key, value in flags.items()})
    settings = applying_settings(source, recipe, model, [*(changes or []), *flagged])
    with interruptible(_GO_ON):
        done = applying.apply(
            source, out, settings, seed=seed, workers=workers, address=ray, reporter=TerminalReporter()
        )
    say(str(done.restyled))
    if done.restyled.dropped:
        say(f"Each dropped copy's scores and a picture are in {out / 'dropped'}.")
    say(f"\nDataset  {out}  ({done.exported} episode{'s' * (done.exported != 1)}, LeRobot v3.0)")
    say_next("inspect", out)
