"""Nine points on the object, as a tracker above the table reports them."""

from collections import deque

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldline.sim1.objects.body import Rope
from foldline.sim1.rigs import Rig
from foldline.sim1.sensors.faults import TrackerFaults
from foldline.sim1.tabletop import Tabletop

POINTS = "object.points"
"""The side array that holds them: [T, COUNT, 3] m in the table frame, and NaN where one is unseen."""
COUNT = 9
_SPELL = 0.4  # s for which a point stays lost, on average

Points = NDArray[np.float32]


def keypoint_weights(tabletop: Tabletop) -> NDArray[np.float32]:
    """[COUNT, V], whose product with the vertices gives the points.

    A rope's are evenly spaced from its left end. A cloth's are three rows, from its near left corner.
    """
    body, each = tabletop.body, np.eye(tabletop.body.vertices)
    if isinstance(body, Rope):
        places = np.linspace(0, tabletop.width, COUNT)[:, None]
    else:
        places = np.indices((3, 3)).reshape(2, -1).T[:, ::-1] / 2 * tabletop.size
        apart = np.linalg.norm(body.rest - places[:, None], axis=2)
        beside = apart.min(axis=1, keepdims=True) > body.spacing  # A garment does not fill its rectangle.
        places = np.where(beside, body.rest[apart.argmin(axis=1)], places)
    return np.array([tabletop.follow(each, place) for place in places], np.float32)


def tracker_eye(rig: Rig) -> NDArray[np.float64]:
    """[3] m: the rig's first fixed view, from which the tracker looks."""
    return np.array(next((view.eye for view in rig.description.views.values()), (0, 0, 1)), np.float64)


class Tracker:
    """One episode's readings. The arms hide what is behind them, but the first frame has every point."""

    def __init__(self, rig: Rig, tabletop: Tabletop, faults: TrackerFaults | None, fps: float) -> None:
        self._rig, self._eye, self._weights = rig, tracker_eye(rig), keypoint_weights(tabletop)
        self._faults = faults = faults or TrackerFaults()
        self._rng, self._lost = np.random.default_rng(faults.seed), np.zeros(COUNT, bool)
        self._on_the_way: deque[Points] = deque(maxlen=round(faults.latency * fps) + 1)
        self._finding = min(1 / (_SPELL * fps), 1 - faults.lost)
        self._losing = self._finding * faults.lost / (1 - faults.lost)
        self._begun = False

    def __call__(self, joints: ArrayLike, vertices: NDArray[np.floating]) -> Points:
        """[COUNT, 3] m: what arrives while the true joints are [J] and the object's vertices [V, 3]."""
        true = self._weights @ vertices
        read = (true + self._faults.noise * self._rng.standard_normal(true.shape)).astype(np.float32)
        if self._begun:
            chance = self._rng.random(COUNT)
            self._lost = np.where(self._lost, chance >= self._finding, chance < self._losing)
            read[self._lost | self._rig.hides(joints, self._eye, true)] = np.nan
        self._begun = True
        self._on_the_way.append(read)
        return self._on_the_way[0]

    def follow(self, joints: NDArray[np.floating], vertices: NDArray[np.floating]) -> Points:
        """[T, COUNT, 3] m for T frames in turn."""
        return np.array([self(*frame) for frame in zip(joints, vertices, strict=True)])


def last_seen(points: NDArray[np.floating]) -> Points:
    """[T, N, 3] with each gap filled by the reading before it, or by the first one if there is none."""
    seen = np.isfinite(points).all(axis=2)
    rows = np.maximum.accumulate(np.where(seen, np.arange(len(points))[:, None], seen.argmax(axis=0)))
    return np.asarray(points[rows, np.arange(points.shape[1])], np.float32)
