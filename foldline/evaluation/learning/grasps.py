"""Where each hand grasps and releases, as its own joints tell it. These are the image policy's labels."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from foldline.evaluation.learning.experience import Array

_CLOSES, _OPENS = 0.25, 0.4  # Of a gripper's range in the data. Noise does not cross the gap between them.
_IDLE = 0.05  # Of its travel. One that moves less never closes.
_EARLY = 0.2  # Of an approach


def thresholds(openings: Sequence[Array]) -> Array:
    """[2, arms] under which a gripper has closed, and over which it has opened, from each [T, arms]."""
    low, high = np.quantile(np.vstack(openings), (0.02, 0.98), axis=0)
    limits = low + np.outer((_CLOSES, _OPENS), high - low)
    return np.where(high - low < _IDLE, -1, limits).astype(np.float32)


def closed_rows(openings: Array, limits: Array) -> NDArray[np.bool_]:
    """[T, arms], with `limits` from `thresholds`. A gripper that begins closed holds nothing."""
    rows = np.arange(len(openings))[:, None]
    shut, opened = (
        np.maximum.accumulate(np.where(now, rows, -1)) for now in (openings < limits[0], openings > limits[1])
    )
    return np.asarray((shut > opened) & (opened >= 0))


def closings(closed: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """[T, arms] the first row of each hold."""
    return closed & ~np.vstack([closed[:1], closed[:-1]])


def latest(events: NDArray[np.bool_]) -> NDArray[np.intp]:
    """[T, arms] the row of the last event up to each row, or 0."""
    return np.maximum.accumulate(np.where(events, np.arange(len(events))[:, None], 0))


def _next(events: NDArray[np.bool_]) -> NDArray[np.intp]:
    """[T, arms] the row of the first event after each row, or T."""
    rows = np.where(events, np.arange(len(events))[:, None], len(events))
    return np.minimum.accumulate(np.vstack([rows[1:], np.full_like(rows[:1], len(events))])[::-1])[::-1]


@dataclass(frozen=True, kw_only=True, eq=False)
class Goals:
    """What lies ahead of each row. Every array begins [T, arms]."""

    closed: NDArray[np.bool_]
    will_grasp: NDArray[np.bool_]
    """Whether the hand closes again."""
    grasp: Array
    """[4, 4] the hand's pose as it does."""
    release: Array
    """[3] m: where it next opens, or else ends."""
    early: NDArray[np.bool_]
    """Whether it has only begun to approach, so that the arm does not yet give its goal away."""

    @classmethod
    def of(cls, hand_in_world: Array, closed: NDArray[np.bool_]) -> Self:
        """From one episode's poses [T, arms, 4, 4]."""
        (length, arms), releases = closed.shape, closings(~closed)
        grasp, release, began = _next(closings(closed)), _next(releases), latest(releases)
        under_way = (np.arange(length)[:, None] - began) / (grasp - began)
        return cls(
            closed=closed,
            will_grasp=grasp < length,
            grasp=hand_in_world[grasp.clip(max=length - 1), range(arms)],
            release=hand_in_world[release.clip(max=length - 1), range(arms), :3, 3],
            early=(grasp < length) & ~closed & (under_way <= _EARLY),
        )

    @classmethod
    def joined(cls, episodes: Sequence[Self]) -> Self:
        """One after another."""
        return cls(
            **{name: np.concatenate([vars(one)[name] for one in episodes]) for name in vars(episodes[0])}
        )

    @property
    def approaching(self) -> NDArray[np.bool_]:
        """Whether the hand is open, and closes later."""
        return self.will_grasp & ~self.closed
