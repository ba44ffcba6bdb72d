"""Frames that are stored one by one, as PNG or JPEG images."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from foldline import limits
from foldline.errors import BadInput

_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF")
_JPEG_START, _JPEG_END = b"\xff\xd8", b"\xff\xd9"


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
