"""A folder of tracks, split into those that a material is fitted to and those that score it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from foldline.datasets import Track, read_track
from foldline.errors import BadInput

SCORING_SHARE = 0.25
_SCORING_FOLDERS = {"eval", "test", "val", "validation"}


@dataclass(frozen=True, kw_only=True)
class Clips:
    """Tracks of one object."""

    fitting: tuple[Track, ...]
    scoring: tuple[Track, ...]
    notes: tuple[str, ...] = ()

    @property
    def kind(self) -> str:
        """`rope` or `cloth`."""
        return self.fitting[0].kind


def track_files(folder: Path) -> list[Path]:
    """The `.npz` files in and below `folder`, less hidden ones and the dumps that a replay leaves."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() == ".npz"
        and not path.name.endswith(".dump.npz")
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
    )


def open_clips(folder: Path, seed: int = 0) -> Clips:
    """Tracks in a subfolder named eval, test or val only score. With none, a quarter are drawn for that."""
    if not (files := track_files(folder) if folder.is_dir() else []):
        raise BadInput(f"{folder}: this is not a folder of tracks. Give one that holds .npz files.")
    tracks, notes, first_with = {}, [], dict[bytes, Path]()
    set_apart = {
        path for path in files if {p.lower() for p in path.relative_to(folder).parts} & _SCORING_FOLDERS
    }
    for path in sorted(files, key=lambda path: path not in set_apart):
        track = read_track(path)
        if not track.measured:
            notes.append(f"{path} is left out: no free point is seen after its first two frames.")
        elif (twin := first_with.setdefault(hashlib.sha256(track.points.tobytes()).digest(), path)) != path:
            notes.append(f"{path} is left out: it is a copy of {twin}, and one could score the other's fit.")
        else:
            tracks[path] = track
    tracks = dict(sorted(tracks.items()))
    if not tracks:
        raise BadInput(
            f"{folder}: no free point is seen after the first two frames, so there is nothing to fit."
        )
    first, *others = tracks.values()
    for other in others:
        if other.kind != first.kind:
            raise BadInput(
                f"{other.name} is of {other.kind}, but {first.name} is of {first.kind}. Fit each apart."
            )

    scoring = set_apart & tracks.keys()
    if len(scoring) in (0, len(tracks)):
        paths, count = list(tracks), min(int(np.ceil(SCORING_SHARE * len(tracks))), len(tracks) - 1)
        scoring = {paths[k] for k in np.random.default_rng(seed).permutation(len(paths))[:count]}
    if not scoring:
        notes.append("There is one clip, so none is set aside, and the error says nothing of other motions.")
    return Clips(
        fitting=tuple(track for path, track in tracks.items() if path not in scoring),
        scoring=tuple(track for path, track in tracks.items() if path in scoring),
        notes=tuple(notes),
    )
