"""Uploads and downloads, in an order that leaves nothing half-written that counts."""

import json
import os
import time
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import TracebackType
from typing import Self

from foldline.errors import BadInput, FellShort
from foldline.storage import atomic, manifest
from foldline.storage.bucket import Bucket, Stamp
from foldline.storage.layout import (
    NUMBERED,
    UNFINISHED,
    Files,
    by_piece,
    is_hidden,
    is_whole,
    local_files,
    seal_of,
)
from foldline.storage.lease import Lease

_THREADS = 16
MOST_WAITING = 64


PAUSES = (1.0, 4.0, 15.0)  # s before each further try of a write


class Transfers:
    """`add` waits while too many are unfinished, so a slow store slows the job down and nothing piles up."""

    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(_THREADS)
        self._unfinished: dict[Hashable, Future[None]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        try:
            if kind is None:
                self.finish()
        finally:
            self._threads.shutdown(cancel_futures=True)

    def add(self, key: Hashable, transfer: Callable[[], None], after: Hashable = None) -> None:
        """Start it once any other with `key` or `after` has succeeded. An earlier failure is raised here."""
        self._drain_to(MOST_WAITING - 1)
        earlier = [self._unfinished[one] for one in (key, after) if one in self._unfinished]

        def in_turn() -> None:
            for one in earlier:  # Threads take transfers in order, so these have at least begun.
                one.result()
            transfer()

        self._unfinished[key] = self._threads.submit(in_turn)

    def finish(self) -> None:
        """Wait for all of them."""
        self._drain_to(0)

    def _drain_to(self, count: int) -> None:
        while True:
            for key in [key for key, one in self._unfinished.items() if one.done()]:
                self._unfinished[key].result()  # A failure stays, so that nothing is built on it.
                del self._unfinished[key]
            if len(self._unfinished) <= count:
                return
            wait(self._unfinished.values(), return_when=FIRST_COMPLETED)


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


def fetch(bucket: Bucket, folder: Path, parts: Iterable[str] | None) -> list[str]:
    """Copy the top-level files and these folders, or all. Gives the stored files that do not count.

    What the copy has and the store has not is deleted. Nothing is copied from a place that is not a run.
    """
    top = {name: stamp for name, stamp in bucket.top().items() if not is_hidden(name)}
    top = top if top.get("run.json") else {}
    for path in list(folder.glob("*")):
        if path.name not in top and not is_hidden(path.name):
            atomic.remove(path)
    parts = [name for name, stamp in top.items() if not stamp] if parts is None else parts
    unfinished: list[str] = []
    with Transfers() as transfers:
        for name, stamp in top.items():
            if stamp:
                transfers.add(name, partial(_fetch_file, bucket, folder, name, stamp))
        for part in (part for part in parts if top.get(part.partition("/")[0], True) is None):
            whole = {}
            for piece, files in by_piece(bucket.files(part)).items():
                if is_whole(piece, files):
                    whole[piece] = {name: stamp for name, stamp in files.items() if not is_hidden(name)}
                else:
                    unfinished += [f"{piece}/{name}" for name in cut_off(bucket, f"{piece}/", files)]
            for path in list((folder / part).glob("*")) if part in NUMBERED else [folder / part]:
                if path.relative_to(folder).as_posix() not in whole:
                    atomic.remove(path)
            for piece, files in whole.items():
                if local_files(folder / piece) == files:
                    continue
                if part.partition("/")[0] in NUMBERED:
                    transfers.add(piece, partial(_fetch_numbered, bucket, folder, piece, files))
                else:
                    _fetch_folder(bucket, folder, piece, files)
    return unfinished


def cut_off(bucket: Bucket, prefix: str, names: Collection[str]) -> list[str]:
    """Those of a stored folder's files that an unfinished upload was writing, and last the mark of it."""
    listed = set(names)
    if UNFINISHED in names:
        with suppress(ValueError):  # A mark that lists nothing is of the whole folder.
            listed &= set(json.loads(bucket.read(prefix + UNFINISHED)))
    return [*sorted(name for name in listed if not is_hidden(name)), *{UNFINISHED}.intersection(names)]


def _fetch_file(bucket: Bucket, folder: Path, name: str, stamp: Stamp) -> None:
    """The records are always read again, since a store's times may be in whole seconds."""
    path = folder / name
    if (
        path.suffix in (".json", ".toml", ".sha256")
        or not path.exists()
        or path.stat().st_mtime_ns != stamp.mtime_ns
    ):
        with atomic.new_file(path) as scratch:
            _get(bucket, name, scratch, stamp)


def _fetch_numbered(bucket: Bucket, folder: Path, piece: str, files: Files) -> None:
    with atomic.new_folder(folder / piece) as scratch:
        for name, stamp in files.items():
            _get(bucket, f"{piece}/{name}", scratch / name, stamp)


def _fetch_folder(bucket: Bucket, folder: Path, piece: str, files: Files) -> None:
    before = bucket.files(piece)
    with atomic.new_folder(folder / piece) as scratch:
        with Transfers() as transfers:
            for name, stamp in files.items():
                transfers.add(name, partial(_get, bucket, f"{piece}/{name}", scratch / name, stamp))
        listed = by_piece(before)[piece]
        if bucket.files(piece) != before or not is_whole(piece, listed) or files.items() - listed.items():
            raise BadInput(f"{bucket.name}/{piece}: a job is writing this now. Try again when it has ended.")


def _get(bucket: Bucket, name: str, target: Path, stamp: Stamp) -> None:
    bucket.get(name, target)
    os.utime(target, ns=(stamp.mtime_ns, stamp.mtime_ns))
