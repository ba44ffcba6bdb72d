"""OpenCV's model of lens distortion, on points in the plane at unit depth, with x right and y down.

A calibration's polynomial often turns back on itself in the corners, where no target was seen. So from where
its slope falls to `_LEAST_SLOPE` it is continued as a straight line, and every pixel has one ray.
"""

import numpy as np

from foldline.sim1.arrays import Floats

MOST_COEFFICIENTS = 8
"""k1, k2, p1, p2, k3, k4, k5, k6."""

_LEAST_SLOPE = 0.25
_WIDEST = 12.0  # The tangent of 85 degrees
_TOLERANCE = 1e-5  # A hundredth of a pixel, at a focal length of 1000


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
