"""A hand's path, built from smooth moves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Detour = Callable[[Floats], Floats]
"""From progress along a move, [N] from 0 to 1, to an offset [N, 3] in m that is zero at both ends."""


@dataclass(frozen=True, kw_only=True, eq=False)
class HandTargets:
    """What one hand should do at each of T frames."""

    position: Floats
    """[T, 3] m, of the point where its fingertips meet."""
    pitch: Floats
    """[T] rad below the horizontal that the fingers point. They point away from the arm's base."""
    roll: Floats
    """[T] rad about the way that they point. At 0 they are level with each other."""
    gap: Floats
    """[T] m between the fingertips."""


def ease(share: Floats) -> Floats:
    """The minimum-jerk profile of a person's reach (Flash and Hogan 1985), held at 0 before and 1 after."""
    share = np.clip(share, 0, 1)
    return share**3 * (10 - 15 * share + 6 * share**2)


class Path:
    """Moves, each of which starts from where those added before it end. Moves that overlap in time blend."""

    def __init__(self, position: ArrayLike, pitch: float, gap: float) -> None:
        self._start = np.append(position, [pitch, gap, 0.0])
        self._end = self._start
        self._moves: list[tuple[float, float, Floats, Detour | None]] = []

    def move(
        self,
        begin: float,
        end: float,
        *,
        position: ArrayLike | None = None,
        pitch: float | None = None,
        roll: float | None = None,
        gap: float | None = None,
        detour: Detour | None = None,
    ) -> Self:
        """Between two times in s, go to whichever of `position`, `pitch`, `roll` and `gap` are given."""
        if end <= begin:
            raise ValueError(f"a move must end after it begins, not run from {begin} s to {end} s")
        goal = self._end.copy()
        for part, value in (
            (slice(0, 3), position),
            (slice(3, 4), pitch),
            (slice(4, 5), gap),
            (slice(5, 6), roll),
        ):
            if value is not None:
                goal[part] = value
        self._moves.append((begin, end, goal - self._end, detour))
        self._end = goal
        return self

    def sample(self, time: Floats) -> HandTargets:
        """The targets at `time`, [T] s."""
        values = np.tile(self._start, (len(time), 1))
        for begin, end, change, detour in self._moves:
            progress = ease((time - begin) / (end - begin))
            values += progress[:, None] * change
            if detour:
                values[:, :3] += detour(progress)
        return HandTargets(position=values[:, :3], pitch=values[:, 3], gap=values[:, 4], roll=values[:, 5])


def bow(offset: Floats) -> Detour:
    """A detour that is `offset` m from the straight line at its middle."""
    return lambda progress: np.outer(np.sin(np.pi * progress), offset)
