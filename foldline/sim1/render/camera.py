"""A camera, and what it sees.

A calibration's polynomial often turns back on itself in the corners, where no target was seen. So from where
its slope falls to `_LEAST_SLOPE` it is continued as a straight line, and every pixel has one ray.

A camera's pose is a 4x4 camera-to-world matrix in MuJoCo's convention: it looks along -z, with +y up.
"""

import math
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldline.sim1.arrays import Floats
from foldline.sim1.render.response import Response

MOST_COEFFICIENTS = 8
"""k1, k2, p1, p2, k3, k4, k5, k6."""

_LEAST_SLOPE = 0.25
_WIDEST = 12.0  # The tangent of 85 degrees
_TOLERANCE = 1e-5  # A hundredth of a pixel, at a focal length of 1000


NEAR = 0.005
"""m along the optical axis. Anything closer is cut away."""


class Lens:
    """Coefficients that are left out are 0."""

    def __init__(self, coefficients: tuple[float, ...]) -> None:
        k1, k2, self._p1, self._p2, k3, k4, k5, k6 = (*coefficients, *[0.0] * MOST_COEFFICIENTS)[:8]
        radii = np.linspace(0, _WIDEST, 12001)
        with np.errstate(all="ignore"):
            bent = radii * np.polyval([k3, k2, k1, 1], radii**2) / np.polyval([k6, k5, k4, 1], radii**2)
            sound = np.diff(bent) > _LEAST_SLOPE * radii[1]
        count = len(radii) if sound.all() else 1 + int(sound.argmin())
        self._edge, far = radii[count - 1], 1e6
        self._radii = np.append(radii[:count], self._edge + far)
        self._bent = np.append(bent[:count], bent[count - 1] + _LEAST_SLOPE * far)

    def distort(self, points: Floats) -> Floats:
        """[..., 2] where the lens puts what a pinhole would put at `points`."""
        return _rescaled(points, self._radii, self._bent) + self._tangential(points)

    def undistort(self, points: Floats) -> Floats:
        """[..., 2] the inverse of `distort`."""
        shift = np.zeros_like(points)
        for _ in range(50):
            straight = _rescaled(points - shift, self._bent, self._radii)
            if not (self._p1 or self._p2):
                return straight
            before, shift = shift, self._tangential(straight)
            if np.abs(shift - before).max(initial=0) < _TOLERANCE:
                return straight
        raise ValueError("its p1 and p2 fold the picture over")

    def _tangential(self, points: Floats) -> Floats:
        x, y = points[..., 0], points[..., 1]
        squared = x * x + y * y
        across = 2 * self._p1 * x * y + self._p2 * (squared + 2 * x * x)
        down = 2 * self._p2 * x * y + self._p1 * (squared + 2 * y * y)
        held = np.minimum(self._edge**2 / np.maximum(squared, 1e-24), 1)  # It grows no more past the edge.
        return np.stack([across * held, down * held], axis=-1)


def _rescaled(points: Floats, radii: Floats, new_radii: Floats) -> Floats:
    radius = np.maximum(np.sqrt(points[..., 0] ** 2 + points[..., 1] ** 2), 1e-12)
    return points * (np.interp(radius, radii, new_radii) / radius)[..., None]


@dataclass(frozen=True, kw_only=True)
class Camera:
    """A picture's size, and the intrinsics."""

    height: int
    width: int
    fovy_deg: float
    """The field of view from the top edge to the bottom edge."""
    supersample: int = 1
    """Colour samples a pixel, along each axis. Depth and masks always take one, at the pixel's centre."""
    distortion: tuple[float, ...] = ()
    """OpenCV's k1, k2, p1, p2, k3, k4, k5 and k6, or the first few. `fovy_deg` is then the pinhole's."""
    pixel_aspect: float = 1.0
    """fx / fy. It is 0.75 for a 4:3 picture that is stored as a square."""
    centre: tuple[float, float] = (0.0, 0.0)
    """The principal point from the picture's middle, as shares of the width and height: right, and down."""
    response: Response = field(default_factory=Response)

    def __post_init__(self) -> None:
        if min(self.height, self.width, self.supersample) < 1:
            raise ValueError(f"a camera's height, width and supersample must be at least 1: {self}")
        if not 0 < self.fovy_deg < 180:
            raise ValueError(f"a camera's fovy_deg must lie between 0 and 180: {self}")
        if not self.pixel_aspect > 0:
            raise ValueError(f"a camera's pixel_aspect must be above 0: {self}")
        if len(self.distortion) > MOST_COEFFICIENTS:
            raise ValueError(f"a camera's distortion has at most {MOST_COEFFICIENTS} coefficients: {self}")

    @property
    def focal(self) -> float:
        """fy, the focal length in rows."""
        return self.height / 2 / math.tan(math.radians(self.fovy_deg) / 2)

    @property
    def focals(self) -> NDArray[np.float64]:
        """[2] fx and fy."""
        return self.focal * np.array([self.pixel_aspect, 1])

    @property
    def middle(self) -> NDArray[np.float64]:
        """[2] the column and the row of the optical axis."""
        return np.array([self.width - 1, self.height - 1]) / 2 + np.multiply(
            self.centre, (self.width, self.height)
        )

    @cached_property
    def lens(self) -> Lens:
        """What bends its rays."""
        return Lens(self.distortion)

    def project(self, camera_in_world: NDArray[np.floating], points: ArrayLike) -> NDArray[np.float64]:
        """[..., 3] the column, row and depth at which world points [..., 3] are seen, through the lens."""
        matrix = self.projection(camera_in_world)
        seen = np.asarray(points, np.float64) @ matrix[:, :3].T + matrix[:, 3]
        pixels = seen[..., :2] / np.maximum(seen[..., 2:], NEAR)
        if any(self.distortion):
            pixels = self.lens.distort((pixels - self.middle) / self.focals) * self.focals + self.middle
        return np.concatenate([pixels, seen[..., 2:]], axis=-1)

    def straightened(self, pixels: ArrayLike) -> NDArray[np.float64]:
        """[..., 2] where a pinhole would show what this camera shows at (column, row) `pixels`."""
        return (
            self.lens.undistort((np.asarray(pixels) - self.middle) / self.focals) * self.focals + self.middle
        )

    def projection(self, camera_in_world: NDArray[np.floating]) -> NDArray[np.float64]:
        """[3, 4] from a world point to (column * depth, row * depth, depth). Pixel centres are integers.

        This is the pinhole's, and leaves out any distortion.
        """
        (fx, fy), (column, row) = self.focals, self.middle
        lens = np.array([[fx, 0, -column], [0, -fy, -row], [0, 0, -1]])
        axes, eye = camera_in_world[:3, :3], camera_in_world[:3, 3]
        return lens @ np.column_stack([axes.T, -axes.T @ eye])


@dataclass(frozen=True, kw_only=True, eq=False)
class Frame:
    """One picture from one camera."""

    rgb: NDArray[np.uint8]
    """[H, W, 3]."""
    nearness: NDArray[np.float32]
    """[H, W] 1 / depth, and negative for the background."""
    nearest: NDArray[np.integer]
    """[H, W] what is seen, as an index into `labels`."""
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
