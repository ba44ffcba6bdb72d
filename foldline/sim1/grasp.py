"""Taking hold. Friction alone lets cloth creep out, so pins clamp a patch, and slip at Coulomb's limit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from foldline.sim1.arrays import Floats
from foldline.sim1.mpm.controls import Pins, spin_between
from foldline.sim1.objects.body import Rope
from foldline.sim1.objects.triangles import barycentric_grid, unit
from foldline.sim1.rigs.rig import Hand
from foldline.sim1.tabletop import Tabletop

RELEASE = 0.003  # m. Fingers let go when they open this much wider than where they take hold.
PAD_LENGTH = 0.025  # m from the fingertip
GIVE = 0.003  # m around a pad: pile and wrinkles that the mesh's surface does not have
MOST_LAYERS = 8
SAMPLES_A_SIDE = 6  # Of an element, among which a point is looked for
TUCK = 0.006  # m by which closing fingers draw flat cloth up between them
SQUEEZED = 0.7  # Of its thickness, which the object keeps between the fingers
_CROWDED = 0.6  # Of the mesh's spacing. Pins that are nearer together would fight over an element's corners.
_MOST_MOMENT = 8  # N·m that a grip passes on, for each N·m of the cloth's flexural rigidity
_MOST_PULL = 60  # m/s² that it gives a vertex. More would drive it through other layers.
_SAMPLE_SPACING = 0.0015  # m
_DRAW_IN_SPEED = 0.05  # m/s at which a held point slides in between the pads


@dataclass(kw_only=True, eq=False)
class Hold:
    """One point of the object, in an element with these corners and barycentric weights."""

    corners: NDArray[np.int32]
    weights: Floats
    in_pinch: Floats
    """[3] m, in the hand's pinch frame."""
    beside: Floats = field(default_factory=lambda: np.zeros(3))
    """[3] m from there, for a point that is held with another and keeps its distance from it."""


class Grip:
    """What one hand holds."""

    def __init__(self, tabletop: Tabletop, hand: Hand, arm: int = 0) -> None:
        body, self._tabletop = tabletop.body, tabletop
        self._body, self._radius = body, body.material.diameter / 2 if isinstance(body, Rope) else 0.0
        self._closed_gap, self._missing = tabletop.closed_gap(arm), False
        self._closed = hand.gap < self._closed_gap + RELEASE
        self._holds: list[Hold] = []
        self._arm, self._limit = arm, 2 * body.material.finger_friction * hand.force
        self._filling = self._bite = 0.0
        self._line: Hold | None = None  # From one vertex beside the first hold to another
        self._drawn_in = np.zeros(3)  # m that the holds have yet to move in the pinch frame
        self.slipped = False
        """Whether the object has ever been pulled out of it."""
        self.pinched = np.zeros(body.vertices, bool)
        """[V] what would really be squashed between the fingers, which therefore do not push it."""

    @property
    def holding(self) -> bool:
        """Whether it has any of the object."""
        return bool(self._holds)

    @property
    def pinching(self) -> bool:
        """Whether any of it is between the fingers, and not only under them."""
        return bool(self._holds)

    @property
    def held(self) -> Floats:
        """The rest coordinates of the points that it holds."""
        rest = self._body.rest
        middles = [hold.weights @ rest[hold.corners] for hold in self._holds if not hold.beside.any()]
        return np.reshape(middles, (-1, rest.shape[1]))

    @property
    def least_gap(self) -> float:
        """m at which what it holds stops the fingers."""
        return self._filling if self._holds else 0.0

    def slide(self, slip: Floats, hand: Hand) -> None:
        """Let what it holds go `slip` [3] m out of the pads, and drop it once it has all gone."""
        self._bite -= float(np.linalg.norm(slip))
        for hold in self._holds:
            hold.in_pinch = hold.in_pinch + slip @ hand.pinch_in_world[:3, :3]
        if self._bite < 0 and self._holds:
            self._holds, self.slipped = [], True

    def fail(self) -> None:
        """Drop what it holds or, if that is nothing, take nothing at the next closing."""
        self._missing, self._holds = not self._holds, []

    def update(self, hand: Hand, vertices: NDArray[np.floating]) -> None:
        """Take hold or let go, as the fingers now stand. Fingers that are already closed take nothing."""
        if hand.gap > max(self._closed_gap, self.least_gap) + RELEASE:
            self._closed, self._holds = False, []
        elif hand.gap < self._closed_gap and not self._closed:
            self._closed, self._holds = True, [] if self._missing else self._between_pads(vertices, hand)
            self._missing = False
            if self._holds:
                self._clamp(vertices, hand)
            for hold in self._holds:
                reach = PAD_LENGTH + self._body.spacing / 2
                self.pinched |= (
                    np.linalg.norm(vertices - _to_world(hand, hold.in_pinch + hold.beside), axis=1) < reach
                )
        if not self._holds and self.pinched.any():
            # Fingers that are still through the cloth pass through it as they open, until they are clear.
            elements, clear = self._body.elements, hand.radius + self._radius + self._body.spacing
            for _ in range(0 if self._radius else 2):
                self.pinched[elements[self.pinched[elements].any(axis=1)]] = True
            self.pinched &= distance_to_fingers(vertices, hand) < clear

    def carry(self, before: Hand, after: Hand, duration: float) -> Pins:
        """Pins that take the held points along with the hand for `duration` s."""
        start, end = np.zeros((2, len(self._holds), 3))
        step = self._drawn_in * min(1.0, _DRAW_IN_SPEED * duration / (math.hypot(*self._drawn_in) + 1e-12))
        self._drawn_in = self._drawn_in - step
        for k, hold in enumerate(self._holds):
            start[k] = _to_world(before, hold.in_pinch + hold.beside)
            hold.in_pinch = hold.in_pinch + step
            end[k] = _to_world(after, hold.in_pinch + hold.beside)
        return self._pins(start, end, (before.pinch_in_world, after.pinch_in_world), duration, self._arm)

    def _clamp(self, vertices: NDArray[np.floating], hand: Hand) -> None:
        """Widen the points that it has taken to the pads' edge, and begin to draw them in.

        Cloth that lies along the fingers' way is gathered into a tuck, and so lies twice between them. It
        turns with the hand, but may hinge at that edge, since it bends there more sharply than a mesh can.
        """
        body, layers, turn = self._body, len(self._holds), hand.pinch_in_world[:3, :3]
        middle = np.mean([hold.in_pinch for hold in self._holds], axis=0)
        depth = float(np.clip(-middle[0], 0, PAD_LENGTH))
        # The layers move as one. Drawn each to the pads' axis, they would be forced through each other.
        self._drawn_in, self._bite = (-depth, 0, 0) - middle, max(depth, 2 * TUCK)
        if isinstance(body, Rope):
            self._filling = SQUEEZED * body.material.diameter
            return
        a, b, c = vertices[self._holds[0].corners] @ turn
        normal, edge = unit(np.cross(b - a, c - a)), np.array([0.0, 0.0, 1.0])
        if tucked := abs(normal[1]) < 0.7:
            edge = unit(np.cross(normal, (0, 1, 0)))
            self._drawn_in = (0, -middle[1], 0) - TUCK * np.sign(normal[0]) * normal
        self._hold_along(vertices, turn, turn @ edge)
        self._filling = SQUEEZED * body.material.thickness * layers * (1 + tucked)

    def _pins(
        self, start: Floats, end: Floats, frames: Sequence[Floats], duration: float, arm: int = -1
    ) -> Pins:
        """From `start` to `end` [holds, 3] m, turning as from the first of two `frames` to the second.

        They slip at the limit if they have an `arm`.
        """
        holds, limits = self._holds, [self._limit] * len(self._holds)
        if line := self._line:
            start, end = (
                np.vstack([x, at[:3, :3] @ line.beside]) for x, at in zip((start, end), frames, strict=True)
            )
            holds = [*holds, line]
            fabric, area = self._body.material, self._body.spacing**2
            limits.append(
                min(
                    _MOST_MOMENT * fabric.bending / math.hypot(*line.beside),
                    _MOST_PULL * fabric.density * area,
                )
            )
        spin = spin_between(frames[0][:3, :3], frames[1][:3, :3]) / duration
        couple = np.array([hold is line for hold in holds])
        return Pins(
            ids=np.array([hold.corners for hold in holds]),
            weights=np.array([hold.weights for hold in holds]),
            x=start,
            v=(end - start) / duration,
            grips=np.full(len(start), bool(self._radius)),
            spin=np.tile(spin, (len(start), 1)),
            hand=np.where(couple, -1, arm),
            limit=np.array(limits),
            couple=couple,
        )

    def _hold_along(self, vertices: NDArray[np.floating], turn: Floats, edge: Floats) -> None:
        """Have a cloth turn with the pads' `edge` [3], which is fixed in the frame `turn` [3, 3].

        Real cloth wrinkles around a grip under a small moment. Held rigidly, a mesh could not be folded over.
        """
        body, hold, self._line = self._body, self._holds[0], None
        if self._radius or self._tabletop.pleat:
            self._hold_beside(vertices, turn, max(self._tabletop.pleat, 1.5 * body.spacing) * edge)
            return
        middle, place = hold.weights @ vertices[hold.corners], hold.weights @ body.rest[hold.corners]
        elsewhere = np.linalg.norm(body.rest - place, axis=1) > 2 * body.spacing
        a, b = (
            np.where(elsewhere, np.inf, np.linalg.norm(vertices - middle - side * edge, axis=1)).argmin()
            for side in (body.spacing, -body.spacing)
        )
        if np.linalg.norm(span := vertices[a] - vertices[b]) > _CROWDED * body.spacing:
            self._line = replace(
                hold, corners=np.array([a, b, b]), weights=np.array([1, -1, 0]), beside=span @ turn
            )

    def _hold_beside(self, vertices: NDArray[np.floating], turn: Floats, span: Floats) -> None:
        """Add to the first hold the ends of a line `span` [3] m through it, in its own layer of a cloth.

        `turn` is [3, 3], of the frame that they are fixed in.
        """
        body, length = self._body, float(np.linalg.norm(span))
        if self._radius or not length or not self._holds:
            return
        weights = barycentric_grid(SAMPLES_A_SIDE)
        points, rest = weights @ vertices[body.elements], weights @ body.rest[body.elements]
        hold = self._holds[0]  # Lines in several layers would force them through each other.
        middle, place = hold.weights @ vertices[hold.corners], hold.weights @ body.rest[hold.corners]
        elsewhere = np.linalg.norm(rest - place, axis=2) > length / 2 + body.spacing
        for end in (middle - span / 2, middle + span / 2):
            away = np.where(elsewhere, np.inf, np.linalg.norm(points - end, axis=2))
            element, sample = np.unravel_index(away.argmin(), away.shape)
            beside = (points[element, sample] - middle) @ turn
            if np.linalg.norm(beside) > _CROWDED * body.spacing:
                corners = body.elements[element]
                self._holds.append(replace(hold, corners=corners, weights=weights[sample], beside=beside))

    def _between_pads(self, vertices: NDArray[np.floating], hand: Hand) -> list[Hold]:
        """One hold on each separate patch between the pads, at its point nearest to their middle."""
        elements, spacing = self._body.elements, self._body.spacing
        corners = ((vertices - hand.pinch_in_world[:3, 3]) @ hand.pinch_in_world[:3, :3])[elements]
        near = np.flatnonzero(np.linalg.norm(corners, axis=2).min(axis=1) < PAD_LENGTH + 2 * spacing)
        weights = barycentric_grid(int(np.ceil(1.5 * spacing / _SAMPLE_SPACING)))
        if self._radius:
            weights = weights[weights[:, 2] == 0]
        points = weights @ corners[near]
        along, across, above = np.moveaxis(points, 2, 0)
        off_pad = np.hypot(along - np.clip(along, -PAD_LENGTH, 0), above)
        reach = hand.radius + GIVE + self._radius
        if self._tabletop.closed_gaps:  # An operator's fingers are seldom level, and the lower one gathers.
            reach += max(hand.pinch_in_world[2, 3] - hand.fingers[..., 2].min(), 0)
        between = (np.abs(across) <= self._closed_gap / 2) & (off_pad <= reach)
        distance = np.where(between, np.hypot(off_pad, across), np.inf)

        taken = np.flatnonzero(between.any(axis=1))
        if not len(taken):
            return []
        holds = []
        for rows in (taken[layer] for layer in layers_of(elements[near[taken]])):
            row, sample = np.unravel_index(distance[rows].argmin(), distance[rows].shape)
            at = rows[row]
            holds.append(
                Hold(corners=elements[near[at]], weights=weights[sample], in_pinch=points[at, sample])
            )
        return holds


def pleat_direction(hand: Hand) -> Floats:
    """[3] level, and of length 1. Fingers that close sideways gather a fold between them, across that way."""
    closing, across = hand.pinch_in_world[:3, 1:3].T * (1, 1, 0)
    along = np.cross(closing, (0, 0, 1)) if np.linalg.norm(closing) > 0.7 else across
    return np.asarray(along / np.linalg.norm(along))


def layers_of(elements: NDArray[np.int32]) -> list[NDArray[np.intp]]:
    """The rows of `elements` [N, 3] in each patch that they form, for at most `MOST_LAYERS` patches."""
    rows = np.repeat(range(len(elements)), 3)
    touching = coo_array((np.ones(len(rows)), (rows, elements.ravel())))
    count, patch = connected_components(touching @ touching.T)
    return [np.flatnonzero(patch == number) for number in range(min(count, MOST_LAYERS))]


def _to_world(hand: Hand, in_pinch: Floats) -> Floats:
    return hand.pinch_in_world[:3, :3] @ in_pinch + hand.pinch_in_world[:3, 3]


def distance_to_fingers(vertices: NDArray[np.floating], hand: Hand) -> Floats:
    """[V] m to the nearer finger's axis."""
    root, axis = hand.fingers[:, :1], hand.fingers[:, 1:] - hand.fingers[:, :1]
    along = np.clip(((vertices - root) * axis).sum(axis=2) / (axis * axis).sum(axis=2), 0, 1)
    return np.linalg.norm(vertices - root - along[..., None] * axis, axis=2).min(axis=0)
