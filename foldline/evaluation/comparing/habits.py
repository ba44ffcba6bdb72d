"""An operator with habits that no task's script has. They take its grasps, and move in their own way."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from foldline.sim1.arrays import Floats
from foldline.sim1.motion.path import ease
from foldline.sim1.motion.poses import GAP, HEIGHT, PITCH, POSITION, ROLL
from foldline.sim1.motion.situation import Demonstrator, Situation

_CAREFUL = 0.07  # m above the table, under which a hand keeps to its aim
_EASING = 0.8  # s in which habits set in, and in which they fade


@dataclass(frozen=True, kw_only=True, eq=False)
class Habits:
    """One operator's. Arrays have a row for each hand."""

    detour: Floats
    """m by which a free hand swings wide of the plain path."""
    tilt: Floats
    """rad of pitch and of roll that a hand is held at."""
    wander: float
    """m by which the hands stray slowly."""
    tremor: float
    """m."""
    unevenness: float
    """The spread of the logarithm of their pace."""
    hesitation: float
    """s before the fingers close, and before they open."""

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        """Another operator."""
        return cls(
            detour=rng.uniform((-0.03, -0.04, 0), (0.03, 0.04, 0.04), (2, 3)),
            tilt=np.radians(rng.uniform(-10, 10, (2, 2))),
            wander=rng.uniform(0.004, 0.01),
            tremor=rng.uniform(3e-4, 8e-4),
            unevenness=rng.uniform(0.15, 0.3),
            hesitation=rng.uniform(0.2, 0.5),
        )

    def perform(self, script: Demonstrator, now: Situation) -> Iterator[Floats]:
        """`script`, as this operator does it."""
        for poses in script(now):
            yield self._retimed(self._strayed(np.array(poses), now), now)

    def _strayed(self, poses: Floats, now: Situation) -> Floats:
        """Hands that hold something stray together, or they would stretch it."""
        length, arms = poses.shape[:2]
        from_an_end = np.minimum(np.arange(length), np.arange(length)[::-1]) / (_EASING * now.fps)
        under_way = ease(from_an_end.clip(max=1))[:, None, None]
        aloft = under_way * ease((poses[..., HEIGHT, None] / _CAREFUL - 0.2).clip(0, 1))
        holding = maximum_filter1d(_closed(poses, now) * 1.0, round(now.fps))
        free = 1 - gaussian_filter1d(holding, 0.2 * now.fps)[:, None, None]
        own = now.rng.uniform(0.6, 1.4) * self.detour[:arms] + self.wander * _noise(now, 0.5, length, arms, 3)
        poses[..., POSITION] += aloft * free * own
        poses[..., POSITION] += (
            aloft.min(axis=1, keepdims=True) * self.wander * _noise(now, 0.5, length, 1, 3)
        )
        poses[..., POSITION] += under_way * self.tremor * _noise(now, 0.05, length, arms, 3)
        poses[..., [PITCH, ROLL]] += under_way * self.tilt[:arms]
        return poses

    def _retimed(self, poses: Floats, now: Situation) -> Floats:
        frames = np.exp(self.unevenness * (_noise(now, 0.4, len(poses)) + 0.5))
        moving = np.abs(np.diff(poses[..., GAP], axis=0, prepend=poses[:1, :, GAP])).max(axis=1) > 1e-4
        closed = _closed(poses, now)
        pauses = np.zeros(len(poses))
        for change in 1 + np.flatnonzero(closed[1:] != closed[:-1]):
            before = np.flatnonzero(~moving[:change]).max(initial=0)
            pauses[before] = now.rng.uniform(0.5, 1.5) * self.hesitation * now.fps
        clock = (frames + gaussian_filter1d(pauses, 0.1 * now.fps)).cumsum()
        times = np.linspace(clock[0], clock[-1], round(clock[-1] - clock[0]) + 1)
        return np.asarray(make_interp_spline(clock, poses, 1)(times)) if len(poses) > 1 else poses


def _closed(poses: Floats, now: Situation) -> np.ndarray:
    """[T] whether either hand is."""
    return np.asarray((poses[..., GAP] < now.closed_gaps).any(axis=1))


def _noise(now: Situation, seconds: float, *shape: int) -> Floats:
    """With a spread of about 1, smoothed over so many seconds along the first axis."""
    width = seconds * now.fps
    smoothed = gaussian_filter1d(now.rng.normal(size=shape), width, axis=0, mode="wrap")
    return np.asarray(smoothed * np.sqrt(2 * np.sqrt(np.pi) * width))
