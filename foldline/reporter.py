"""How a job says what it is doing."""

from collections.abc import Iterator
from contextlib import contextmanager

from foldline.settings import Progress


def printable(text: str) -> str:
    """Control characters spelled out: names come from users' files, and must not steer a terminal."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


class Reporter:
    """Says nothing. The command line's subclass draws progress bars."""

    def note(self, text: str) -> None:
        """A guess, a repair or a warning."""

    @contextmanager
    def stage(self, name: str) -> Iterator[Progress]:
        """Yield the callback for a stage's progress."""
        yield lambda done, total: None
