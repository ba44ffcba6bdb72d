"""A folder on a pyarrow filesystem, such as S3. A file is copied into a cache when it is first read."""

import functools
import hashlib
import io
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import BinaryIO
from urllib.parse import unquote

from foldline.errors import BadInput
from foldline.storage.atomic import is_partial, new_file
from foldline.storage.bucket import Bucket
from foldline.storage.folder import File, Folder, cache_folder
from foldline.storage.uris import joined, open_uri

_BLOCK = 2**16  # Bytes a request, when only parts of a file are read


@dataclass(frozen=True, kw_only=True, slots=True)
class UriFile(File):
    """A file as it was when it was listed. One that has changed since is fetched anew."""

    folder: str
    """A URI."""
    relative: str
    changed: int
    """ns."""

    def fetch(self) -> Path:
        if not (path := self._cached()).is_file():
            with new_file(path) as scratch:
                _bucket(self.folder, self.name).get(self.relative, scratch)
                if scratch.stat().st_size != self.size:
                    raise BadInput(f"{self.name}: the file changed while it was being read. Try again.")
            for older in path.parent.iterdir():
                if older != path and not is_partial(older):
                    older.unlink(missing_ok=True)
        return path

    def open(self) -> BinaryIO:
        if (path := self._cached()).is_file():
            return path.open("rb")
        return io.BufferedReader(_bucket(self.folder, self.name).open(self.relative), _BLOCK)

    def _cached(self) -> Path:
        key = hashlib.sha256(joined(self.folder, self.relative).encode()).hexdigest()[:32]
        return cache_folder() / key / f"{self.size}-{self.changed}{PurePosixPath(self.relative).suffix[:16]}"


class UriFolder(Folder):
    """Lists each of its folders once, when a file in it is first looked for."""

    def __init__(self, uri: str) -> None:
        super().__init__(uri.strip().partition("?")[0].rstrip("/"))
        self._uri = uri
        self._listed: dict[str, dict[str, tuple[int, int] | None]] = {}

    def children(self, relative: str = "") -> list[str]:
        return list(self._listing(relative))

    def _file(self, relative: str) -> File | None:
        parent, _, name = relative.rpartition("/")
        if not (stamp := self._listing(parent).get(name)):
            return None
        size, changed = stamp
        return UriFile(
            name=self.shown(relative), size=size, folder=self._uri, relative=relative, changed=changed
        )

    def _listing(self, relative: str) -> dict[str, tuple[int, int] | None]:
        """The size and time of each file, and None for each folder."""
        if relative not in self._listed:
            parent, _, name = relative.rpartition("/")
            if relative and self._listing(parent).get(name, ()) is not None:
                return {}
            found = _bucket(self._uri, self.name).top(relative)
            self._listed[relative] = {path.rpartition("/")[2]: stamp for path, stamp in found.items()}
        return self._listed[relative]


def split_uri(uri: str) -> tuple[str, str]:
    """The URI of the folder that holds something, and its name there."""
    base, mark, query = uri.strip().partition("?")
    parent, _, name = base.rstrip("/").rpartition("/")
    return parent + mark + query, unquote(name)


# Connecting may cost a request, to find a bucket's region.
_connected = functools.lru_cache(maxsize=8)(open_uri)


def _bucket(uri: str, name: str) -> Bucket:
    return Bucket(*_connected(uri), name)
