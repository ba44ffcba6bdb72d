"""Making a working copy say what the store says."""

import json
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from foldline import atomic
from foldline.errors import BadInput
from foldline.jobs.storage.bucket import Bucket, Stamp
from foldline.jobs.storage.pieces import (
    NUMBERED,
    UNFINISHED,
    Files,
    by_piece,
    is_hidden,
    is_whole,
    local_files,
)
from foldline.jobs.storage.transfers import Transfers


def fetch(bucket: Bucket, folder: Path, parts: Iterable[str] | None) -> list[str]:
    """Copy the top-level files and these folders, or all. Gives the stored files that do not count.

    What the copy has and the store has not is deleted. Nothing is copied from a place that is not a run.
    """
    top = {name: stamp for name, stamp in bucket.top().items() if not is_hidden(name)}
    top = top if top.get("run.json") else {}
    atomic.sweep(folder)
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
