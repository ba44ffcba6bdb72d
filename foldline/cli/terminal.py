"""Printing text that may hold names from the user's files, and ending a long command in good order."""

import shlex
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from time import monotonic

import typer
from rich.columns import Columns
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar

from foldline.amounts import duration
from foldline.reporter import Reporter, printable
from foldline.settings import Progress

_LOG_INTERVAL = 10.0  # s
_AT_ONCE = 1.0  # s within which a first count is of work that an earlier command did
_TELLING = 0.1  # Of a stage
_names_next = ContextVar("names_next", default=True)


def say(text: str, *, err: bool = False) -> None:
    """Print lines to stdout, which is for results, or to stderr."""
    typer.echo("\n".join(map(printable, text.split("\n"))), err=err)


def say_next(*words: object) -> None:
    """End a command by naming the one that usually follows."""
    if _names_next.get():
        say(f"Next     {shlex.join(['foldline', *map(str, words)])}")


@contextmanager
def without_next() -> Iterator[None]:
    """For a command that runs others, and so knows what follows each."""
    token = _names_next.set(False)
    try:
        yield
    finally:
        _names_next.reset(token)


class TerminalReporter(Reporter):
    """The reporter that every command uses."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

    def note(self, text: str) -> None:
        self._console.print(f"Note: {printable(text)}")

    @contextmanager
    def stage(self, name: str) -> Iterator[Progress]:
        count = _Count()
        with (self._bar if self._console.is_interactive else self._log)(name, count):
            yield count.update

    def _bar(self, name: str, count: "_Count") -> Live:
        def drawn() -> Columns:
            return Columns([f"{name:<19}", ProgressBar(count.total or None, count.done, 30), str(count)])

        return Live(console=self._console, get_renderable=drawn)

    @contextmanager
    def _log(self, name: str, count: "_Count") -> Iterator[None]:
        """A line now and then, even while nothing advances, and one at the end."""
        ended = threading.Event()

        def tick() -> None:
            while not ended.wait(_LOG_INTERVAL):
                self._console.print(f"{name}: {count}")

        (ticker := threading.Thread(target=tick, daemon=True)).start()
        try:
            yield
        finally:
            ended.set()
            ticker.join()
        if count.done >= count.total > 0:
            self._console.print(f"{name}: {count}")


class _Count:
    """How far a stage is. Work ends in batches, so the time left is from the mean speed.

    The wait for the first result includes starting up. It is left out once there is enough else to go by.
    Until then a long stage gets no estimate, since that wait would multiply into hours.
    """

    def __init__(self) -> None:
        self.done = self.total = 0
        self._began, self._first, self._waited = monotonic(), 0, 0.0

    def update(self, done: int, total: int) -> None:
        if not self.done:
            self._first, self._waited = done, monotonic() - self._began
        self.done, self.total = done, total

    def __str__(self) -> str:
        elapsed = monotonic() - self._began
        text = (f"{self.done}/{self.total} in " if self.total else "") + f"{elapsed:.0f} s"
        made, taken = self.done - self._first, elapsed - self._waited
        if self._waited > _AT_ONCE and (not made or taken < self._waited / 2):
            made, taken = self.done * (self.done >= _TELLING * self.total), elapsed
        if made > 0 and self.done < self.total:
            text += f", about {duration(max(taken * (self.total - self.done) / made, 1))} left"
        return text


@contextmanager
def interruptible(advice: str) -> Iterator[None]:
    """Take SIGTERM as Ctrl-C, and exit as a shell expects: with 130, or 143."""
    received = [signal.SIGINT.value]

    def terminate(number: int, frame: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, terminate))
        try:
            yield
        except KeyboardInterrupt:
            say(f"Interrupted. {advice}", err=True)
            raise typer.Exit(128 + received[-1]) from None
