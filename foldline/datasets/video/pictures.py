"""Single pictures: frames that are stored as PNG or JPEG, and users' photos."""

import contextlib
import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageCms, ImageOps

from foldline import limits
from foldline.errors import BadInput

_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF")
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"


_PHOTO_FORMATS = ("JPEG", "PNG", "WEBP")  # Pillow has others, some of which run outside programs.
_REMEDY = "Save it as JPEG, PNG or WebP."


def picture_format(encoded: bytes, where: str) -> tuple[tuple[int, int], str]:
    """(height, width) and Pillow's mode, without decoding. `where` names the file and the frame."""
    with _opened(encoded, where) as image:
        return (image.height, image.width), image.mode


def decode_picture(encoded: bytes, where: str, size: tuple[int, int]) -> NDArray[np.uint8]:
    """[height, width, 3] RGB, if that is its `size`. Padding after the image is ignored."""
    with _opened(encoded, where) as image:
        if (image.height, image.width) != size:
            raise BadInput(
                f"{where} is {image.width}x{image.height}, and the camera is {size[1]}x{size[0]}. "
                "Give all its frames that size."
            )
        if encoded.startswith(_JPEG_START) and _JPEG_END not in encoded:
            raise OSError("it has no end")  # Zeros that pad it would decode as the rest of the picture.
        if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, and not scale it.
            return np.repeat((np.asarray(image) >> 8).astype(np.uint8)[..., None], 3, axis=2)
        return np.array(image.convert("RGB"))


@contextmanager
def _opened(encoded: bytes, where: str) -> Iterator[Image.Image]:
    try:
        with warnings.catch_warnings(action="ignore"):  # Of a size that is about to be refused
            image = Image.open(io.BytesIO(encoded), formats=_FORMATS)
        limits.FRAME_SIDE.check(max(image.size), where)
        yield image
    except BadInput:
        raise
    except Image.DecompressionBombError as error:
        most = limits.FRAME_SIDE.spelled(limits.FRAME_SIDE.most)
        raise limits.TooLarge(f"{where} is over the limit of {most} a side. Scale it down.") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise BadInput(
            f"{where} is not a readable image: it is truncated or damaged. Copy it again."
        ) from error


def read_picture(
    path: Path, longest: int, *, also: Sequence[str] = (), behind: float | None = None
) -> Image.Image:
    """Upright, opaque, in 8-bit sRGB, and with no side over `longest` pixels.

    `also` names more of Pillow's formats. What is transparent takes the grey level `behind`, or else the
    mean colour of the rest, so that a cut-out has no black round it.
    """
    try:
        limits.IMAGE_FILE.check(path.stat().st_size, path)
        contents = path.read_bytes()
    except FileNotFoundError as error:
        raise BadInput(f"{path}: there is no such picture. Check the path.") from error
    except OSError as error:
        raise BadInput(f"{path}: it cannot be opened: {error.strerror}. Check its permissions.") from error
    try:
        with warnings.catch_warnings(action="ignore"):  # Of large pictures, and of damaged EXIF
            opened = Image.open(io.BytesIO(contents), formats=(*_PHOTO_FORMATS, *also))
            limits.PHOTO.check(opened.width * opened.height, path)
            width, height = (max(side * longest // max(opened.size), 1) for side in opened.size)
            opened.draft(None, (width, height))  # A JPEG is decoded at a fraction of its size.
            return _upright(_plain(opened, longest, behind), opened)
    except limits.TooLarge:
        raise
    except Image.DecompressionBombError as error:
        most = limits.PHOTO.spelled(limits.PHOTO.most)
        raise limits.TooLarge(f"{path}: it has too many pixels. Save a copy of under {most}.") from error
    except Image.UnidentifiedImageError as error:
        raise BadInput(f"{path}: this is not a picture of a kind that is read. {_REMEDY}") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise BadInput(f"{path}: this picture is damaged ({error}). Copy or save it again.") from error


def _upright(image: Image.Image, original: Image.Image) -> Image.Image:
    """Only the one tag is carried over: Pillow rewrites the rest, and fails on some cameras' own."""
    tag = ExifTags.Base.Orientation
    image.getexif()[tag] = original.getexif().get(tag, 1)
    return ImageOps.exif_transpose(image)


def _plain(image: Image.Image, longest: int, behind: float | None) -> Image.Image:
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I"):  # Pillow would clip 16-bit grey, and not scale it.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        image = image.convert("RGBA")
    elif image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("RGB")
    image.thumbnail((longest, longest), Image.Resampling.LANCZOS)
    if image.mode == "RGBA":
        image = _opaque(image, behind)
    if profile:
        # Phones save Display P3. A profile that is damaged, or is for another mode, is passed over.
        with contextlib.suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    return Image.fromarray(np.asarray(image.convert("RGB")))  # With none of its metadata


def _opaque(image: Image.Image, behind: float | None) -> Image.Image:
    pixels = np.asarray(image, np.float64)
    colour, alpha = pixels[..., :3], pixels[..., 3:] / 255
    mean = (colour * alpha).sum(axis=(0, 1)) / alpha.sum() if alpha.any() else 255
    fill = mean if behind is None else behind
    return Image.fromarray(np.round(colour * alpha + fill * (1 - alpha)).astype(np.uint8))
