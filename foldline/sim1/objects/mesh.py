"""Triangle meshes of cloth at rest."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.objects.triangles import Edges


@dataclass(frozen=True, kw_only=True, eq=False)
class ClothMesh:
    """A manifold triangle mesh: one flat panel, or any sheet or garment if it has a `shape`."""

    rest: NDArray[np.float64]
    """[V, 2] m: flat coordinates, for texture and for naming places. Layers of a garment share them.

    With no `shape` they are the rest shape too, with the weft along the first axis and the warp along the
    second.
    """
    faces: NDArray[np.int32]
    """[F, 3] vertex indices, counter-clockwise."""
    shape: NDArray[np.float64] | None = None
    """[V, 3] m: the cloth unstretched, as it lies or was modelled, with z up and its lowest point at 0."""
    weft: NDArray[np.float64] | None = None
    """[F, 3] the weft's direction in `shape`. Where it is zero or not given, the warp follows y."""
    landmarks: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """Named places, in the coordinates of `rest`."""

    @cached_property
    def edge_table(self) -> Edges:
        """Which faces meet at each edge."""
        return Edges(self.faces.astype(np.int64))

    @cached_property
    def edges(self) -> NDArray[np.int32]:
        """[E, 2] vertex indices, the lower first."""
        return np.sort(self.edge_table.ends).astype(np.int32)

    @property
    def face_edges(self) -> NDArray[np.int64]:
        """[F, 3] the edge opposite each corner."""
        return self.edge_table.of_faces

    @cached_property
    def edge_lengths(self) -> NDArray[np.float64]:
        """[E] m, at rest."""
        points = self.rest if self.shape is None else self.shape
        return np.linalg.norm(points[self.edges[:, 0]] - points[self.edges[:, 1]], axis=1)

    @cached_property
    def spans(self) -> NDArray[np.float64]:
        """[F, 2, 2] m. The columns run from each face's first corner to its other two, in (weft, warp)."""
        corners = (self.rest if self.shape is None else self.shape)[self.faces]
        sides = (corners[:, 1:] - corners[:, :1]).transpose(0, 2, 1)
        return sides if self.shape is None else _weave_frames(sides, self.weft) @ sides

    @cached_property
    def areas(self) -> NDArray[np.float64]:
        """[F] m², at rest."""
        return 0.5 * np.linalg.det(self.spans)

    @cached_property
    def altitudes(self) -> NDArray[np.float64]:
        """[F] m: each face's least height. The least of them sets the solver's time step."""
        return 2 * self.areas / self.edge_lengths[self.face_edges].max(axis=1)

    @property
    def spacing(self) -> float:
        """The side of a square that two average faces would fill, in m."""
        return float(np.sqrt(2 * self.areas.mean()))

    @cached_property
    def uv(self) -> NDArray[np.float64]:
        """[F, 3, 2] a texture atlas from 0 to 1, at one scale. A garment's back lies beside its front."""
        corners = (self.rest - self.rest.min(axis=0))[self.faces]
        behind, width = np.linalg.det(corners[:, 1:] - corners[:, :1]) < 0, np.ptp(self.rest[:, 0])
        corners[behind, :, 0] = 2.02 * width - corners[behind, :, 0]
        return corners / corners.max()

    def laid_flat(self, centre: tuple[float, float], yaw: float, height: float) -> NDArray[np.float64]:
        """[V, 3] m: the rest shape, turned by `yaw` radians about its middle and raised by `height`."""
        shape = np.pad(self.rest, ((0, 0), (0, 1))) if self.shape is None else self.shape
        plan = shape[:, :2]
        local = plan - (plan.min(axis=0) + plan.max(axis=0)) / 2
        cos, sin = np.cos(yaw), np.sin(yaw)
        placed = local @ np.array([[cos, sin], [-sin, cos]]) + centre
        return np.column_stack([placed, shape[:, 2] + height])


def _weave_frames(sides: NDArray[np.float64], weft: NDArray[np.float64] | None) -> NDArray[np.float64]:
    """[F, 2, 3] unit weft and warp in the plane of each face's two `sides` [F, 3, 2]."""
    normals = np.cross(sides[..., 0], sides[..., 1])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    # y leaves no direction in a face that looks along it, so there the weft follows x.
    warp = np.where(np.abs(normals[:, [1]]) < 0.95, (0, 1, 0), np.cross(normals, (1, 0, 0)))
    if weft is not None:
        given = np.cross(normals, weft)
        usable = np.linalg.norm(given, axis=1) > 0.1 * np.linalg.norm(weft, axis=1)
        warp[usable] = given[usable]
    across = np.cross(warp, normals)
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    return np.stack([across, np.cross(normals, across)], axis=1)


def towel(width: float, length: float, columns: int, rows: int) -> ClothMesh:
    """A rectangle of `columns` by `rows` vertices, numbered row by row from its origin."""
    u, v = np.meshgrid(np.linspace(0, width, columns), np.linspace(0, length, rows))
    faces = []
    for row in range(rows - 1):
        for column in range(columns - 1):
            a = row * columns + column
            b, c, d = a + 1, a + columns + 1, a + columns
            # Diagonals alternate: with all of them one way, the cloth would curl towards one corner.
            faces += [(a, b, c), (a, c, d)] if (row + column) % 2 == 0 else [(a, b, d), (b, c, d)]
    return ClothMesh(rest=np.column_stack([u.ravel(), v.ravel()]), faces=np.array(faces, dtype=np.int32))
