"""Simulating attempts in order, and filming those that are accepted, until there are enough."""

import itertools
from collections import deque
from collections.abc import Callable, Sequence

from foldline.cluster.crashes import Crashes
from foldline.cluster.pool import Crash, Pool, Refused
from foldline.jobs.attempts import workers
from foldline.jobs.attempts.gpu import GpuShare
from foldline.jobs.generation.gpus import Gpus
from foldline.jobs.job import Job, Unarranged
from foldline.jobs.runs.attempt import load_attempt, save_crash
from foldline.jobs.runs.plan import plan_attempt
from foldline.jobs.runs.run import Run
from foldline.reporter import Reporter
from foldline.settings import Progress
from foldline.sim1.tasks import advise
from foldline.storage import atomic
from foldline.storage.packing import PackedFolder, pack, unpack

# A job gives up once it has rejected this many attempts, and as many again for each one that it has accepted.
PATIENCE = 20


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
        self._calls: dict[int, tuple[list[int], GpuShare | None]] = {}
        self._alone: deque[int] = deque()
        self._again: set[int] = set()
        self._simulations, self._renders = Crashes("attempts"), Crashes("renders")

    def accepted(self) -> list[int]:
        """In order."""
        return sorted(index for index, reason in self.verdicts.items() if reason is None)

    def advice(self) -> dict[str, str]:
        """What to change, for each reason for rejection."""
        return advise(
            (reason, self._at_fault.get(index, "")) for index, reason in sorted(self.verdicts.items())
        )

    def simulate(self, gpus: Gpus, say: Callable[[str], None], progress: Progress) -> None:
        """Go on until enough are accepted, or too few are. `say` is told where they run, if any must.

        No attempt starts that might not be needed, so the same ones run on any number of workers.
        """
        wanted, pool = self._job.recipe.episodes, self._pool
        batch: list[int] = []
        while True:
            progress(self._accepted, wanted)
            hopeful = len(self.verdicts) - self._accepted < PATIENCE * (1 + self._accepted)
            pending = len(batch) + len(self._alone) + sum(len(indices) for indices, _ in self._calls.values())
            short = hopeful and self._accepted + pending < wanted
            if batch and (len(batch) >= gpus.call_size or not short):
                self._submit(batch, gpus.share())
                batch = []
            elif self._alone and not pool.full:
                self._submit([self._alone.popleft()], None)
            elif short and not pool.full:
                if not self._recall(index := next(self._upcoming)):
                    if not gpus.started:
                        say(gpus.start(wanted - self._accepted))
                    batch.append(index)
            elif pool.busy:
                self._take(gpus)
            else:
                break
        self._simulations.settle()
        if not gpus.started and (waiting := self._unfilmed(self.accepted())):  # The trial says who draws.
            say(gpus.start(len(waiting)))
        gpus.stop()

    def render(self, accepted: Sequence[int], progress: Progress) -> None:
        """Film each that has no episode yet. One that always crashes is no longer accepted."""
        run, waiting = self._run, self._unfilmed(accepted)
        calls = ((index, (self._job, pack(run.attempt(index)))) for index in waiting)
        self._renders.succeeded_earlier(done := len(accepted) - len(waiting))
        progress(done, len(accepted))
        for count, (index, result) in enumerate(self._pool.each(workers.render, calls), done + 1):
            self._keep_episode(index, result)
            progress(count, len(accepted))

    def settle(self) -> None:
        """Record the last crashes, once there are enough episodes or there never will be."""
        self._renders.settle()

    def _unfilmed(self, accepted: Sequence[int]) -> list[int]:
        return [index for index in accepted if not self._run.episode(index, "plain").exists()]

    def _submit(self, batch: list[int], gpu: GpuShare | None) -> None:
        self._calls[batch[0]] = batch, gpu
        if gpu:
            self._pool.submit(batch[0], workers.simulate_beside, self._job, batch, gpu)
        else:
            self._pool.submit(batch[0], workers.simulate, self._job, batch[0])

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

    def _take(self, gpus: Gpus) -> None:
        """Whatever a call with a GPU does not finish runs again alone, on the CPU."""
        try:
            key, result = self._pool.take()
        except Refused as refusal:  # A user's task may fail on one layout.
            if not str(refusal).startswith(f"{self._job.recipe.task}, line "):
                raise
            key, result = refusal.key, refusal
        (batch, gpu), failed = self._calls.pop(key), isinstance(result, Crash | Refused)
        if failed and not gpu:
            self._set_aside(key, self._simulations, "Simulating", getattr(result, "error", result))
            return
        finished, fault = ({}, "") if failed else result if gpu else ({key: result}, "")
        if gpu and fault:
            gpus.failed(gpu, fault)
        elif gpu and failed:
            gpus.check(gpu, batch)
        self._alone.extend(index for index in batch if index not in finished)
        for index, packed in finished.items():
            self._simulations.succeeded()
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
            plan = plan_attempt(Unarranged(**vars(self._job)), index)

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
