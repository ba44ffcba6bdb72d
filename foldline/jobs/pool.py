"""Long-lived Ray actors with one call in flight on each, and retries when one dies."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from types import TracebackType
from typing import Any, Self

from foldline.errors import BadInput
from foldline.jobs.cluster import ray_session
from foldline.jobs.parcel import Parcel
from foldline.jobs.worker import Worker

TRIES = 3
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
        self._idle: list[_Actor] = []
        self._running: dict[Any, tuple[_Actor, _Call]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        with self._stack:
            if self._idle and kind is not KeyboardInterrupt:
                closing = [actor.handle.close.remote() for actor in self._idle]
                self._ray.wait(closing, num_returns=len(closing), timeout=_CLOSING_TIME)

    @property
    def busy(self) -> int:
        """Calls in flight."""
        return len(self._running)

    @property
    def full(self) -> bool:
        """Whether `submit` must wait for a `take`."""
        return self._ray is not None and self.busy >= (self._workers or 1)

    def submit(self, key: int, method: str, *arguments: Any) -> None:
        """Call one of the worker's methods. `take` gives its result back with `key`."""
        if self._ray is None:
            self._ray = self._stack.enter_context(ray_session(self._address, self._workers))
            cores = int(self._ray.cluster_resources().get("CPU", 1))
            self._workers = self._workers or cores
            self._actor_class = self._ray.remote(num_cpus=1)(self._worker)
        self._start(_Call(key=key, method=method, arguments=arguments))

    def take(self) -> tuple[int, Parcel | Crash]:
        """Wait for any call to end."""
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
