"""The stages that make a run's episodes. Each does only what the run folder still lacks."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from foldline import manifest
from foldline.alignment import Report
from foldline.craft.backends import backend_for, maker_of
from foldline.craft.model_folder import write_fitted
from foldline.datasets import load_episode
from foldline.errors import FellShort
from foldline.jobs.execution import worker
from foldline.jobs.execution.parcel import pack, unpack
from foldline.jobs.execution.placement import Choice, Placement, place
from foldline.jobs.execution.pool import Crash, Pool
from foldline.jobs.exporting.run_dataset import complete_card, write_run_dataset
from foldline.jobs.generating.preview import write_preview
from foldline.jobs.generating.producing import Production
from foldline.jobs.generating.review import report_on
from foldline.jobs.job import Job
from foldline.jobs.reference import Reference
from foldline.jobs.reporter import Reporter
from foldline.jobs.runs.attempts_table import list_attempts
from foldline.jobs.runs.run import Run
from foldline.jobs.runs.summary import Ledger
from foldline.jobs.steering.keeping import keep_steering
from foldline.jobs.video.copies import Copies, Work
from foldline.jobs.video.easel import Kit
from foldline.jobs.video.restyling import thing_of
from foldline.jobs.video.restyling_model import job_lesson, try_model
from foldline.settings import Progress
from foldline.sim1.tasks import advice_lines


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
        self.job, self.run, self.ledger = job, run, Ledger(run.summary_file)
        self._pool, self._reporter, self._prefix = pool, reporter, prefix
        self._production = Production(job, run, pool, reporter, self.ledger.summary.exported_attempts)
        self._placement: Placement | None = None
        self._reference, self._source = reference, job.recipe.reference.path

    @contextmanager
    def stage(self, name: str) -> Iterator[Progress]:
        """Time a stage, and show its progress."""
        with self.ledger.timing(name), self._reporter.stage(self._prefix + name) as progress:
            yield progress

    def reference_or_stand_in(self) -> Reference | None:
        """The real episodes, or else simulated ones in their place. Its split and any steering are kept."""
        job, run, settings = self.job, self.run, self.job.recipe.reference
        if not self._reference and settings.stand_in.episodes:
            with self.ledger.timing("stand_in"):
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
                lesson = replace(job_lesson(self.job, reference, self._pool.cores), device=device)
                notes = backend_for(craft).prepare(lesson, model, progress)
                write_fitted(model, lesson.episodes)
            for note in notes:
                self._reporter.note(note)
        self.run.store.sync()
        if not any(self.run.episodes.glob("*-restyled*")):
            with self.ledger.timing("train"):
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
        made = self._production
        with self.stage("simulate") as progress:
            made.simulate(partial(self._place, choice, worlds), progress)
        self.ledger.count(made.verdicts, made.sources, made.errors)
        self.ledger.update(advice=made.advice())
        if len(accepted := made.accepted()) < self.job.recipe.episodes:
            made.settle()
            with manifest.new_files(self.run.folder) as scratch:
                list_attempts(self.job, self.run, self.ledger.summary.attempted, scratch)
            raise LowYield(self._why_so_few())
        self.run.store.sync()
        return accepted

    def render(self, accepted: Sequence[int]) -> None:
        """Film each accepted attempt."""
        with self.stage("render") as progress:
            self._production.render(accepted, progress)

    def restyle(self, accepted: Sequence[int]) -> None:
        """Make the restyled copies that the recipe asks for, and count those that the gate drops."""
        self.run.store.sync()  # No copy is stored before its attempt.
        if chosen := self._to_restyle(accepted):
            job, run, copies = self.job, self.run, self._copies()
            kit = Kit.pack(job.recipe.craft, run.model, self._pool.cores)
            work = Work(
                function=worker.restyle,
                arguments=lambda index: (job, pack(run.attempt(index))),
                seed=job.recipe.seed,
                thing=thing_of(job),
            )
            with self.stage("restyle") as progress:
                copies.make(chosen, work, kit, self._pool, self._reporter, progress)
            self.ledger.update(restyled=copies.tally(chosen))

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
            episodes = map(load_episode, folders)
            write_run_dataset(
                self.run.dataset, self.job, episodes, reference, lambda done, _: progress(done, len(folders))
            )
        self.run.finish()
        self.ledger.update(exported=len(folders), exported_attempts=self.ledger.summary.attempted)

    @contextmanager
    def reviewing(self, accepted: Sequence[int]) -> Iterator[None]:
        """Write the preview and the table of attempts beside the block, on the cores that it leaves idle."""
        job, run, pool, count = self.job, self.run, self._pool, self.ledger.summary.attempted
        with manifest.new_files(run.folder.absolute()) as out, ThreadPoolExecutor(1) as aside:
            if delegated := pool.is_local and pool.has_idle:
                pool.submit(0, list_attempts, job, Run(run.folder.absolute()), count, out)
            previewing = aside.submit(write_preview, job, run, accepted, out)
            yield
            with self.ledger.timing("align"):
                if not delegated or isinstance(pool.take()[1], Crash):
                    list_attempts(job, run, count, out)
                previewing.result()

    def align(self) -> Report | None:
        """Compare the dataset with the reference, and put the verdict in its card. The workers are let go."""
        self._pool.retire()
        self.ledger.add_cpu(self._pool.cpu_seconds)
        with self.ledger.timing("align"):
            report = report_on(self.job, self.run, self._source, self._reporter) if self._reference else None
            complete_card(self.run.dataset, self.run.report, self.job.recipe)
        return report

    def _to_restyle(self, accepted: Sequence[int]) -> Sequence[int]:
        craft = self.job.recipe.craft
        return accepted[: craft.episodes] if craft.restyles else ()

    def _copies(self) -> Copies:
        return Copies(self.run.episodes, self.job.recipe.craft.copies, self.run.store)

    def _place(self, choice: Choice, worlds: int | None, attempts: int) -> Placement:
        if not self._placement:
            self._placement = place(choice, worlds, attempts, self._pool.count("GPU"))
            if not self._prefix:
                self._reporter.note(str(self._placement))
        self._pool.use(self._placement.device)
        return self._placement

    def _why_so_few(self) -> str:
        summary, folder = self.ledger.summary, self.run.store.name_of(self.run.attempts)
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
