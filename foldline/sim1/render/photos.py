"""A user's photos: reading those that a recipe names, and carrying them with a job.

A job takes the reduced pictures to every worker, and a stored look holds only a digest of each. A process
can look up any photo that it has read or been sent, so a look works wherever its job is.
"""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.datasets.video.pictures import read_picture
from foldline.errors import BadInput
from foldline.settings import Settings
from foldline.sim1.render.look_settings import LookSettings

_by_digest: dict[str, bytes] = {}


MOST_PHOTOS = 200
"""For each surface. They all travel with each piece of a job's work."""

_LONGEST, _QUALITY = 2048, 92  # Pixels, as the largest texture has
_MANY, _LONGEST_OF_MANY = 8, 704  # Photos, and pixels. These fit a texture of 512.
_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp"}
_OTHER_PICTURES = {".heic", ".heif", ".avif", ".tif", ".tiff", ".bmp", ".gif", ".dng"}


@dataclass(frozen=True)
class Photo:
    """One picture, upright and reduced."""

    name: str
    digest: str
    """Of the file that it was read from."""
    jpeg: bytes

    def __post_init__(self) -> None:
        _by_digest[self.digest] = self.jpeg

    def pixels(self) -> NDArray[np.uint8]:
        """[H, W, 3] sRGB."""
        return _decoded(self.jpeg)

    def __reduce__(self) -> tuple[Any, ...]:
        return Photo, (self.name, self.digest, self.jpeg)  # So that it is looked up where it arrives, too.


@dataclass(frozen=True, kw_only=True)
class PhotoSet:
    """The photos that a recipe's `[look]` names, under the same keys."""

    fabric_photos: Sequence[Photo] = ()
    table_photos: Sequence[Photo] = ()
    background_photos: Sequence[Photo] = ()
    back_photos: Sequence[Photo] = ()
    surround_photos: Sequence[Photo] = ()

    def fingerprints(self) -> dict[str, str]:
        """By recipe key. They change with a photo's contents, and not with its name or its place."""
        return {
            f"look.{key}": hashlib.sha256(" ".join(photo.digest for photo in photos).encode()).hexdigest()
            for key, photos in vars(self).items()
            if photos
        }


class SurfacePhoto(Settings):
    """The photo that one surface shows."""

    name: str
    digest: str
    size: float | None = None
    """m across the photo. None stretches it over the surface."""

    def pixels(self) -> NDArray[np.uint8]:
        """[H, W, 3] sRGB."""
        return _decoded(self.jpeg())

    def jpeg(self) -> bytes:
        """That of the `Photo` with its digest."""
        if self.digest not in _by_digest:
            raise BadInput(
                f"{self.name}: this attempt was drawn with a photo that the recipe's [look] no longer names. "
                "Put that photo back, or start a new run."
            )
        return _by_digest[self.digest]


def _decoded(jpeg: bytes) -> NDArray[np.uint8]:
    return np.asarray(cv2.imdecode(np.frombuffer(jpeg, np.uint8), cv2.IMREAD_COLOR), np.uint8)[
        ..., ::-1
    ].copy()


def read_photo_set(look: LookSettings) -> tuple[PhotoSet, list[str]]:
    """The photos that `look` names, and a sentence for any pictures that are left out."""
    notes: list[str] = []
    photos = {key: _read_all(f"look.{key}", getattr(look, key), notes) for key in vars(PhotoSet())}
    if look.back_photos and not look.fabric_photos:
        notes.append("look.back_photos is not used. Give the cloth's front too, in look.fabric_photos.")
    return PhotoSet(**photos), notes


def _read_all(key: str, sources: Sequence[str], notes: list[str]) -> tuple[Photo, ...]:
    named = [Path(source) for source in sources]
    files = {source: _files(key, source) for source in named}
    every = list(dict.fromkeys(path for paths in files.values() for path in paths))
    if len(every) > MOST_PHOTOS:
        notes.append(f"{key} names {len(every)} photos. {MOST_PHOTOS} are used, spread evenly through them.")
        every = [every[k * len(every) // MOST_PHOTOS] for k in range(MOST_PHOTOS)]
    photos, faults = {}, []
    for path in every:
        try:
            photo = read_photo(path, _LONGEST if len(every) <= _MANY else _LONGEST_OF_MANY)
            photos[photo.digest] = photo
        except BadInput as error:
            if path in named:
                raise BadInput(f"{key}: {error}") from error
            faults.append(str(error))
    if faults and not photos:
        raise BadInput(f"{key}: {faults[0]}")
    if faults:
        notes.append(f"{key}: {len(faults)} of {len(every)} pictures cannot be used. {faults[0]}")
    # In this order, renaming or moving the files changes no attempt's look.
    return tuple(photos[digest] for digest in sorted(photos))


def _files(key: str, source: Path) -> list[Path]:
    if source.is_file():
        return [source]
    if not source.is_dir():
        raise BadInput(f"{key}: {source} does not exist. Give a photo, or a folder of them.")
    found = [
        path
        for path in sorted(source.rglob("*"))
        if path.suffix.lower() in _SUFFIXES | _OTHER_PICTURES
        and path.is_file()
        and not any(part.startswith((".", "__MACOSX", "@eaDir")) for part in path.relative_to(source).parts)
    ]
    if not found:
        raise BadInput(f"{key}: {source} holds no photos. Put JPEG, PNG or WebP files in it.")
    return found


def read_photo(path: Path, longest: int = _LONGEST, quality: int = _QUALITY) -> Photo:
    """Upright, opaque, in 8-bit sRGB, and by default no larger than a texture needs."""
    image = read_picture(path, longest)
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=quality, subsampling=0)
    name = path.name.encode(errors="replace").decode()  # A name in another encoding cannot go into JSON.
    # A file may be both a texture and a background, and is looked up by its digest.
    form = b"" if quality == _QUALITY else f"{longest} {quality}".encode()
    return Photo(name, hashlib.sha256(path.read_bytes() + form).hexdigest()[:20], jpeg.getvalue())
