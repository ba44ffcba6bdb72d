"""The reprojection error of tracks. Each is a fixed point of some link, of the table, or of the room.

A point is triangulated afresh at each evaluation and eliminated from the equations, so it is no parameter.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from foldline.real2sim.twin.model import NEAREST, Model, Posed, View
from foldline.real2sim.twin.solver import Indices, Quadratic, only_cost
from foldline.sim1.arrays import Floats

_ACCESSORIES = 0.012  # m by which cables and mounts stand off from a link
_FLAT = 0.002  # m: the roughness of what lies on the table
_OFF_THE_TABLE = 5.0  # The cost of not lying on it
_OUTLIER = 6.0  # The cost at which a track's pull has halved


@dataclass(frozen=True, kw_only=True, eq=False)
class _Priors:
    """For each track, where its point is expected."""

    links: Indices
    centre: Floats
    precision: Floats
    penalty: Floats

    def __getitem__(self, chosen: Indices) -> "_Priors":
        return _Priors(**{name: array[chosen] for name, array in vars(self).items()})


class TrackTerm:
    """Some of one view's tracks. `noise` is their error in pixels, which is set high while far from a fit."""

    def __init__(self, model: Model, view: View, chosen: Indices) -> None:
        self.model, self.view, self.noise, self.weight = model, view, 1.0, 1.0
        self.frames, self.pixels = view.clip.frames[chosen], view.clip.pixels[chosen]
        self._counted = np.diff(self.frames, axis=1, prepend=-1) != 0
        if view.fixed:
            segments = model.kinematics.segments
            self._options = _Priors(
                links=np.array([segment.link for segment in segments]),
                centre=np.array([segment.centre for segment in segments]),
                precision=np.array([np.linalg.inv(s.spread + _ACCESSORIES**2 * np.eye(3)) for s in segments]),
                penalty=np.zeros(len(segments)),
            )
        else:
            self._options = _Priors(
                links=np.zeros(2, np.intp),
                centre=np.zeros((2, 3)),
                precision=np.array([np.diag([0.5, 0.5, _FLAT**-2]), np.eye(3) / 2]),
                penalty=np.array([0, _OFF_THE_TABLE]),
            )
        self.choice = np.zeros(len(chosen), np.intp)
        """For each track, its segment of the arms. From a wrist, 0 is the table and 1 anywhere else."""

    def associate(self) -> float:
        """Put each track on whichever segment or surface explains it best, and give the cost."""
        options = np.arange(len(self._options.links))
        tracks = np.tile(np.arange(len(self.frames)), len(options))
        priors = self._options[np.repeat(options, len(self.frames))]
        costs = self._triangulate(self.model.posed(self.view), tracks, priors)[0].reshape(len(options), -1)
        self.choice = costs.argmin(axis=0)
        return _robust(costs.min(axis=0))

    def errors(self) -> Floats:
        """[N] pixels: each track's root mean square error, allowing for the three that its point absorbs."""
        tracks = np.arange(len(self.frames))
        residuals = self._triangulate(self.model.posed(self.view), tracks, self._options[self.choice])[2]
        return np.sqrt((residuals**2).sum(axis=(1, 2)) / (self._counted.sum(axis=1) - 1.5)) * self.noise

    def __call__(self, values: Floats, derivatives: bool) -> Quadratic:
        posed, priors = self.model.posed(self.view, values), self._options[self.choice]
        costs, points, residuals, slopes, pull = self._triangulate(posed, np.arange(len(self.frames)), priors)
        if not derivatives:
            return only_cost(self.weight * _robust(costs))
        weights = 1 / (1 + costs / _OUTLIER)
        links = np.broadcast_to(priors.links[:, None], self.frames.shape)
        carriers = posed.links[self.frames, links]
        in_world = (carriers[..., :3, :3] @ points[:, None, :, None])[..., 0] + carriers[..., :3, 3]
        used = self._counted
        columns, found = posed.jacobian(self.frames[used], links[used], in_world[used])
        jacobian = np.zeros((*used.shape, 2, len(columns)))
        jacobian[used] = found * (np.sqrt(weights)[np.nonzero(used)[0], None, None] / self.noise)
        jacobian = jacobian.reshape(len(points), 2 * used.shape[1], len(columns))
        errors = residuals.reshape(len(points), -1, 1) * np.sqrt(weights)[:, None, None]
        pull = pull * np.sqrt(weights)[:, None, None]
        across = slopes.swapaxes(1, 2)
        whiten = np.linalg.inv(np.linalg.cholesky(across @ slopes + priors.precision))
        border = (whiten @ across @ jacobian).reshape(-1, len(columns))
        rows = jacobian[np.repeat(used, 2, axis=1)]
        gradient = jacobian.reshape(-1, len(columns)).T @ errors.ravel()
        gradient -= border.T @ (whiten @ (across @ errors + pull)).ravel()
        return Quadratic(
            cost=self.weight * _robust(costs),
            columns=columns,
            hessian=self.weight * (rows.T @ rows - border.T @ border),
            gradient=self.weight * gradient,
        )

    def _triangulate(self, posed: Posed, tracks: Indices, priors: _Priors) -> tuple[Floats, ...]:
        """Costs [N], points [N, 3], residuals [N, S, 2] in units of noise, their slopes [N, 2 S, 3],
        and the priors' gradients [N, 3, 1].
        """
        frames, pixels = self.frames[tracks], self.pixels[tracks]
        weight = self._counted[tracks, :, None] / self.noise
        links = np.unique(priors.links)
        to_camera = np.linalg.inv(posed.camera_in_world)[:, None] @ posed.links[:, links]
        to_camera = to_camera[frames, np.searchsorted(links, priors.links)[:, None], :3]
        turns, shifts = np.ascontiguousarray(to_camera[..., :3]), to_camera[..., 3]
        points = self._start(posed.rays(pixels[:, 0]), turns[:, 0], shifts[:, 0], priors)
        if not self.view.fixed:  # A point of the room may be anywhere.
            priors = replace(priors, centre=points * np.where(priors.penalty[:, None] > 0, 1, (1, 1, 0)))
        stacked = turns.reshape(len(tracks), -1, 3)
        for steps_left in range(1 if self.view.fixed else 3, -1, -1):
            seen = (stacked @ points[..., None]).reshape(shifts.shape) + shifts
            residuals = (posed.pixels(seen) - pixels) * weight
            pull = priors.precision @ (points - priors.centre)[..., None]
            if not steps_left:
                break
            slopes = (posed.slopes(seen) * weight[..., None] @ turns).reshape(len(tracks), -1, 3)
            across = slopes.swapaxes(1, 2)
            gradient = across @ residuals.reshape(len(tracks), -1, 1) + pull
            step = np.linalg.solve(across @ slopes + priors.precision, gradient)[..., 0]
            # A point that would step through the camera goes half of the way.
            room = 0.6 * np.abs(seen[..., 2]).min(axis=1) / (np.linalg.norm(step, axis=1) + 1e-12)
            points = points - step * np.minimum(room, 1)[:, None]
        costs = (residuals**2).sum(axis=(1, 2)) + ((points - priors.centre) * pull[..., 0]).sum(axis=1)
        costs = np.where(seen[..., 2].min(axis=1) > 2 * NEAREST, costs, 1e5) + priors.penalty
        return costs, points, residuals, slopes, pull

    def _start(self, rays: Floats, turns: Floats, shifts: Floats, priors: _Priors) -> Floats:
        """The likeliest point on each track's first ray. Off the table, its depth is as good as any."""
        eyes, rays = -(shifts[:, None] @ turns)[:, 0], (rays[:, None] @ turns)[:, 0]
        if self.view.fixed:
            weighted = (priors.precision @ rays[..., None])[..., 0]
            depth = (weighted * (priors.centre - eyes)).sum(axis=1) / (weighted * rays).sum(axis=1)
        else:
            depth = np.minimum(np.abs(eyes[:, 2]) / np.maximum(-rays[:, 2], 0.05), 1.0)
        return np.asarray(eyes + np.maximum(depth, 3 * NEAREST)[:, None] * rays)


def _robust(costs: Floats) -> float:
    return float(_OUTLIER * np.log1p(costs / _OUTLIER).sum())


def spread_tracks(view: View, most: int, allowed: NDArray[np.bool_] | None = None) -> Indices:
    """At most so many of its tracks, evenly through the episode. Long ones say most, and are preferred."""
    travel = np.linalg.norm(np.ptp(view.clip.pixels, axis=1), axis=1)
    travel = travel if allowed is None else travel * allowed
    chance = np.random.default_rng(0).random(len(travel)) ** 0.5 * np.minimum(travel, 30)
    return np.sort(np.argsort(-chance)[: min(most, np.count_nonzero(travel))])
