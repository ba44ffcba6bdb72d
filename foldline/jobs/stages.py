"""The stages that make a run's episodes. Each does only what the run folder still lacks."""

import itertools
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from foldline.craft.backends import backend_for, maker_of
from foldline.datasets import load_episode, write_lerobot
from foldline.errors import FellShort
from foldline.jobs.attempt import load_attempt, save_crash
from foldline.jobs.execution.parcel import Parcel, pack, unpack
from foldline.jobs.execution.placement import Choice, Placement, place
from foldline.jobs.execution.pool import GO_ON, Crash, Pool
from foldline.jobs.job import Job
from foldline.jobs.plan import plan_attempt
from foldline.jobs.reference import Reference
from foldline.jobs.reporter import Reporter
from foldline.jobs.run import Run
from foldline.jobs.summary import Ledger
from foldline.jobs.video.copies import Copies, Work
from foldline.jobs.video.easel import Kit
from foldline.jobs.video.restyling import thing_of
from foldline.jobs.video.restyling_model import job_lesson, try_model
from foldline.settings import Progress
from foldline.sim1.tasks import REASONS

# A job gives up once it has rejected this many attempts, and as many again for each one that it has accepted.
PATIENCE = 20
# So many crashes in a row are taken as the machine's fault, and not the attempts'.
CRASHES = 3
_OWN_REASON = "the task's own reason"


class LowYield(FellShort):
    """So few attempts succeed that the job gave up."""


class Stages:
    """One job at work in one run folder."""

    def __init__(self, job: Job, run: Run, pool: Pool, reporter: Reporter, prefix: str = "") -> None:
        self.job, self.run, self.ledger = job, run, Ledger(run.summary_file)
        self._pool, self._reporter, self._prefix = pool, reporter, prefix
        self._crashed_in_a_row: list[int] = []

    @contextmanager
    def stage(self, name: str) -> Iterator[Progress]:
        """Time a stage, and show its progress."""
        with self.ledger.timing(name), self._reporter.stage(self._prefix + name) as progress:
            yield progress

    def train(self, reference: Reference | None) -> None:
        """Make the restyling model from the fitting episodes, or take the one that the recipe names."""
        craft, model = self.job.recipe.craft, self.run.model
        if not craft.restyles:
            return
        if craft.model and not maker_of(model):
            unpack(pack(Path(craft.model)), model)
        elif not maker_of(model):
            with self.stage("train") as progress:
                lesson = job_lesson(self.job, reference, self._pool.cores)
                notes = backend_for(craft).prepare(lesson, model, progress)
            for note in notes:
                self._reporter.note(note)
        if not any(self.run.episodes.glob("*-restyled*")):
            with self.ledger.timing("train"):
                try_model(craft, model, list(self.job.schema.cameras), self._pool, self._reporter)

    def simulate(self, choice: Choice = "auto", worlds: int | None = None) -> list[int]:
        """Run attempts in order, and give the indices of the first `episodes` that are accepted.

        No attempt starts that might not be needed, so the same ones run on any number of workers.
        """
        wanted, pool, upcoming = self.job.recipe.episodes, self._pool, itertools.count()
        verdicts: dict[int, str | None] = {}
        sources: dict[int, str] = {}
        batches: dict[int, list[int]] = {}
        batch: list[int] = []
        accepted, placement = 0, None
        with self.stage("simulate") as progress:
            while accepted < wanted:
                progress(accepted, wanted)
                hopeful = len(verdicts) - accepted < PATIENCE * (1 + accepted)
                short = hopeful and accepted + len(batch) + sum(map(len, batches.values())) < wanted
                if placement and batch and (len(batch) == placement.worlds or not short):
                    pool.submit(batch[0], "simulate", self.job, batch, placement.device, placement.worlds)
                    batches[batch[0]], batch = batch, []
                    continue
                if short and not pool.full:
                    ended = [next(upcoming)]
                    if not self.run.attempt(ended[0]).exists():
                        placement = placement or self._place(choice, worlds, wanted - accepted)
                        batch += ended
                        continue
                elif pool.busy:
                    key, result = pool.take()
                    self._keep_attempts(ended := batches.pop(key), result)
                else:
                    break
                for index in ended:
                    attempt = load_attempt(self.run.attempt(index))
                    verdicts[index], sources[index] = attempt.rejected, attempt.plan.source
                    accepted += verdicts[index] is None
            progress(accepted, wanted)
        if placement:
            pool.use("cpu")
        self.ledger.count(verdicts, sources)
        if accepted < wanted:
            raise LowYield(self._why_so_few(verdicts))
        return sorted(index for index, reason in verdicts.items() if reason is None)

    def render(self, accepted: Sequence[int]) -> None:
        """Film each accepted attempt."""
        run = self.run
        waiting = [index for index in accepted if not run.episode(index, "plain").exists()]
        calls = ((index, (self.job, pack(run.attempt(index)))) for index in waiting)
        done = len(accepted) - len(waiting)
        with self.stage("render") as progress:
            progress(done, len(accepted))
            for count, (index, result) in enumerate(self._pool.each("render", calls), done + 1):
                if isinstance(result, Crash):
                    cause = f"every try to render it failed ({result.error})"
                    raise FellShort(f"{run.attempt(index)}: {cause}. {GO_ON}")
                unpack(result, run.episode(index, "plain"))
                progress(count, len(accepted))

    def restyle(self, accepted: Sequence[int]) -> None:
        """Make the restyled copies that the recipe asks for, and count those that the gate drops."""
        if chosen := self._to_restyle(accepted):
            job, run, copies = self.job, self.run, self._copies()
            kit = Kit.pack(job.recipe.craft, run.model, self._pool.cores)
            work = Work(
                method="restyle",
                arguments=lambda index: (job, pack(run.attempt(index))),
                seed=job.recipe.seed,
                thing=thing_of(job),
            )
            with self.stage("restyle") as progress:
                copies.make(chosen, work, kit, self._pool, self._reporter, progress)
            self.ledger.update(restyled=copies.tally(chosen))

    def export(self, accepted: Sequence[int]) -> None:
        """Write the LeRobot dataset, with each rollout's restyled copies after its plain render."""
        restyled, copies, folders = set(self._to_restyle(accepted)), self._copies(), []
        for index in accepted:
            if index not in restyled or self.job.recipe.craft.keep_plain:
                folders.append(self.run.episode(index, "plain"))
            if index in restyled:
                folders += copies.kept(index)
        if not folders:
            raise copies.none_kept(accepted)
        with self.stage("export") as progress:
            episodes = map(load_episode, folders)
            write_lerobot(
                self.run.dataset, self.job.schema, episodes, lambda done, _: progress(done, len(folders))
            )
        self.ledger.update(exported=len(folders))

    def _to_restyle(self, accepted: Sequence[int]) -> Sequence[int]:
        craft = self.job.recipe.craft
        return accepted[: craft.episodes] if craft.restyles else ()

    def _copies(self) -> Copies:
        return Copies(self.run.episodes, self.job.recipe.craft.copies)

    def _place(self, choice: Choice, worlds: int | None, attempts: int) -> Placement:
        placement = place(choice, worlds, attempts, self._pool.count("GPU"))
        self._pool.use(placement.device)
        if not self._prefix:
            self._reporter.note(str(placement))
        return placement

    def _keep_attempts(self, indices: Sequence[int], result: list[Parcel] | Crash) -> None:
        if not isinstance(result, Crash):
            self._crashed_in_a_row.clear()
            for index, parcel in zip(indices, result, strict=True):
                unpack(parcel, self.run.attempt(index))
            return
        if (count := len(self._crashed_in_a_row) + len(indices)) >= CRASHES:
            for earlier in self._crashed_in_a_row:  # They get another chance once the cause is mended.
                shutil.rmtree(self.run.attempt(earlier))
            raise FellShort(f"{count} attempts in a row crashed on every try ({result.error}). {GO_ON}")
        for index in indices:
            self._crashed_in_a_row.append(index)
            save_crash(self.run.attempt(index), plan_attempt(self.job, index), result.error)
            self._reporter.note(f"Attempt {index} crashed on every try, and is set aside: {result.error}")

    def _why_so_few(self, verdicts: dict[int, str | None]) -> str:
        summary, folder = self.ledger.summary, self.run.attempts
        reasons = "; ".join(
            f"{count} {reason} ({REASONS.get(reason, _OWN_REASON)})"
            for reason, count in summary.rejected.items()
        )
        return (
            f"Stopped, because only {summary.accepted} of {len(verdicts)} attempts succeeded: {reasons}. "
            f"Their states are in {folder}. Change the recipe's [scene], [setup] or [motion], "
            "and start a new run."
            + (
                " The demonstrations must be of this task. Check reference.joints and the object's size."
                if summary.sources
                else ""
            )
        )
