"""Telling work that always crashes, which is set aside, from a machine on which everything does."""

from collections.abc import Callable

from foldline.cluster.pool import GO_ON
from foldline.errors import FellShort

# So many in a row stop the job: before any success, and after one. Calls in flight are allowed on top.
CRASHES, LATER_CRASHES = 3, 10


class Crashes:
    """One stage's. A crash is recorded only once it is known not to be one of a streak that stops the job."""

    def __init__(self, what: str) -> None:
        self._what, self._successes, self._widest = what, 0, 0
        self._streak: list[Callable[[], None]] = []

    def succeeded_earlier(self, count: int = 1) -> None:
        """Count work that an earlier job finished. It says nothing of how the machine is now."""
        self._successes += count

    def succeeded(self) -> None:
        """Count a call that ended well."""
        self._successes += 1
        self.settle()

    def add(self, set_aside: Callable[[], None], error: str | Exception, in_flight: int) -> None:
        """Count a call that failed on every try. If that is one too many, raise `error` or say it."""
        self._streak.append(set_aside)
        self._widest = max(self._widest, in_flight)  # Crashes are slow, so they tend to end together.
        allowed = LATER_CRASHES + self._successes // 100 if self._successes else CRASHES
        if (count := len(self._streak)) >= allowed + self._widest:
            if isinstance(error, Exception):
                raise error
            raise FellShort(f"{count} {self._what} in a row crashed on every try ({error}). {GO_ON}")

    def settle(self) -> None:
        """Record the crashes so far, as when the stage has ended."""
        while self._streak:
            self._streak.pop(0)()
