"""Reading the photos that a recipe names, in the forms that cameras and editors save them in."""

import contextlib
import hashlib
import io
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageOps

from foldline import limits
from foldline.errors import BadInput
from foldline.sim1.render.look_settings import LookSettings
from foldline.sim1.render.photos import Album, Photo

MOST_PHOTOS = 200
"""For each surface. They all travel with each piece of a job's work."""

_LONGEST = 768  # Pixels. A texture is 512 across, and a photo is seldom square.
_FORMATS = ("JPEG", "PNG", "WEBP")  # Pillow has others, some of which run outside programs.
_SUFFIXES = {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp"}
_OTHER_PICTURES = {".heic", ".heif", ".avif", ".tif", ".tiff", ".bmp", ".gif", ".dng"}
_REMEDY = "Save it as JPEG, PNG or WebP."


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
    try:
        limits.IMAGE_FILE.check(path.stat().st_size, path)
        contents = path.read_bytes()
    except OSError as error:
        raise BadInput(f"{path}: it cannot be opened: {error.strerror}. Check its permissions.") from error
    try:
        with warnings.catch_warnings(action="ignore"):  # Of large pictures, and of damaged EXIF
            opened = Image.open(io.BytesIO(contents), formats=_FORMATS)
            limits.PHOTO.check(opened.width * opened.height, path)
            width, height = (max(side * _LONGEST // max(opened.size), 1) for side in opened.size)
            opened.draft(None, (width, height))  # A JPEG is decoded at a fraction of its size.
            image = _upright(_plain(opened), opened)
    except limits.TooLarge:
        raise
    except Image.DecompressionBombError as error:
        most = limits.PHOTO.spelled(limits.PHOTO.most)
        raise limits.TooLarge(f"{path}: it has too many pixels. Save a copy of under {most}.") from error
    except Image.UnidentifiedImageError as error:
        raise BadInput(f"{path}: this is not a picture of a kind that is read. {_REMEDY}") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise BadInput(f"{path}: this picture is damaged ({error}). Copy or save it again.") from error
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=88, subsampling=0)
    name = path.name.encode(errors="replace").decode()  # A name in another encoding cannot go into JSON.
    return Photo(name, hashlib.sha256(contents).hexdigest()[:20], jpeg.getvalue())


def _upright(image: Image.Image, original: Image.Image) -> Image.Image:
    """Only the one tag is carried over: Pillow rewrites the rest, and fails on some cameras' own."""
    tag = ExifTags.Base.Orientation
    image.getexif()[tag] = original.getexif().get(tag, 1)
    return ImageOps.exif_transpose(image)


def _plain(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, and not scale it.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = image.convert("RGBA")
    elif image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("RGB")
    image.thumbnail((_LONGEST, _LONGEST), Image.Resampling.LANCZOS)
    if image.mode == "RGBA":
        image = _opaque(image)
    if profile:
        # Phones save Display P3. A profile that is damaged, or is for another mode, is passed over.
        with contextlib.suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    return Image.fromarray(np.asarray(image.convert("RGB")))  # With none of its metadata


def _opaque(image: Image.Image) -> Image.Image:
    """What is transparent takes the mean colour of the rest, so that a cut-out has no black round it."""
    pixels = np.asarray(image, np.float64)
    colour, alpha = pixels[..., :3], pixels[..., 3:] / 255
    mean = (colour * alpha).sum(axis=(0, 1)) / alpha.sum() if alpha.any() else 255
    return Image.fromarray(np.round(colour * alpha + mean * (1 - alpha)).astype(np.uint8))
