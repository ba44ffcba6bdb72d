"""Taking a folder for one job's work."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from foldline import atomic
from foldline.errors import BadInput

_LOCK = ".lock"


def is_free(folder: Path) -> bool:
    """Whether it is missing, or holds nothing but clutter, a lock and unfinished writes."""
    if not folder.exists():
        return True
    ignored = {*atomic.CLUTTER, _LOCK}
    return folder.is_dir() and all(p.name in ignored or atomic.is_partial(p) for p in folder.iterdir())


@contextmanager
def locked(folder: Path, known_as: Path) -> Iterator[None]:
    """Make `folder` if need be, and keep other jobs out. A refusal names `known_as`."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK, blocking=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise BadInput(f"{known_as}: another job is at work here. Wait for it, or stop it.") from error
    try:
        yield
    finally:
        lock.release()
