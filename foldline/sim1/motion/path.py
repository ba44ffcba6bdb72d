"""A hand's path, built from smooth moves."""

from collections.abc import Callable
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from foldline.sim1.arrays import Floats
from foldline.sim1.motion.poses import GAP, PITCH, POSITION, ROLL, YAW

Detour = Callable[[Floats], Floats]
"""From progress along a move, [N] from 0 to 1, to an offset [N, 3] in m that is zero at both ends."""


def ease(share: Floats) -> Floats:
    """The minimum-jerk profile of a person's reach (Flash and Hogan 1985), held at 0 before and 1 after."""
    share = np.clip(share, 0, 1)
    return share**3 * (10 - 15 * share + 6 * share**2)


class Path:
    """Moves, each of which starts from where those added before it end. Moves that overlap in time blend."""

    def __init__(self, pose: ArrayLike) -> None:
        self._start = np.array(pose, np.float64)
        self.end = self._start
        """[7] the pose once every move is made."""
        self._moves: list[tuple[float, float, Floats, Detour | None]] = []

    def move(
        self,
        begin: float,
        end: float,
        *,
        position: ArrayLike | None = None,
        pitch: float | None = None,
        yaw: float | None = None,
        roll: float | None = None,
        gap: float | None = None,
        detour: Detour | None = None,
    ) -> Self:
        """Between two times in s, go to whichever parts of a pose are given."""
        if end <= begin:
            raise ValueError(f"a move must end after it begins, not run from {begin} s to {end} s")
        goal = self.end.copy()
        if position is not None:
            goal[POSITION] = position
        for part, value in ((PITCH, pitch), (YAW, yaw), (ROLL, roll), (GAP, gap)):
            goal[part] = goal[part] if value is None else value
        self._moves.append((begin, end, goal - self.end, detour))
        self.end = goal
        return self

    def sample(self, time: Floats) -> Floats:
        """[T, 7] the poses at `time`, [T] s."""
        poses = np.tile(self._start, (len(time), 1))
        for begin, end, change, detour in self._moves:
            progress = ease((time - begin) / (end - begin))
            poses += progress[:, None] * change
            if detour:
                poses[:, POSITION] += detour(progress)
        return poses


def bow(offset: ArrayLike) -> Detour:
    """A detour that is `offset` m from the straight line at its middle."""
    return lambda progress: np.outer(np.sin(np.pi * progress), np.asarray(offset))


def through(points: ArrayLike) -> Detour:
    """A detour from the first of `points` [N, 3] to the last, which passes the others at even intervals."""
    places = np.asarray(points, np.float64)
    return CubicSpline(
        np.linspace(0, 1, len(places)),
        places - np.linspace(places[0], places[-1], len(places)),
        bc_type="natural",
    )
