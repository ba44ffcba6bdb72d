"""A stored run as pieces that count whole or not at all, though a store commits only one file at a time.

A piece is an attempt, an episode, or any other folder at the top of the run. An attempt or an episode counts
once its record is there, which is written last. Any other folder counts unless it holds `UNFINISHED`, which
lists the files that were being written or removed.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

from foldline.storage import atomic, manifest
from foldline.storage.bucket import Stamp

NUMBERED = ("attempts", "episodes")
UNFINISHED = f"{atomic.MARK}upload"

# A piece's seal is the first of these that it has. The last is how any LeRobot reader knows a dataset.
_SEALS = ("attempt.json", "episode.json", "crash.json", "gate.json", "meta/info.json")

Files = dict[str, Stamp]
"""By name within a piece."""


def by_piece(files: Mapping[str, Stamp]) -> dict[str, Files]:
    """Group a run's files."""
    pieces: dict[str, Files] = defaultdict(dict)
    for name, stamp in files.items():
        parts = name.split("/")
        if len(parts) > (depth := 2 if parts[0] in NUMBERED else 1):
            pieces["/".join(parts[:depth])]["/".join(parts[depth:])] = stamp
    return pieces


def seal_of(names: Collection[str]) -> str | None:
    """Which of a piece's files is written last and removed first."""
    return next((name for name in _SEALS if name in names), None)


def is_numbered(name: str) -> bool:
    """Whether it names the folder of an attempt or an episode."""
    return bool(re.fullmatch(r"\d{6,}(-(plain|restyled|dropped)(-\d+)?)?", name))


def is_whole(piece: str, names: Collection[str]) -> bool:
    """Whether a piece with these files counts."""
    if piece.partition("/")[0] not in NUMBERED or not is_numbered(piece.partition("/")[2]):
        return UNFINISHED not in names
    seal = seal_of(names)
    return seal is not None and (seal != "gate.json" or "-dropped" in piece)


def is_hidden(name: str) -> bool:
    """Whether it is a lock, a claim, a scratch file or clutter, which are not copied."""
    parts = name.split("/")
    return any((part.startswith(".") and part != manifest.FILE) or part in atomic.CLUTTER for part in parts)


def local_files(folder: Path) -> Files:
    """What a piece holds in the working copy."""
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return {name: stamp_of(path) for name, path in paths.items() if not is_hidden(name)}


def stamp_of(path: Path) -> Stamp:
    """A fetched file is given the stored one's time, so the two have the same stamp."""
    status = path.stat()
    return Stamp(status.st_size, status.st_mtime_ns)
