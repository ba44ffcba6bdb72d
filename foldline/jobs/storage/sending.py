"""Writing to a store in an order that leaves nothing half-written that counts, wherever it is cut off."""

import json
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from foldline import manifest
from foldline.errors import BadInput, FellShort
from foldline.jobs.storage.bucket import Bucket, Stamp
from foldline.jobs.storage.lease import Lease
from foldline.jobs.storage.pieces import UNFINISHED, is_hidden, local_files, seal_of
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

    def put_file(self, source: Path | bytes, name: str) -> None:
        """On a thread, where Ctrl-C cannot cut it short."""
        self.transfers.add(name, partial(self._put, name, source))
        self.transfers.finish()

    def put_folder(self, folder: Path, prefix: str, before: Mapping[str, Stamp]) -> None:
        """Make a stored folder like `folder`, which may be missing. `before` is what that held when the two
        were last alike. A file that anyone else has stored there is left alone.
        """
        files = local_files(folder)
        new, gone = {name for name in files if files[name] != before.get(name)}, before.keys() - files.keys()
        seal = set(filter(None, [seal_of({*files, *before})]))
        new |= seal & files.keys()
        self._put(prefix + UNFINISHED, json.dumps(sorted(new | gone)).encode())
        for name in seal & before.keys():
            self.delete(f"{prefix}{name}")
        for name in gone:
            self.transfers.add(prefix + name, partial(self.delete, prefix + name))
        last = new & {manifest.FILE}  # A file that is stored after it may be somebody's edit.
        for batch in (new - last - seal, last, new & seal):
            for name in batch:
                self.transfers.add(prefix + name, partial(self._put, prefix + name, folder / name))
            self.transfers.finish()
        self.delete(prefix + UNFINISHED)

    def delete_folder(self, prefix: str) -> None:
        """Remove an attempt or an episode. It stops counting before anything else in it goes."""
        self.transfers.finish()
        names = {name.removeprefix(prefix) for name in self._bucket.files(prefix)}
        for name in sorted(names, key=lambda name: name != seal_of(names)):
            if not is_hidden(name):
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
