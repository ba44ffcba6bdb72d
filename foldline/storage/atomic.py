"""Writing files and folders so that a reader sees the whole of one or none of it."""

import errno
import glob
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from foldline.errors import BadInput

MARK = ".partial-"
"""How the name of anything unfinished begins."""

CLUTTER = {".DS_Store", "Thumbs.db", "desktop.ini"}
"""What file managers leave in a folder."""


def _scratch_name(path: Path) -> Path:
    return path.with_name(f"{MARK}{uuid.uuid4().hex[:8]}-{path.name}")


@contextmanager
def new_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which replaces `path` if the block ends without error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = _scratch_name(path)
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield an empty scratch folder, which replaces `path` if the block ends without error."""
    scratch, previous = _scratch_name(path), _scratch_name(path)
    scratch.mkdir(parents=True)
    try:
        yield scratch
        if path.exists():
            path.rename(previous)
        scratch.rename(path)
    finally:
        if previous.exists() and not path.exists():  # It was stopped between the two renames.
            previous.rename(path)
        shutil.rmtree(scratch, ignore_errors=True)
        shutil.rmtree(previous, ignore_errors=True)


@contextmanager
def sole_new_folder(path: Path) -> Iterator[Path]:
    """`new_folder` for long work. It refuses a second writer, and deletes what a killed one left."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = path.with_name(f"{MARK}{path.name}.lock")
    with exclusive(file, path):
        try:
            for leftover in path.parent.glob(f"{MARK}{'?' * 8}-{glob.escape(path.name)}/"):
                shutil.rmtree(leftover)
            with new_folder(path) as scratch:
                yield scratch
        finally:
            file.unlink(missing_ok=True)


def another_job(place: Path | str) -> BadInput:
    """The refusal of a second job."""
    return BadInput(f"{place}: another job is at work here. Wait for it, or stop it.")


@contextmanager
def exclusive(file: Path, known_as: Path | str) -> Iterator[None]:
    """Hold a lock file, which a killed process lets go. A refusal names `known_as`."""
    lock = FileLock(file, blocking=False)
    try:
        lock.acquire()
    except Timeout as error:
        raise another_job(known_as) from error
    try:
        yield
    finally:
        lock.release()


def write_text(path: Path, text: str) -> None:
    """Replace a UTF-8 text file."""
    with new_file(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there. A folder is never left with only some of its files."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path.rename(_scratch_name(path)))
    else:
        path.unlink(missing_ok=True)


def is_out_of_room(error: BaseException) -> bool:
    """Whether a write failed because the disk, or the user's share of it, is full."""
    return getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)


def is_partial(path: Path) -> bool:
    """Whether `path` is a writer's scratch file or folder."""
    return path.name.startswith(MARK)


def sweep(folder: Path) -> None:
    """Delete what killed writers left in `folder`. No writer may be at work there."""
    for leftover in folder.glob(f"{MARK}*"):
        if leftover.is_dir():
            shutil.rmtree(leftover)
        else:
            leftover.unlink()
