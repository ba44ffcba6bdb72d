"""Printing text that may hold names from the user's files, and ending a long command in good order."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import typer
from rich import progress as bars
from rich.console import Console

from foldline.reporter import Reporter
from foldline.settings import Progress

_LOG_INTERVAL = 20.0  # s


def printable(text: str) -> str:
    """`text` with its control characters spelled out, so that it cannot steer the terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def say(text: str, *, err: bool = False) -> None:
    """Print lines to stdout, which is for results, or to stderr."""
    typer.echo("\n".join(map(printable, text.split("\n"))), err=err)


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
        with bars.Progress(f"{name:<19}", *columns, bars.TimeRemainingColumn(), console=self._console) as bar:
            task = bar.add_task(name, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total or None)

    @contextmanager
    def _log(self, name: str) -> Iterator[Progress]:
        began = shown = time.monotonic()
        finished = False

        def progress(done: int, total: int) -> None:
            nonlocal shown, finished
            if not finished and (done == total or time.monotonic() - shown > _LOG_INTERVAL):
                shown, finished = time.monotonic(), done == total
                self._console.print(f"{name}: {done}/{total} in {shown - began:.0f} s")

        yield progress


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
