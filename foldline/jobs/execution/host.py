"""The Ray actor that runs calls. It tells a machine's faults from a call's."""

import shutil
import socket
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from foldline import __version__, atomic
from foldline.errors import BadInput

_LEAST_ROOM = 16 * 2**20  # Bytes


@dataclass(frozen=True, kw_only=True)
class Greeting:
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


class Resident:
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
    first_limits: Mapping[Callable[..., Any], float] = field(default_factory=dict)
    """s for which a call of these functions may run, until one has ended."""


def one_line(error: BaseException) -> str:
    """An error's kind and the start of its text."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:400]}"


class Host:
    """Errors come back as values, since not every library's exceptions survive the journey."""

    def __init__(self, hooks: Hooks) -> None:
        hooks.start()
        self._hooks, self._resident = hooks, None

    def greet(self) -> Greeting:
        """Say where it is."""
        import ray

        node = ray.get_runtime_context().get_node_id()
        return Greeting(node=node, hostname=socket.gethostname(), version=__version__)

    def call(
        self,
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
        at: int | None,
        install: Callable[[], None] | None,
    ) -> Any:
        """The function's result, or a `Failure`. Argument `at` is a `Resident`, or None for the last."""
        if at is not None:
            self._resident = arguments[at] or self._resident
            arguments = (*arguments[:at], self._resident, *arguments[at + 1 :])
        if install:
            install()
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
