"""The control video: edges of the picture, and outlines that only the geometry shows."""

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.craft.clip import Clip
from foldline.craft.vace.canvas import Picture, resized
from foldline.craft.vace.settings import VaceSettings

_LEAST_STEP = 0.0025  # m. Depth stored in whole millimetres makes steps of up to 2 mm on a plane.
_SHARP_UP_TO = 1.5  # Times enlarged. Beyond this an edge's gradient falls in proportion.

Marks = NDArray[np.bool_]


def control_edges(clip: Clip, row: int, height: int, width: int, settings: VaceSettings) -> Picture:
    """[height, width] the edges of one frame, black on white. They are found at that size, to be thin.

    VACE was trained on such scribbles, and takes white lines on black for ordinary video.
    """
    enlarged = np.sqrt(height * width / (clip.rgb.shape[1] * clip.rgb.shape[2]))
    low, high = (threshold * min(_SHARP_UP_TO / enlarged, 1) for threshold in settings.canny)
    edges = (
        np.asarray(cv2.Canny(_smoothly(np.ascontiguousarray(clip.rgb[row]), height, width), low, high)) > 0
    )
    if settings.geometry_edges:
        # Where two sources find the same edge a pixel apart, the steadier one is kept.
        reach = int(np.ceil(enlarged))
        if clip.depth is not None:
            edges = _over(_scaled(_steps(clip.depth[row]), height, width), edges, reach)
        if clip.mask is not None:
            edges = _over(_outlines(clip.mask[row], height, width), edges, reach)
    return (~edges).astype(np.uint8) * np.uint8(255)


def _over(better: Marks, rest: Marks, reach: int) -> Marks:
    near = np.asarray(cv2.dilate(better.view(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8)))
    return better | (rest & (near == 0))


def _outlines(mask: NDArray[np.uint8], height: int, width: int) -> Marks:
    """Where the label changes. Each label's share is resized, since resizing labels leaves staircases."""
    shares = [
        _smoothly((mask == label).astype(np.uint8) * np.uint8(255), height, width)
        for label in np.flatnonzero(np.bincount(mask.ravel()))
    ]
    labels, marks = np.argmax(shares, axis=0), np.zeros((height, width), bool)
    marks[:-1] |= labels[:-1] != labels[1:]
    marks[:, :-1] |= labels[:, :-1] != labels[:, 1:]
    return marks


def _steps(depth: NDArray[np.float32]) -> Marks:
    """The nearer side of each step in depth, such as a fold lying on the same cloth.

    On a plane 1 / depth is linear in the picture, so its second difference ignores a table seen at a slant.
    """
    nearness = np.divide(1, depth, out=np.zeros(depth.shape, np.float32), where=depth > 0)
    bulge = np.zeros_like(nearness)
    bulge[1:-1] = -np.diff(nearness, 2, axis=0)
    bulge[:, 1:-1] = np.maximum(bulge[:, 1:-1], -np.diff(nearness, 2, axis=1))
    return (bulge > _LEAST_STEP * nearness**2) & (nearness > 0)


def _scaled(marks: Marks, height: int, width: int) -> Marks:
    # Shrunk, a line covers only part of each pixel that it crosses.
    least = 127 * min(height / marks.shape[0], width / marks.shape[1], 1)
    return _smoothly(marks.astype(np.uint8) * np.uint8(255), height, width) > least


def _smoothly(picture: Picture, height: int, width: int) -> Picture:
    """Enlarging cubically rings, and the rings would be found as edges."""
    return resized(picture, height, width, cv2.INTER_LINEAR)
