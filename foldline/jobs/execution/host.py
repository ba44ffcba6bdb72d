"""The Ray actor around a worker. It remembers the job, and tells a machine's faults from a call's."""

import shutil
import socket
import tempfile
from dataclasses import dataclass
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


def one_line(error: BaseException) -> str:
    """An error's kind and the start of its text."""
    return f"{type(error).__name__}: {' '.join(str(error).split())[:400]}"


class Host:
    """Errors come back as values, since not every library's exceptions survive the journey."""

    def __init__(self, worker: type) -> None:
        self._worker, self._job = worker(), None

    def greet(self) -> Greeting:
        """Say where it is."""
        import ray

        node = ray.get_runtime_context().get_node_id()
        return Greeting(node=node, hostname=socket.gethostname(), version=__version__)

    def call(self, method: str, arguments: tuple[Any, ...], job_at: int | None, arms: Any) -> Any:
        """The result of one of the worker's methods, or a `Failure`.

        The argument at `job_at` is a job, or None for the last one. `arms` are for `catalog.carry`.
        """
        if job_at is not None:
            self._job = arguments[job_at] or self._job
            arguments = (*arguments[:job_at], self._job, *arguments[job_at + 1 :])
        if arms:
            from foldline.sim1.rigs.catalog import carry

            carry(arms)
        try:
            # A write to a mapped file on a full disk kills the process, so the next try looks first.
            return _no_room() or getattr(self._worker, method)(*arguments)
        except Exception as error:
            if full := _no_room(atomic.is_out_of_room(error)):
                return full
            if isinstance(error, BadInput):
                return Failure(blame="input", error=str(error))
            return Failure(blame="call", error=one_line(error))

    def close(self) -> Any:
        """What the worker's own gives."""
        return self._worker.close()


def _no_room(certain: bool = False) -> Failure | None:
    try:
        folder = tempfile.gettempdir()
    except FileNotFoundError:  # It found no folder that it could write to.
        folder, certain = "its temporary folder", True
    if certain or shutil.disk_usage(folder).free < _LEAST_ROOM:
        return Failure(blame="machine", error=f"{socket.gethostname()} has no space left in {folder}")
    return None
