"""A folder of small records, each named by a hash of all that it depends on.

Nothing here may fail a comparison. A record is renamed into place whole and carries a checksum, so two
processes need no lock, and a damaged one is a miss.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from foldline.storage.atomic import new_file

FORMAT_VERSION = 1
"""Part of every key, so that a release never meets another's records."""
_MOST_BYTES, _BLOCK = 512 << 20, 4096


def digest(*parts: bytes | str) -> str:
    """A hash in which the places where the parts divide count too."""
    hashed = hashlib.sha256()
    for part in parts:
        raw = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        hashed.update(len(raw).to_bytes(8) + raw)
    return hashed.hexdigest()


def cache_folder() -> Path | None:
    """Beside the kernels, unless `FOLDLINE_DESCRIPTOR_CACHE` says where. None for a user with no home."""
    with suppress(RuntimeError):
        if named := os.environ.get("FOLDLINE_DESCRIPTOR_CACHE"):
            return Path(named).expanduser()
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "foldline", "descriptors")
    return None


class Cache:
    """JSON records by key."""

    def __init__(self, folder: Path, most_bytes: int = _MOST_BYTES) -> None:
        self._folder, self._most_bytes, self._written = folder, most_bytes, False
        self._failure: OSError | None = None

    def get(self, key: str) -> Any:
        """The record, or None."""
        path = self._path(key)
        try:
            checksum, _, body = path.read_bytes().partition(b"\n")
        except OSError:
            return None
        if checksum != digest(path.name, body).encode():
            return None
        with suppress(OSError):
            os.utime(path)  # Those unused for longest go first.
        return json.loads(body)

    def put(self, key: str, record: Any) -> None:
        """Keep a record, if the disk will have it."""
        if self._failure:
            return
        path, body = self._path(key), json.dumps(record, separators=(",", ":")).encode()
        try:
            with new_file(path) as scratch:
                scratch.write_bytes(digest(path.name, body).encode() + b"\n" + body)
            self._written = True
        except OSError as error:
            self._failure = error

    def close(self) -> list[str]:
        """Trim the folder to its size, and return a note if it could not be written."""
        if self._written:
            self._trim()
        if not self._failure:
            return []
        return [
            f"Descriptors could not be cached in {self._folder} ({self._failure.strerror}), which only costs "
            "time. Set FOLDLINE_DESCRIPTOR_CACHE to another folder."
        ]

    def _path(self, key: str) -> Path:
        name = digest(str(FORMAT_VERSION), key)
        return self._folder / name[:2] / f"{name[2:]}.descriptors"

    def _trim(self) -> None:
        found = []
        # Only its own files, and what a killed writer left of one: the folder may be shared with others.
        for path in self._folder.glob("??/*.descriptors"):
            with suppress(OSError):
                status = path.stat()
                found.append((status.st_mtime_ns, -(-status.st_size // _BLOCK) * _BLOCK, path))
        total = 0
        for _, size, path in sorted(found, reverse=True):
            total += size
            if total > self._most_bytes:
                with suppress(OSError):
                    path.unlink()
