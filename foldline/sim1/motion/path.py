"""A hand's path, built from smooth moves.

Motion that always arrives exactly never shows a policy what to do when it has not. It then learns to let go
wherever its own errors have left it.
"""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

from foldline.sim1.arrays import Floats
from foldline.sim1.motion.poses import GAP, HEIGHT, PITCH, POSITION, ROLL, YAW

Detour = Callable[[Floats], Floats]
"""From progress along a move, [N] from 0 to 1, to an offset [N, 3] in m that is zero at both ends."""


_SHUT = 1e-3  # m between the fingertips
_MOST = 0.5  # Of the way that a hand has come
_SLOWING = 0.02  # m/s² at which the creep comes to rest
_LEVEL = slice(0, 2)
_TREMOR = 0.05  # s
_RAMP = 0.25  # Of a change
_SETTLING = np.linspace(0.25, 0.45, 9)  # s after fingers reach the table, over which they begin to press
_AT_TABLE, _ALOFT = 0.004, 0.011  # m under the fingers


def ease(share: Floats) -> Floats:
    """The minimum-jerk profile of a person's reach (Flash and Hogan 1985), held at 0 before and 1 after."""
    share = np.clip(share, 0, 1)
    return share**3 * (10 - 15 * share + 6 * share**2)


def travelled(path: Floats, fps: float) -> Floats:
    """[T] m that one hand has come along its `path` [T, 3 or more], without its tremor."""
    smooth = gaussian_filter1d(path[:, POSITION], _TREMOR * fps, axis=0, mode="nearest")
    return np.append(0, np.linalg.norm(np.diff(smooth, axis=0), axis=1).cumsum())


def along(path: Floats, first: int, last: int, change: Floats, fps: float) -> Floats:
    """[T] how much of a `change` [3] m to make by each frame: none until `first`, and all from `last`.

    It is made as the hand travels, so that one which waits stays still, unless it travels too little.
    """
    frames, travel = np.arange(len(path)), travelled(path, fps)
    short = max(2 * float(np.linalg.norm(change)) - (travel[last] - travel[first]), 1e-4)
    clock = travel - travel[first] + short * (frames - first) / max(last - first, 1)
    if last <= first:
        return (frames > first).astype(np.float64)
    # The hand already speeds up and slows down, so the change is made evenly but for its two ends.
    share = (clock / clock[last]).clip(0, 1)
    ends = np.minimum(share, _RAMP) ** 2 - np.minimum(1 - share, _RAMP) ** 2
    return np.asarray((ends / (2 * _RAMP) + share.clip(_RAMP, 1 - _RAMP) - _RAMP / 2) / (1 - _RAMP))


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


def arch(offset: ArrayLike, *, low_landing: bool = False) -> Detour:
    """A `bow` with fuller shoulders. A fold's crease rolls only while the cloth pulls it upwards.

    A `low_landing` draws one limp layer out behind the hands. Lowered steeply, its edge would fall back.
    """

    def detour(progress: Floats) -> Floats:
        shoulder = np.where(low_landing & (progress > 0.5), -0.3, 0.35) * np.cos(np.pi * progress) ** 2
        return bow(offset)(progress) * (1 + shoulder[:, None])

    return detour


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


def pressed(poses: Floats, depth: float, radius: float, fps: float) -> Floats:
    """`poses` [T, arms, 7], sent `depth` m lower wherever fingers of this `radius` rest at the table.

    Fingers that close 2 mm too high miss flat cloth, and a learnt policy errs by more. The table stops those
    that aim too low. They press only once the servos have settled, or they would drag the cloth away.
    A hand that already presses as far is left alone.
    """
    poses, room = poses.copy(), poses[..., HEIGHT] - radius
    down, rows = ease(np.interp(room, (_AT_TABLE, _ALOFT), (1, 0))), np.arange(len(room))
    settled = down[(rows[:, None] - np.round(fps * _SETTLING).astype(int)).clip(0)].mean(axis=1)
    lower = room - depth * np.minimum(down, settled)
    poses[..., HEIGHT] = radius + np.maximum(lower, np.minimum(room, -depth))
    return poses


def undershot(poses: Floats, holding: Sequence[bool], distance: float, fps: float, shut: float = 0) -> Floats:
    """`poses` [T, arms, 7], with the first release that they have approached from `distance` m short of it.

    `holding` is whether each hand has the object as they begin. Hands that carry together wait together.
    Fingers that are less than `shut` m apart are closed.
    """
    holds = {
        arm: hold for arm, has in enumerate(holding) if (hold := _first_hold(poses[:, arm, GAP], has, shut))
    }
    if not holds:
        return poses
    stop = min(release for _, release in holds.values())
    short = np.zeros_like(poses[: stop + 1])
    for arm, (grasp, _) in holds.items():
        if grasp < stop:
            way = poses[grasp : stop + 1, arm, _LEVEL] - poses[grasp, arm, _LEVEL]
            short[grasp:, arm, _LEVEL] = way * min(distance / (np.linalg.norm(way[-1]) + 1e-9), _MOST)
    # A creep's speed and its end follow from what is left of it, and never from a clock that a policy could
    # learn instead. Slowing to rest leaves time for one that sees the object late.
    seconds = np.sqrt(2 * np.linalg.norm(short[-1], axis=1).max() / _SLOWING)
    left = np.linspace(1, 0, int(np.ceil(seconds * fps)) + 1)[1:, None, None] ** 2
    return np.concatenate([poses[: stop + 1] - short, poses[stop] - left * short[-1], poses[stop + 1 :]])


def _first_hold(gaps: Floats, holding: bool, shut: float) -> tuple[int, int] | None:
    """The first and the last frame for which the fingers are closed on something, if they open again."""
    change = np.diff(np.insert(gaps < max(_SHUT, shut), 0, not holding).astype(int))
    closings, openings = np.flatnonzero(change > 0), np.flatnonzero(change < 0)
    later = openings[openings > closings[0]] if len(closings) else closings
    return (int(closings[0]), int(later[0]) - 1) if len(later) else None
