"""Drawing through a lens that distorts: a pinhole's picture that is wide enough, and where to read it."""

import functools
import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.sim1.render.camera import Camera

_MOST_OVERSCAN = 3.0  # Along each side


def covering(camera: Camera) -> Camera:
    """The pinhole camera of the same focal length that sees all that `camera` does. Their pixels line up."""
    columns, rows = np.linspace(0, camera.width - 1, 65), np.linspace(0, camera.height - 1, 65)
    size = np.array([camera.width, camera.height])
    reach = np.abs(camera.straightened(np.stack(np.meshgrid(columns, rows), axis=-1)) - (size - 1) / 2)
    extra = np.ceil(reach.max(axis=(0, 1)) - (size - 1) / 2).astype(int) + 1
    if (size + 2 * extra > _MOST_OVERSCAN * size + 4).any():
        raise ValueError(f"it squeezes a view over {_MOST_OVERSCAN:g} times as wide into the picture")
    width, height = (size + 2 * extra).tolist()
    return Camera(
        height=height,
        width=width,
        fovy_deg=math.degrees(2 * math.atan(height / 2 / camera.focal)),
        pixel_aspect=camera.pixel_aspect,
        centre=(camera.centre[0] * camera.width / width, camera.centre[1] * camera.height / height),
    )


class Warp:
    """From the picture of `pinhole` to that of a camera."""

    def __init__(self, camera: Camera) -> None:
        self.pinhole = covering(camera)
        pixels = np.stack(np.meshgrid(np.arange(camera.width), np.arange(camera.height)), axis=-1)
        places = camera.straightened(pixels) - camera.middle + self.pinhole.middle
        places = np.clip(places, 0, (self.pinhole.width - 1, self.pinhole.height - 1))
        self._columns, self._rows = (places[..., axis].astype(np.float32) for axis in (0, 1))
        self._nearest = np.round(places).astype(np.intp) @ (1, self.pinhole.width)

    def blended(self, picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """For colour."""
        read = cv2.remap(picture, self._columns, self._rows, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        return np.asarray(read, np.uint8)

    def picked(self, picture: NDArray[Any]) -> NDArray[Any]:
        """For depth and labels, which must not be blended across an outline."""
        return picture.take(self._nearest)


@functools.lru_cache(maxsize=16)
def warp_for(camera: Camera) -> Warp:
    """Worked out once for all of an episode's frames."""
    return Warp(camera)
