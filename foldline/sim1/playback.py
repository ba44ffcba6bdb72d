"""Playing recorded joints back. The arms are put where they were, and hold what they are said to have held.

A real arm has been through its own servos, and past its model's limits, so neither is applied again. A fitted
fingertip is a centimetre or two out, and real fingers stop on thick cloth. So whether a hand holds anything
is given, and does not follow from its fingers' places.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldline.sim1.arrays import Floats
from foldline.sim1.grasp import (
    Grip,
)
from foldline.sim1.mpm.controls import Colliders, Pins
from foldline.sim1.rigs import Hand
from foldline.sim1.simulator import LONGEST_SETTLING, LONGEST_TICK, Course, Simulator
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.touch import DOUBT, RecordedGrip, Touch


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

    @classmethod
    def beside(cls, simulator: Simulator) -> Self:
        """In the same world, which that one must then reset."""
        return cls(simulator.rig, simulator._solver, simulator._world, simulator.method)

    def following(
        self, tabletop: Tabletop, time: Floats, states: ArrayLike, touches: Sequence[Sequence[Touch | None]]
    ) -> Course[Played]:
        """Pass through `states` [T, J] at `time` [T] s. Each of `touches` [T, arms] lasts for its row."""
        path = np.asarray(states, np.float64)
        yield from self.resetting(tabletop, path[0])
        rows = [(self.vertices, self.holding)]
        for row, duration in enumerate(np.diff(time)):
            for grip, touch in zip(self._recorded, touches[row], strict=True):
                grip.touch = touch
            ticks = math.ceil(duration / LONGEST_TICK - 1e-3)
            for state in np.linspace(path[row], path[row + 1], ticks + 1)[1:]:
                yield from self._ticking(state, duration / ticks)
            rows.append((rows[-1][0] if self.stopped else self.vertices, self.holding))
        for grip, touch in zip(self._recorded, touches[-1], strict=True):
            grip.touch = touch
        self._target = path[-1]
        yield from self._settling()
        vertices, holding = map(np.array, zip(*rows, strict=True))
        settled = vertices[-1] if self.stopped else self.vertices
        return Played(vertices=vertices, holding=holding, settled=settled, stopped=self.stopped)

    def _new_grips(self, tabletop: Tabletop) -> Sequence[Grip]:
        self._recorded = [RecordedGrip(tabletop, hand) for hand in self._hands]
        return self._recorded

    def _ticking(self, state: Floats, duration: float) -> Course[None]:
        for grip, hand in zip(self._recorded, self._hands, strict=True):
            grip.update(hand, self.vertices)
        return super()._ticking(state, duration)

    def _carry(self, before: tuple[Hand, ...], duration: float, push: Pins | None) -> None:
        if len(self._recorded) == 2:
            self._recorded[0].ease_towards(self._recorded[1], self._hands)
        super()._carry(before, duration, push)

    def _settling(self) -> Course[None]:
        for _ in range(round(LONGEST_SETTLING / LONGEST_TICK)):
            yield from self._ticking(self._target, LONGEST_TICK)
            if self.at_rest or self.stopped:
                break

    def _observe(self, duration: float) -> None:
        super()._observe(duration)
        if any(self.holding):
            self._rested = 0.0  # What hangs still from a hand must fall when it is let go.

    def _links(self, before: Floats, duration: float) -> Colliders:
        """Without those, other than fingers, that are low enough to crush the object against the table."""
        links = super()._links(before, duration)
        lowest = links.centre[:, 2] - (np.abs(links.axes[:, 2]) * links.half).sum(axis=1) - links.radius
        return links[(links.hand > 0) | (lowest > DOUBT)]

    def _within_reach(self, room: Floats) -> bool:
        return any(self.holding) or (self.vertices[:, 2].max() > DOUBT and super()._within_reach(room))
