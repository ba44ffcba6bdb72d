"""Long-lived Ray actors with one call in flight on each, and retries when one dies."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from types import TracebackType
from typing import Any, Self

from foldline.errors import BadInput
from foldline.jobs.execution.cluster import local_cores, ray_session
from foldline.jobs.execution.worker import Worker
from foldline.sim1.devices import Device

TRIES = 3
GO_ON = "The work so far is kept: mend the cause and run the same command again."
_BACK_OFF = 1.0  # s, times the tries so far
_CLOSING_TIME = 30.0  # s


@dataclass(frozen=True, kw_only=True)
class Crash:
    """A call that failed on every try."""

    error: str


@dataclass(frozen=True, kw_only=True)
class _Call:
    key: int
    method: str
    arguments: tuple[Any, ...]
    tries: int = 1


@dataclass(frozen=True, kw_only=True)
class _Actor:
    handle: Any
    started: Any
    """A reference that is ready once the cluster has found room for it."""


class Pool:
    """Workers on a cluster that is started or joined only when there is work for it."""

    def __init__(self, workers: int | None, address: str | None, worker: type = Worker) -> None:
        self._workers, self._address, self._worker = workers, address, worker
        self._stack = ExitStack()
        self._ray: Any = None
        self._device: Device = "cpu"
        self._limit = 1
        self.cpu_seconds: Counter[str] = Counter()
        """What the workers that have been closed spent, by kind of work."""
        self._idle: list[_Actor] = []
        self._running: dict[Any, tuple[_Actor, _Call]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        with self._stack:
            if kind is not KeyboardInterrupt:
                self.retire()

    @property
    def is_local(self) -> bool:
        """Whether its workers are on this machine."""
        return not self._address

    @property
    def cores(self) -> int:
        """How many of this machine's cores the job may use."""
        return min(self._workers or local_cores(), local_cores())

    @property
    def busy(self) -> int:
        """Calls in flight."""
        return len(self._running)

    @property
    def full(self) -> bool:
        """Whether `submit` must wait for a `take`."""
        return self._ray is not None and self.busy >= max(self._limit, 1)

    def submit(self, key: int, method: str, *arguments: Any) -> None:
        """Call one of the worker's methods. `take` gives its result back with `key`."""
        self._connect()
        self._start(_Call(key=key, method=method, arguments=arguments))

    def each(self, method: str, calls: Iterable[tuple[int, tuple[Any, ...]]]) -> Iterator[tuple[int, Any]]:
        """Submit each key's arguments as workers come free, and give what `take` does as they end."""
        for key, arguments in calls:
            ended = [self.take()] if self.full else []
            self.submit(key, method, *arguments)
            yield from ended
        while self.busy:
            yield self.take()

    def count(self, resource: str) -> int:
        """How many of a resource, `CPU` or `GPU`, the cluster has. Ray counts only CUDA devices as GPUs."""
        self._connect()
        return int(self._ray.cluster_resources().get(resource, 0))

    def use(self, device: Device, most: int | None = None) -> None:
        """Run later calls on a worker for each core, or else for each device of this kind, up to `most`.

        Taichi has one back end a process, so a change of device replaces the workers. None may be busy.
        """
        if device != self._device:
            self.retire()
        self._connect()
        self._device = device
        self._limit = {"cpu": self._workers or self.count("CPU"), "cuda": self.count("GPU")}.get(device, 1)
        self._limit = min(self._limit, most or self._limit)
        self._actor_class = self._ray.remote(num_cpus=1, num_gpus=int(device == "cuda"))(self._worker)

    def _connect(self) -> None:
        if self._ray is None:
            self._ray = self._stack.enter_context(ray_session(self._address, self._workers))
            self.use("cpu")

    def retire(self) -> None:
        """Close the idle workers. Later calls start new ones."""
        if self._idle:
            closing = [actor.handle.close.remote() for actor in self._idle]
            for closed in self._ray.wait(closing, num_returns=len(closing), timeout=_CLOSING_TIME)[0]:
                with suppress(self._ray.exceptions.RayError):
                    self.cpu_seconds.update(self._ray.get(closed))
        while self._idle:
            self._ray.kill(self._idle.pop().handle)

    def take(self) -> tuple[int, Any]:
        """Wait for any call to end, and give its key with its result or a `Crash`."""
        errors = self._ray.exceptions
        while True:
            self._move_stranded_calls()
            ready, _ = self._ray.wait(list(self._running), num_returns=1)
            actor, call = self._running.pop(ready[0])
            try:
                result = self._ray.get(ready[0])
            except errors.RayError as error:
                cause = error.cause if isinstance(error, errors.RayTaskError) else error
                if isinstance(cause, BadInput):
                    raise cause from None
                self._ray.kill(actor.handle)  # It may be unreachable, or in any state.
                if call.tries == TRIES:
                    return call.key, Crash(
                        error=f"{type(cause).__name__}: {' '.join(str(cause).split())[:400]}"
                    )
                time.sleep(_BACK_OFF * call.tries)
                self._start(replace(call, tries=call.tries + 1))
            else:
                self._idle.append(actor)
                return call.key, result

    def _start(self, call: _Call) -> None:
        if self._idle:
            actor = self._idle.pop()
        else:
            handle = self._actor_class.remote()
            actor = _Actor(handle=handle, started=handle.__ray_ready__.remote())
        self._running[getattr(actor.handle, call.method).remote(*call.arguments)] = actor, call

    def _move_stranded_calls(self) -> None:
        """On a full cluster, a new actor would wait for ever for the cores that our idle ones hold."""
        for result, (actor, call) in list(self._running.items()):
            if self._idle and not self._ray.wait([actor.started], timeout=0)[0]:
                self._ray.kill(actor.handle)
                del self._running[result]
                self._start(call)
