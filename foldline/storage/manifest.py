"""Checksums of the files that Foldline wrote in a folder. It replaces or removes no others.

The manifest is in the format of `sha256sum`. While a file is being replaced it has two lines, one for its old
contents and one for its new, so a job that is killed then still knows the file as its own.
"""

import functools
import hashlib
import itertools
import os
import shutil
import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from foldline.errors import BadInput
from foldline.storage import atomic

FILE = ".foldline.sha256"
EARLIER = "earlier"
"""Where output that has no manifest is kept before it is replaced, since nothing says if it was edited."""

Checksums = dict[str, set[str]]
"""By a file's path from the folder, with forward slashes."""

_IGNORED = {*atomic.CLUTTER, "__pycache__", ".lock", FILE}
_LARGE = 2**20  # Bytes
_MOST_NAMED = 3
_writing = threading.Lock()


def check_files(folder: Path, names: Iterable[str], known_as: object = None) -> None:
    """Refuse if one of these files exists and is not as Foldline wrote it.

    A folder with no manifest passes. The caller must know it for Foldline's by its records.
    """
    if (folder / FILE).exists():
        refuse(known_as or folder, changed(folder, names))


def check_folder(folder: Path, known_as: object = None) -> None:
    """`check_files` for everything in a folder that is to be replaced whole."""
    check_files(folder, names_in(folder), known_as)


def changed(folder: Path, names: Iterable[str]) -> list[str]:
    """Those of `names` that exist, and that the manifest lacks or has with other contents."""
    known = read(folder)

    def is_as_written(path: Path, sums: set[str] | None) -> bool:
        # A power cut can leave a file empty, and then there is nothing to lose.
        is_ours = sums is not None and path.is_file() and not path.is_symlink()
        return is_ours and (not path.stat().st_size or checksum(path) in (sums or ()))

    present = (name for name in names if os.path.lexists(folder / name))
    return [name for name in present if not is_as_written(folder / name, known.get(name))]


def refuse(folder: object, names: Collection[str]) -> None:
    """The one error for files that are the user's, if there are any."""
    if names:
        more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
        raise BadInput(
            f"{folder}: going on would lose files that were added or changed since Foldline wrote here: "
            f"{', '.join(sorted(names)[:_MOST_NAMED])}{more}. Move them elsewhere, or choose another folder."
        )


def adopt(folder: Path, names: Iterable[str]) -> None:
    """Start the manifest of a folder that has none. Those of `names` that exist are copied to `earlier/`."""
    if not (folder / FILE).exists():
        present, copies = [name for name in names if (folder / name).is_file()], _unused(folder / EARLIER)
        for name in present:
            (copies / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(folder / name, copies / name)
        _write(folder, {name: {checksum(folder / name)} for name in present})


@contextmanager
def new_files(folder: Path, remove: Iterable[str] = ()) -> Iterator[Path]:
    """Yield a scratch folder, whose files go into `folder` if the block ends without error.

    Those of `remove` that the block does not write are deleted. Other files in `folder` are left alone.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=atomic.MARK, dir=folder) as name:
        yield (scratch := Path(name))
        new = {name: {checksum(scratch / name)} for name in names_in(scratch)}
        stale = {name for name in remove if name not in new}
        with _writing:
            refuse(folder, changed(folder, [*new, *stale]))
            known = read(folder)
            _write(folder, known | {name: sums | known.get(name, set()) for name, sums in new.items()})
            for name in new:
                (scratch / name).replace(folder / name)
            for name in stale:
                (folder / name).unlink(missing_ok=True)
            _write(folder, {name: sums for name, sums in (known | new).items() if name not in stale})


def write_text(path: Path, text: str) -> None:
    """`new_files` for one UTF-8 text file."""
    with new_files(path.parent) as scratch:
        (scratch / path.name).write_text(text, encoding="utf-8")


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty scratch folder, which replaces `folder` if the block ends without error."""
    check_folder(folder)
    with atomic.sole_new_folder(folder.resolve()) as scratch:
        yield scratch
        record(scratch)
        release(folder)


def record(folder: Path) -> None:
    """Write the manifest of a folder that Foldline has just made."""
    _write(folder, {name: {checksum(folder / name)} for name in names_in(folder)})


def release(folder: Path) -> None:
    """The last step before a folder is replaced. One with no manifest is renamed to `NAME.earlier`."""
    check_folder(folder)
    if not (folder / FILE).exists() and any(names_in(folder)):
        whole = folder.resolve()
        whole.rename(_unused(whole.with_name(f"{whole.name}.{EARLIER}")))


def names_in(folder: Path) -> Iterator[str]:
    """Every file and link below a folder, but for clutter and unfinished writes."""
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if counts(name)]
        links = [name for name in folders if Path(parent, name).is_symlink()]
        for name in (*filter(counts, files), *links):
            yield Path(parent, name).relative_to(folder).as_posix()


def counts(name: str) -> bool:
    """Whether a file of this name, or path, could be worth keeping."""
    return not any(part in _IGNORED or part.startswith(atomic.MARK) for part in name.split("/"))


def read(folder: Path) -> Checksums:
    """Empty if there is no manifest. A damaged line vouches for no file."""
    known: Checksums = {}
    if (folder / FILE).is_file():
        with (folder / FILE).open(encoding="utf-8", errors="surrogateescape") as lines:
            for line in lines:
                digest, _, name = line.rstrip("\n").partition("  ")
                known.setdefault(name, set()).add(digest)
    return known


def checksum(path: Path) -> str:
    """A large file is read once, however often it is checked or hard-linked."""
    status = path.stat()
    if status.st_size < _LARGE:
        return hashlib.sha256(path.read_bytes()).hexdigest()
    slot = _slot(status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    if not slot:
        with path.open("rb") as file:
            slot.append(hashlib.file_digest(file, "sha256").hexdigest())
    return slot[0]


@functools.lru_cache(maxsize=65_536)
def _slot(*revision: int) -> list[str]:
    return []


def _write(folder: Path, known: Mapping[str, set[str]]) -> None:
    lines = (f"{digest}  {name}\n" for name in sorted(known) for digest in sorted(known[name]))
    with atomic.new_file(folder / FILE) as scratch:
        scratch.write_text("".join(lines), encoding="utf-8", errors="surrogateescape", newline="\n")


def _unused(path: Path) -> Path:
    numbered = (path.with_name(f"{path.name}-{number}") for number in itertools.count(2))
    return next(one for one in itertools.chain([path], numbered) if not os.path.lexists(one))
