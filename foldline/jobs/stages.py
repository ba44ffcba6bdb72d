"""The stages that make a run's episodes. Each does only what the run folder still lacks."""

import itertools
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from foldline.datasets import load_episode, write_lerobot
from foldline.errors import FellShort
from foldline.jobs.attempt import load_attempt, save_crash
from foldline.jobs.cluster import local_cores
from foldline.jobs.job import Job
from foldline.jobs.parcel import Parcel, pack, unpack
from foldline.jobs.placement import Choice, Placement, place
from foldline.jobs.plan import plan_attempt
from foldline.jobs.pool import Crash, Pool
from foldline.jobs.reference import Reference
from foldline.jobs.reporter import Reporter
from foldline.jobs.run import Run, Style
from foldline.jobs.summary import Ledger
from foldline.settings import Progress
from foldline.sim1.tasks import REASONS

# A job gives up once it has rejected this many attempts, and as many again for each one that it has accepted.
PATIENCE = 20
# So many crashes in a row are taken as the machine's fault, and not the attempts'.
CRASHES = 3
_OWN_REASON = "the task's own reason"
_GO_ON = "The work so far is kept: mend the cause and run the same command again."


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

    def train(self, reference: Reference, threads: int | None) -> None:
        """Train the restyling model on the fitting episodes."""
        recipe = self.job.recipe
        if recipe.craft.backend == "none" or recipe.craft.episodes == 0 or self.run.model.exists():
            return
        with self.stage("train") as progress:
            from foldline.craft import train

            episodes = reference.fitting.episodes
            videos = {
                key: [e.videos[key] for e in episodes if key in e.videos] for key in self.job.schema.cameras
            }
            threads = min(threads or 8, local_cores())  # The network is too small to use more.
            training = train(
                videos, recipe.craft, self.run.model, seed=recipe.seed, threads=threads, progress=progress
            )
        for skipped in training.skipped:
            self._reporter.note(f"Restyling does not learn from one of the fitting episodes: {skipped}.")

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
            raise FellShort(self._why_so_few(verdicts))
        return sorted(index for index, reason in verdicts.items() if reason is None)

    def render(self, accepted: Sequence[int]) -> None:
        """Film each accepted attempt."""
        self._make_episodes("render", "plain", accepted, lambda index: (pack(self.run.attempt(index)),))

    def restyle(self, accepted: Sequence[int]) -> None:
        """Make a restyled copy of as many as the recipe asks for."""
        if chosen := self._to_restyle(accepted):
            run, model = self.run, pack(self.run.model)
            self._make_episodes(
                "restyle", "restyled", chosen, lambda i: (i, pack(run.episode(i, "plain")), model)
            )

    def export(self, accepted: Sequence[int]) -> None:
        """Write the LeRobot dataset, with each restyled copy after its plain render."""
        restyled, folders = set(self._to_restyle(accepted)), []
        for index in accepted:
            if index not in restyled or self.job.recipe.craft.keep_plain:
                folders.append(self.run.episode(index, "plain"))
            if index in restyled:
                folders.append(self.run.episode(index, "restyled"))
        with self.stage("export") as progress:
            episodes = map(load_episode, folders)
            write_lerobot(
                self.run.dataset, self.job.schema, episodes, lambda done, _: progress(done, len(folders))
            )
        self.ledger.update(exported=len(folders))

    def _to_restyle(self, accepted: Sequence[int]) -> Sequence[int]:
        craft = self.job.recipe.craft
        return () if craft.backend == "none" else accepted[: craft.episodes]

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
            raise FellShort(f"{count} attempts in a row crashed on every try ({result.error}). {_GO_ON}")
        for index in indices:
            self._crashed_in_a_row.append(index)
            save_crash(self.run.attempt(index), plan_attempt(self.job, index), result.error)
            self._reporter.note(f"Attempt {index} crashed on every try, and is set aside: {result.error}")

    def _make_episodes(
        self, method: str, style: Style, indices: Sequence[int], arguments: Callable[[int], tuple[Any, ...]]
    ) -> None:
        waiting = [index for index in indices if not self.run.episode(index, style).exists()]
        calls, done = (
            ((index, (self.job, *arguments(index))) for index in waiting),
            len(indices) - len(waiting),
        )
        with self.stage(method) as progress:
            progress(done, len(indices))
            for count, (index, result) in enumerate(self._pool.each(method, calls), done + 1):
                if isinstance(result, Crash):
                    cause = f"every try to {method} it failed ({result.error})"
                    raise FellShort(f"{self.run.attempt(index)}: {cause}. {_GO_ON}")
                unpack(result, self.run.episode(index, style))
                progress(count, len(indices))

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
                " The demonstrations also rely on reference.joints and on the object's size."
                if summary.sources
                else ""
            )
        )
