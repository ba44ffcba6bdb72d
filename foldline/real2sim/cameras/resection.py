"""Finding a camera's pose and field of view from where it saw a few points.

The answer is the most probable one under a Gaussian prior, and its uncertainty is Laplace's approximation.
The unknowns are in units of the prior's deviations: a shift (3), a rotation vector (3), the logarithm of the
focal length (1), and then x and y of each point whose place is not known.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from foldline.sim1.arrays import Floats
from foldline.sim1.render.camera import NEAR, Camera

_CAMERA = 7  # Unknowns
_FOCAL_DEVIATION = 0.35  # Of its logarithm
_ROLL_DEVIATION = math.pi / 2  # Cameras are often on their side, or upside down.
_POINT_DEVIATION = 1.0  # m from the table's origin
_MARKING_ERROR = 0.005  # Of the picture's height: what is expected before any residual is seen
_MARKING_WEIGHT = 2.0  # The degrees of freedom that this expectation counts for
_FALSE_ALARM = 0.01  # The chance of setting aside any of a set of sound marks


@dataclass(frozen=True, kw_only=True, eq=False)
class Sightings:
    """N marks in one camera's pictures."""

    pixels: Floats
    """[N, 2] column and row."""
    points: Floats
    """[N, 3] m in the table frame. Only z is read for a point whose place is unknown."""
    unknown: NDArray[np.intp]
    """[N] which unknown point each is, from 0, or -1 for a known one."""
    frame_in_world: Floats
    """[N, 4, 4] the frame that the camera is fixed in, when each was seen."""

    def without(self, mark: int) -> Self:
        """All the others."""
        return replace(self, **{name: np.delete(array, mark, axis=0) for name, array in vars(self).items()})


@dataclass(frozen=True, kw_only=True, eq=False)
class Prior:
    """What is believed before the marks are seen."""

    camera: Camera
    """Its distortion, pixel aspect and centre are taken as known."""
    pose: Floats
    """[4, 4] in the frame that the camera is fixed in."""
    shift: float
    """m, the deviation of its position along each axis."""
    turn: float
    """rad, the deviation of its pan and of its tilt."""
    pivot: Floats | None = None
    """[3] m. If given, the camera is also sought on other sides of the upright line through this point."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Resection:
    """A fitted camera. Each deviation is the standard one, in the direction that is known least well."""

    pose: Floats
    """[4, 4] in the prior's frame."""
    fovy_deg: float
    errors: Floats
    """[N] pixels from each mark to where the camera puts its point."""
    set_aside: dict[int, tuple[int, ...]]
    """Marks that were left out as wrong, each with any others that could be the wrong one instead."""
    spare: float
    """The measurements beyond those that the fit used up. With none, any marks would fit."""
    shift_deviation: float
    """m."""
    turn_deviation_deg: float
    fovy_deviation_deg: float
    misfit: float
    """For comparing priors on the same marks: less is more probable, and no one mark can dominate it."""

    @property
    def error(self) -> float:
        """The root mean square of the errors of the marks that were kept."""
        return float(np.sqrt(np.mean(np.delete(self.errors, list(self.set_aside)) ** 2)))


@dataclass(frozen=True, kw_only=True, eq=False)
class _Solution:
    unknowns: Floats
    covariance: Floats
    squares: float
    """Square pixels, over the marks."""
    cost: float
    """Square pixels, with the prior's part."""
    spare: float


def resect(seen: Sightings, prior: Prior) -> Resection:
    """Fit a camera, leaving out marks that the others show to be wrong."""
    usual = max(1.0, _MARKING_ERROR * prior.camera.height)
    start, misfit = _search(seen, prior, usual)
    kept, numbers = seen, list(range(len(seen.pixels)))
    set_aside: dict[int, tuple[int, ...]] = {}
    while len(set_aside) < max(1, len(seen.pixels) // 5):
        suspects = _suspects(kept, prior, start, usual)
        if not suspects:
            break
        set_aside[numbers[suspects[0]]] = tuple(numbers[other] for other in suspects[1:])
        kept = kept.without(suspects[0])
        del numbers[suspects[0]]

    solution = _solve(kept, prior, start, usual)
    for _ in range(2):  # Marks that agree poorly count for less against the prior.
        solution = _solve(kept, prior, solution.unknowns, _noise(solution, usual))
    pose, focal = _camera(solution.unknowns, prior)
    fovy = 2 * math.atan(prior.camera.height / 2 / focal)
    scales = _scales(prior)
    covariance = solution.covariance[:_CAMERA, :_CAMERA] * np.outer(scales, scales)
    shift, turn = (math.sqrt(np.linalg.eigvalsh(covariance[k : k + 3, k : k + 3])[-1]) for k in (0, 3))
    return Resection(
        pose=pose,
        fovy_deg=math.degrees(fovy),
        errors=np.linalg.norm(_pixel_errors(solution.unknowns, seen, prior), axis=1),
        set_aside=set_aside,
        spare=solution.spare,
        shift_deviation=shift,
        turn_deviation_deg=math.degrees(turn),
        fovy_deviation_deg=math.degrees(math.sin(fovy) * math.sqrt(covariance[6, 6])),
        misfit=misfit,
    )


def _scales(prior: Prior) -> Floats:
    return np.array([*[prior.shift] * 3, prior.turn, prior.turn, _ROLL_DEVIATION, _FOCAL_DEVIATION])


def _camera(unknowns: Floats, prior: Prior) -> tuple[Floats, float]:
    """Its pose, and its focal length in pixels."""
    change, pose = unknowns[:_CAMERA] * _scales(prior), prior.pose.copy()
    pose[:3, 3] += change[:3]
    pose[:3, :3] = prior.pose[:3, :3] @ Rotation.from_rotvec(change[3:6]).as_matrix()
    return pose, prior.camera.focal * math.exp(min(max(change[6], -5), 5))


def _rays(unknowns: Floats, seen: Sightings, prior: Prior) -> tuple[Floats, Floats]:
    """[N, 3] in the camera's frame: to each point in m, as the lens bends it, and to each mark in rows."""
    pose, focal = _camera(unknowns, prior)
    points, sought = seen.points.copy(), seen.unknown >= 0
    points[sought, :2] = _POINT_DEVIATION * unknowns[_CAMERA:].reshape(-1, 2)[seen.unknown[sought]]
    in_world = seen.frame_in_world @ pose
    to_points = np.einsum("nij,ni->nj", in_world[:, :3, :3], points - in_world[:, :3, 3])
    if any(prior.camera.distortion):
        to_plane = np.array([1, -1]) / np.maximum(-to_points[:, 2:], NEAR)
        to_points[:, :2] = prior.camera.lens.distort(to_points[:, :2] * to_plane) / to_plane
    off_axis = (seen.pixels - prior.camera.middle) / (prior.camera.pixel_aspect, -1)
    return to_points, np.column_stack([off_axis, np.full(len(points), -focal)])


def _pixel_errors(unknowns: Floats, seen: Sightings, prior: Prior) -> Floats:
    """[N, 2]."""
    points, marks = _rays(unknowns, seen, prior)
    square = points[:, :2] * -marks[:, 2:] / np.maximum(-points[:, 2:], NEAR) - marks[:, :2]
    return square * (prior.camera.pixel_aspect, 1)


def _search(seen: Sightings, prior: Prior, noise: float) -> tuple[Floats, float]:
    """The best of several starts under Cauchy's loss, and its cost.

    It compares directions, which unlike pixels lead the right way for a point that is behind the camera.
    """

    def residuals(unknowns: Floats, width: float) -> Floats:
        points, marks = _rays(unknowns, seen, prior)
        lengths = np.linalg.norm(marks, axis=1, keepdims=True) / np.linalg.norm(points, axis=1, keepdims=True)
        errors = (points * lengths - marks) / noise
        squares = (errors**2).sum(axis=1, keepdims=True) / width**2 + 1e-12
        return np.append(errors * np.sqrt(np.log1p(squares) / squares), unknowns)

    def descend(start: Floats, width: float) -> tuple[Floats, float]:
        found = least_squares(residuals, start, args=(width,), ftol=1e-3, max_nfev=40)
        return found.x, 2 * float(found.cost)

    # A wide loss finds the basin, and a narrow one then lets go of a wrong mark.
    rough = sorted((descend(start, 20) for start in _starts(seen, prior)), key=lambda found: found[1])
    return min((descend(start, 3) for start, _ in rough[:3]), key=lambda found: found[1])


def _starts(seen: Sightings, prior: Prior) -> list[Floats]:
    """The prior's pose at each quarter roll, and likewise on each side of its pivot."""
    starts, axes, eye = [], Rotation.from_matrix(prior.pose[:3, :3]), prior.pose[:3, 3]
    pivot, quarters = eye if prior.pivot is None else prior.pivot, (0, 90, 180, 270)
    turns = [(0, roll) for roll in quarters] + [(side, 0) for side in quarters[1:] if prior.pivot is not None]
    for side, roll in turns:
        about, rolled = (Rotation.from_euler("z", angle, degrees=True) for angle in (side, roll))
        turn = (axes.inv() * about * axes * rolled).as_rotvec()
        camera = np.concatenate([about.apply(eye - pivot) + pivot - eye, turn, [0]]) / _scales(prior)
        starts.append(np.append(camera, _on_the_table(camera, seen, prior) / _POINT_DEVIATION))
    return starts


def _on_the_table(camera: Floats, seen: Sightings, prior: Prior) -> Floats:
    """[unknown points, 2] m: about where this camera's rays to each one come down."""
    count = seen.unknown.max() + 1
    marks = _rays(np.append(camera, np.zeros(2 * count)), seen, prior)[1]
    in_world = seen.frame_in_world @ _camera(camera, prior)[0]
    rays = np.einsum("nij,nj->ni", in_world[:, :3, :3], marks / np.linalg.norm(marks, axis=1, keepdims=True))
    reach = np.abs(in_world[:, 2, 3] - seen.points[:, 2]) / np.maximum(-rays[:, 2], 0.2)
    hits = in_world[:, :2, 3] + reach[:, None] * rays[:, :2]
    return np.reshape([np.median(hits[seen.unknown == k], axis=0) for k in range(count)], (-1, 2))


def _solve(seen: Sightings, prior: Prior, start: Floats, noise: float) -> _Solution:
    """Least squares in pixels, for marks that are each off by `noise` pixels along each axis."""
    found = least_squares(
        lambda x: np.append(_pixel_errors(x, seen, prior) / noise, x), start, ftol=1e-5, max_nfev=60
    )
    covariance = np.linalg.pinv(found.jac.T @ found.jac, hermitian=True)
    return _Solution(
        unknowns=found.x,
        covariance=covariance,
        squares=noise**2 * float(np.sum(found.fun[: seen.pixels.size] ** 2)),
        cost=noise**2 * 2 * float(found.cost),
        spare=max(seen.pixels.size - len(start) + float(np.trace(covariance)), 0.0),
    )


def _noise(solution: _Solution, usual: float) -> float:
    """Pixels along each axis."""
    return math.sqrt((solution.squares + _MARKING_WEIGHT * usual**2) / (solution.spare + _MARKING_WEIGHT))


def _suspects(seen: Sightings, prior: Prior, start: Floats, usual: float) -> list[int]:
    """The mark whose removal passes an F test, then any whose removal would do about as well. Or none."""
    count = len(seen.pixels)
    if count < 2:
        return []
    worst = np.argsort(-np.linalg.norm(_pixel_errors(start, seen, prior), axis=1))[:8].tolist()
    others = {mark: _solve(seen.without(mark), prior, start, usual) for mark in worst}
    order = sorted(others, key=lambda mark: others[mark].cost)
    best = others[order[0]]
    freedom, variance = best.spare + _MARKING_WEIGHT, max(_noise(best, usual), usual) ** 2
    threshold = freedom * ((count / _FALSE_ALARM) ** (2 / freedom) - 1)
    if best.spare < 1 or _solve(seen, prior, start, usual).cost - best.cost < threshold * variance:
        return []
    return [mark for mark in order if others[mark].cost - best.cost < 4 * variance]
