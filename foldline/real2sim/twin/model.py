"""The unknowns of a set-up, and where they put a point of the arms or the table in each key frame.

Here a camera looks along +z with +y down, as in OpenCV, and pixels are those of the reduced clips.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from foldline.datasets import Episode
from foldline.datasets.episode import advancing_rows
from foldline.real2sim.twin.clips import Clip
from foldline.real2sim.twin.kinematics import Kinematics, cross_matrix
from foldline.real2sim.twin.solver import Indices, Parameters
from foldline.sim1.arrays import Floats
from foldline.sim1.render.camera import Lens
from foldline.sim1.rigs.frames import matrix

FOCAL, ASPECT, CENTRE, K1 = 0, 1, slice(2, 4), 4
"""The intrinsics: log(fy / height), log(fx / fy), the axis's offset in shares of the picture, and k1."""
FROM_OPENCV = np.diag([1.0, -1, -1, 1])
NEAREST = 0.01  # m
_USUAL_LAG, _LAG, _EPISODES_LAG = 0.05, 0.15, 0.02  # s: a mean, and two standard deviations


class Motion:
    """An episode's joints as a function of time."""

    def __init__(self, episode: Episode) -> None:
        rows = advancing_rows(np.where(np.isfinite(episode.state).all(axis=1), episode.time, np.nan))
        self.time = np.interp(np.arange(len(episode)), rows, episode.time[rows])
        """[T] s, with any that is missing filled in."""
        self._clock, self._state = episode.time[rows], episode.state[rows].astype(np.float64)

    def at(self, time: Floats) -> Floats:
        """[len(time), J]."""
        return np.column_stack([np.interp(time, self._clock, column) for column in self._state.T])


@dataclass(frozen=True, kw_only=True, eq=False)
class CameraModel:
    """What a camera keeps wherever it is put. Its arrays are places among the parameters."""

    name: str
    intrinsics: Indices
    lag: Indices
    """[1] s."""
    distortion: tuple[float, ...] = ()
    """The user's coefficients, in place of a fitted k1."""


@dataclass(kw_only=True, eq=False)
class Placement:
    """A camera in one place."""

    camera: CameraModel
    link: int
    """0 for a fixed camera."""
    turn: Floats
    """[3, 3] its orientation on that link, before the fitted rotation."""
    pose: Indices
    """[6] its position, and a rotation vector."""

    def in_link(self, values: Floats) -> Floats:
        """[4, 4]."""
        own = values[self.pose]
        return matrix(own[:3], self.turn @ Rotation.from_rotvec(own[3:]).as_matrix())


@dataclass(kw_only=True, eq=False)
class View:
    """One clip, and the camera that took it."""

    episode: int
    motion: Motion
    clip: Clip
    placement: Placement
    lag: Indices
    """[1] s beyond its camera's."""
    slack: Indices = field(default_factory=lambda: np.zeros((0, 6), np.intp))
    """[F, 6] how far a wrist camera is, in each key frame, from where the joints say. It may be empty."""

    @property
    def fixed(self) -> bool:
        return not self.placement.link

    @property
    def rigid(self) -> "View":
        """Without its slack, which moves the whole hand and so leaves the fingers where they are."""
        return replace(self, slack=self.slack[:0])


def fovy_deg(focal: float) -> float:
    """From the first of the intrinsics."""
    return float(np.degrees(2 * np.arctan(0.5 * np.exp(-focal))))


def focal_for(fovy: float) -> float:
    """The inverse of `fovy_deg`."""
    return float(-np.log(2 * np.tan(np.radians(fovy) / 2)))


def distortion_for(k1: float) -> tuple[float, ...]:
    """OpenCV's coefficients. With this k2 the lens never turns back on itself, whatever k1 is."""
    return (k1, k1 * k1 / 2) if k1 else ()


_lens = lru_cache(maxsize=64)(Lens)


@dataclass(frozen=True, kw_only=True, eq=False)
class Guess:
    """Where a fit of the arms starts."""

    signs: Floats
    """[J] 1, or -1 for a joint that turns the other way."""
    offsets: Floats
    """[J] rad."""
    bases: Floats
    """[arms, 4] x, y and z in m, and the yaw in rad."""

    @classmethod
    def usual(cls, kinematics: Kinematics) -> Self:
        """That the rig and the joint map are right as they are."""
        count = len(kinematics.rig.joints)
        return cls(signs=np.ones(count), offsets=np.zeros(count), bases=kinematics.bases)

    def poses(self, kinematics: Kinematics, recorded: Floats) -> Floats:
        """[T, links, 4, 4] for the joints [T, J] that the joint map gave."""
        return kinematics.poses(self.signs * recorded + self.offsets, self.bases)


class Model:
    """Joints, bases and cameras as parameters. A joint is at `sign * value * (1 + scale) + offset`."""

    def __init__(self, kinematics: Kinematics, guess: Guess) -> None:
        self.kinematics, self.parameters, self.signs = kinematics, Parameters(), guess.signs
        self.offsets, self.scales = self.parameters.add([guess.offsets, 0 * guess.offsets], 0)
        self.bases = self.parameters.add(guess.bases, 0)

    @property
    def guess(self) -> Guess:
        """As it stands, without the scales."""
        values = self.parameters.values
        return Guess(signs=self.signs, offsets=values[self.offsets], bases=values[self.bases])

    def add_camera(self, name: str, fovy: float, distortion: tuple[float, ...] = ()) -> CameraModel:
        """With an ordinary lens, of which only the focal length is free."""
        intrinsics = self.parameters.add([focal_for(fovy), 0, 0, 0, 0], [0.4, 0, 0, 0, 0])
        lag = self.parameters.add([_USUAL_LAG], _LAG)
        return CameraModel(name=name, intrinsics=intrinsics, lag=lag, distortion=distortion)

    def place(self, camera: CameraModel, link: int, pose: Floats, shift: float, turn: float) -> Placement:
        """At the [4, 4] `pose` on a link, give or take `shift` m and `turn` rad."""
        places = self.parameters.add([*pose[:3, 3], 0, 0, 0], [shift] * 3 + [turn] * 3)
        return Placement(camera=camera, link=link, turn=pose[:3, :3].copy(), pose=places)

    def view(self, episode: int, motion: Motion, clip: Clip, placement: Placement) -> View:
        """With a lag of its own."""
        lag = self.parameters.add([0.0], _EPISODES_LAG, episode)
        return View(episode=episode, motion=motion, clip=clip, placement=placement, lag=lag)

    def joints(self, recorded: Floats, values: Floats | None = None) -> Floats:
        """[..., J] the true joints, for those that the joint map gave."""
        values = self.parameters.values if values is None else values
        return np.asarray(self.signs * recorded * (1 + values[self.scales]) + values[self.offsets])

    def poses(self, recorded: Floats, values: Floats | None = None) -> Floats:
        """[T, links, 4, 4]."""
        values = self.parameters.values if values is None else values
        return self.kinematics.poses(self.joints(recorded, values), values[self.bases])

    def posed(self, view: View, values: Floats | None = None) -> "Posed":
        """At `values`, or else the present ones."""
        return Posed(self, view, self.parameters.values if values is None else values)

    def rates(self, poses: Floats, values: Floats, forces: Floats, frames: Indices, moves: Floats) -> Floats:
        """[M, R, J + 4 arms] the derivatives, by joints and bases, of R linear functions of each of M points.

        `forces` [M, R, 6] are the functions' gradients g, and x cross g. `moves` [M, K] are as `Kinematics`'.
        """
        twists = self.kinematics.twists(poses, values[self.bases])
        rates = forces @ twists[frames].swapaxes(1, 2) * moves[:, None]
        count = self.kinematics.per_value.shape[1]
        return np.concatenate([rates[..., :count] @ self.kinematics.per_value.T, rates[..., count:]], axis=-1)


class Posed:
    """A view's key frames at given values of the parameters."""

    def __init__(self, model: Model, view: View, values: Floats) -> None:
        self.model, self.view, self.values, camera = model, view, values, view.placement.camera
        self.lag = float(values[camera.lag][0] + values[view.lag][0])
        self._time = view.motion.time[view.clip.rows] - self.lag
        self._recorded = view.motion.at(self._time)
        self.links = model.poses(self._recorded, values)
        """[F, links, 4, 4]."""
        self.camera_in_world = self.links[:, view.placement.link] @ view.placement.in_link(values)
        """[F, 4, 4]."""
        if len(view.slack):
            slack = values[view.slack]
            turns = Rotation.from_rotvec(slack[:, 3:]).as_matrix()
            self.camera_in_world = self.camera_in_world @ matrix(slack[:, :3], turns)
        own, size = values[camera.intrinsics], np.array(view.clip.size)
        self.focal = size[1] * np.exp([own[FOCAL] + own[ASPECT], own[FOCAL]])
        self.middle = (size - 1) / 2 + own[CENTRE] * size
        self._k1 = float(own[K1])
        coefficients = camera.distortion or distortion_for(self._k1)
        self.lens = _lens(coefficients) if any(coefficients) else None

    @cached_property
    def joints(self) -> Floats:
        """[F, J] the true ones."""
        return self.model.joints(self._recorded, self.values)

    def in_camera(self, frames: Indices | int, points: Floats) -> Floats:
        """[..., 3] table-frame points in the camera's frame."""
        pose = self.camera_in_world[frames]
        if np.ndim(frames) == 0:
            return np.asarray((points - pose[:3, 3]) @ pose[:3, :3])
        return np.asarray(np.einsum("...i,...ij->...j", points - pose[..., :3, 3], pose[..., :3, :3]))

    def pixels(self, seen: NDArray[Any]) -> Floats:
        """[..., 2] of points in the camera's frame."""
        flat = seen[..., :2] / np.maximum(seen[..., 2:], NEAREST)
        return np.asarray((self.lens.distort(flat) if self.lens else flat) * self.focal + self.middle)

    def rays(self, pixels: NDArray[Any]) -> Floats:
        """[..., 3] in the camera's frame, at a depth of 1."""
        flat = (pixels - self.middle) / self.focal
        return np.insert(self.lens.undistort(flat) if self.lens else flat, 2, 1, axis=-1)

    def on_table(self, frames: Indices | int, pixels: Floats) -> Floats:
        """[..., 3] the table's points that are seen at `pixels`, or NaN above its horizon."""
        pose = self.camera_in_world[frames]
        rays = np.einsum("...ij,...j->...i", pose[..., :3, :3], self.rays(pixels))
        depth = -pose[..., 2, 3] / np.where(rays[..., 2] < -1e-3, rays[..., 2], np.nan)
        return np.asarray(pose[..., :3, 3] + np.where(depth > 0, depth, np.nan)[..., None] * rays)

    def slopes(self, seen: Floats) -> Floats:
        """[..., 2, 3] the derivatives of `pixels`."""
        depth = np.maximum(seen[..., 2:], NEAREST)
        flat, slopes = seen[..., :2] / depth, np.zeros((*seen.shape[:-1], 2, 3))
        slopes[..., 0, 0] = slopes[..., 1, 1] = 1
        slopes[..., 2] = -flat
        if self.lens:
            here = self.lens.distort(flat)
            slopes = (
                np.stack([self.lens.distort(flat + step) - here for step in 2e-3 * np.eye(2)], -1) @ slopes
            )
            slopes /= 2e-3
        return np.asarray(slopes * (self.focal / depth)[..., None])

    def jacobian(self, frames: Indices, links: Indices, points: Floats) -> tuple[Indices, Floats]:
        """Free parameters [C], and [M, 2, C] their effect on the pixels of table-frame `points` [M, 3].

        Each point moves with one of `links`, and is seen in one of `frames`.
        """
        model, view, placement, values = self.model, self.view, self.view.placement, self.values
        seen = self.in_camera(frames, points)
        slopes, count = self.slopes(seen), len(model.offsets)
        pulls = slopes @ self.camera_in_world[frames, :3, :3].swapaxes(1, 2)
        forces = np.concatenate([pulls, np.cross(points[:, None], pulls)], axis=-1)
        moves = model.kinematics.moves[links] - model.kinematics.moves[placement.link]
        rates = model.rates(self.links, values, forces, frames, moves)
        earlier, later = (model.joints(view.motion.at(self._time + step), values) for step in (-0.02, 0.02))
        by_lag = rates[..., :count] @ ((earlier - later) / 0.04)[frames, :, None]
        by_turn, turn = slopes @ cross_matrix(seen), cross_matrix(values[placement.pose[3:]])
        flat, bent = seen[:, :2] / np.maximum(seen[:, 2:], NEAREST), self.pixels(seen) - self.middle
        squared = (flat**2).sum(axis=1, keepdims=True)
        by_lens = np.zeros((len(seen), 2, 5))
        by_lens[..., FOCAL], by_lens[:, 0, ASPECT], by_lens[..., CENTRE] = (
            bent,
            bent[:, 0],
            np.diag(view.clip.size),
        )
        by_lens[..., K1] = flat * self.focal * (squared + self._k1 * squared**2)
        blocks = [
            (np.append(model.offsets, model.bases), rates),
            (model.scales, rates[..., :count] * (model.signs * self._recorded)[frames, None]),
            (placement.camera.lag, by_lag),
            (view.lag, by_lag),
            (placement.pose[:3], -pulls @ self.links[frames, placement.link, :3, :3]),
            (placement.pose[3:], by_turn @ (np.eye(3) - turn / 2 + turn @ turn / 6)),
            (placement.camera.intrinsics, by_lens),
        ]
        if len(view.slack):
            used, which = np.unique(frames, return_inverse=True)
            by_slack = np.zeros((len(seen), 2, len(used), 6))
            by_slack[np.arange(len(seen)), :, which] = np.concatenate([-slopes, by_turn], axis=-1)
            blocks.append((view.slack[used].ravel(), by_slack.reshape(len(seen), 2, -1)))
        free: list[NDArray[np.bool_]] = [model.parameters.deviation[places] > 0 for places, _ in blocks]
        return (
            np.concatenate([places[kept] for (places, _), kept in zip(blocks, free, strict=True)]),
            np.concatenate(
                [b if k.all() else b[..., k] for (_, b), k in zip(blocks, free, strict=True)], axis=-1
            ),
        )
