"""`foldline stress`: find where a recipe stops working."""

from typing import Annotated

import typer

from foldline.cli.options import ChangesOption, RayOption, WorkersOption
from foldline.cli.terminal import interruptible, say, say_next


def stress(
    source: Annotated[str, typer.Argument(metavar="RECIPE_OR_RUN", help="A recipe file, or a run.")],
    out: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="By default RUN/stress, or NAME-stress for NAME.toml. It resumes."),
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Move only this key, such as cloth.bending, or this section."),
    ] = None,
    trials: Annotated[
        int, typer.Option(min=6, max=1000, help="Attempts at a level. More give narrower intervals.")
    ] = 6,
    slowest: Annotated[
        float, typer.Option(metavar="FACTOR", help="Try no value that needs more times the usual substeps.")
    ] = 4.0,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would be tried.")] = False,
    workers: WorkersOption = None,
    ray: RayOption = None,
    changes: ChangesOption = None,
) -> None:
    """Move each scene and physics parameter beyond its range until success collapses."""
    from foldline.alignment.stress.sentences import summary
    from foldline.cli.terminal import TerminalReporter
    from foldline.jobs.stressing.flow import plan_sweep, run_sweep

    reporter = TerminalReporter()
    plan = plan_sweep(
        source, out, changes=changes or (), only=only or (), trials=trials, slowest=slowest, reporter=reporter
    )
    if dry_run:
        say(f"{plan.reaches()}\n\n{plan.cost()}")
        return
    with interruptible("Finished attempts are kept: run the same command to go on."):
        sweep = run_sweep(plan, workers=workers, address=ray, reporter=reporter)
    run = plan.run
    say(f"{summary(sweep)}\n\nSweep   {run.store.name_of(plan.folder) if run else plan.folder}")
    if run and (page := run.report / "index.html").exists():
        say(f"Report  {run.store.name_of(page)}")
    say_next(*(("view", source) if run else ("generate", source, "--out", "RUN")))
