"""A clip at the size at which it is measured. Only the frames that are asked for are read."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.craft.clip import Clip

Array = NDArray[Any]

_PIXELS = 160 * 120
_KEPT_FRAMES = 16  # Instants are measured in order, and each reads only its neighbours.
_FAINT = 150.0  # The squared Sobel response to a step of about 2 levels in each channel
_SUM_OF_CHANNELS = np.ones((1, 3), np.float32)


class Frames:
    """`rgb`, `edges`, `mask` and `depth` take a frame's number."""

    def __init__(self, clip: Clip) -> None:
        self.clip = clip
        self.length, height, width = clip.rgb.shape[:3]
        shrink = max(1.0, (height * width / _PIXELS) ** 0.5)
        self.size = max(1, round(width / shrink)), max(1, round(height / shrink))
        """Width and height."""
        self.scale = width / self.size[0]
        """The clip's own pixels in one of these."""
        self._rgb: dict[int, Array] = {}
        self._edges: dict[int, Array] = {}

    def reduced(self, picture: Array) -> Array:
        """Any picture of the clip's size, averaged down."""
        # OpenCV halves several times faster than it averages by any other ratio.
        while picture.shape[1] >= 2 * self.size[0] and picture.shape[0] >= 2 * self.size[1]:
            half = picture.shape[1] // 2, picture.shape[0] // 2
            picture = cv2.resize(picture, half, interpolation=cv2.INTER_LINEAR)
        return cv2.resize(picture, self.size, interpolation=cv2.INTER_LINEAR)

    def rgb(self, row: int) -> Array:
        """uint8 [h, w, 3]."""
        if row not in self._rgb:
            _keep(self._rgb, row, self.reduced(np.ascontiguousarray(self.clip.rgb[row])))
        return self._rgb[row]

    def edges(self, row: int) -> Array:
        """See `edge_field`."""
        if row not in self._edges:
            _keep(self._edges, row, edge_field(self.rgb(row)))
        return self._edges[row]

    def mask(self, row: int) -> Array | None:
        """uint8 [h, w]."""
        return None if self.clip.mask is None else self._picked(self.clip.mask[row].astype(np.uint8))

    def depth(self, row: int) -> Array | None:
        """float32 [h, w] m, or 0 where it is not known."""
        if self.clip.depth is None:
            return None
        depth = self._picked(self.clip.depth[row].astype(np.float32, copy=False))
        return np.where(np.isfinite(depth) & (depth > 0), depth, np.float32(0))

    def _picked(self, picture: Array) -> Array:
        return cv2.resize(picture, self.size, interpolation=cv2.INTER_NEAREST_EXACT)


def _keep(cache: dict[int, Array], row: int, picture: Array) -> None:
    if len(cache) >= _KEPT_FRAMES:
        del cache[min(cache)]
    cache[row] = picture


def gradients(picture: Array) -> tuple[Array, Array]:
    """Sobel's, across and down. A step of 1 gives 4."""
    return cv2.Sobel(picture, cv2.CV_32F, 1, 0), cv2.Sobel(picture, cv2.CV_32F, 0, 1)


def edge_field(rgb: Array) -> Array:
    """float32 [h, w, 2] the cosine and sine of twice each edge's angle, times how far it stands out.

    Doubling the angle forgets which side is brighter, and dividing by the contrast nearby forgets by how
    much. Texture then averages to nothing along an outline, and a true edge to about 1.
    """
    across, down = gradients(rgb)
    xx, yy, xy = (
        cv2.transform(a * b, _SUM_OF_CHANNELS) for a, b in ((across, across), (down, down), (across, down))
    )
    energy = xx + yy
    weight = 1 / (0.7 * energy + 0.3 * cv2.blur(energy, (5, 5)) + _FAINT)
    return cv2.merge([(xx - yy) * weight, 2 * xy * weight])
