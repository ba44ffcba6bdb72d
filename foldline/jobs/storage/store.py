"""What a run asks of the place that it is kept in."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


class Store:
    """A folder on this machine. It is its own working copy, so there is nothing to move."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def name_of(self, path: Path) -> str:
        """Where a user finds what is at `path` in the working copy."""
        return str(path)

    def names(self) -> set[str]:
        """What is at the top of the run."""
        return {path.name for path in self.folder.iterdir()} if self.folder.is_dir() else set()

    def is_file(self) -> bool:
        """Whether a file is where the run should be."""
        return self.folder.exists() and not self.folder.is_dir()

    def fetch(self, parts: Iterable[str] | None = None) -> None:
        """Bring the working copy's top-level files, and these folders or else all, up to date."""

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keep other machines' jobs out. `keep`, `discard` and `sync` need this."""
        yield

    def keep(self, folder: Path, after: Path | None = None) -> None:
        """Start storing an attempt or an episode. It will not count before `after` does."""

    def discard(self, folder: Path) -> None:
        """Remove the stored form of an attempt or an episode."""

    def sync(self) -> None:
        """Wait for every `keep`, and store whatever else has changed. No writer may be at work."""
