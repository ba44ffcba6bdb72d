"""Playing recorded joints back. The arms are put where they were, and hold what they are said to have held.

A real arm has been through its own servos, and past its model's limits, so neither is applied again. A fitted
fingertip is a centimetre or two out, and real fingers stop on thick cloth. So whether a hand holds anything
is given, and does not follow from its fingers' places.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist

from foldline.sim1.arrays import Floats
from foldline.sim1.mpm.transfer import column
from foldline.sim1.simulator import LONGEST_TICK, Course, Frames, Simulator
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.touch import TAUT, Touch, take


@dataclass(frozen=True, kw_only=True, eq=False)
class Played:
    """What became of the object, in T rows."""

    vertices: NDArray[np.float32]
    """[T, V, 3] m."""
    holding: NDArray[np.bool_]
    """[T, arms] whether each hand had any of it on the way to that row."""
    settled: NDArray[np.float32]
    """[V, 3] m, once it has come to rest after the last row."""
    stopped: str
    """Why the solver gave up, or empty. The object keeps the last shape that it had before."""


class Playback(Simulator):
    """A simulator whose arms have no dynamics."""

    _playback = True

    def following(
        self, tabletop: Tabletop, time: Floats, states: ArrayLike, touches: Sequence[Sequence[Touch | None]]
    ) -> Course[Played]:
        """Pass through `states` [T, J] at `time` [T] s. Each of `touches` [T, arms] lasts for its row.

        Another object, even an equal one, is another touch.
        """
        path, durations = np.asarray(states, np.float64), np.diff(time)
        yield from self.resetting(tabletop, path[0])
        counts = np.ceil(durations / LONGEST_TICK - 1e-3).astype(int)
        before = [[None] * len(self.rig.arms), *touches]
        changes = [[old is not new for old, new in zip(*two, strict=True)] for two in pairwise(before)]
        frames = [self._now]
        for first, end in pairwise(sorted({0, *np.flatnonzero(np.any(changes, axis=1)), len(path) - 1})):
            self._touch(touches[first], changes[first])
            rows = range(first, end)
            targets = np.vstack([np.linspace(path[row], path[row + 1], counts[row] + 1)[1:] for row in rows])
            ticks = self._ticks(targets, np.repeat(durations[rows] / counts[rows], counts[rows]))
            ticks["recorded"][counts[rows].cumsum() - 1] = True
            if not self.stopped:
                frames.append((yield from self._ticking(ticks)))
        self._touch(touches[-1], changes[-1])
        self._target = path[-1]
        yield from self.settling()
        seen = Frames.joined(frames)
        kept = np.arange(len(path)).clip(max=np.flatnonzero(seen.facts["status"] == 0).max(initial=0))
        return Played(
            vertices=seen.vertices[kept],
            holding=self._holding(seen)[kept],
            settled=seen.vertices[kept[-1]] if self.stopped else self.vertices,
            stopped=self.stopped,
        )

    def _touch(self, touches: Sequence[Touch | None], changed: Sequence[bool]) -> None:
        if self.stopped or not any(changed):
            return
        for arm in np.flatnonzero(changed).tolist():
            touch = touches[arm]
            self._hold(arm, take(self._tabletop, self.vertices, self.hands[arm], touch) if touch else None)
        if len(held := [grip.held for grip in self._grips if grip]) == 2:
            self._tables["apart", 0] = column([TAUT * cdist(*held).min(), 1e9])
