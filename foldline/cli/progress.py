"""Progress on stderr: bars on a terminal, and an occasional line in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from foldline.cli.terminal import printable
from foldline.jobs.reporter import Reporter
from foldline.settings import Progress

_LOG_INTERVAL = 20.0  # s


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
