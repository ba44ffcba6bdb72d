"""Files below one root of a pyarrow filesystem. Names are relative, with forward slashes."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from pyarrow import ArrowException, fs

from foldline.storage import atomic
from foldline.storage.uris import storage_error

# In these a file appears whole when it is closed, and a folder need not be made.
_OBJECT_STORES = ("s3", "gcs")
_BLOCK = 8 * 2**20


class Stamp(NamedTuple):
    """Enough to tell that a file has changed."""

    size: int
    mtime_ns: int
    """By the store's clock."""


class Bucket:
    """`name` is how messages refer to it."""

    def __init__(self, filesystem: Any, root: str, name: str) -> None:
        self._filesystem, self._root, self.name = filesystem, root, name

    def is_file(self) -> bool:
        """Whether the root itself is one."""
        with self._explained():
            return bool(self._filesystem.get_file_info(self._root).is_file)

    def top(self, folder: str = "") -> dict[str, Stamp | None]:
        """What is directly below the root, or one of its folders, with None for a folder."""
        return self._list(folder, recursive=False)

    def files(self, folder: str) -> dict[str, Stamp]:
        """All that are in a folder or below it."""
        return {name: stamp for name, stamp in self._list(folder, recursive=True).items() if stamp}

    def put(self, name: str, source: Path | bytes) -> None:
        """Write a file, whole or not at all."""
        path = scratch = f"{self._root}/{name}"
        with self._explained():
            if self._filesystem.type_name not in _OBJECT_STORES:
                parent = path.rpartition("/")[0]
                self._filesystem.create_dir(parent)
                scratch = f"{parent}/{atomic.MARK}{uuid.uuid4().hex[:8]}"
            # Closing commits whatever was written, so a small file is read before the stream is opened.
            if isinstance(source, Path) and source.stat().st_size <= _BLOCK:
                source = source.read_bytes()
            with self._filesystem.open_output_stream(scratch, compression=None) as stream:
                if isinstance(source, bytes):
                    stream.write(source)
                else:
                    with source.open("rb") as file:
                        shutil.copyfileobj(file, stream, _BLOCK)
            if scratch != path:
                self._filesystem.move(scratch, path)

    def get(self, name: str, target: Path) -> None:
        """Read a file into `target`."""
        target.parent.mkdir(parents=True, exist_ok=True)
        with (
            self._explained(),
            self._filesystem.open_input_stream(f"{self._root}/{name}", compression=None) as stream,
            target.open("wb") as file,
        ):
            shutil.copyfileobj(stream, file, _BLOCK)

    def open(self, name: str) -> Any:
        """A file of which any part can be read."""
        with self._explained():
            return self._filesystem.open_input_file(f"{self._root}/{name}")

    def read(self, name: str) -> bytes:
        """A small file's contents."""
        with (
            self._explained(),
            self._filesystem.open_input_stream(f"{self._root}/{name}", compression=None) as stream,
        ):
            return bytes(stream.read())

    def delete(self, name: str) -> None:
        """Remove a file, if it is there."""
        with self._explained(), suppress(FileNotFoundError):
            self._filesystem.delete_file(f"{self._root}/{name}")

    def _list(self, folder: str, recursive: bool) -> dict[str, Stamp | None]:
        path = f"{self._root}/{folder}".rstrip("/")
        with self._explained():
            entries = self._filesystem.get_file_info(
                fs.FileSelector(path, allow_not_found=True, recursive=recursive)
            )
        found = {
            entry.path.removeprefix(f"{self._root}/"): Stamp(entry.size, entry.mtime_ns or 0)
            if entry.is_file
            else None
            for entry in entries
        }
        # An object's key may be any text, and these would lead out of the working copy.
        return {name: stamp for name, stamp in found.items() if not {"", ".", ".."} & set(name.split("/"))}

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ArrowException) as error:
            if isinstance(error, OSError) and (error.filename or atomic.is_out_of_room(error)):
                raise  # It is this machine's own disk.
            raise storage_error(self.name, error) from error
