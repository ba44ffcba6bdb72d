"""Choosing a job's GPUs. Each is tried before it simulates or draws, and is dropped if it fails."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from foldline.cluster.pool import Crash, Pool
from foldline.cluster.services import Service
from foldline.errors import FellShort
from foldline.jobs.attempts import workers
from foldline.jobs.attempts.gpu import GpuActor, GpuShare
from foldline.jobs.job import Job
from foldline.reporter import Reporter
from foldline.sim1.devices import Choice, Device, Verdict, missing_device

AUTO: Device = "cuda"
USUAL_WORLDS = 128
FEWEST_A_CORE = 50  # Attempts. The cores end a smaller job before a GPU has compiled its kernels.

# A core plans and judges this many in the time that one is on the GPU. A call has several times as many, so
# that its core seldom waits for the last.
_WINDOW, _WINDOWS_A_CALL = 16, 3
_START_TIME, _TRIAL_TIME, _CHECK_TIME = 180.0, 1800.0, 60.0  # s


@dataclass(kw_only=True, eq=False)
class _Gpu:
    actor: Service
    worlds: int
    verdict: Verdict | None = None
    fault: str = ""
    """Why it cannot be used."""
    missing: bool = False
    calls: int = 0


class Gpus:
    """Those that are simulating a job. There may be none."""

    def __init__(self, job: Job, pool: Pool, reporter: Reporter, choice: Choice, worlds: int | None) -> None:
        self._job, self._pool, self._reporter = job, pool, reporter
        self._choice, self._worlds = choice, worlds
        self._device: Device = AUTO if choice == "auto" else choice
        self._used: list[_Gpu] = []
        self._vertices = self._window = self._size = 1
        self._drawing_gpus = self._drawing_cores = 0
        self.started = False

    @property
    def call_size(self) -> int:
        """How many attempts to give a worker at once."""
        return self._size if self._used else 1

    def start(self, attempts: int) -> str:
        """Get ready for about so many attempts, and say where they will run."""
        pool, auto, self.started = self._pool, self._choice == "auto", True
        if self._device == "cpu":
            return "Simulating on the CPU."
        if auto and not pool.count("GPU"):
            return "Simulating on the CPU, because no GPU was found."
        if auto and attempts < FEWEST_A_CORE * pool.size:
            return (
                f"Simulating on the CPU, because {attempts} attempts are too few to be worth starting a GPU."
            )
        enough = 1 << (attempts - 1).bit_length()  # Each size of batch is compiled and tried anew.
        gpus = self._tried(self._worlds or (USUAL_WORLDS if auto else min(USUAL_WORLDS, enough)))
        self._used = [gpu for gpu in gpus if not gpu.fault]
        for gpu in gpus:
            if gpu.fault:
                pool.dismiss(gpu.actor)
                if self._used:
                    self._reporter.note(f"One GPU is left out, because {gpu.fault}.")
        if not self._used:
            if auto:
                return f"Simulating on the CPU, because {gpus[0].fault}."
            if gpus[0].missing:
                raise missing_device(self._device)
            raise FellShort(
                f"--device {self._device} cannot be used, because {gpus[0].fault}. Use --device cpu."
            )
        worlds, verdicts = sum(gpu.worlds for gpu in self._used), [g.verdict for g in self._used if g.verdict]
        self._window = min(_WINDOW, math.ceil(2 * worlds / pool.size))
        self._size = min(_WINDOWS_A_CALL * self._window, math.ceil(attempts / pool.size))
        # Ray may give a worker any GPU, so all must draw alike. One that draws as fast as n cores is left to
        # n of them, which then cannot be slower together than they would be without it.
        if (
            len(verdicts) == len(gpus)
            and all(one.draws_alike for one in verdicts)
            and self._job.schema.cameras
        ):
            cores = int(min(one.drawing_speed for one in verdicts)) if auto else pool.size + len(gpus)
            self._drawing_gpus, self._drawing_cores = len(gpus), cores
        return (
            f"Simulating {worlds} worlds on {self._device}, beside the CPU's cores. In its trial that was "
            f"{sum(one.speed for one in verdicts):.3g} times as fast as a core. "
            f"Drawing on {self._device if self._drawing_cores else 'the CPU'}."
        )

    @contextmanager
    def drawing(self) -> Iterator[None]:
        """Within it, the pool's workers share the GPUs, if those are fit to draw."""
        if self._drawing_cores:
            self._pool.share(self._device, self._drawing_gpus, self._drawing_cores)
        yield
        if self._drawing_cores:
            self._pool.use("cpu")

    def share(self) -> GpuShare | None:
        """For a call, on the GPU that has had the fewest."""
        if not self._used:
            return None
        gpu = min(self._used, key=lambda gpu: gpu.calls / gpu.worlds)
        gpu.calls += 1
        return GpuShare(actor=gpu.actor, vertices=self._vertices, window=self._window)

    def failed(self, share: GpuShare, fault: str) -> None:
        """Go on without the GPU that a call found to have failed."""
        for gpu in [gpu for gpu in self._used if gpu.actor is share.actor]:
            self._used.remove(gpu)
            self._pool.dismiss(gpu.actor)
            self._reporter.note(f"A GPU has failed ({fault}). Its attempts will run again on the CPU.")
            self._drawing_cores = 0

    def check(self, share: GpuShare, attempts: Iterable[int]) -> None:
        """After a call has crashed or hung, free its worlds. The GPU was to blame if it does not answer."""
        try:
            share.exchange(dict.fromkeys(attempts), ()).result(_CHECK_TIME)
        except (RuntimeError, TimeoutError) as error:
            self.failed(share, str(error) or "it hung")

    def stop(self) -> None:
        """Give the devices back."""
        while self._used:
            self._pool.dismiss(self._used.pop().actor)

    def _tried(self, worlds: int) -> list[_Gpu]:
        self._vertices = self._in_worker(workers.most_vertices, self._job)
        count = self._pool.count("GPU") if self._device == "cuda" else 1
        gpus = [_Gpu(actor=self._pool.serve(GpuActor, self._device), worlds=worlds) for _ in range(count)]
        if not gpus:
            raise missing_device(self._device)
        for gpu in gpus:
            self._allocate(gpu)
        fold = None
        while untried := [gpu for gpu in gpus if not (gpu.fault or gpu.verdict)]:
            self._reporter.note(f"Trying {self._device} against the CPU. This takes a few minutes, once.")
            fold = fold or self._in_worker(workers.trial_fold, self._vertices)
            for gpu, asked in [(gpu, gpu.actor.call("judge", fold)) for gpu in untried]:
                try:
                    gpu.verdict = asked.result(_TRIAL_TIME)
                except (RuntimeError, TimeoutError) as error:
                    if "memory" in str(error).lower() and gpu.worlds > 1:
                        self._halve(gpu)
                        self._allocate(gpu)
                    else:
                        gpu.fault = f"{self._device} failed in its trial ({str(error) or 'it hung'})"
        for gpu in gpus:
            gpu.fault = gpu.fault or self._objection(gpu.verdict)
        return gpus

    def _allocate(self, gpu: _Gpu) -> None:
        """A device short of memory may raise anything or kill its process, so any failure halves it."""
        while True:
            try:
                gpu.actor.call("start", self._device).result(_START_TIME)
            except (RuntimeError, TimeoutError) as error:
                gpu.missing = isinstance(error, RuntimeError)
                why = "check its driver" if gpu.missing else "no GPU was free"
                gpu.fault = f"{self._device} did not start ({why})"
                return
            try:
                gpu.verdict = gpu.actor.call("allocate", self._vertices, gpu.worlds).result(_START_TIME)
                return
            except (RuntimeError, TimeoutError) as error:
                if gpu.worlds == 1:
                    gpu.fault = f"{self._device} failed even with one world ({str(error) or 'it hung'})"
                    return
            self._halve(gpu)

    def _halve(self, gpu: _Gpu) -> None:
        self._reporter.note(f"{self._device} failed with {gpu.worlds} worlds. Trying half as many.")
        self._pool.dismiss(gpu.actor)
        gpu.actor, gpu.worlds = self._pool.serve(GpuActor, self._device), gpu.worlds // 2

    def _objection(self, verdict: Verdict | None) -> str:
        assert verdict
        again = f". Delete {verdict.file} to try it again"
        if verdict.disagreement:
            return f"{self._device} did not agree with the CPU in its trial: {verdict.disagreement}{again}"
        if verdict.speed <= 1 and self._choice == "auto":
            return f"{self._device} was {verdict.speed:.2g} times as fast as a core in its trial{again}"
        return ""

    def _in_worker(self, function: Any, argument: object) -> Any:
        ((_, result),) = self._pool.each(function, [(0, (argument,))])
        if isinstance(result, Crash):
            raise FellShort(
                f"A worker crashed as it prepared for the GPU ({result.error}). Use --device cpu."
            )
        return result
