"""Standing a look's clutter where nothing reaches in a whole rollout, since nothing can feel it."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from foldline.sim1.objects.triangles import barycentric_grid
from foldline.sim1.render import Label, Look, Part
from foldline.sim1.render.clutter import ClutterItem
from foldline.sim1.render.room import CLEAR_FLOOR, FLOOR
from foldline.sim1.rigs import Rig
from foldline.sim1.rigs.frames import moved

CLEARANCE = 0.02
"""m, at least, from clutter to anything else."""

_CELL = 0.01  # m
_SPACING = 0.02  # m between the points that stand for a solid
_MARGIN = CLEARANCE + _SPACING * 3**0.5 / 2
_TRIES = 60

Floats = NDArray[np.floating]
Instant = tuple[Floats, Floats]
"""Joint values [J], and the object's vertices [V, 3] m."""


class ClearanceMap:
    """Over each cell of the room's plan, the height of the lowest thing that has been there."""

    def __init__(self, table: tuple[float, float, float, float]) -> None:
        self._low, self._high = np.reshape(table, (2, 2)).T
        self._origin = self._low - CLEAR_FLOOR
        self._heights: Floats = np.full(self._cells(self._high + CLEAR_FLOOR) + 1, np.inf)

    def add(self, points: Floats) -> None:
        """Note that something has been at `points` [N, 3] m."""
        points = points[np.isfinite(points).all(axis=1)]
        cells = np.clip(self._cells(points[:, :2]), 0, np.array(self._heights.shape) - 1)
        flat = np.ravel_multi_index(tuple(cells.T), self._heights.shape)
        np.minimum.at(self._heights.ravel(), flat, points[:, 2].astype(float))

    def stand(self, thing: ClutterItem) -> list[Part]:
        """Put `thing` in the first free place that it tries. If there is none, it is left out."""
        pieces, rng = thing.pieces(), np.random.default_rng(thing.seed)
        points = np.vstack([vertices for (vertices, _), _ in pieces])
        radius, base = float(np.linalg.norm(points[:, :2], axis=1).max()), FLOOR if thing.on_floor else 0.0
        top, reach = base + points[:, 2].max(), (CLEAR_FLOOR if thing.on_floor else 0) - radius
        for shares in rng.random((_TRIES, 3)):
            at = self._low - reach + shares[:2] * (self._high - self._low + 2 * reach)
            inside = min(*(at - self._low), *(self._high - at))
            supported = inside < -radius if thing.on_floor else inside >= radius
            if supported and self._heights[self._near(at, radius + _MARGIN)].min() > top + _MARGIN:
                self._heights[self._near(at, radius)] = base
                turn, place = Rotation.from_euler("z", 2 * np.pi * shares[2]), np.append(at, base)
                return [
                    Part(
                        vertices=turn.apply(v) + place,
                        faces=f,
                        colour=colour,
                        label=Label.PROP,
                        link=0,
                        fixed=True,
                    )
                    for (v, f), colour in pieces
                ]
        return []

    def _cells(self, places: Floats) -> NDArray[np.intp]:
        return np.round((places - self._origin) / _CELL).astype(np.intp)

    def _near(self, at: Floats, radius: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The cells that may have a part within `radius` of `at`."""
        reach = radius / _CELL + 2**0.5
        steps = np.arange(-int(reach), int(reach) + 1)
        cells = steps[np.argwhere(np.hypot(steps[:, None], steps) <= reach)] + self._cells(at)
        x, y = np.clip(cells, 0, np.array(self._heights.shape) - 1).T
        return x, y


def place_clutter(
    look: Look,
    rig: Rig,
    parts: Sequence[Part],
    faces: NDArray[np.integer],
    instants: Iterable[Instant],
) -> list[Part]:
    """The look's clutter, always clear of the rig's and the props' `parts`, and of a surface of `faces`.

    Nothing is put under that surface either, or between it and a fixed camera.
    """
    room, solids = ClearanceMap(rig.table), [(part, _filled(part.vertices)) for part in parts]
    moving: dict[int, list[Floats]] = {}
    for part, points in solids:
        if part.fixed:
            room.add(points)
        else:
            moving.setdefault(part.link, []).append(points)
    links = {link: np.vstack(points) for link, points in moving.items()}
    visited = []
    for state, vertices in instants:
        poses = rig.pose(state).link_in_world
        arms = [moved(poses[link], points) for link, points in links.items()]
        surface = _covered(vertices, faces)
        room.add(np.vstack([*arms, surface * (1, 1, 0)]))
        visited.append(_thinned(surface))
    for eye in look.watched_from if visited else ():
        targets = _thinned(np.vstack(visited))
        steps = int(np.linalg.norm(targets - eye, axis=1).max(initial=0) / _SPACING) + 2
        for share in np.linspace(0, 1, steps):
            room.add(targets + share * (eye - targets))
    return [part for thing in look.clutter for part in room.stand(thing)]


def _thinned(points: Floats) -> Floats:
    """[N, 3] one of `points` from each cube of side `_SPACING` that has any."""
    points = points[np.isfinite(points).all(axis=1)]
    cubes = np.round(points / _SPACING) @ (1e8, 1e4, 1)
    return points[np.unique(cubes, return_index=True)[1]]


def _filled(vertices: Floats) -> Floats:
    """[N, 3] a grid through a box round `vertices`, along their own axes."""
    middle = vertices.mean(axis=0)
    axes = np.linalg.eigh((vertices - middle).T @ (vertices - middle))[1]
    boxes = [(turn, (vertices - middle) @ turn) for turn in (np.eye(3), axes)]
    turn, local = min(boxes, key=lambda box: np.ptp(box[1], axis=0).prod())
    ends = zip(local.min(axis=0), local.max(axis=0), strict=True)
    sides = [np.linspace(low, high, int(np.ceil((high - low) / _SPACING)) + 1) for low, high in ends]
    return np.stack(np.meshgrid(*sides), axis=-1).reshape(-1, 3) @ turn.T + middle


def _covered(vertices: Floats, faces: NDArray[np.integer]) -> Floats:
    """[N, 3] points of a surface, with more between its vertices if they are far apart."""
    corners = vertices[faces]
    longest = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max()
    steps = int(np.ceil(min(np.nan_to_num(longest), 0.5) / (1.5 * _SPACING)))
    if steps <= 1:
        return vertices
    return (barycentric_grid(steps) @ corners).reshape(-1, 3)
