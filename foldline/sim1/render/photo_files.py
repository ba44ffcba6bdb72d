"""Reading the photos that a recipe names."""

import hashlib
import io
from collections.abc import Sequence
from pathlib import Path

from foldline.datasets.video.picture_files import read_picture
from foldline.errors import BadInput
from foldline.sim1.render.look_settings import LookSettings
from foldline.sim1.render.photos import Album, Photo

MOST_PHOTOS = 200
"""For each surface. They all travel with each piece of a job's work."""

_LONGEST = 768  # Pixels. A texture is 512 across, and a photo is seldom square.
_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp"}
_OTHER_PICTURES = {".heic", ".heif", ".avif", ".tif", ".tiff", ".bmp", ".gif", ".dng"}


def read_album(look: LookSettings) -> tuple[Album, list[str]]:
    """The photos that `look` names, and a sentence for any pictures in its folders that are left out."""
    notes: list[str] = []
    photos = {key: _read_all(f"look.{key}", getattr(look, key), notes) for key in vars(Album())}
    return Album(**photos), notes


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
            photo = read_photo(path)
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


def read_photo(path: Path) -> Photo:
    """Upright, opaque, in 8-bit sRGB, and no larger than a texture needs."""
    image = read_picture(path, _LONGEST)
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=88, subsampling=0)
    name = path.name.encode(errors="replace").decode()  # A name in another encoding cannot go into JSON.
    return Photo(name, hashlib.sha256(path.read_bytes()).hexdigest()[:20], jpeg.getvalue())
