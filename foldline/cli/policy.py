"""`foldline policy`."""

from pathlib import Path
from typing import Annotated

import typer

from foldline.cli import options
from foldline.cli.options import ChangesOption
from foldline.cli.terminal import say, say_next
from foldline.errors import BadInput

app = typer.Typer(
    name="policy", help="Train a small policy, and try any in simulation.", no_args_is_help=True
)


@app.command()
def train(
    run: Annotated[Path, typer.Argument(help="A run. Without --pictures, it needs export.keypoints.")],
    out: options.ModelOption,
    pictures: Annotated[bool, typer.Option("--pictures", help="See the cameras, and not keypoints.")] = False,
    mix: Annotated[
        str | None, typer.Option(metavar="DATASET", help="Take half of each batch from this.")
    ] = None,
    state: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Also read this information state.")
    ] = None,
    steps: options.StepsOption = 1500,
    seed: options.TrainingSeedOption = 0,
) -> None:
    """Train an action-chunking policy on a run's joints, and its keypoints or its video."""
    from foldline.cli.terminal import TerminalReporter
    from foldline.evaluation.learning.from_runs import image_policy_from, policy_from

    if not pictures:
        policy_from(run, out, mix=mix, state=state, steps=steps, seed=seed, reporter=TerminalReporter())
    elif mix or state:
        raise BadInput("--mix and --state are for the keypoint policy. Leave them out, or --pictures.")
    else:
        image_policy_from(run, out, steps=steps, seed=seed, reporter=TerminalReporter())
    say(f"Policy  {out}")
    say_next("policy", "play", out, run)


@app.command()
def play(
    policy: Annotated[Path, typer.Argument(help="What `lerobot-train` or `foldline policy train` wrote.")],
    source: Annotated[str, typer.Argument(metavar="RECIPE_OR_RUN", help="Its scenes are drawn afresh.")],
    episodes: Annotated[int, typer.Option(min=1, help="How many to play.")] = 10,
    seed: Annotated[int, typer.Option(min=0, help="Decides the scenes.")] = 0,
    seconds: Annotated[float, typer.Option(min=0.1, max=600, help="The time that it has for each.")] = 30.0,
    python: Annotated[Path | None, typer.Option(help="The interpreter of LeRobot's environment.")] = None,
    video: Annotated[Path | None, typer.Option(metavar="FILE.mp4", help="Film the episodes.")] = None,
    changes: ChangesOption = None,
) -> None:
    """Run a policy in closed loop in the simulator, and print its success."""
    from foldline.cli.terminal import TerminalReporter
    from foldline.evaluation.checkpoints import try_policy
    from foldline.evaluation.comparing.table import percent

    found = try_policy(
        policy,
        source,
        episodes=episodes,
        seed=seed,
        seconds=seconds,
        changes=changes or (),
        python=python,
        video=video,
        reporter=TerminalReporter(),
    )
    say(f"{found.succeeded} of {found.tried} simulated episodes succeeded: {percent(found)}.")
    for reason, count in found.failures.items():
        say(f"  {count:4} {reason}")
    if video:
        say(f"Video  {video}")
