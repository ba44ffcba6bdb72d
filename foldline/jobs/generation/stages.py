"""The stages that make a run's episodes. Each does only what the run folder still lacks."""

import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from foldline.alignment import Report
from foldline.alignment.steering_record import AFTER, BEFORE, RECORD, SteeringRecord
from foldline.cluster.pool import Crash, Pool
from foldline.craft.backends import backend_for, maker_of
from foldline.craft.model_folder import write_fitted
from foldline.datasets import load_episode
from foldline.errors import BadInput, FellShort
from foldline.jobs.attempts import workers
from foldline.jobs.attempts.restyle import RestyleModel, object_name
from foldline.jobs.exporting.run_dataset import complete_card, write_run_dataset
from foldline.jobs.generation.gpus import Gpus
from foldline.jobs.generation.preview_video import write_preview
from foldline.jobs.generation.production import Production
from foldline.jobs.job import Job
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.reporting.attempts import list_attempts
from foldline.jobs.reporting.run_report import report_on
from foldline.jobs.restyle.copies import Copies, Work
from foldline.jobs.restyle.model import changes_anything, job_training_set, try_model
from foldline.jobs.runs.attempt import with_physics
from foldline.jobs.runs.run import Run
from foldline.jobs.runs.summary import SummaryWriter
from foldline.real2sim.reference import Reference, Split
from foldline.reporter import Reporter
from foldline.settings import Progress
from foldline.sim1.devices import Choice
from foldline.sim1.tasks import advice_lines
from foldline.storage import manifest
from foldline.storage.packing import pack, unpack


def keep_steering(recipe: Recipe, split: Split | None, folder: Path) -> None:
    """Copy the record that `alignment.steering` names to `folder`, unless one is there."""
    if not recipe.alignment.steering or (folder / RECORD).exists():
        return
    source = Path(recipe.alignment.steering)
    if not (source / RECORD).is_file():
        raise BadInput(
            f"{source}: alignment.steering names this, and it has no {RECORD}. "
            "Name the folder that `foldline steer` wrote, or leave the key out."
        )
    record = SteeringRecord.load(source)
    if split and split.fingerprint == record.reference and set(split.scoring) & set(record.fitting):
        raise BadInput(
            f"{source}: this recipe was steered towards episodes that would now score it. "
            "Put reference.split_seed and reference.score_share back, or steer again."
        )
    with manifest.new_files(folder) as scratch:
        for name in (RECORD, BEFORE, AFTER):
            shutil.copyfile(source / name, scratch / name)


class LowYield(FellShort):
    """So few attempts succeed that the job gave up."""


class Stages:
    """One job at work in one run folder."""

    def __init__(
        self,
        job: Job,
        run: Run,
        pool: Pool,
        reporter: Reporter,
        prefix: str = "",
        reference: Reference | None = None,
    ) -> None:
        self.job, self.run, self.summary_writer = job, run, SummaryWriter(run.summary_file)
        self._pool, self._reporter, self._prefix = pool, reporter, prefix
        self._production = Production(job, run, pool, reporter, self.summary_writer.summary.exported_attempts)
        self._placed, self._gpus = False, Gpus(job, pool, reporter, "cpu", None)
        self._restyles = job.recipe.craft.restyles
        self._reference, self._source = reference, job.recipe.reference.path

    @contextmanager
    def stage(self, name: str) -> Iterator[Progress]:
        """Time a stage, and show its progress."""
        with self.summary_writer.timing(name), self._reporter.stage(self._prefix + name) as progress:
            yield progress

    def reference_or_stand_in(self) -> Reference | None:
        """The real episodes, or else simulated ones in their place. Its split and any steering are kept."""
        job, run, settings = self.job, self.run, self.job.recipe.reference
        if not self._reference and settings.stand_in.episodes:
            with self.summary_writer.timing("stand_in"):
                self._source = simulate_stand_in(job, run.stand_in, self._pool, self._reporter)
            self._reference = Reference.open(self._source, settings, run.earlier_split())
        if self._reference:
            run.keep_split(self._reference.split)
        keep_steering(job.recipe, self._reference.split if self._reference else None, run.folder / "steering")
        return self._reference

    def train(self, reference: Reference | None, choice: Choice = "auto") -> None:
        """Make the restyling model from the fitting episodes, or take the one that the recipe names."""
        craft, model = self.job.recipe.craft, self.run.model
        if not craft.restyles:
            return
        if craft.model and not maker_of(model):
            manifest.refuse(model, list(manifest.names_in(model)))
            unpack(pack(Path(craft.model)), model)
        elif not maker_of(model):
            with self.stage("train") as progress:
                # It trains in this process, and a cluster's GPUs are on other machines.
                device = "cuda" if choice == "cuda" and self._pool.is_local else "cpu"
                training_set = replace(job_training_set(self.job, reference, self._pool.cores), device=device)
                notes = backend_for(craft).prepare(training_set, model, progress)
                write_fitted(model, training_set.episodes)
            for note in notes:
                self._reporter.note(note)
        self.run.store.sync()
        self._restyles = changes_anything(craft, model, list(self.job.schema.cameras), self._reporter)
        if self._restyles and not any(self.run.episodes.glob("*-restyled*")):
            with self.summary_writer.timing("train"):
                try_model(craft, model, list(self.job.schema.cameras), self._pool, self._reporter)

    def produce(self, choice: Choice = "auto", worlds: int | None = None) -> list[int]:
        """Simulate and render, and give the first `episodes` attempts that come through both."""
        while True:
            accepted = self.simulate(choice, worlds)
            self.render(accepted)
            if self._production.accepted() == accepted:
                self._production.settle()
                return accepted

    def simulate(self, choice: Choice = "auto", worlds: int | None = None) -> list[int]:
        """Run attempts in order, and give the indices of the first `episodes` that are accepted."""
        made, self._gpus = self._production, Gpus(self.job, self._pool, self._reporter, choice, worlds)
        with self.stage("simulate") as progress:
            made.simulate(self._gpus, self._say_once, progress)
        self.summary_writer.count(made.verdicts, made.sources, made.errors)
        self.summary_writer.update(advice=made.advice())
        if len(accepted := made.accepted()) < self.job.recipe.episodes:
            made.settle()
            with manifest.new_files(self.run.folder) as scratch:
                list_attempts(self.job, self.run, self.summary_writer.summary.attempted, scratch)
            raise LowYield(self._why_so_few())
        self.run.store.sync()
        return accepted

    def render(self, accepted: Sequence[int]) -> None:
        """Film each accepted attempt."""
        with self.stage("render") as progress, self._gpus.drawing():
            self._production.render(accepted, progress)

    def restyle(self, accepted: Sequence[int]) -> None:
        """Make the restyled copies that the recipe asks for, and count those that the gate drops."""
        self.run.store.sync()  # No copy is stored before its attempt.
        if chosen := self._to_restyle(accepted):
            job, run, copies = self.job, self.run, self._copies()
            restyle_model = RestyleModel.pack(job.recipe.craft, run.model, self._pool.cores)
            work = Work(
                function=workers.restyle,
                arguments=lambda index: (job, pack(run.attempt(index))),
                seed=job.recipe.seed,
                thing=object_name(job),
            )
            with self.stage("restyle") as progress:
                copies.make(chosen, work, restyle_model, self._pool, self._reporter, progress)
            self.summary_writer.update(restyled=copies.tally(chosen))

    def export(self, accepted: Sequence[int], reference: Reference | None = None) -> None:
        """Write the LeRobot dataset, with each rollout's restyled copies after its plain render."""
        restyled, copies, folders = set(self._to_restyle(accepted)), self._copies(), []
        for index in accepted:
            if index not in restyled or self.job.recipe.craft.keep_plain:
                folders.append(self.run.episode(index, "plain"))
            if index in restyled:
                folders += copies.kept(index)
        if not folders:
            raise copies.none_kept(accepted)
        self.run.store.sync()
        self.run.store.fetch([self.run.dataset.name, self.run.report.name])  # To see any edit made meanwhile
        with self.stage("export") as progress:
            episodes = map(with_physics, map(load_episode, folders))
            write_run_dataset(
                self.run.dataset, self.job, episodes, reference, lambda done, _: progress(done, len(folders))
            )
        self.run.finish()
        self.summary_writer.update(
            exported=len(folders), exported_attempts=self.summary_writer.summary.attempted
        )

    @contextmanager
    def reviewing(self, accepted: Sequence[int]) -> Iterator[None]:
        """Write the preview and the table of attempts beside the block, on the cores that it leaves idle."""
        job, run, pool, count = self.job, self.run, self._pool, self.summary_writer.summary.attempted
        with manifest.new_files(run.folder.absolute()) as out, ThreadPoolExecutor(1) as aside:
            if delegated := pool.is_local and pool.has_idle:
                pool.submit(0, list_attempts, job, Run(run.folder.absolute()), count, out)
            previewing = aside.submit(write_preview, job, run, accepted, out)
            yield
            with self.summary_writer.timing("align"):
                if not delegated or isinstance(pool.take()[1], Crash):
                    list_attempts(job, run, count, out)
                previewing.result()

    def align(self) -> Report | None:
        """Compare the dataset with the reference, and put the verdict in its card. The workers are let go."""
        self._pool.retire()
        self.summary_writer.add_cpu(self._pool.cpu_seconds)
        with self.summary_writer.timing("align"):
            report = report_on(self.job, self.run, self._source, self._reporter) if self._reference else None
            complete_card(self.run.dataset, self.run.report, self.job.recipe)
        return report

    def _to_restyle(self, accepted: Sequence[int]) -> Sequence[int]:
        craft = self.job.recipe.craft
        return accepted[: craft.episodes] if self._restyles else ()

    def _copies(self) -> Copies:
        return Copies(self.run.episodes, self.job.recipe.craft.copies, self.run.store)

    def _say_once(self, placement: str) -> None:
        if not self._placed and not self._prefix:
            self._reporter.note(placement)
        self._placed = True

    def _why_so_few(self) -> str:
        summary, folder = self.summary_writer.summary, self.run.store.name_of(self.run.attempts)
        reasons = ", ".join(f"{count} {reason}" for reason, count in summary.rejected.items())
        advice = "\n".join(advice_lines(summary.advice))
        return (
            f"Stopped, because only {summary.accepted} of {summary.attempted} attempts succeeded: {reasons}."
            f"\n{advice}\nTheir states are in {folder}. Change the recipe, and start a new run."
            + (
                " The demonstrations must be of this task. Check reference.joints and the object's size."
                if summary.sources
                else ""
            )
        )


def make_plain_run(job: Job, folder: Path, pool: Pool, reporter: Reporter, label: str) -> Run:
    """The job's dataset, unless `folder` has it, with no restyling or report. `label` heads its progress."""
    run = Run(folder)
    if not run.dataset.exists():
        with run.held_for(job.recipe):
            stages = Stages(job, run, pool, reporter, prefix=f"{label}: ")
            stages.export(stages.produce("cpu"))
    return run


def simulate_stand_in(job: Job, folder: Path, pool: Pool, reporter: Reporter) -> str:
    """Make `job`'s stand-in as a run of its own in `folder`, unless it is there, and give its path."""
    reporter.note("The recipe has no reference.path, so a simulated stand-in takes the place of real data.")
    make_plain_run(job.stand_in(), folder, pool, reporter, "stand-in")
    return str(folder)
