"""From a recipe to a dataset and its report."""

from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from foldline.alignment import Report
from foldline.cluster.pool import Pool
from foldline.errors import BadInput
from foldline.jobs.attempts.workers import worker_pool
from foldline.jobs.generation.start import start_run
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.runs.run import Run
from foldline.jobs.runs.summary import Summary
from foldline.reporter import Reporter
from foldline.sim1.devices import Choice


@dataclass(frozen=True, kw_only=True, eq=False)
class Outcome:
    """What a run came to."""

    run: Run
    summary: Summary
    report: Report | None
    """None without a reference, or with too few episodes on either side."""


def generate(
    recipe: Recipe,
    out: Path | str,
    *,
    workers: int | None = None,
    address: str | None = None,
    reporter: Reporter | None = None,
    device: Choice = "auto",
    worlds: int | None = None,
    call_timeout: float | None = None,
    pool: Pool | None = None,
) -> Outcome:
    """Start, resume or extend the run in the folder or at the URI `out`.

    It works in `pool`, on the Ray cluster at `address`, or else on this machine. `device` simulates, with
    `worlds` attempts a launch if it is a GPU. A worker's call that runs for `call_timeout` seconds is killed.
    """
    if worlds is not None and not (isinstance(worlds, int) and worlds >= 1):
        raise BadInput(f"worlds is {worlds!r}. Give a whole number, from 1.")
    reporter = reporter or Reporter()
    with (
        nullcontext(pool) if pool else worker_pool(workers, address, reporter, call_timeout) as used,
        start_run(recipe, out, used, reporter, device) as stages,
    ):
        reference = stages.reference_or_stand_in()
        stages.train(reference, device)  # First, so that unusable video or weights are found early.
        accepted = stages.produce(device, worlds)  # Plan, simulate, judge, render and sense.
        stages.restyle(accepted)
        with stages.reviewing(accepted):
            stages.export(accepted, reference)
        report = stages.align()
    return Outcome(run=stages.run, summary=stages.summary_writer.summary, report=report)
