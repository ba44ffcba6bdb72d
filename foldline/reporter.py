"""How a job says what it is doing."""

from collections.abc import Iterator
from contextlib import contextmanager

from foldline.settings import Progress


class Reporter:
    """Says nothing. The command line's subclass draws progress bars."""

    def note(self, text: str) -> None:
        """A guess, a repair or a warning."""

    @contextmanager
    def stage(self, name: str) -> Iterator[Progress]:
        """Yield the callback for a stage's progress."""
        yield lambda done, total: None
