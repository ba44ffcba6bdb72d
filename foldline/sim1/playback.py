"""Playing recorded joints back. The arms are put where they were, and hold what they are said to have held.

A real arm has been through its own servos, and past its model's limits, so neither is applied again. A fitted
fingertip is a centimetre or two out, and real fingers stop on thick cloth. So whether a hand holds anything
is given, and does not follow from its fingers' places.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from foldline.sim1.arrays import Floats
from foldline.sim1.grasp import (
    GIVE,
    PAD_LENGTH,
    SAMPLES_A_SIDE,
    Grip,
    Hold,
    distance_to_fingers,
    layers_of,
    pleat_direction,
)
from foldline.sim1.mpm.controls import Colliders, Pins, spin_between
from foldline.sim1.objects.triangles import barycentric_grid
from foldline.sim1.rigs import Hand
from foldline.sim1.simulator import LONGEST_SETTLING, LONGEST_TICK, Course, Simulator
from foldline.sim1.tabletop import Tabletop

REACH = 0.06
"""m from the fingertips, within which a touch finds the object."""
_DOUBT = 0.025  # m. Nearer to the table than this, a fitted arm may touch what the real one cleared.
_STACK = 0.025  # m above and below the nearest layer, within which the others are taken too


@dataclass(frozen=True, kw_only=True)
class Touch:
    """What one hand is doing to the object."""

    kind: Literal["grasp", "press"]
    place: tuple[float, float] | None = None
    """m: the rest coordinates of the point that it takes. None takes the one nearest to its fingertips."""


class RecordedGrip(Grip):
    """What one hand holds, when that is given.

    A grasp holds every layer at the fingertips. A press drags what is under them along the table. Either
    keeps the distance from the fingertips at which it found the object, since that is the fit's error.
    """

    def __init__(self, tabletop: Tabletop, hand: Hand) -> None:
        super().__init__(tabletop.body, hand, tabletop.pleat)
        self._tabletop, self._error, self._turn_when_taken = tabletop, np.zeros(3), np.eye(3)
        self._taken: Touch | None = None
        self.touch: Touch | None = None
        """It acts from the next `update`. Another object, even an equal one, is another touch."""

    def update(self, hand: Hand, vertices: NDArray[np.floating]) -> None:
        """Take hold or let go. Fingers pass through whatever lies low, and through what they have held."""
        if self.touch is not self._taken:
            self._taken, self._holds = self.touch, []
            if self.touch:
                self._take(self.touch, hand, vertices)
        near = distance_to_fingers(vertices, hand) < hand.radius + self._radius + 1.5 * self._body.spacing
        self.pinched = (vertices[:, 2] < _DOUBT) | (near & (self.pinched | self.holding))
        for hold in self._holds:
            away = np.linalg.norm(vertices - hold.weights @ vertices[hold.corners], axis=1)
            self.pinched |= away < PAD_LENGTH + self._body.spacing

    def carry(self, before: Hand, after: Hand, duration: float) -> Pins:
        """Pins that take the held points along with the hand for `duration` s."""
        in_pinch = np.array([hold.in_pinch + hold.beside for hold in self._holds])
        frames = [self._frame(hand) for hand in (before, after)]
        start, end = (in_pinch @ frame[:3, :3].T + frame[:3, 3] + self._error for frame in frames)
        return Pins(
            ids=np.array([hold.corners for hold in self._holds]),
            weights=np.array([hold.weights for hold in self._holds]),
            x=start,
            v=(end - start) / duration,
            grips=np.full(len(start), bool(self._radius)),
            spin=np.tile(spin_between(frames[0][:3, :3], frames[1][:3, :3]) / duration, (len(start), 1)),
        )

    def _frame(self, hand: Hand) -> Floats:
        """[4, 4] what the held points are fixed in. For a press it stays on the table, and level."""
        if not self._taken or self._taken.kind == "grasp":
            return hand.pinch_in_world
        turn = hand.pinch_in_world[:3, :3] @ self._turn_when_taken.T
        frame = np.eye(4)
        yaw = math.atan2(turn[1, 0] - turn[0, 1], turn[0, 0] + turn[1, 1])
        frame[:3, :3], frame[:2, 3] = Rotation.from_euler("z", yaw).as_matrix(), hand.pinch_in_world[:2, 3]
        return frame

    def _take(self, touch: Touch, hand: Hand, vertices: NDArray[np.floating]) -> None:
        elements, weights = self._body.elements, barycentric_grid(SAMPLES_A_SIDE)
        if self._radius:
            weights = weights[weights[:, 2] == 0]
        points, aim = weights @ vertices[elements], hand.pinch_in_world[:3, 3]
        if touch.place:
            aim = self._tabletop.follow(vertices, np.array(touch.place))
        distance = np.linalg.norm(points - aim, axis=2)
        if distance.min() > REACH:
            return
        middle, self._turn_when_taken = points.reshape(-1, 3)[distance.argmin()], hand.pinch_in_world[:3, :3]
        frame, offsets = self._frame(hand), points - middle
        self._error = middle - frame[:3, 3]
        aside = np.where(np.abs(offsets[..., 2]) < _STACK, np.linalg.norm(offsets[..., :2], axis=2), np.inf)
        taken = np.flatnonzero(
            aside.min(axis=1) < max(hand.radius + GIVE, self._body.spacing / SAMPLES_A_SIDE)
        )
        for rows in (taken[layer] for layer in layers_of(elements[taken])):
            row, sample = np.unravel_index(aside[rows].argmin(), aside[rows].shape)
            in_pinch = offsets[rows[row], sample] @ frame[:3, :3]
            self._holds.append(Hold(corners=elements[rows[row]], weights=weights[sample], in_pinch=in_pinch))
        between_tips = hand.pinch_in_world[:3, 1] * (1, 1, 0) * (hand.gap + 4 * hand.radius)
        span = between_tips if touch.kind == "press" else self._pleat * pleat_direction(hand)
        self._hold_beside(vertices, frame[:3, :3], span)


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
        return links[(links.hand > 0) | (lowest > _DOUBT)]

    def _disturbed(self, room: Floats) -> bool:
        return any(self.holding) or (self.vertices[:, 2].max() > _DOUBT and super()._disturbed(room))
