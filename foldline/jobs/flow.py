"""From a recipe to a dataset and its report."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from foldline.alignment import Report
from foldline.errors import BadInput
from foldline.jobs.attempt import load_attempt
from foldline.jobs.execution.placement import Choice, place
from foldline.jobs.execution.pool import Pool
from foldline.jobs.job import Job, resolve
from foldline.jobs.preview import write_preview
from foldline.jobs.recipe import Recipe
from foldline.jobs.reference import Reference
from foldline.jobs.reporter import Reporter
from foldline.jobs.review import list_attempts, report_on
from foldline.jobs.run import Run
from foldline.jobs.stages import LowYield, Stages
from foldline.jobs.summary import Summary
from foldline.jobs.video.restyling_model import check_actions, check_restyling


@dataclass(frozen=True, kw_only=True, eq=False)
class Outcome:
    """What a run came to."""

    run: Run
    summary: Summary
    report: Report | None
    """None without a reference, or with too few episodes on either side."""


def generate(
    recipe: Recipe,
    out: Path,
    *,
    workers: int | None = None,
    address: str | None = None,
    reporter: Reporter | None = None,
    device: Choice = "auto",
    worlds: int | None = None,
) -> Outcome:
    """Start, resume or extend the run in `out`, on the Ray cluster at `address` or else on this machine.

    `device` simulates, with `worlds` attempts a launch if it is a GPU.
    """
    reporter, run, source = reporter or Reporter(), Run(out), recipe.reference.path
    for data in (source, recipe.motion.demos.path):
        _refuse_to_write_in(data, out)

    with ExitStack() as stack:
        pool = stack.enter_context(Pool(workers, address))
        inputs = check_restyling(recipe.craft, pool)  # Before a reference is downloaded
        reference = Reference.open(source, recipe.reference) if source else None
        job, notes = resolve(recipe, reference)
        _refuse_other_mesh(job, run)
        check_actions(recipe.craft, job.schema)
        for note in notes:
            reporter.note(note)
        split = reference.split if reference else None
        stack.enter_context(run.claim(job.recipe, split, {**job.inputs, **inputs}))

        if device == "cuda":  # Its absence is found before any work is done.
            place(device, worlds, recipe.episodes, pool.count("GPU"))
        stages = Stages(job, run, pool, reporter)
        if not reference and recipe.reference.stand_in.episodes:
            source = _simulate_stand_in(stages, pool, reporter)
            reference = Reference.open(source, recipe.reference)
        if reference:
            run.keep_split(reference.split)
        stages.train(reference)  # First, so that unusable video or weights are found before hours are spent.
        try:
            accepted = stages.simulate(device, worlds)
        except LowYield:
            list_attempts(job, run, stages.ledger.summary.attempted)
            raise
        stages.render(accepted)
        stages.restyle(accepted)
        with ThreadPoolExecutor(1) as aside:  # The export leaves every other core idle.
            previewing = aside.submit(write_preview, job, run, accepted)
            stages.export(accepted)
            with stages.ledger.timing("align"):
                list_attempts(job, run, stages.ledger.summary.attempted)
                previewing.result()
        with stages.ledger.timing("align"):
            report = report_on(job, run, source, reporter) if reference else None
        pool.retire()
        stages.ledger.add_cpu(pool.cpu_seconds)
    return Outcome(run=run, summary=stages.ledger.summary, report=report)


def _simulate_stand_in(main: Stages, pool: Pool, reporter: Reporter) -> str:
    """Make a reference as a run of its own inside the main one, and give its path."""
    reporter.note("The recipe has no reference.path, so a simulated stand-in takes the place of real data.")
    job, run = main.job.stand_in(), Run(main.run.stand_in)
    if not run.dataset.exists():
        with main.ledger.timing("stand_in"), run.claim(job.recipe):
            stages = Stages(job, run, pool, reporter, prefix="stand-in: ")
            accepted = stages.simulate("cpu")
            stages.render(accepted)
            stages.export(accepted)
    return str(run.folder)


def _refuse_other_mesh(job: Job, run: Run) -> None:
    begun = run.attempt(0).exists() and run.record_file.is_file() and run.record()
    if begun and load_attempt(run.attempt(0)).plan.tabletop.own_mesh != job.own_mesh:
        raise BadInput(f"{run.folder}: this run was started with another cloth.mesh. Choose a new folder.")


def _refuse_to_write_in(source: str, out: Path) -> None:
    if source and (out.resolve().is_relative_to(source) or Path(source).is_relative_to(out.resolve())):
        raise BadInput(
            f"{out}: a run and its reference, {source}, cannot lie in one another. Choose another folder."
        )
