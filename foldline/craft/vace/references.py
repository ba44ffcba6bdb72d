"""The real frames that set the look. They are all that a `vace` model folder holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image

from foldline import manifest
from foldline.craft.matching import match_cameras
from foldline.craft.model_folder import check_model_place
from foldline.craft.vace.canvas import Picture
from foldline.datasets.camera_names import camera_name
from foldline.datasets.files import read_record
from foldline.datasets.video.picture_files import read_picture
from foldline.errors import BadInput
from foldline.settings import Settings

FORMAT_VERSION = 1
CARD = "references.json"

_SUFFIXES = {".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff"}
_LONGEST_SIDE = 1920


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
