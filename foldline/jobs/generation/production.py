"""Simulating attempts in order, and filming those that are accepted, until there are enough."""

import itertools
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

from foldline.cluster.crashes import Crashes
from foldline.cluster.pool import Crash, Pool, Refused
from foldline.jobs.attempts import workers
from foldline.jobs.job import Job
from foldline.jobs.runs.attempt import load_attempt, save_crash
from foldline.jobs.runs.plan import plan_attempt
from foldline.jobs.runs.run import Run
from foldline.reporter import Reporter
from foldline.settings import Progress
from foldline.sim1.devices import Placement
from foldline.sim1.tasks import Task, advise
from foldline.storage import atomic
from foldline.storage.packing import PackedFolder, pack, unpack

# A job gives up once it has rejected this many attempts, and as many again for each one that it has accepted.
PATIENCE = 20


class _Unarranged(Job):
    """A job whose plans run none of a user's code, which may be what crashed."""

    @property
    def task(self) -> Task:
        task = super().task
        return replace(task, arrange=lambda tabletop, rng: tabletop) if self.task_source else task


class Production:
    """What has come of each attempt. Crashes from `final` on are in no export yet, so are tried again."""

    def __init__(self, job: Job, run: Run, pool: Pool, reporter: Reporter, final: int) -> None:
        self._job, self._run, self._pool, self._reporter, self._final = job, run, pool, reporter, final
        self.verdicts: dict[int, str | None] = {}
        self.sources: dict[int, str] = {}
        self.errors: dict[int, str] = {}
        """Why each attempt that is set aside crashed."""
        self._at_fault: dict[int, str] = {}
        self._accepted, self._upcoming = 0, itertools.count()
        self._batches: dict[int, list[int]] = {}
        self._halves: list[list[int]] = []
        self._again: set[int] = set()
        self._unfilmed: deque[int] = deque()
        self._simulations, self._renders = Crashes("attempts"), Crashes("renders")

    def accepted(self) -> list[int]:
        """In order."""
        return sorted(index for index, reason in self.verdicts.items() if reason is None)

    def advice(self) -> dict[str, str]:
        """What to change, for each reason for rejection."""
        return advise(
            (reason, self._at_fault.get(index, "")) for index, reason in sorted(self.verdicts.items())
        )

    def simulate(self, place: Callable[[int], Placement], progress: Progress) -> None:
        """Go on until enough are accepted, or too few are. `place` is given how many are still needed.

        No attempt starts that might not be needed, so the same ones run on any number of workers.
        """
        wanted, pool = self._job.recipe.episodes, self._pool
        batch: list[int] = []
        placement = None
        while True:
            progress(self._accepted, wanted)
            hopeful = len(self.verdicts) - self._accepted < PATIENCE * (1 + self._accepted)
            pending = len(batch) + sum(map(len, (*self._batches.values(), *self._halves)))
            short = hopeful and self._accepted + pending < wanted
            if placement and batch and (len(batch) == placement.worlds or not short):
                self._submit(batch, placement)
                batch = []
            elif placement and self._halves and not pool.full:
                self._submit(self._halves.pop(), placement)
            elif self._unfilmed and pending and pool.has_spare:
                index = self._unfilmed.popleft()
                pool.submit_spare(~index, workers.render, self._job, pack(self._run.attempt(index)))
            elif short and not pool.full:
                if not self._recall(index := next(self._upcoming)):
                    placement = placement or place(wanted - self._accepted)
                    batch.append(index)
            elif pool.busy:
                self._take()
            else:
                break
        self._simulations.settle()
        self._unfilmed.clear()
        if placement:
            pool.use("cpu")

    def render(self, accepted: Sequence[int], progress: Progress) -> None:
        """Film each that has no episode yet. One that always crashes is no longer accepted."""
        run = self._run
        waiting = [index for index in accepted if not run.episode(index, "plain").exists()]
        calls = ((index, (self._job, pack(run.attempt(index)))) for index in waiting)
        self._renders.succeeded_earlier(done := len(accepted) - len(waiting))
        progress(done, len(accepted))
        for count, (index, result) in enumerate(self._pool.each(workers.render, calls), done + 1):
            self._keep_episode(index, result)
            progress(count, len(accepted))

    def settle(self) -> None:
        """Record the last crashes, once there are enough episodes or there never will be."""
        self._renders.settle()

    def _submit(self, batch: list[int], placement: Placement) -> None:
        self._pool.submit(batch[0], workers.simulate, self._job, batch, placement.device, placement.worlds)
        self._batches[batch[0]] = batch

    def _recall(self, index: int) -> bool:
        """Take an earlier job's verdict, if there is one that stands."""
        if not (folder := self._run.attempt(index)).exists():
            return False
        attempt = load_attempt(folder)
        if attempt.error and index >= self._final:
            self._again.add(index)
            return False
        self._simulations.succeeded_earlier(not attempt.error)
        self._at_fault[index] = attempt.at_fault
        self._judged(index, attempt.rejected, attempt.plan.source, attempt.error)
        return True

    def _take(self) -> None:
        try:
            key, result = self._pool.take()
        except Refused as refusal:
            if refusal.key < 0 or not str(refusal).startswith(f"{self._job.recipe.task}, line "):
                raise
            self._crashed(self._batches.pop(refusal.key), refusal)  # A user's task may fail on one layout.
            return
        if key < 0:
            self._keep_episode(~key, result)
        elif isinstance(result, Crash):
            self._crashed(self._batches.pop(key), result.error)
        else:
            self._simulations.succeeded()
            for index, packed in zip(self._batches.pop(key), result, strict=True):
                if index in self._again:
                    self._forget(index)
                self._run.store.keep(folder := unpack(packed, self._run.attempt(index)))
                attempt = load_attempt(folder)
                self._at_fault[index] = attempt.at_fault
                self._judged(index, attempt.rejected, attempt.plan.source)

    def _judged(self, index: int, rejected: str | None, source: str, error: str = "") -> None:
        self._accepted += (rejected is None) - (self.verdicts.get(index, "") is None)
        self.verdicts[index], self.sources[index] = rejected, source
        if error:
            self.errors[index] = error
        if rejected is None and not self._run.episode(index, "plain").exists():
            self._unfilmed.append(index)

    def _crashed(self, batch: list[int], error: str | Exception) -> None:
        if len(batch) > 1:  # Only one of its worlds may be to blame.
            self._halves += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]
        else:
            self._set_aside(batch[0], self._simulations, "Simulating", error)

    def _keep_episode(self, index: int, result: PackedFolder | Crash) -> None:
        if isinstance(result, Crash):
            self._set_aside(index, self._renders, "Rendering", result.error)
        else:
            self._run.store.keep(unpack(result, self._run.episode(index, "plain")), self._run.attempt(index))
            self._renders.succeeded()

    def _set_aside(self, index: int, crashes: Crashes, doing: str, error: str | Exception) -> None:
        folder, cause = self._run.attempt(index), f"{doing} it failed: {error}"
        if folder.exists():
            plan = load_attempt(folder).plan
        else:
            plan = plan_attempt(_Unarranged(**vars(self._job)), index)

        def record() -> None:
            self._forget(index)
            save_crash(folder, plan, cause)
            self._run.store.keep(folder)
            self._reporter.note(f"Attempt {index} is set aside. {cause}")

        if index in self._again:  # These come one after another, which is not the machine's fault.
            record()
        else:
            crashes.add(record, error, self._pool.busy)
        self._judged(index, "crashed", plan.source, cause)

    def _forget(self, index: int) -> None:
        self._run.store.discard(self._run.attempt(index))
        atomic.remove(self._run.attempt(index))
