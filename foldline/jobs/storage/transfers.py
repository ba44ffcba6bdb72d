"""Transfers that go on beside a job, a bounded number at a time."""

from collections.abc import Callable, Hashable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from types import TracebackType
from typing import Self

_THREADS = 16
MOST_WAITING = 64


class Transfers:
    """`add` waits while too many are unfinished, so a slow store slows the job down and nothing piles up."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_THREADS)
        self._unfinished: dict[Hashable, Future[None]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        try:
            if kind is None:
                self.finish()
        finally:
            self._threads.shutdown(cancel_futures=True)

    def add(self, key: Hashable, transfer: Callable[[], None], after: Hashable = None) -> None:
        """Start it once any other with `key` or `after` has succeeded. An earlier failure is raised here."""
        self._drain_to(MOST_WAITING - 1)
        earlier = [self._unfinished[one] for one in (key, after) if one in self._unfinished]

        def in_turn() -> None:
            for one in earlier:  # Threads take transfers in order, so these have at least begun.
                one.result()
            transfer()

        self._unfinished[key] = self._threads.submit(in_turn)

    def finish(self) -> None:
        """Wait for all of them."""
        self._drain_to(0)

    def _drain_to(self, count: int) -> None:
        while True:
            for key in [key for key, one in self._unfinished.items() if one.done()]:
                self._unfinished[key].result()  # A failure stays, so that nothing is built on it.
                del self._unfinished[key]
            if len(self._unfinished) <= count:
                return
            wait(self._unfinished.values(), return_when=FIRST_COMPLETED)
