"""From a recipe or a run to a stress sweep's folder."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from foldline.alignment.stress.files import write_sweep
from foldline.alignment.stress.ladder import Ladder
from foldline.alignment.stress.rates import FEWEST_TRIALS
from foldline.alignment.stress.record import Sweep
from foldline.alignment.stress.sentences import quantity
from foldline.alignment.stress.sweep import Subject, expected_rollouts, find_baseline, sweep
from foldline.alignment.stress.trials import TrialRunner
from foldline.alignment.wording import counted
from foldline.errors import BadInput
from foldline.jobs.attempts.workers import worker_pool
from foldline.jobs.job import Job
from foldline.jobs.recipes.reader import build_recipe, read_recipe
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.reporting.run_report import refresh_report
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.access import open_run
from foldline.jobs.runs.run import Run
from foldline.jobs.stressing.folder import SHAPES, SweepFolder
from foldline.jobs.stressing.ladders import ladders_of
from foldline.jobs.stressing.picture import write_shapes
from foldline.jobs.stressing.trials import Runner, solver_for
from foldline.real2sim.reference import Reference
from foldline.reporter import Reporter
from foldline.sim1.objects.material import Fabric, RopeMaterial
from foldline.sim1.tasks import REASONS
from foldline.storage import manifest
from foldline.storage.uris import is_uri

# Nothing is filmed, so a sweep needs no photos, no restyling model and no video.
_NO_PICTURES = ("look={}", "craft={backend = 'none'}")


def job_to_sweep(source: str, run: Run | None, changes: Sequence[str]) -> tuple[Job, list[str]]:
    """The job of the recipe file `source`, or of `run`, ready to simulate. Also gives its notes."""
    if run is None and Path(source).expanduser().is_dir():
        raise BadInput(f"{source}: this folder is not a run. Give a run's folder, or a recipe file.")
    as_run = run if not changes else None
    changes = [*changes, *_NO_PICTURES]
    recipe = _of_run(run, changes) if run else read_recipe(Path(source).expanduser(), changes)
    reference = Reference.named_by(recipe.reference, as_run.record().split if as_run else None)
    job, notes = resolve(recipe, reference)
    if as_run:
        _refuse_other_inputs(job, reference, as_run)
    return job, notes


def _of_run(run: Run, changes: Sequence[str]) -> Recipe:
    fields, named = run.record().recipe, {change.partition("=")[0].strip() for change in changes}
    for section, model in (("cloth", Fabric), ("rope", RopeMaterial)):
        if f"{section}.material" in named:  # The ranges that were filled in from the old one would hide it.
            fields[section] = {
                k: v for k, v in fields.get(section, {}).items() if k not in model.model_fields
            }
    return build_recipe(fields, changes, run.store.name_of(run.record_file))


def _refuse_other_inputs(job: Job, reference: Reference | None, run: Run) -> None:
    record = run.record()
    other = [key for key, mark in job.inputs.items() if record.inputs.get(key, mark) != mark]
    if reference and record.split and not run.part_of(reference.dataset):
        other.append("reference.path")
    if other:
        raise BadInput(
            f"{run.name}: what {other[0]} names has changed since this run was made. "
            "Change it back, or sweep the run's recipe.toml instead."
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class SweepPlan:
    """A sweep that has been checked, and not begun."""

    job: Job
    ladders: tuple[Ladder, ...]
    trials: int
    slowest: float
    folder: Path
    run: Run | None
    """The run that the folder belongs to, whose report shows the sweep."""

    def cost(self) -> str:
        """What can be said before anything has been timed."""
        least, most = (sum(each) for each in expected_rollouts(len(self.ladders), self.trials))
        return (
            f"For {counted(len(self.ladders), 'direction')} at {self.trials} attempts a level, expect about "
            f"{least:,} to {most:,} rollouts, depending on how many collapse. "
            f"No level has over {self.slowest:g} times the usual substeps."
        )

    def reaches(self) -> str:
        """How far each direction may go."""
        return "\n".join(
            f"{one.parameter.key} from {one.values[0]:g} to {quantity(one.values[-1], one.parameter.unit)}"
            f" ({'bounded by cost' if one.cut_short else 'its limit'})"
            for one in self.ladders
        )


def plan_sweep(
    source: str | Path,
    out: str | Path | None = None,
    *,
    changes: Sequence[str] = (),
    only: Sequence[str] = (),
    trials: int = FEWEST_TRIALS,
    slowest: float = 4.0,
    reporter: Reporter | None = None,
) -> SweepPlan:
    """Check a sweep of the recipe file or the run `source`. Nothing is simulated or written."""
    if out is not None and (is_uri(str(out)) or not str(out).strip()):
        raise BadInput(f"--out '{out}': give a folder on this machine.")
    if not 1 <= slowest < np.inf:
        raise BadInput(f"--slowest is a factor of 1 or more, and not {slowest:g}.")
    run = open_run(source, parts=())
    job, notes = job_to_sweep(str(source), run, changes)
    usual = run.folder / "stress" if run else Path(f"{Path(source).stem}-stress")
    folder = usual if out is None else Path(out).expanduser()
    if run and folder.resolve() != usual.resolve():
        run = None
    if run and changes:
        raise BadInput(f"{run.name}: with --set, the sweep is no longer this run's. Give it another --out.")
    for data in filter(None, (job.recipe.reference.path, job.recipe.motion.demos.path)):
        if folder.resolve().is_relative_to(data):
            raise BadInput(f"{folder}: this lies in the dataset {data}. Choose another folder with --out.")
    found = tuple(ladders_of(job, only, slowest))
    if not found:
        raise BadInput(f"{source}: these ranges already reach their limits. Choose others with --only.")
    for note in notes:
        (reporter or Reporter()).note(note)
    return SweepPlan(job=job, ladders=found, trials=trials, slowest=slowest, folder=folder, run=run)


def run_sweep(
    plan: SweepPlan,
    *,
    workers: int | None = None,
    address: str | None = None,
    reporter: Reporter | None = None,
) -> Sweep:
    """Start or resume the sweep, on the Ray cluster at `address` or else on this machine."""
    reporter, job, folder = reporter or Reporter(), plan.job, SweepFolder(plan.folder)
    with ExitStack() as stack:
        if plan.run:
            stack.enter_context(plan.run.amending())
            plan.run.store.fetch(["stress", "report", "dataset", "stand_in", "attempts"])
        stack.enter_context(folder.held_for(job))
        reporter.note(plan.cost())
        with worker_pool(workers, address, reporter) as pool:
            runner = Runner(job, folder, pool, reporter)
            found = _search(plan, runner, reporter)
        with manifest.new_files(plan.folder, remove=[SHAPES]) as scratch:
            write_sweep(found, scratch)
            write_shapes(found, runner.path, scratch / SHAPES)
        if plan.run:
            refresh_report(plan.run, reporter)
    return found


def _search(plan: SweepPlan, runner: Runner, reporter: Reporter) -> Sweep:
    bench, job = TrialRunner(runner), plan.job
    with reporter.stage("recipe") as progress:
        runner.progress = lambda done: progress(done, max(done + 1, 2 * plan.trials))
        baseline = find_baseline(bench, plan.trials)
        progress(len(bench.results), len(bench.results))
    # The median, because a worker's first attempt includes its start.
    each = [np.median([s for trial, s in runner.seconds.items() if trial.second == b]) for b in (False, True)]
    fewest, most = expected_rollouts(len(plan.ladders), plan.trials)
    subject = Subject(
        task=Path(job.recipe.task).name,
        solver=job.recipe.solver,
        other_solver=solver_for(job, second=True),
        meanings=REASONS,
    )
    reporter.note(
        f"An attempt takes {each[0]:.1f} s, and {each[1]:.1f} s by the {subject.other_solver} solver. Expect "
        f"{np.dot(each, fewest) / 60:.0f} to {np.ceil(np.dot(each, most) / 60):.0f} minutes of one worker's "
        "time, less what is already kept, and more for stiff or light materials."
    )
    with reporter.stage("sweep") as progress:
        runner.progress = lambda done: progress(done, max(done + 1, sum(most)))
        found = sweep(bench, baseline, plan.ladders, subject)
        progress(found.rollouts, found.rollouts)
    return found
