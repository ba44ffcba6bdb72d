"""The two kinds of object that the solver moves: a shape at rest, and a material."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.objects.material import Fabric, RopeMaterial
from foldline.sim1.objects.mesh import ClothMesh

_THINNEST = 1e-3  # m
_THINNEST_SHARE = 0.08  # Of the mesh's spacing


@dataclass(frozen=True, kw_only=True, eq=False)
class Cloth:
    """A sheet or a garment."""

    mesh: ClothMesh
    material: Fabric

    @property
    def vertices(self) -> int:
        """How many it has."""
        return len(self.mesh.rest)

    @property
    def elements(self) -> NDArray[np.int32]:
        """[F, 3] its faces."""
        return self.mesh.faces

    @property
    def spacing(self) -> float:
        """m between neighbouring vertices."""
        return self.mesh.spacing

    @property
    def layer_gap(self) -> float:
        """m between layers: its thickness, as far as contact can keep to it on this mesh.

        Thinner layers would cross, and thicker ones would touch their own neighbouring faces.
        """
        least = max(_THINNEST, _THINNEST_SHARE * self.spacing)
        return min(max(self.material.thickness, least), max(0.6 * self.mesh.altitudes.min(), _THINNEST))

    @property
    def rest(self) -> NDArray[np.float64]:
        """[V, 2] m: flat coordinates."""
        return self.mesh.rest


@dataclass(frozen=True, kw_only=True, eq=False)
class Rope:
    """A chain of segments. It starts with no twist, in whatever shape it is laid."""

    arc: NDArray[np.float64]
    """[V] m from its first end to each vertex, rising."""
    material: RopeMaterial
    kinks: NDArray[np.float64] | None = None
    """[V - 2, 3] 1/m: rest curvature beyond the material's, along each joint's axis as the rope is laid."""
    joint_lengths: NDArray[np.float64] | None = None
    """[V - 2] m of rope whose bending each joint stands for. By default, half of each of its segments."""

    @classmethod
    def even(cls, length: float, segments: int, material: RopeMaterial) -> Self:
        """A rope of equal segments."""
        return cls(arc=np.linspace(0, length, segments + 1), material=material)

    @property
    def vertices(self) -> int:
        """How many it has."""
        return len(self.arc)

    @property
    def elements(self) -> NDArray[np.int32]:
        """[V - 1, 3] its segments, each as a face whose last two corners are the same."""
        return np.arange(len(self.arc) - 1, dtype=np.int32)[:, None] + np.array([0, 1, 1], np.int32)

    @property
    def spacing(self) -> float:
        """m between neighbouring vertices."""
        return float(np.diff(self.arc).mean())

    @property
    def rest(self) -> NDArray[np.float64]:
        """[V, 1] m: arc length."""
        return self.arc[:, None]


Body = Cloth | Rope


def curvatures(points: NDArray[np.floating]) -> NDArray[np.float64]:
    """[V - 2, 3] 1/m: how sharply a chain of points [V, 3] bends at each joint, along the bend's axis."""
    segments = np.diff(np.asarray(points, np.float64), axis=0)
    lengths = np.linalg.norm(segments, axis=1, keepdims=True)
    a, b = (segments / lengths)[:-1], (segments / lengths)[1:]
    scale = np.sqrt(2 / np.maximum(1 + (a * b).sum(axis=1, keepdims=True), 0.2))
    return 2 * scale * np.cross(a, b) / (lengths[:-1] + lengths[1:])


def untwisted_frames(points: NDArray[np.floating]) -> NDArray[np.float64]:
    """[V - 1, 3, 3] by rows, each segment's tangent and two normals, which turn as little as they can."""
    tangents = np.diff(np.asarray(points, np.float64), axis=0)
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    up = np.eye(3)[2 if abs(tangents[0, 2]) < 0.9 else 0]
    normals = [up - (up @ tangents[0]) * tangents[0]]
    for a, b in pairwise(tangents):
        normals.append(normals[-1] - normals[-1] @ b / max(1 + a @ b, 1e-6) * (a + b))
    first = np.array(normals) / np.linalg.norm(normals, axis=1, keepdims=True)
    return np.stack([tangents, first, np.cross(tangents, first)], axis=1)
