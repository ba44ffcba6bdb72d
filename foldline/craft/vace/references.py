"""The real frames that set the look. They are all that a `vace` model folder holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from foldline.craft.backend import TrainingSet
from foldline.craft.cameras import match_cameras
from foldline.craft.model_folder import check_model_place
from foldline.craft.vace.canvas import Picture, resized
from foldline.datasets.cameras import camera_name
from foldline.datasets.video.pictures import read_picture
from foldline.errors import BadInput
from foldline.settings import Progress, Settings
from foldline.storage import manifest
from foldline.storage.files import read_record

FORMAT_VERSION = 1
CARD = "references.json"

_SUFFIXES = {".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff"}
_LONGEST_SIDE = 1920


MOMENTS = 4
"""How many are kept, each from another episode. A clip draws one."""
_EPISODES = 12
_ROWS = 6  # Tried in each episode
_DARK, _BRIGHT = 16, 250  # Grey levels
_MOST_CLIPPED = 0.9
_ODD = 2.0  # Times the usual distance from the median picture


class _Card(Settings):
    format_version: int
    moments: dict[str, tuple[str, ...]]
    """By where it came from, the cameras of `reference-M-0.png`, `reference-M-1.png` and so on."""


@dataclass(frozen=True, eq=False)
class References:
    """By where it came from, each camera's picture of one moment. There may be none."""

    moments: Mapping[str, Mapping[str, Picture]]

    def draw(self, cameras: Sequence[str], rng: np.random.Generator) -> tuple[str, dict[str, Picture]]:
        """One moment's source, and its picture for each of `cameras`."""
        if not self.moments:
            return "", {}
        source, pictures = list(self.moments.items())[rng.integers(len(self.moments))]
        return source, {key: pictures[like] for key, like in match_cameras(cameras, list(pictures)).items()}

    def save(self, folder: Path) -> None:
        """Write `folder`, which must be new, empty, or an earlier one of these."""
        check_model_place(
            folder,
            "reference frames",
            lambda names: all(fnmatch(n, "reference-*.png") for n in names - {CARD}),
        )
        cameras = {source: tuple(pictures) for source, pictures in self.moments.items()}
        with manifest.new_folder(folder) as scratch:
            card = _Card(format_version=FORMAT_VERSION, moments=cameras)
            (scratch / CARD).write_text(card.model_dump_json(indent=2) + "\n", encoding="utf-8")
            for moment, pictures in enumerate(self.moments.values()):
                for camera, picture in enumerate(pictures.values()):
                    Image.fromarray(picture).save(scratch / f"reference-{moment}-{camera}.png")

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Read what `save` wrote."""
        card = read_record(_Card, folder / CARD, "model", FORMAT_VERSION, "Make its folder again.")
        return cls(
            {
                source: {key: _read(folder / f"reference-{moment}-{n}.png") for n, key in enumerate(keys)}
                for moment, (source, keys) in enumerate(card.moments.items())
                if keys
            }
        )

    @classmethod
    def given(cls, path: Path, cameras: Sequence[str]) -> Self:
        """A user's picture for every camera, or their folder with a picture named after each."""
        if not path.is_dir():
            return cls({path.name: dict.fromkeys(cameras or [path.stem], _read(path))})
        files = {file.stem: file for file in picture_files(path)}
        by_name = {camera_name(stem).lower(): file for stem, file in files.items()}
        missing = [camera_name(key) for key in cameras if camera_name(key).lower() not in by_name]
        if missing or not files:
            raise BadInput(
                f"{path}: craft.vace.reference needs a picture named after each camera. "
                f"Add {', '.join(f'{name}.png' for name in missing) or 'them'}, or name one picture for all."
            )
        return cls({path.name: {key: _read(by_name[camera_name(key).lower()]) for key in cameras or files}})


def picture_files(path: Path) -> list[Path]:
    """The pictures in a folder, without what a file manager leaves there, or else the one file."""
    if not path.is_dir():
        return [path]
    return [p for p in sorted(path.iterdir()) if p.suffix.lower() in _SUFFIXES and not p.name.startswith(".")]


def _read(path: Path) -> Picture:
    return np.array(read_picture(path, _LONGEST_SIDE, also=("BMP", "TIFF"), behind=255))


def choose_references(training_set: TrainingSet, progress: Progress | None = None) -> References:
    """Sharp, ordinary moments at which a hand holds the object, seen by every camera at once."""
    episodes = training_set.episodes
    seen = [sum(key in episode.videos for key in training_set.cameras) for episode in episodes]
    whole = [number for number, count in enumerate(seen) if count == max(seen) > 0]
    cameras = [key for key in training_set.cameras if whole and key in episodes[whole[0]].videos]
    whole = [number for number in whole if all(key in episodes[number].videos for key in cameras)]
    tried = sorted(np.random.default_rng(training_set.seed).permutation(whole)[:_EPISODES].tolist())

    places, measures = [], []
    for done, number in enumerate(tried, 1):
        rows = _rows(len(episodes[number]), training_set.holding[number] if training_set.holding else None)
        views = [[_measure(frame) for frame in episodes[number].videos[key].read(rows)] for key in cameras]
        places += [(number, row) for row in rows]
        measures += list(zip(*views, strict=True))
        if progress:
            progress(done, len(tried))
    if not any(sharpness for moment in measures for sharpness, _ in moment):
        raise BadInput(
            "The reference has no frame that is lit and shows something. Set craft.vace.reference to a "
            "picture, or craft.vace.use_reference to false."
        )

    sharp = np.array([[sharpness for sharpness, _ in moment] for moment in measures])
    small = np.array([[thumbnail for _, thumbnail in moment] for moment in measures], np.float32)
    working = sharp.any(axis=0)  # A camera that was always black takes after the others.
    sharp, small = sharp[:, working], small[:, working]
    # A person reaching in, or a light switched off, puts a picture far from the rest.
    distance = np.abs(small - np.median(small, axis=0)).mean(axis=(1, 2, 3, 4))
    ordinary = sharp.all(axis=1) & (distance <= _ODD * np.median(distance) + 1)
    score = (sharp / sharp.max(axis=0)).mean(axis=1)

    best: dict[int, int] = {}
    for index in np.argsort(-score, kind="stable"):
        if (ordinary[index] or not ordinary.any()) and len(best) < MOMENTS:
            best.setdefault(*places[index])
    kept = [cameras[number] for number in np.flatnonzero(working)]
    return References(
        {
            f"episode {episodes[number].name}, frame {row}": {
                key: episodes[number].videos[key].read([row])[0] for key in kept
            }
            for number, row in best.items()
        }
    )


def _rows(length: int, holding: NDArray[np.bool_] | None) -> list[int]:
    """Spread over the time that a hand holds on, or over the middle of the episode if that is not known."""
    rows = np.arange(length // 4, length - length // 4)
    if holding is not None and holding.any():
        rows = np.flatnonzero(holding)
    return np.unique(rows[((np.arange(_ROWS) + 0.5) / _ROWS * len(rows)).astype(int)]).tolist()


def _measure(frame: Picture) -> tuple[float, Picture]:
    """Sharpness, which is 0 for a black or a burnt-out frame, and a thumbnail."""
    grey = cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    lit = ((grey < _DARK) | (grey > _BRIGHT)).mean() < _MOST_CLIPPED
    return float(cv2.Laplacian(grey, cv2.CV_32F).std()) if lit else 0.0, resized(frame, 12, 16)
