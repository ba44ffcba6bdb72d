"""Printing text that may hold names from the user's files, and ending a long command in good order."""

import shlex
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

import typer
from rich import progress as bars
from rich.console import Console

from foldline.reporter import Reporter
from foldline.settings import Progress

_LOG_INTERVAL = 10.0  # s
_SPEED_PERIOD = 300.0  # s over which the time left is estimated. One step can take a minute.
_names_next = ContextVar("names_next", default=True)


def printable(text: str) -> str:
    """`text` with its control characters spelled out, so that it cannot steer the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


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
        with self._bar(name) if self._console.is_interactive else self._log(name) as progress:
            yield progress

    @contextmanager
    def _bar(self, name: str) -> Iterator[Progress]:
        columns = (bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeElapsedColumn())
        with bars.Progress(
            f"{name:<19}",
            *columns,
            bars.TimeRemainingColumn(),
            console=self._console,
            speed_estimate_period=_SPEED_PERIOD,
        ) as bar:
            task = bar.add_task(name, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total or None)

    @contextmanager
    def _log(self, name: str) -> Iterator[Progress]:
        """A line now and then, even while nothing advances, and one at the end."""
        bar, ended = bars.Progress(disable=True, speed_estimate_period=_SPEED_PERIOD), threading.Event()
        bar.add_task(name, total=None)
        (task,) = bar.tasks

        def show() -> None:
            count = f"{task.completed:.0f}/{task.total:.0f} in " if task.total else ""
            left = f", about {_rounded(task.time_remaining)} left" if task.time_remaining else ""
            self._console.print(f"{name}: {count}{task.elapsed:.0f} s{left}")

        def tick() -> None:
            while not ended.wait(_LOG_INTERVAL):
                show()

        (ticker := threading.Thread(target=tick, daemon=True)).start()
        try:
            yield lambda done, total: bar.update(task.id, completed=done, total=total or None)
        finally:
            ended.set()
            ticker.join()
        if task.finished:
            show()


def _rounded(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"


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
