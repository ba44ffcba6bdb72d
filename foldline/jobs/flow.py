"""From a recipe to a dataset and its report."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from foldline import manifest
from foldline.alignment import Report
from foldline.jobs.describing.extras import Additions
from foldline.jobs.execution.placement import Choice, place
from foldline.jobs.execution.pool import Pool
from foldline.jobs.exporting.run_dataset import complete_card
from foldline.jobs.fitted import with_all_fitted
from foldline.jobs.generating.review import report_on
from foldline.jobs.generating.stages import LowYield, Stages
from foldline.jobs.generating.stand_in import simulate_stand_in
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.reference import Reference
from foldline.jobs.reporter import Reporter
from foldline.jobs.resolving import recording_checksums, resolve
from foldline.jobs.runs.attempts_table import list_attempts
from foldline.jobs.runs.refusals import refuse_other_mesh, refuse_to_write_in_inputs
from foldline.jobs.runs.run import Run
from foldline.jobs.runs.summary import Summary
from foldline.jobs.steering.keeping import keep_steering
from foldline.jobs.storage.opening import run_at
from foldline.jobs.video.restyling_model import check_actions, check_restyling, refuse_gpu_restyling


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
) -> Outcome:
    """Start, resume or extend the run in the folder or at the URI `out`.

    It works on the Ray cluster at `address`, or else on this machine. `device` simulates, with `worlds`
    attempts a launch if it is a GPU. A worker's call that runs for `call_timeout` seconds is killed.
    """
    reporter, source = reporter or Reporter(), recipe.reference.path
    run = run_at(out, reporter)
    refuse_to_write_in_inputs(recipe, run)
    Additions.of(recipe)  # A broken descriptors file is found now, and not after the last episode.

    with ExitStack() as stack:
        pool = stack.enter_context(Pool(workers, address, timeout=call_timeout, note=reporter.note))
        refuse_gpu_restyling(recipe.craft, device)
        inputs = check_restyling(recipe.craft, pool)  # Before a reference is downloaded
        recipe = with_all_fitted(recipe)
        reference = Reference.named_by(recipe.reference, run.earlier_split())
        job, notes = resolve(recipe, reference)
        continued, kept = run.continued(job.recipe, recipe.instructions)
        job, notes = replace(job, recipe=continued), notes + kept
        refuse_other_mesh(job, run)
        check_actions(recipe.craft, job.schema)
        for note in notes:
            reporter.note(note)
        split = reference.split if reference else None
        inputs |= {**job.inputs, **recording_checksums(recipe, reference)}
        stack.enter_context(run.claim(job.recipe, split, inputs))

        if device == "cuda":  # Its absence is found before any work is done.
            place(device, worlds, recipe.episodes, pool.count("GPU"))
        stages = Stages(job, run, pool, reporter)
        if not reference and recipe.reference.stand_in.episodes:
            with stages.ledger.timing("stand_in"):
                source = simulate_stand_in(job, run.stand_in, pool, reporter)
            reference = Reference.open(source, recipe.reference, run.earlier_split())
        if reference:
            run.keep_split(reference.split)
        keep_steering(job.recipe, reference.split if reference else None, run.folder / "steering")
        stages.train(reference, device)  # First, so that unusable video or weights are found early.
        try:
            accepted = stages.produce(device, worlds)
        except LowYield:
            with manifest.new_files(run.folder) as scratch:
                list_attempts(job, run, stages.ledger.summary.attempted, scratch)
            raise
        stages.restyle(accepted)
        with stages.reviewing(accepted):
            stages.export(accepted, reference)
        pool.retire()
        stages.ledger.add_cpu(pool.cpu_seconds)
        with stages.ledger.timing("align"):
            report = report_on(job, run, source, reporter) if reference else None
            complete_card(run.dataset, run.report, job.recipe)
    return Outcome(run=run, summary=stages.ledger.summary, report=report)
