"""Writing to a store in an order that leaves nothing half-written that counts, wherever it is cut off."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from foldline.errors import BadInput, FellShort
from foldline.jobs.runs.claiming import CLAIM
from foldline.jobs.storage.bucket import Bucket
from foldline.jobs.storage.lease import Lease
from foldline.jobs.storage.pieces import UNFINISHED, local_files, seal_of
from foldline.jobs.storage.transfers import Transfers

PAUSES = (1.0, 4.0, 15.0)  # s before each further try of a write


class Sender:
    """It stops as soon as `lease` is lost. A `prefix` is empty, or a folder's name with a slash after it."""

    def __init__(self, bucket: Bucket, lease: Lease, transfers: Transfers) -> None:
        self._bucket, self._lease, self.transfers = bucket, lease, transfers

    def start_numbered(self, folder: Path, prefix: str, after: Path | None) -> None:
        """Begin to send an attempt or an episode that the store lacks."""

        def send() -> None:
            files = local_files(folder)
            for name in sorted(files, key=lambda name: name == seal_of(files)):
                self._put(prefix + name, folder / name)

        self.transfers.add(folder, send, after)

    def put_file(self, path: Path, name: str) -> None:
        """On a thread, where Ctrl-C cannot cut it short."""
        self.transfers.add(name, partial(self._put, name, path))
        self.transfers.finish()

    def put_folder(self, folder: Path, prefix: str) -> None:
        """Replace a stored folder."""
        files, stored = local_files(folder), self._names(prefix)
        seal = seal_of(files)
        self._put(prefix + UNFINISHED, b"This folder is being written.\n")
        if seal in stored:
            self.delete(f"{prefix}{seal}")
        for name in stored - files.keys():
            self.transfers.add(prefix + name, partial(self.delete, prefix + name))
        for batch in (files.keys() - {seal}, files.keys() & {seal}):
            for name in batch:
                self.transfers.add(
                    f"{prefix}{name}", partial(self._put, f"{prefix}{name}", folder / str(name))
                )
            self.transfers.finish()
        self.delete(prefix + UNFINISHED)

    def delete_folder(self, prefix: str) -> None:
        """Remove one. It stops counting before anything else in it goes."""
        self.transfers.finish()
        names = self._names(prefix)
        if names and prefix.count("/") == 1:
            self._put(prefix + UNFINISHED, b"This folder is being removed.\n")
        for name in (*sorted(names, key=lambda name: name != seal_of(names)), UNFINISHED):
            self.delete(prefix + name)

    def delete(self, name: str) -> None:
        """Remove a file."""
        self._write(partial(self._bucket.delete, name))

    def _put(self, name: str, source: Path | bytes) -> None:
        self._write(partial(self._bucket.put, name, source))

    def _write(self, write: Callable[[], None]) -> None:
        """The claim was written, so a failure now is the store's bad moment and not the user's mistake."""
        for pause in (*PAUSES, None):
            try:
                self._lease.check()
                write()
                return
            except BadInput as error:
                if pause is None:
                    raise FellShort(
                        f"{error} What was stored is kept: run the same command again."
                    ) from error
                time.sleep(pause)

    def _names(self, prefix: str) -> set[str]:
        names = {name.removeprefix(prefix) for name in self._bucket.files(prefix)}
        return {name for name in names if name != UNFINISHED and not name.startswith(CLAIM)}
