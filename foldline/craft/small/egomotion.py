"""How a camera moves over the table, from a clip's own pictures, depth and masks.

Depth gives the table's plane in each frame, and so the camera's height and tilt. That leaves a turn and a
shift along the table, which come from points tracked on it and on what lies flat on it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from foldline.craft.clip import Clip
from foldline.craft.small.tracking import Pairs, focal_length, follow, texture
from foldline.datasets.labels import Label

Floats = NDArray[np.float64]

_PLANE_SAMPLES, _LEAST_SAMPLES = 1500, 12
_LYING = 0.008  # m above the table
_STILL = 2e-3  # Of the depth
_GLANCES, _SLIDE = 7, 0.2  # Pairs of frames, and px
_TOLERANCE = 0.004  # Of the picture's width
_LEAST_AGREEING, _TRIALS = 4, 48
_COASTING = 0.8  # Of the last step, where nothing can be tracked


@dataclass(frozen=True, kw_only=True, eq=False)
class Egomotion:
    """Homographies from each frame's pixels to coordinates that stay with the scene."""

    table: Floats
    """[T, 3, 3] to places on the table, in m from an arbitrary origin."""
    backdrop: Floats
    """[T, 3, 3] to directions."""
    fixed: bool
    """Whether the camera stands still."""


def egomotion(clip: Clip) -> Egomotion | None:
    """None if the clip has no geometry, or never shows the table."""
    if clip.depth is None or clip.mask is None:
        return None
    planes = _planes(clip.depth, clip.mask)
    if planes is None:
        return None
    height, width = clip.mask.shape[1:]
    fixed = _is_fixed(clip, planes)
    pairs = [] if fixed else _tracks(clip, planes, range(len(planes)))
    if fixed:
        planes = np.broadcast_to(np.median(planes, axis=0), planes.shape)
    focal = focal_length(pairs, clip.depth) or float(width)
    lens = np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
    pixel_to_ray = np.linalg.inv(lens)
    normals = planes @ np.linalg.inv(pixel_to_ray)
    heights = 1 / np.linalg.norm(normals, axis=1)
    level = _levelling(normals * heights[:, None]) @ pixel_to_ray
    flat = level * np.stack([heights, heights, np.ones_like(heights)], axis=1)[..., None]
    poses, step = [np.eye(3)], (0.0, 0j)
    for row, (before, after) in enumerate(pairs):
        found = _step(before, after, flat[row], flat[row + 1], _TOLERANCE * width) if len(before) else None
        step = found or (_COASTING * step[0], _COASTING * step[1])
        cos, sin = np.cos(step[0]), np.sin(step[0])
        poses.append(poses[-1] @ [[cos, -sin, step[1].real], [sin, cos, step[1].imag], [0, 0, 1]])
    turns = np.array(poses)
    turns[:, :2, 2] = 0
    return Egomotion(table=np.array(poses) @ flat, backdrop=turns @ level, fixed=fixed)


def _planes(depth: NDArray[np.float32], mask: NDArray[np.uint8]) -> Floats | None:
    """[T, 3] the table's inverse depth as a linear function of (x, y, 1), interpolated where it is hidden."""
    stride, found = max(1, round((mask[0].size / _PLANE_SAMPLES) ** 0.5)), {}
    for row, (far, labels) in enumerate(
        zip(depth[:, ::stride, ::stride], mask[:, ::stride, ::stride], strict=True)
    ):
        y, x = np.nonzero((labels == Label.TABLE) & np.isfinite(far) & (far > 0))
        pixels, inverse = np.stack([x * stride, y * stride, np.ones_like(x)], axis=1), 1 / far[y, x]
        if len(x) < _LEAST_SAMPLES:
            continue
        plane = np.linalg.lstsq(pixels, inverse)[0]
        # The table's sides are not in its plane.
        top = (error := np.abs(pixels @ plane - inverse)) <= 3 * np.median(error) + 1e-6
        plane, _, rank, _ = np.linalg.lstsq(pixels[top], inverse[top])
        if rank == 3:
            found[row] = plane
    if not found:
        return None
    columns = np.transpose(list(found.values()))
    return np.stack([np.interp(np.arange(len(mask)), list(found), column) for column in columns], axis=1)


def _is_fixed(clip: Clip, planes: Floats) -> bool:
    """Depth shows any change of height or tilt, and a few tracks show a slide along the table."""
    assert clip.depth is not None
    assert clip.mask is not None
    depth = np.ma.masked_where(clip.mask[:, ::8, ::8] != Label.TABLE, clip.depth[:, ::8, ::8])
    if not depth.count() or np.ma.median(depth.ptp(axis=0) / depth.max(axis=0)) > _STILL:
        return False
    rows = np.linspace(0, len(planes) - 2, min(_GLANCES, len(planes) - 1)).astype(int)
    pairs = (_tracks(clip, planes, [row, row + 1])[0] for row in rows)
    slides = [
        np.linalg.norm(np.median(after - before, axis=0))
        for before, after in pairs
        if len(before) > _LEAST_AGREEING
    ]
    return not slides or bool(np.median(slides) < _SLIDE)


def _tracks(clip: Clip, planes: Floats, rows: Iterable[int]) -> list[Pairs]:
    """Points that stay put on the table, from each of `rows` to the next."""
    height, width = clip.rgb.shape[1:3]
    x, y = np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)[:, None]

    def textures(row: int) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        assert clip.depth is not None
        assert clip.mask is not None
        across, down, middle = planes[row].astype(np.float32)
        below = across * x + down * y + middle
        lying = (clip.mask[row] == Label.OBJECT) & (1 - clip.depth[row] * below < _LYING * below)
        return texture(clip.rgb[row], lying | (clip.mask[row] == Label.TABLE))

    return [follow(*before, *after) for before, after in pairwise(map(textures, rows))]


def _levelling(normals: Floats) -> Floats:
    """[T, 3, 3] the least turns that take [T, 3] unit normals to the z axis."""
    axes = np.cross(normals, [0, 0, 1])
    sines = np.linalg.norm(axes, axis=1, keepdims=True)
    turns = axes * np.arctan2(sines, normals[:, 2:]) / np.maximum(sines, 1e-12)
    return np.asarray(Rotation.from_rotvec(turns).as_matrix())


def _step(
    before: Floats, after: Floats, flat_before: Floats, flat_after: Floats, tolerance: float
) -> tuple[float, complex] | None:
    """The turn and shift that take most of the later points to the earlier. Shadows are outvoted."""

    def placed(pixels: Floats, flat: Floats) -> NDArray[np.complex128]:
        return cv2.perspectiveTransform(pixels[None], flat)[0] @ np.array([1, 1j])

    old, new = placed(before, flat_before), placed(after, flat_after)
    pixel = np.abs(placed(before + np.sqrt(0.5), flat_before) - old)
    first, second = np.random.default_rng(0).integers(len(old), size=(2, _TRIALS, 1))
    turns = np.exp(1j * np.angle((old[first] - old[second]) * (new[first] - new[second]).conj()))
    errors = np.abs(turns * (new - new[first]) + old[first] - old) / pixel
    agreeing = errors[np.minimum(errors, tolerance).sum(axis=1).argmin()] < tolerance
    if agreeing.sum() < _LEAST_AGREEING:
        return None
    old, new, weights = old[agreeing], new[agreeing], pixel[agreeing] ** -2
    old_middle, new_middle = np.average(old, weights=weights), np.average(new, weights=weights)
    turn = float(np.angle(np.sum(weights * (old - old_middle) * (new - new_middle).conj())))
    return turn, complex(old_middle - np.exp(1j * turn) * new_middle)
