"""A pinhole camera, and what it sees.

A camera's pose is a 4x4 camera-to-world matrix in MuJoCo's convention: it looks along -z, with +y up.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

NEAR = 0.005
"""m along the optical axis. Anything closer is cut away."""


@dataclass(frozen=True, kw_only=True)
class Camera:
    """Square pixels, with the optical axis through the middle of the picture."""

    height: int
    width: int
    fovy_deg: float
    """The field of view from the top edge to the bottom edge."""
    supersample: int = 1
    """Colour samples a pixel, along each axis. Depth and masks always take one, at the pixel's centre."""

    def __post_init__(self) -> None:
        if min(self.height, self.width, self.supersample) < 1:
            raise ValueError(f"a camera's height, width and supersample must be at least 1: {self}")
        if not 0 < self.fovy_deg < 180:
            raise ValueError(f"a camera's fovy_deg must lie between 0 and 180: {self}")

    @property
    def focal(self) -> float:
        """The focal length, in pixels."""
        return self.height / 2 / math.tan(math.radians(self.fovy_deg) / 2)

    def projection(self, camera_in_world: NDArray[np.floating]) -> NDArray[np.float64]:
        """[3, 4] from a world point to (column * depth, row * depth, depth). Pixel centres are integers."""
        focal = self.focal
        lens = np.array([[focal, 0, -(self.width - 1) / 2], [0, -focal, -(self.height - 1) / 2], [0, 0, -1]])
        axes, eye = camera_in_world[:3, :3], camera_in_world[:3, 3]
        return lens @ np.column_stack([axes.T, -axes.T @ eye])


@dataclass(frozen=True, kw_only=True, eq=False)
class Frame:
    """One picture from one camera."""

    rgb: NDArray[np.uint8]
    """[H, W, 3]."""
    nearness: NDArray[np.float32]
    """[H, W] 1 / depth, and negative for the background."""
    nearest: NDArray[np.int32]
    """[H, W] the triangle seen, as an index into `labels`."""
    labels: NDArray[np.uint8]

    @cached_property
    def depth(self) -> NDArray[np.float32]:
        """[H, W] m along the optical axis, and 0 for the background, floor included."""
        return np.maximum(1 / self.nearness, 0)

    @cached_property
    def mask(self) -> NDArray[np.uint8]:
        """[H, W] of `Label`."""
        return self.labels.take(self.nearest)


def look_at(eye: ArrayLike, target: ArrayLike, up: ArrayLike = (0, 0, 1)) -> NDArray[np.float64]:
    """[4, 4] the pose of a camera at `eye` that has `target` in the middle of its picture."""
    back = np.subtract(eye, target, dtype=np.float64)
    right = np.cross(np.asarray(up, np.float64), back)
    if np.linalg.norm(right) < 1e-12:
        raise ValueError("a camera cannot look along its `up` direction, or at its own position")
    axes = np.column_stack([right, np.cross(back, right), back])
    camera_in_world = np.eye(4)
    camera_in_world[:3, :3] = axes / np.linalg.norm(axes, axis=0)
    camera_in_world[:3, 3] = eye
    return camera_in_world
