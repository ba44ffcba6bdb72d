"""The real frames that set the look. They are all that a `vace` model folder holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image, ImageOps

from foldline import atomic
from foldline.craft.matching import match_cameras, short_name
from foldline.craft.vace.canvas import Picture
from foldline.datasets.files import read_record
from foldline.errors import BadInput
from foldline.settings import Settings

FORMAT_VERSION = 1
CARD = "references.json"

_FORMATS = ("PNG", "JPEG", "WEBP", "BMP", "TIFF")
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
        if folder.is_file() or any(
            p.name != CARD and not p.match("reference-*.png") for p in folder.glob("*")
        ):
            raise BadInput(f"{folder} holds something other than reference frames. Choose a new folder.")
        cameras = {source: tuple(pictures) for source, pictures in self.moments.items()}
        with atomic.new_folder(folder) as scratch:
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
        by_name = {short_name(stem).lower(): file for stem, file in files.items()}
        missing = [short_name(key) for key in cameras if short_name(key).lower() not in by_name]
        if missing or not files:
            raise BadInput(
                f"{path}: craft.vace.reference needs a picture named after each camera. "
                f"Add {', '.join(f'{name}.png' for name in missing) or 'them'}, or name one picture for all."
            )
        return cls({path.name: {key: _read(by_name[short_name(key).lower()]) for key in cameras or files}})


def picture_files(path: Path) -> list[Path]:
    """The pictures in a folder, without what a file manager leaves there, or else the one file."""
    if not path.is_dir():
        return [path]
    return [p for p in sorted(path.iterdir()) if p.suffix.lower() in _SUFFIXES and not p.name.startswith(".")]


def _read(path: Path) -> Picture:
    """RGB and upright, whatever a camera or an editor saved. What is transparent becomes white."""
    try:
        with Image.open(path, formats=_FORMATS) as stored:
            picture = ImageOps.exif_transpose(stored)
            if picture.mode.startswith("I"):  # Pillow would clip 16 bits, and not scale them.
                picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
            picture = picture.convert("RGBA")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        cause = "this cannot be read as a picture" if path.exists() else "there is no such picture"
        raise BadInput(f"{path}: {cause}. Give a PNG or JPEG file as the reference frame.") from error
    picture.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    white = Image.new("RGBA", picture.size, "white")
    return np.array(Image.alpha_composite(white, picture).convert("RGB"))
