"""Holds that do not follow from a pinch: those that a recording gives, and a fingertip's press."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray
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
from foldline.sim1.mpm.controls import Pins
from foldline.sim1.objects.triangles import barycentric_grid
from foldline.sim1.rigs import Hand
from foldline.sim1.tabletop import Tabletop

REACH = 0.06
"""m from the fingertips, within which a touch finds the object."""
DOUBT = 0.025  # m. Nearer to the table than this, a fitted arm may touch what the real one cleared.
TAUT = 1.005
"""Of the length of the object between two hands: the furthest that they draw apart."""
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
        super().__init__(tabletop, hand)
        self._error, self._turn_when_taken = np.zeros(3), np.eye(3)
        self._taken: Touch | None = None
        self._taut = math.inf
        self.touch: Touch | None = None
        """It acts from the next `update`. Another object, even an equal one, is another touch."""

    def update(self, hand: Hand, vertices: NDArray[np.floating]) -> None:
        """Take hold or let go. Fingers pass through whatever lies low, and through what they have held."""
        if self.touch is not self._taken:
            self._taken, self._holds, self._taut = self.touch, [], math.inf
            self._line = None
            if self.touch:
                self._take(self.touch, hand, vertices)
        near = distance_to_fingers(vertices, hand) < hand.radius + self._radius + 1.5 * self._body.spacing
        self.pinched = (vertices[:, 2] < DOUBT) | (near & (self.pinched | self.holding))
        for hold in self._holds:
            away = np.linalg.norm(vertices - hold.weights @ vertices[hold.corners], axis=1)
            self.pinched |= away < PAD_LENGTH + self._body.spacing

    def carry(self, before: Hand, after: Hand, duration: float) -> Pins:
        """Pins that take the held points along with the hand for `duration` s."""
        in_pinch = np.array([hold.in_pinch + hold.beside for hold in self._holds])
        frames = [self._frame(hand) for hand in (before, after)]
        start, end = (in_pinch @ frame[:3, :3].T + frame[:3, 3] + self._error for frame in frames)
        return self._pins(start, end, frames, duration)

    def ease_towards(self, other: "RecordedGrip", hands: Sequence[Hand]) -> None:
        """Give way, and have the other do so, if these two `hands` would stretch what is between them.

        Real hands stop when it is taut, so the excess is an error in the fitted hands or the fitted object.
        """
        grips = self, other
        if not (self.holding and other.holding):
            self._taut = other._taut = math.inf
            return
        ends = [grip._frame(hand)[:3, 3] + grip._error for grip, hand in zip(grips, hands, strict=True)]
        apart = float(np.linalg.norm(between := ends[1] - ends[0]))
        reach = float(np.linalg.norm(self.held[:, None] - other.held, axis=2).min())
        self._taut = other._taut = min(self._taut, other._taut, max(TAUT * reach, apart))
        excess = between * max(1 - self._taut / apart, 0) / 2
        self._error, other._error = self._error + excess, other._error - excess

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
        if touch.kind == "press":
            self._hold_beside(vertices, frame[:3, :3], between_tips)
        elif self._holds:
            self._hold_along(vertices, frame[:3, :3], pleat_direction(hand))


class PressingGrip(Grip):
    """A grip whose fingertips also drag what they bear on, for as long as they do."""

    def __init__(self, tabletop: Tabletop, hand: Hand, arm: int) -> None:
        super().__init__(tabletop, hand, arm)
        self._press = RecordedGrip(tabletop, hand)

    @property
    def holding(self) -> bool:
        """Whether it pinches the object or presses it."""
        return self.pinching or self._press.holding

    def update(self, hand: Hand, vertices: NDArray[np.floating]) -> None:
        """A pinch takes over from a press."""
        super().update(hand, vertices)
        tip, was = hand.pinch_in_world[:3, 3], self._press.touch
        under = np.linalg.norm((vertices - tip)[:, :2], axis=1) < self._body.spacing + hand.radius
        clearance = tip[2] - hand.radius - vertices[under, 2].max(initial=-np.inf)
        bears = clearance < (2 if was else 1) * GIVE and not self.pinching
        self._press.touch = (was or Touch(kind="press")) if bears else None
        self._press.update(hand, vertices)
        if bears:
            self.pinched = self.pinched | (distance_to_fingers(vertices, hand) < PAD_LENGTH + hand.radius)

    def carry(self, before: Hand, after: Hand, duration: float) -> Pins:
        """Pins that take the held points along with the hand for `duration` s."""
        carry = self._press.carry if self._press.holding else super().carry
        return carry(before, after, duration)
