"""The folders of single attempts and episodes: finding those that are broken, and removing one."""

import re
from pathlib import Path

from foldline import atomic, manifest
from foldline.jobs.storage.pieces import is_numbered
from foldline.jobs.storage.store import Store

_OWN_FILE = re.compile(
    r"(attempt|episode|gate|crash)\.json|(states|dump|motion|side|colours)\.npz|camera-\d+\.mp4|dropped\.png"
)


def broken_pieces(*folders: Path) -> list[Path]:
    """A power cut can leave empty files, and a copy of a stored run can hold a piece without its record."""
    broken = []
    for piece in (path for folder in folders for path in folder.glob("*/") if is_numbered(path.name)):
        sizes = {name: (piece / name).stat().st_size for name in own_files(piece)}
        sealed = "-dropped" in piece.name or {"attempt.json", "episode.json"} & sizes.keys()
        if not (sealed and all(sizes.values())):
            _refuse_added_files(piece)
            broken.append(piece)
    return broken


def remove_piece(piece: Path, store: Store) -> None:
    """Delete one that is to be made again, here and in its store."""
    _refuse_added_files(piece)
    store.discard(piece)
    atomic.remove(piece)


def own_files(piece: Path) -> list[str]:
    """The names of its files that Foldline writes."""
    return [path.name for path in piece.iterdir() if _OWN_FILE.fullmatch(path.name)]


def _refuse_added_files(piece: Path) -> None:
    manifest.refuse(piece, [name for name in manifest.names_in(piece) if not _OWN_FILE.fullmatch(name)])
