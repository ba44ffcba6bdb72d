"""Frames at the size that a network reads them."""

import math
from collections.abc import Iterable, Mapping, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from foldline.datasets import Video
from foldline.errors import BadInput
from foldline.settings import Settings

STRIDE = 16
"""A view's sides are multiples of this."""

Frames = Mapping[str, NDArray[np.uint8]]
"""By camera key, [T, H, W, 3] RGB at its view's size. For training, a fourth channel holds `Label`s."""

# A fixed camera sees the whole scene, in which things are small. A wrist camera sees them close.
_PIXELS = {True: 96 * 128, False: 48 * 64}


class View(Settings):
    """One camera, as a network sees it."""

    height: int = Field(ge=STRIDE, le=4096, multiple_of=STRIDE)
    width: int = Field(ge=STRIDE, le=4096, multiple_of=STRIDE)
    fixed: bool
    """Whether it stands still in the table frame."""


def view_of(height: int, width: int, fixed: bool) -> View:
    """The view for a camera that records at this size."""
    scale = min(math.sqrt(_PIXELS[fixed] / (height * width)), 1)
    rows, columns = (STRIDE * max(round(scale * side / STRIDE), 1) for side in (height, width))
    return View(height=rows, width=columns, fixed=fixed)


def shrink(frames: Iterable[NDArray[np.uint8]], view: View) -> NDArray[np.uint8]:
    """[T, H, W, 3]. Only one frame is held at full size."""
    size = view.width, view.height
    return np.stack([cv2.resize(frame, size, interpolation=cv2.INTER_AREA) for frame in frames])


def common_length(videos: Mapping[str, Video], views: Mapping[str, View]) -> int:
    """The number of frames in each of the videos that `views` names."""
    if missing := [key for key in views if key not in videos]:
        raise BadInput(
            f"The model needs video from {', '.join(missing)}, and was given {', '.join(videos) or 'none'}. "
            "Train it on the cameras that you have."
        )
    lengths = {key: len(videos[key]) for key in views}
    if len(set(lengths.values())) > 1 or 0 in lengths.values():
        found = ", ".join(f"{key} has {length}" for key, length in lengths.items())
        raise BadInput(f"A clip needs the same number of frames from each camera, and not 0, but {found}.")
    return max(lengths.values())


def read_frames(
    videos: Mapping[str, Video], views: Mapping[str, View], rows: Sequence[int] | None = None
) -> Frames:
    """All the frames, or a few `rows`."""
    return {
        key: shrink(videos[key].frames() if rows is None else videos[key].read(rows), view)
        for key, view in views.items()
    }


def spread_rows(length: int, count: int) -> list[int]:
    """`count` rows from the first to the last, evenly spaced. A short clip repeats some."""
    return [round(row) for row in np.linspace(0, length - 1, count)]
