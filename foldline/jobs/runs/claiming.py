"""Taking a folder for one job's work."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from foldline import manifest
from foldline.errors import BadInput

_LOCK = ".lock"
CLAIM = ".claim-"
"""How the name of a job's claim on an object store begins."""


def is_free(folder: Path) -> bool:
    """Whether it is missing, or holds nothing but clutter, a lock and unfinished writes."""
    if not folder.exists():
        return True
    return folder.is_dir() and are_nothing(path.name for path in folder.iterdir())


def are_nothing(names: Iterable[str]) -> bool:
    """Whether a folder with these entries is as good as empty."""
    return all(not manifest.counts(name) or name.startswith(CLAIM) for name in names)


def another_job(place: Path | str) -> BadInput:
    """The refusal of a second job."""
    return BadInput(f"{place}: another job is at work here. Wait for it, or stop it.")


@contextmanager
def locked(folder: Path, known_as: Path) -> Iterator[None]:
    """Make `folder` if need be, and keep other jobs out. A refusal names `known_as`."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise another_job(known_as) from error
    try:
        yield
    finally:
        lock.release()
