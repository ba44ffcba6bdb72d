"""`foldline actions`."""

from pathlib import Path
from typing import Annotated

import typer

from foldline.cli import options
from foldline.cli.options import TrainingDeviceOption
from foldline.cli.terminal import say, say_next

app = typer.Typer(name="actions", help="Infer joint actions from video.", no_args_is_help=True)


@app.command()
def train(
    runs: options.RunsArgument,
    out: options.ModelOption,
    camera: options.CamerasOption = None,
    steps: options.StepsOption = 3000,
    seed: options.SeedOption = 0,
    threads: options.ThreadsOption = None,
    device: TrainingDeviceOption = "cpu",
) -> None:
    """Train on runs' attempts, and print the error on held-out ones."""
    from foldline.cli.terminal import TerminalReporter
    from foldline.craft.actions.model import KIND, LEVEL
    from foldline.craft.compute import torch_device
    from foldline.craft.learning.folder import check_replaceable
    from foldline.jobs.networks.actions import train_actions
    from foldline.jobs.networks.clips import open_clip_renderer

    check_replaceable(out, KIND)
    clip_renderer, count = open_clip_renderer(runs, camera or ()), options.thread_count(threads)
    model = train_actions(
        clip_renderer,
        steps=steps,
        seed=seed,
        threads=count,
        device=torch_device(device),
        reporter=TerminalReporter(),
    )
    model.save(out)
    card = model.card
    if found := card.held_out:
        width = max(map(len, card.action_names)) + 2
        say(f"Trained on {card.trained_on} simulated attempts, and calibrated on {card.calibrated_on}.")
        say(f"Mean absolute error on {found.episodes} others, in the dataset's units:\n")
        say(f"  {'':<{width}}{'inferred':>10}{'mean trajectory':>17}")
        for name, error, baseline in zip(card.action_names, found.error, found.baseline, strict=True):
            say(f"  {name:<{width}}{error:>10.4f}{baseline:>17.4f}")
        say(f"\nThe error is {found.ratio:.2f} of the mean trajectory's.")
        say(f"The {LEVEL:.0%} intervals hold {found.coverage:.0%} of the true actions.")
    say(f"\nModel  {out}")
    say_next("actions", "label", out, "VIDEOS", "--out", "labelled")


@app.command()
def label(
    model: options.ModelArgument,
    source: Annotated[str, typer.Argument(help="A run, a LeRobot folder, a Hub id or a folder of videos.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the LeRobot dataset.")],
    camera: options.RenamesOption = None,
    task: Annotated[str, typer.Option(help="The instruction for every episode. By default, its own.")] = "",
) -> None:
    """Write a LeRobot dataset whose actions are inferred from its video."""
    from foldline.cli.terminal import TerminalReporter
    from foldline.craft.actions import ActionModel
    from foldline.jobs.networks import labels

    reporter = TerminalReporter()
    done = labels.label(
        ActionModel.load(model), source, out, cameras=camera or (), task=task, reporter=reporter
    )
    if done.unfamiliar:
        reporter.note(options.unfamiliar_note(done.unfamiliar, done.episodes, "actions or deviations"))
    what = "actions and states" if done.states_inferred else "actions"
    say(f"Dataset  {out}  ({done.episodes} episodes with inferred {what}, LeRobot v3.0)")
    say_next("inspect", out)
