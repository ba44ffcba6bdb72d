"""What is on the table when an episode starts."""

from dataclasses import replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from foldline.settings import Settings
from foldline.sim1.disturbance import Disturbance
from foldline.sim1.objects.body import Body, Cloth, Rope
from foldline.sim1.objects.cuts import STYLES, CutSettings, Garment
from foldline.sim1.objects.landmarks import find_landmarks
from foldline.sim1.objects.material import Fabric, RopeMaterial
from foldline.sim1.objects.mesh import ClothMesh, towel
from foldline.sim1.props import Prop

RESTING_HEIGHT = 1e-3  # m: about where one layer settles
INSET, ROPE_INSET = 0.0125, 0.02  # m from a cloth's edges, and a rope's end, at which it is usually taken
CLOSED_GAP, ROPE_GAP = 0.006, 0.003  # m between fingers that hold cloth, and beyond a rope's diameter

Shape = Literal["towel", "t_shirt", "shorts", Garment, "rope"]
"""`t_shirt` and `shorts` are a child's, of one cut."""
Rows = tuple[tuple[float, ...], ...]


class MeshRecord(Settings):
    """A user's mesh, as it was remeshed. A plan carries it, so that a run does not depend on the file."""

    rest: Rows
    faces: tuple[tuple[int, int, int], ...]
    shape: Rows
    weft: Rows | None

    @classmethod
    def of(cls, mesh: ClothMesh) -> Self:
        """To the micrometre."""
        arrays = {"rest": mesh.rest, "shape": mesh.laid_flat((0, 0), 0, 0), "weft": mesh.weft}
        rounded = {name: None if a is None else a.round(6).tolist() for name, a in arrays.items()}
        return cls.model_validate(rounded | {"faces": mesh.faces.tolist()})

    @property
    def size(self) -> NDArray[np.float64]:
        """[2] m along x and y."""
        return np.ptp(self.shape, axis=0)[:2]

    def mesh(self, width: float, length: float) -> ClothMesh:
        """Scaled to this size."""
        scale = np.array([width, length]) / self.size
        mesh = ClothMesh(
            rest=(self.rest - np.min(self.rest, axis=0)) * scale,
            faces=np.array(self.faces, np.int32),
            shape=np.array(self.shape) * (*scale, 1),
            weft=None if self.weft is None else np.array(self.weft),
        )
        return replace(mesh, landmarks=find_landmarks(mesh))


class Crumple(Settings):
    """How a cloth is thrown into a heap before the episode: lifted by one point, lowered and dropped."""

    place: tuple[float, float]
    """In shares of its width and length."""
    lift: float
    drop: tuple[float, float, float]
    """m from its middle: where it is let go."""


class Tabletop(Settings):
    """One object at rest, and any props. The fields mean what the recipe's do."""

    shape: Shape = "towel"
    width: float
    """A rope's length: it lies from left to right."""
    length: float = 0.0
    x: float = 0.0
    y: float = 0.0
    yaw_deg: float = 0.0
    vertices: int = 25
    material: Fabric | RopeMaterial = Field(default=Fabric(), discriminator="kind")
    pleat: float = 0.0
    waves: tuple[float, ...] = ()
    """rad. A rope's heading at a share s of its length is the sum of waves[k] cos((k + 1) π s)."""
    cut: CutSettings = CutSettings()
    """An adult garment's proportions, each at the middle of its range."""
    own_mesh: MeshRecord | None = None
    """In place of the shape's."""
    props: tuple[Prop, ...] = ()
    crumple: Crumple | None = None
    closed_gaps: tuple[float, ...] = ()
    """For each hand, the m between its model's fingertips when the real ones have the object."""
    clearances: tuple[float, ...] = ()
    """For each hand, the m from its model's fingertips to a cloth that the real ones were seen to take."""
    pressed: bool = False
    """Whether a fingertip that bears on it drags it along."""
    disturbance: Disturbance | None = None

    def closed_gap(self, arm: int) -> float:
        """m. Fingers that close past this take whatever is between them."""
        least = self.material.diameter + ROPE_GAP if isinstance(self.material, RopeMaterial) else CLOSED_GAP
        return max([least, *self.closed_gaps[arm : arm + 1]])

    def clearance(self, arm: int) -> float:
        """m. Fingers that close this far above a cloth still gather it."""
        return sum(self.clearances[arm : arm + 1])

    def moved(self, shift: ArrayLike) -> Self:
        """The same, laid `shift` [3] m away."""
        x, y = (np.array([self.x, self.y]) + np.asarray(shift)[:2]).tolist()
        return self.model_copy(update={"x": x, "y": y})

    @property
    def size(self) -> NDArray[np.float64]:
        """[2] m: its width and length."""
        return np.array([self.width, self.length])

    @cached_property
    def body(self) -> Body:
        """The object, as the solver takes it."""
        if isinstance(self.material, RopeMaterial):
            return Rope.even(self.width, self.vertices - 1, self.material)
        return Cloth(mesh=self.mesh, material=self.material)

    @cached_property
    def mesh(self) -> ClothMesh:
        """A cloth's mesh, with about `vertices` along its longer side."""
        if self.own_mesh:
            return self.own_mesh.mesh(self.width, self.length)
        spacing = max(self.width, self.length) / (self.vertices - 1)
        if self.shape in ("t_shirt", "shorts", *STYLES):
            from foldline.sim1.objects import garments  # It takes a second to import.

            if self.shape in STYLES:
                return garments.garment(self.shape, self.width, self.length, spacing, **self.cut.middle())
            return getattr(garments, self.shape)(self.width, self.length, spacing)
        columns, rows = (max(3, 1 + round(side / spacing)) for side in (self.width, self.length))
        return towel(self.width, self.length, columns, rows)

    def positions(self) -> NDArray[np.float64]:
        """[V, 3] m. An object that would lie in a prop starts above it, and drops on to it."""
        flat = self._flat()
        for prop in sorted(self.props, key=lambda prop: prop.height):
            if prop.distance_to(flat) < self.body.spacing * 0.75:
                flat = self._flat() + np.array([0, 0, prop.height + RESTING_HEIGHT])
        return flat

    def _flat(self) -> NDArray[np.float64]:
        if not isinstance(self.material, RopeMaterial):
            return self.mesh.laid_flat((self.x, self.y), np.radians(self.yaw_deg), RESTING_HEIGHT)
        shares = (np.arange(self.vertices - 1) + 0.5) / (self.vertices - 1)
        heading = np.cos(np.pi * np.outer(shares, 1 + np.arange(len(self.waves)))) @ np.array(self.waves)
        plan = np.append(0, np.exp(1j * heading).cumsum()) * self.width / len(shares)
        plan -= (plan[0] + plan[-1]) / 2
        return np.array([self.point(at.real, at.imag, self.material.diameter / 2) for at in plan])

    def follow(self, vertices: NDArray[np.floating], place: NDArray[np.float64]) -> NDArray[np.float64]:
        """[3] m: where `vertices` put the point with the rest coordinates `place`."""
        rest = self.body.rest
        if isinstance(self.body, Rope):
            return np.array([np.interp(place[0], rest[:, 0], axis) for axis in vertices.T])
        # A plane through the nearest vertices is exact where the cloth is flat, up to its edge.
        weights = np.exp(-(((rest - place) / (0.7 * self.body.spacing)) ** 2).sum(axis=1) / 2)[:, None]
        return np.linalg.lstsq(weights * np.insert(rest - place, 0, 1, axis=1), weights * vertices)[0][0]

    def heading(self, vertices: NDArray[np.floating], place: float) -> float:
        """rad: the way that a rope runs, `place` m from its left end."""
        behind, ahead = (self.follow(vertices, np.array([place + step])) for step in (-0.005, 0.005))
        return float(np.arctan2(*(ahead - behind)[1::-1]))

    def local(self, points: NDArray[np.floating]) -> NDArray[np.float64]:
        """[..., 3] the arguments of `point` that give `points`."""
        origin = self.point(0, 0, 0)
        return np.asarray((points - origin) @ np.array([self.point(*axis) - origin for axis in np.eye(3)]).T)

    def from_local(self, points: NDArray[np.floating]) -> NDArray[np.float64]:
        """[..., 3] `point` of each."""
        origin = self.point(0, 0, 0)
        return np.asarray(origin + points @ np.array([self.point(*axis) - origin for axis in np.eye(3)]))

    def point(self, across: float, along: float, height: float) -> NDArray[np.float64]:
        """[3] m in the table frame, for a place `across` to the right of its middle and `along` beyond it."""
        cos, sin = np.cos(np.radians(self.yaw_deg)), np.sin(np.radians(self.yaw_deg))
        return np.array([self.x + cos * across - sin * along, self.y + sin * across + cos * along, height])
