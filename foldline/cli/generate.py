"""`foldline generate`: run a recipe."""

from pathlib import Path
from typing import Annotated

import typer

from foldline.cli.options import ChangesOption, RayOption, WorkersOption
from foldline.cli.terminal import interruptible, say, say_next
from foldline.sim1.devices import Choice

_MOST_SHOWN = 5


def generate(
    recipe: Annotated[Path, typer.Argument(help="A TOML file, such as `foldline init` writes.")],
    out: Annotated[
        str,
        typer.Option(
            metavar="RUN",
            help="A folder, or a URI such as s3://BUCKET/RUN. Give it again to resume or extend.",
        ),
    ],
    episodes: Annotated[int | None, typer.Option(min=1, help="How many accepted rollouts to make.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="In place of the recipe's seed.")] = None,
    workers: WorkersOption = None,
    ray: RayOption = None,
    device: Annotated[
        Choice,
        typer.Option(help="What simulates and draws. auto tries a CUDA GPU first. Only cuda trains on one."),
    ] = "auto",
    worlds: Annotated[int | None, typer.Option(min=1, help="Attempts in each launch on a GPU.")] = None,
    call_timeout: Annotated[
        float | None,
        typer.Option(
            min=1, metavar="SECONDS", help="Kill a worker whose call takes so long. By default, learnt."
        ),
    ] = None,
    changes: ChangesOption = None,
) -> None:
    """Simulate, render and restyle episodes, export them for LeRobot, and report on them."""
    from foldline.cli.terminal import TerminalReporter
    from foldline.jobs import flow
    from foldline.jobs.recipes.reader import as_changes, read_recipe

    flags = as_changes({"episodes": episodes, "seed": seed})
    settings = read_recipe(recipe, [*(changes or []), *flags])
    with interruptible("Finished episodes are kept: run the same command to go on."):
        outcome = flow.generate(
            settings,
            out,
            workers=workers,
            address=ray,
            reporter=TerminalReporter(),
            device=device,
            worlds=worlds,
            call_timeout=call_timeout,
        )

    run, summary, shown = outcome.run, outcome.summary, outcome.run.store.name_of
    rejected = ", ".join(f"{count} {reason}" for reason, count in summary.rejected.items())
    say(f"Accepted {summary.accepted} of {summary.attempted} attempts. Rejected: {rejected or 'none'}.")
    for reason, advice in summary.advice.items():
        say(f"  {reason}: {advice}")
    for index, error in list(summary.set_aside.items())[:_MOST_SHOWN]:
        say(f"Attempt {index} is set aside. {error}")
    if len(summary.set_aside) > _MOST_SHOWN:
        say(f"The others that are set aside are in {shown(run.summary_file)}.")
    if summary.sources:
        shares = (
            f"{each.accepted} of {each.attempted} from {name}" for name, each in summary.sources.items()
        )
        say(f"Accepted by demonstration: {', '.join(shares)}.")
    if summary.restyled.asked:
        say(str(summary.restyled))
    if summary.restyled.dropped:
        say(f"Each dropped copy's scores and a picture are in {shown(run.episodes / '*-dropped*')}.")
    if outcome.report:
        say(outcome.report.summary())
    size = f"{summary.exported} simulated episode{'s' * (summary.exported != 1)}"
    say(f"\nDataset  {shown(run.dataset)}  ({size}, LeRobot v3.0)")
    if run.preview.exists():
        say(f"Preview  {shown(run.preview)}")
    if outcome.report:
        say(f"Report   {shown(run.report / 'index.html')}")
    if run.name != str(run.folder):
        say(f"Copy     {run.folder}  (on this machine, and safe to delete)")
    say_next("view", run.name)
    if settings.reference.path:
        say_next("export", run.name, "--out", "mixed", "--real-share", 0.5)
