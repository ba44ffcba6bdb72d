"""`foldline state`."""

from pathlib import Path
from typing import Annotated

import typer

from foldline.cli import options
from foldline.cli.terminal import say, say_next

app = typer.Typer(
    name="state", help="Sum up an episode's history as an information state.", no_args_is_help=True
)


@app.command()
def train(
    run: options.KeypointRunArgument,
    out: options.ModelOption,
    reference: Annotated[
        str | None, typer.Option(metavar="DATASET", help="Align to this. By default, to the run's reference.")
    ] = None,
    steps: options.StepsOption = 400,
    seed: options.TrainingSeedOption = 0,
) -> None:
    """Train the encoder on a run's readings and true states."""
    from foldline.cli.terminal import TerminalReporter
    from foldline.evaluation.learning.from_runs import encoder_from

    encoder = encoder_from(run, out, reference=reference, steps=steps, seed=seed, reporter=TerminalReporter())
    losses = (f"{name} {value:.3g}" for name, value in encoder.card.losses or () if value is not None)
    say(f"Training losses: {', '.join(losses)}\nModel  {out}")
    say_next("policy", "train", run, "--state", out, "--out", "policy")


@app.command()
def export(
    model: options.ModelArgument,
    dataset: Annotated[str, typer.Argument(help="A run or a LeRobot dataset with keypoints.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the side files.")],
) -> None:
    """Write each episode's information states as a side file."""
    from foldline.evaluation.learning.from_runs import export_state

    say(f"Side files  {out}  ({export_state(model, dataset, out)} episodes)")
