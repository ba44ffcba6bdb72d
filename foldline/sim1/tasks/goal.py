"""A goal that is taken from demonstrations: the shapes that they leave the object in, relative to its start.

A shape is where some material points end up, seen from above, as complex numbers. They are in the frame in
which the object was laid out, and in shares of its width and length, so that any size can be compared.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator
from scipy.spatial.distance import cdist

from foldline.settings import Settings
from foldline.sim1.arrays import Floats
from foldline.sim1.objects.measures import far_apart, top_view
from foldline.sim1.tabletop import Shape, Tabletop

Points = NDArray[np.complex128]
Pairs = tuple[tuple[float, float], ...]

FEWEST_FOR_A_SPREAD = 3
"""Demonstrations. With fewer, a replay's own error is unknown, and the tolerance is a middling one."""

_POINTS = 49
_LEAST_CHANGE = 0.08  # Of the object's size. Less, and its shape or its place is not what the task is about.
_SPREADS = 2.5  # A tolerance, over the demonstrations' median error
# A tolerance lies between these shares of an untouched object's error, and is never under the last value.
_TIGHTEST, _LOOSEST, _FINEST = 0.08, 0.25, 0.035
_SLID = 0.4  # Of the way that it is to be shifted, by which it may be off in a task that is about its place
_INCIDENTAL = 0.3  # Of its size, by which it may always be shifted in a task that is about its shape
_STRAIGHT = 0.02  # Of a rope's length, as a root mean square. An arc that bows by 7% is that far from a line.
_SOMETIMES = 0.25  # Of the demonstrations, in which a point is covered if it is buried
_LEAST_ON_TOP = 0.2  # Of the points
_DIRECTIONS = np.exp(2j * np.pi * np.arange(32) / 32)  # In which an outline's reach is measured
_FOOTPRINT = 0.12  # How much less it may cover, as a share
_HEIGHT = 0.015  # m higher that it may stand


class Goal(Settings):
    """One way in which demonstrations end."""

    points: Pairs = Field(min_length=3)
    buried: tuple[int, ...] = ()
    """The numbers of the points that end out of sight, and may be anywhere within `outline`."""
    outline: Pairs = ()
    """Points on the convex hull of the whole, if any is buried."""
    shape_tolerance: float = Field(gt=0)
    """The most that any point may be off, once the whole is turned and shifted to fit, in sizes."""
    place_tolerance: float = Field(gt=0)
    """The root mean square by which they may be off as they lie."""
    least_footprint: float = Field(ge=0)
    """Of a cloth's area."""
    most_height: float = Field(gt=0)
    """m."""

    @property
    def target(self) -> "Target":
        """What an outcome is compared with."""
        points, outline = (np.reshape(each, (-1, 2)) @ (1, 1j) for each in (self.points, self.outline))
        return Target(points=points, buried=self.buried, outline=outline)


@dataclass(frozen=True, kw_only=True, eq=False)
class Target:
    """See `Goal`. With no `outline`, buried points may be anywhere."""

    points: Points
    outline: Points
    buried: Sequence[int]


class Demonstrated(Settings):
    """The contents of a task file that `init` writes."""

    format_version: Literal[1] = 1
    shape: Shape
    episodes: tuple[str, ...] = ()
    """The signatures of those that give motion."""
    places: Pairs
    """The material points, in shares of the width and the length."""
    goals: tuple[Goal, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _one_point_for_each_place(self) -> Self:
        if any(len(goal.points) != len(self.places) for goal in self.goals):
            raise ValueError("each goal must have one point for each of places")
        if any(not set(goal.buried) < set(range(len(self.places))) for goal in self.goals):
            raise ValueError("each goal's buried points must be some of places, and not all")
        return self

    def judge_shape(self, tabletop: Tabletop, vertices: Floats) -> str | None:
        """None if it reaches any of the goals, or else why it misses the nearest."""
        if tabletop.disturbance and tabletop.disturbance.kind == "nudged_object":
            tabletop = tabletop.moved(tabletop.disturbance.shift)
        found, reasons = Outcome.of(tabletop, vertices, np.array(self.places)), []
        for goal in self.goals:
            error = found.shape_error(goal.target)
            if found.footprint < goal.least_footprint or found.height > goal.most_height:
                reasons.append((error, "crumpled"))
            elif error > goal.shape_tolerance:
                reasons.append((error, "wrong_shape"))
            elif found.place_error(goal.target) > goal.place_tolerance:
                reasons.append((error, "wrong_place"))
            else:
                return None
        return min(reasons)[1]


@dataclass(frozen=True, kw_only=True, eq=False)
class Outcome:
    """How one object ended."""

    points: Points
    sides: Floats
    """[2] its width and length, over their mean."""
    footprint: float
    height: float
    covered: NDArray[np.bool_]
    """[N] whether each point is under another layer of a cloth."""
    straight: Points | None = None
    """A rope's points, if it lay straight."""

    @classmethod
    def of(cls, tabletop: Tabletop, vertices: Floats, places: Floats) -> Self:
        """`places` are [N, 2] shares."""
        rope = tabletop.shape == "rope"
        size = tabletop.size[[0, 0]] if rope else tabletop.size
        points = np.array([tabletop.follow(vertices, place) for place in places * size])
        local, body, covered = tabletop.local(points), tabletop.body, np.zeros(len(points), bool)
        if not rope:
            over = (cdist(points[:, :2], vertices[:, :2]) < body.spacing) & (vertices[:, 2] > points[:, 2:])
            covered = (over & (cdist(places * size, body.rest) > 2 * body.spacing)).any(axis=1)
        return cls(
            points=np.asarray(local[:, :2] / size @ (1, 1j), np.complex128),
            sides=size / size.mean(),
            footprint=0.0 if rope else top_view(tabletop.mesh, vertices).footprint,
            height=float(vertices[:, 2].max()),
            covered=covered,
            straight=places[:, 0].astype(np.complex128) if rope else None,
        )

    def shape_error(self, wanted: Target) -> float:
        """See `Goal.shape_tolerance`."""
        other = self._scaled(wanted.points)
        own = _fitted(self._scaled(self.points), other, wanted.buried)
        errors = np.delete(np.abs(own - other), wanted.buried)
        if wanted.buried and len(wanted.outline):
            beyond = _reaches(own).max(axis=0) - _reaches(self._scaled(wanted.outline)).max(axis=0)
            errors = np.append(errors, beyond)
        return float(errors.max())

    def place_error(self, wanted: Target) -> float:
        """See `Goal.place_tolerance`."""
        apart = np.delete(self._scaled(self.points - wanted.points), wanted.buried)
        return float(np.sqrt(np.mean(np.abs(apart) ** 2)))

    def _scaled(self, points: Points) -> Points:
        return np.asarray(points.real * self.sides[0] + 1j * points.imag * self.sides[1])


def _reaches(points: Points) -> Floats:
    """[N, directions]."""
    return np.outer(points, _DIRECTIONS).real


def _fitted(points: Points, to: Points, buried: Sequence[int]) -> Points:
    """Turned and shifted, by least squares over those that are not buried."""
    own, other = np.delete(points, buried), np.delete(to, buried)
    turn = np.angle(np.vdot(own - own.mean(), other - other.mean()))
    return np.asarray((points - own.mean()) * np.exp(1j * turn) + other.mean())


def buried_in(ends: Sequence[Outcome]) -> list[int]:
    """The points that often end under another layer. None, if that would leave too few to judge by."""
    buried = np.mean([end.covered for end in ends], axis=0) > _SOMETIMES
    return np.flatnonzero(buried).tolist() if 1 - buried.mean() >= _LEAST_ON_TOP else []


def spread_places(tabletop: Tabletop) -> Floats:
    """[N, 2] shares of material points that are far apart, so that every corner is among them."""
    rest = tabletop.body.rest
    chosen = far_apart(rest, min(_POINTS, len(np.unique(rest, axis=0))))
    return np.pad(rest[chosen] / tabletop.size[: rest.shape[1]], ((0, 0), (0, 2 - rest.shape[1])))


def learn_goals(
    starts: Sequence[Outcome], ends: Sequence[Outcome], buried: Sequence[int] = ()
) -> list[tuple[Goal, list[int]]]:
    """Each way of ending that a third of the demonstrations share, and the numbers of those that do.

    One that leaves the object as it was teaches nothing. One that ends like no other is taken for a fault,
    unless there are only one or two.
    """
    changes = np.array(
        [
            _errors(start, Target(points=end.points, outline=end.points, buried=buried))
            for start, end in zip(starts, ends, strict=True)
        ]
    )
    left, found = [k for k, change in enumerate(changes) if change.max() > _LEAST_CHANGE], []
    fewest = 1 if len(ends) < FEWEST_FOR_A_SPREAD else max(2, len(ends) / 3)
    while left:
        apart = np.array([[_apart(ends[b], ends[a], changes[a], buried) for b in left] for a in left])
        middle = np.minimum(apart, 1).sum(axis=1).argmin()
        members = [k for k, distance in zip(left, apart[middle], strict=True) if distance < 1]
        if len(members) < fewest:
            break
        found.append((_goal([starts[k] for k in members], [ends[k] for k in members], buried), members))
        left = [k for k in left if k not in members]
    return found


def _errors(outcome: Outcome, wanted: Target) -> tuple[float, float]:
    return outcome.shape_error(wanted), outcome.place_error(wanted)


def _apart(one: Outcome, other: Outcome, change: Floats, buried: Sequence[int]) -> float:
    """Over the loosest tolerance, for the `change` in the other's shape or else in its place."""
    kind = int(change[0] < _LEAST_CHANGE)
    on_top = Target(points=other.points, outline=other.points[:0], buried=buried)
    return float(_errors(one, on_top)[kind] / change[kind] / (_LOOSEST, _SLID)[kind])


def _goal(starts: Sequence[Outcome], ends: Sequence[Outcome], buried: Sequence[int]) -> Goal:
    mean = np.mean([end.points for end in ends], axis=0)
    # Shapes that lie at different turns would shrink in a plain mean.
    shapes = [_fitted(end.points, mean, buried) for end in ends]
    points = np.mean(shapes, axis=0)
    outline = np.mean([shape[_reaches(shape).argmax(axis=0)] for shape in shapes], axis=0)
    target = Target(points=points, outline=outline, buried=buried)
    spread = _SPREADS * np.median([_errors(end, target) for end in ends], axis=0)
    untouched = np.median([_errors(start, target) for start in starts], axis=0)
    if len(ends) < FEWEST_FOR_A_SPREAD:
        spread[0] = (_TIGHTEST + _LOOSEST) / 2 * untouched[0]
    if untouched[0] > _LEAST_CHANGE:
        shape = max(np.clip(spread[0], _TIGHTEST * untouched[0], _LOOSEST * untouched[0]), _FINEST)
        place = max(spread[1], _INCIDENTAL)
    else:
        shape, place = max(spread[0], 2 * _LEAST_CHANGE), _SLID * untouched[1]
    if (straight := ends[0].straight) is not None:
        # Replays leave a rope's ends a little hooked. With those hooks, the goal would refuse a straight one.
        line = _fitted(straight, points, ())
        points = line if np.sqrt(np.mean(np.abs(line - points) ** 2)) < _STRAIGHT else points
    footprint = (np.min if buried else np.median)([end.footprint for end in ends])
    return Goal(
        points=np.column_stack([points.real, points.imag]).round(4).tolist(),
        buried=buried,
        outline=np.column_stack([outline.real, outline.imag]).round(4).tolist() if buried else (),
        shape_tolerance=round(shape, 4),
        place_tolerance=round(place, 4),
        least_footprint=round((1 - _FOOTPRINT) * float(footprint), 3),
        most_height=round(max(end.height for end in ends) + _HEIGHT, 3),
    )
