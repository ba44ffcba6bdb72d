"""Ray actors, and the group of them on one kind of device. A call waits in the driver until one is free."""

import math
import shutil
import socket
import tempfile
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from foldline import __version__
from foldline.errors import BadInput, FellShort
from foldline.storage import atomic

_LEAST_ROOM = 16 * 2**20  # Bytes


_STARTS = 4  # Rounds of actors that fail to start, with none alive, before the job gives up
_BACK_OFF, _LONGEST_BACK_OFF = 1.0, 60.0  # s


@dataclass(frozen=True, kw_only=True)
class WorkerInfo:
    """What an actor says once it has started."""

    node: str
    hostname: str
    version: str


@dataclass(frozen=True, kw_only=True)
class Failure:
    """A try that came to nothing."""

    blame: Literal["call", "input", "machine"]
    error: str
    node: str = ""
    """Where the worker died, if it did. The call is not to blame if that node died too."""


class CachedArgument:
    """An argument that is large and the same in many calls. A worker is sent it once, and keeps the last."""

    def installer(self) -> Callable[[], None] | None:
        """Asked on the driver. What it gives is called in the worker, as this arrives."""
        return None


@dataclass(frozen=True, kw_only=True)
class Hooks:
    """What a pool's user has each worker do, apart from its calls."""

    start: Callable[[], object] = tuple
    stop: Callable[[], Mapping[str, float]] = dict
    """Gives the CPU seconds that the worker spent, by kind of work."""
    share: Callable[[str], object] = str
    """Before each call on a worker that shares a device, with its kind."""
    first_limits: Mapping[Callable[..., Any], float] = field(default_factory=dict)
    """s for which a call of these functions may run, until one has ended."""


def one_line(error: BaseException) -> str:
    """An error's kind and the start of its text."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:400]}"


class Worker:
    """Errors come back as values, since not every library's exceptions survive the journey."""

    def __init__(self, hooks: Hooks, shared: str) -> None:
        hooks.start()
        self._hooks, self._shared, self._resident = hooks, shared, None

    def greet(self) -> WorkerInfo:
        """Say where it is."""
        import ray

        node = ray.get_runtime_context().get_node_id()
        return WorkerInfo(node=node, hostname=socket.gethostname(), version=__version__)

    def call(
        self,
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
        at: int | None,
        install: Callable[[], None] | None,
    ) -> Any:
        """The result, or a `Failure`. Argument `at` is a `CachedArgument`, or None for the last."""
        if at is not None:
            self._resident = arguments[at] or self._resident
            arguments = (*arguments[:at], self._resident, *arguments[at + 1 :])
        if install:
            install()
        if self._shared:
            self._hooks.share(self._shared)
        try:
            # A write to a mapped file on a full disk kills the process, so the next try looks first.
            return _no_room() or function(*arguments)
        except Exception as error:
            if full := _no_room(atomic.is_out_of_room(error)):
                return full
            if isinstance(error, BadInput):
                return Failure(blame="input", error=str(error))
            return Failure(blame="call", error=one_line(error))

    def close(self) -> Mapping[str, float]:
        """What `Hooks.stop` gives."""
        return self._hooks.stop()


def _no_room(certain: bool = False) -> Failure | None:
    try:
        folder = tempfile.gettempdir()
    except FileNotFoundError:  # It found no folder that it could write to.
        folder, certain = "its temporary folder", True
    if certain or shutil.disk_usage(folder).free < _LEAST_ROOM:
        return Failure(blame="machine", error=f"{socket.gethostname()} has no space left in {folder}")
    return None


@dataclass(kw_only=True, eq=False)
class Call:
    """A function with its arguments, and what has come of it so far."""

    key: int
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    failures: list[Failure] = field(default_factory=list)
    began: float = 0.0


@dataclass(kw_only=True, eq=False)
class _Actor:
    handle: Any
    node: str = ""
    resident: CachedArgument | None = None


def actor_class(ray: Any, kind: type, device: str, sharers: int = 0) -> Any:
    """One with a device to itself asks for no core, or earlier ones could keep it off its node."""
    gpus = math.floor(1e4 / max(sharers, 1)) / 1e4 if device == "cuda" else 0
    return ray.remote(num_gpus=gpus, num_cpus=int(device == "cpu" or sharers > 0), enable_task_events=False)(
        kind
    )


class ActorGroup:
    """Up to `limit` actors, started as calls need them, with one call in flight on each."""

    def __init__(self, ray: Any, hooks: Hooks, device: str, sharers: int = 0) -> None:
        """With `sharers`, each has a core, and so many of them use one device."""
        self._ray, self._hooks, self.device, self.sharers, self.limit = ray, hooks, device, sharers, 1
        self._class = actor_class(ray, Worker, device, sharers)
        self.waiting: deque[Call] = deque()
        self._starting: dict[Any, _Actor] = {}
        self._idle: list[_Actor] = []
        self._running: dict[Any, tuple[_Actor, Call]] = {}
        self._failed_starts, self._next_start = 0, 0.0

    @property
    def busy(self) -> int:
        """Calls that are waiting or running."""
        return len(self.waiting) + len(self._running)

    @property
    def has_idle(self) -> bool:
        """Whether an actor is up and has no call."""
        return bool(self._idle)

    @property
    def stalled(self) -> bool:
        """Whether it has calls, and no actor to run them."""
        return bool(self.waiting) and not self._running and not self._idle

    def references(self) -> list[Any]:
        """What to wait for, and give to `collect`."""
        return [*self._starting, *self._running]

    def running(self) -> dict[Any, Call]:
        """By reference."""
        return {reference: call for reference, (_, call) in self._running.items()}

    def dispatch(self) -> None:
        """Give waiting calls to idle actors, and start actors for the rest."""
        while self.waiting and self._idle:
            self._send(self._idle.pop(), self.waiting.popleft())
        wanted = min(len(self.waiting), self.limit - len(self._running)) - len(self._starting)
        for _ in range(wanted if time.monotonic() >= self._next_start else 0):
            self._greet(_Actor(handle=self._class.remote(self._hooks, self.device if self.sharers else "")))

    def collect(self, reference: Any) -> tuple[Call, Any] | None:
        """A call with its result or `Failure`, or None if `reference` was an actor's start."""
        errors = self._ray.exceptions
        if reference in self._starting:
            self._welcome(reference)
            return None
        actor, call = self._running[reference]
        try:
            result = self._ray.get(reference)
        except errors.OutOfDiskError as error:
            result = Failure(blame="machine", error=one_line(error))
        except errors.RayTaskError as error:
            result = Failure(blame="call", error=one_line(error.cause))
        except errors.RayError as error:
            result = Failure(blame="call", error=death(error), node=actor.node)
            while self._idle:  # They may have died with it, which must not cost the call its other tries.
                self._greet(self._idle.pop())
        if isinstance(result, Failure) and result.blame != "input":
            self.abandon(reference)  # It may be unreachable, or in any state.
        else:
            del self._running[reference]
            self._idle.append(actor)
        return call, result

    def abandon(self, reference: Any) -> str:
        """Kill a running call's actor, and give its node."""
        actor, _ = self._running.pop(reference)
        self._ray.kill(actor.handle)
        return actor.node

    def close(self, seconds: float) -> list[Any]:
        """Kill the actors that have no call, and give what their workers say on closing."""
        said, closing = [], [actor.handle.close.remote() for actor in self._idle]
        for closed in (
            self._ray.wait(closing, num_returns=len(closing), timeout=seconds)[0] if closing else ()
        ):
            with suppress(self._ray.exceptions.RayError):
                said.append(self._ray.get(closed))
        for actor in (*self._idle, *self._starting.values()):
            self._ray.kill(actor.handle)
        self._idle, self._starting = [], {}
        return said

    def _greet(self, actor: _Actor) -> None:
        self._starting[actor.handle.greet.remote()] = actor

    def _welcome(self, reference: Any) -> None:
        actor = self._starting.pop(reference)
        try:
            worker_info: WorkerInfo = self._ray.get(reference)
        except self._ray.exceptions.RayError as error:
            self._ray.kill(actor.handle)
            if not actor.node and time.monotonic() >= self._next_start:
                self._note_failed_start(error)
            return
        if worker_info.version != __version__:
            raise BadInput(
                f"The node {worker_info.hostname} has Foldline {worker_info.version}, and this machine has "
                f"{__version__}. Install the same release on every node."
            )
        actor.node, self._failed_starts = worker_info.node, 0
        self._idle.append(actor)

    def _note_failed_start(self, error: Exception) -> None:
        self._failed_starts += 1
        self._next_start = time.monotonic() + min(_BACK_OFF * 2**self._failed_starts / 2, _LONGEST_BACK_OFF)
        if self._failed_starts >= _STARTS and self.stalled:
            cause = str(error).strip().rpartition("\n")[2][:300]
            raise FellShort(
                f"No worker can be started ({cause}). Every node needs Foldline {__version__} and room on "
                "its disk. Mend that, and run the same command again."
            )

    def _send(self, actor: _Actor, call: Call) -> None:
        at = next((at for at, one in enumerate(call.arguments) if isinstance(one, CachedArgument)), None)
        arguments, install = list(call.arguments), None
        if at is not None and arguments[at] is actor.resident:
            arguments[at] = None
        elif at is not None:
            actor.resident, install = arguments[at], arguments[at].installer()
        call.began = time.monotonic()
        self._running[actor.handle.call.remote(call.function, tuple(arguments), at, install)] = actor, call


def death(error: BaseException) -> str:
    """Ray's own text runs to a page of ids and guesses."""
    memory = "memory" in type(error).__name__.lower()
    return f"its worker {'ran out of memory' if memory else 'died'} ({type(error).__name__})"
