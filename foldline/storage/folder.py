"""A dataset's folder, on this machine or elsewhere. Readers reach files only through it."""

import os
import re
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

from foldline.errors import BadInput

_DOWNLOADS_AT_ONCE = 8


# People link these to a larger disk or to a cache. Metadata may name a camera's folder or change a path
# template, but it cannot aim them at a file that is not named as an episode's files are.
_USUAL = re.compile(
    r"""(data|videos?|images|meta/episodes)(/[^/]+){0,3}
        /((episode|ep|file|chunk|frame)[_-]?)?\d+\.(parquet|mp4|png|jpe?g)
    | (meta|calibration|instructions)(/[^/]+){0,3}\.(jsonl?|parquet)
    | side/episode_\d+\.npz
    | (data/)?[^/]+\.(hdf5|h5)
    | aloha\.toml | run\.json | ((data/)?episode|(expanded_)?instruction)[^/]*\.(json|txt)""",
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True, slots=True)
class File(ABC):
    """A file that exists, and may not have been fetched."""

    name: str
    """What messages call it."""
    size: int

    @abstractmethod
    def fetch(self) -> Path:
        """All of it on this machine, from the cache if it is there."""

    @abstractmethod
    def open(self) -> BinaryIO:
        """For reading parts of it, without fetching the rest."""


class Folder(ABC):
    """Paths are relative to it, with forward slashes. Letter case is forgiven, as Windows forgives it."""

    remote = True

    def __init__(self, name: str) -> None:
        self.name = name
        self.notes: list[str] = []
        """Warnings about the folder itself."""
        self._spellings: dict[str, dict[str, str]] = {}

    @abstractmethod
    def children(self, relative: str = "") -> list[str]:
        """The names in a folder, which need not exist."""

    @abstractmethod
    def _file(self, relative: str) -> File | None:
        """The file that is spelled exactly so."""

    def shown(self, relative: str) -> str:
        """What messages call a path."""
        return f"{self.name}/{relative}"

    def find(self, path: str, named_in: str = "") -> File | None:
        """The file at a path from the metadata in the file `named_in`, or None if it is missing."""
        relative = contained(path, named_in or self.name)
        if found := self._file(relative):
            return found
        respelled = self._respelled(relative)
        return self._file(respelled) if respelled and respelled != relative else None

    def glob(self, pattern: str) -> list[str]:
        """The paths that match a lower-case pattern. Hidden files, which macOS scatters, never do."""
        paths = [""]
        for part in pattern.split("/"):
            paths = [
                f"{path}/{name}".lstrip("/")
                for path in paths
                for name in sorted(self.children(path))
                if fnmatchcase(name.lower(), part) and not name.startswith(".")
            ]
        return paths

    def prefetch(self, files: Iterable[File]) -> None:
        """Fetch several files at once, because they are all about to be read."""
        if self.remote:
            pool = ThreadPoolExecutor(_DOWNLOADS_AT_ONCE)
            try:
                list(pool.map(lambda file: file.fetch(), dict.fromkeys(files)))
            finally:
                pool.shutdown(cancel_futures=True)

    def _respelled(self, relative: str) -> str | None:
        found = ""
        for part in relative.split("/"):
            if found not in self._spellings:
                names = self.children(found)
                self._spellings[found] = {name.lower(): name for name in names} | {n: n for n in names}
            spellings = self._spellings[found]
            if not (name := spellings.get(part) or spellings.get(part.lower())):
                return None
            found = f"{found}/{name}".lstrip("/")
        return found


def contained(path: str, named_in: str) -> str:
    """`path` with forward slashes, unless it is absolute or climbs."""
    parsed = PureWindowsPath(path)  # Splits at both kinds of slash, and knows drives.
    if parsed.anchor or ".." in parsed.parts or "\0" in path:
        raise BadInput(
            f"{named_in}: the path '{path[:200]}' leads outside the dataset's folder. "
            "Make its paths and camera names relative to the folder, without '..'."
        )
    return "/".join(parsed.parts)


@contextmanager
def fetched(file: File, episode: object = None) -> Iterator[Path]:
    """Yield a file's path here. Errors in the block name the file as the user knows it, and the episode."""
    path = None
    try:
        path = file.fetch()
        yield path
    except BadInput as error:
        text = str(error).replace(str(path), file.name) if path else str(error)
        raise type(error)(text if episode is None else f"{text} It holds episode {episode}.") from error


def cache_folder() -> Path:
    """Where fetched files are kept, apart from the Hub's, which has a cache of its own."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "foldline", "datasets")


@dataclass(frozen=True, kw_only=True, slots=True)
class LocalFile(File):
    """Its name is its path."""

    def fetch(self) -> Path:
        return Path(self.name)

    def open(self) -> BinaryIO:
        return self.fetch().open("rb")


class LocalFolder(Folder):
    """A symbolic link may leave the folder only at a usual place, or for the Hub cache's blobs."""

    remote = False

    def __init__(self, root: Path) -> None:
        super().__init__(str(root.absolute()))
        real = Path(os.path.realpath(root))
        self._allowed = tuple(str(folder).rstrip(os.sep) + os.sep for folder in (real, *_blob_stores(real)))

    def children(self, relative: str = "") -> list[str]:
        try:
            return [child.name for child in Path(self.name, relative).iterdir()]
        except PermissionError:
            raise
        except (OSError, UnicodeError):
            return []

    def _file(self, relative: str) -> File | None:
        try:
            status = (path := Path(self.name, relative)).stat()
        except PermissionError:
            raise
        except (OSError, UnicodeError):  # It is missing, or no file could have such a name.
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        inside = ((real := os.path.realpath(path)) + os.sep).startswith(self._allowed)
        if not inside and not _USUAL.fullmatch(relative):
            raise BadInput(
                f"{path}: a symbolic link leads from here to {real}, outside the dataset's folder. Put the "
                "files themselves in the folder, as `cp -rL` does, or hard links to them."
            )
        return LocalFile(name=str(path), size=status.st_size)


def _blob_stores(folder: Path) -> list[Path]:
    """In CACHE/datasets--OWNER--NAME/snapshots/COMMIT, files are links to the dataset's or cache's blobs."""
    for parent in folder.parents:
        if parent.name == "snapshots" and parent.parent.name.startswith("datasets--"):
            return [parent.parent / "blobs", parent.parent.parent / "blobs"]
    return []
