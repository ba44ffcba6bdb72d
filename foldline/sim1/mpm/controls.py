"""What acts on an object from outside, as plain arrays in the table frame, and the status of its world."""

import enum
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.transform import Rotation

from foldline.sim1.arrays import Floats

MAX_PINS = MAX_COLLIDERS = 64  # In one world
MAX_HANDS = 2
Point = tuple[float, float, float]


class Status(enum.IntEnum):
    """A stopped world keeps its last state, and the others go on."""

    RUNNING = 0
    UNSTABLE = 1
    """A vertex went too fast, or its velocity was not a number."""
    FELL = 2
    """The whole object is below the workspace."""
    TANGLED = 3
    """More parts of it are in contact than there is room to list."""
    LEFT = 4
    """The whole object is beside or above the workspace."""
    OUTGREW = 5
    """It spans more of the grid than there is room for."""


@dataclass(frozen=True, kw_only=True)
class Surroundings:
    """What never moves."""

    table: tuple[float, float, float, float] | None = None
    """(x_min, x_max, y_min, y_max) m. Its top is at z = 0."""
    gravity: Point = (0.0, 0.0, -9.81)

    def limits(self) -> tuple[Point, Point]:
        """Opposite corners, in m, of the workspace: the box that the object must not leave altogether."""
        if not self.table:
            return (-10, -10, -10), (10, 10, 10)
        x_min, x_max, y_min, y_max = self.table
        return (x_min - 1, y_min - 1, -0.25), (x_max + 1, y_max + 1, 3)


@dataclass(frozen=True, kw_only=True, eq=False)
class _Rows:
    """Arrays that have a row for each of K things."""

    @classmethod
    def joined(cls, groups: Sequence[Self]) -> Self:
        """All of one or more groups."""
        return cls(**{f.name: np.concatenate([getattr(g, f.name) for g in groups]) for f in fields(cls)})

    def __getitem__(self, chosen: NDArray[np.bool_] | NDArray[np.intp]) -> Self:
        return type(self)(**{name: rows[chosen] for name, rows in vars(self).items()})

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))


@dataclass(frozen=True, kw_only=True, eq=False)
class Pins(_Rows):
    """K points of the object, each carried steadily and with no slip. It is free to turn about any one."""

    ids: NDArray[np.integer]
    """[K, 3] the corners of each point's element."""
    weights: Floats
    """[K, 3] barycentric."""
    x: Floats
    """[K, 3] m."""
    v: Floats
    """[K, 3] m/s."""
    grips: NDArray[np.bool_]
    """[K] whether a rope's segment also rolls with the gripper, and not freely."""
    spin: Floats
    """[K, 3] rad/s, of the gripper."""

    @classmethod
    def on_vertices(cls, vertices: ArrayLike, x: ArrayLike, v: ArrayLike = 0.0) -> Self:
        """A pin on each of these vertices."""
        ids = np.asarray(vertices).reshape(-1, 1).repeat(3, axis=1)
        weights, places, velocities, spin = np.zeros((4, *ids.shape))
        weights[:, 0], places[:], velocities[:] = 1, x, v
        return cls(
            ids=ids, weights=weights, x=places, v=velocities, grips=np.zeros(len(ids), bool), spin=spin
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Colliders(_Rows):
    """K rigid shapes that move steadily. Each is every point within a radius of a box, so a capsule too."""

    centre: Floats
    """[K, 3] m."""
    axes: Floats
    """[K, 3, 3] whose columns are the box's."""
    half: Floats
    """[K, 3] m, of the box's sides."""
    radius: Floats
    """[K] m."""
    v: Floats
    """[K, 3] m/s."""
    spin: Floats
    """[K, 3] rad/s."""
    friction: Floats
    """[K]."""
    hand: NDArray[np.integer]
    """[K] the bit of the hand that each belongs to, or 0. It does not push what that hand has pinched."""

    @classmethod
    def one(
        cls,
        centre: ArrayLike,
        half: ArrayLike,
        radius: float,
        *,
        friction: float,
        turn: ArrayLike = (0, 0, 0),
        v: ArrayLike = (0, 0, 0),
    ) -> Self:
        """A single shape, turned by the rotation vector `turn`."""
        return cls(
            centre=np.array([centre], float),
            axes=Rotation.from_rotvec([turn]).as_matrix(),
            half=np.array([half], float),
            radius=np.array([radius]),
            v=np.array([v], float),
            spin=np.zeros((1, 3)),
            friction=np.array([friction]),
            hand=np.zeros(1, int),
        )


def rounded(kind: str, size: ArrayLike) -> tuple[Floats, float]:
    """The `half` and `radius` of a collider for one of MuJoCo's primitives, whose axis is z.

    Capsules and spheres are exact. A box's edges are rounded by 2 mm, and other shapes all the way.
    """
    a, b, c = np.asarray(size, np.float64)
    outer = np.array(
        {"sphere": (a, a, a), "capsule": (a, a, a + b), "cylinder": (a, a, b)}.get(kind, (a, b, c))
    )
    radius = float(min(outer.min(), 2e-3 if kind == "box" else np.inf))
    return outer - radius, radius
