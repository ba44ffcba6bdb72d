"""Triangle meshes of cloth that is flat at rest."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True, eq=False)
class ClothMesh:
    """A manifold triangle mesh, laid out in the plane of its weave."""

    rest: NDArray[np.float64]
    """[V, 2] m. The first axis runs along the weft and the second along the warp."""
    faces: NDArray[np.int32]
    """[F, 3] vertex indices, counter-clockwise."""

    @cached_property
    def _edge_table(self) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
        ends = np.sort(np.stack([self.faces[:, [1, 2, 0]], self.faces[:, [2, 0, 1]]], axis=-1), axis=-1)
        edges, index = np.unique(ends.reshape(-1, 2), axis=0, return_inverse=True)
        return edges, index.reshape(-1, 3)

    @property
    def edges(self) -> NDArray[np.int32]:
        """[E, 2] vertex indices."""
        return self._edge_table[0]

    @property
    def face_edges(self) -> NDArray[np.intp]:
        """[F, 3] the edge opposite each corner."""
        return self._edge_table[1]

    @cached_property
    def edge_lengths(self) -> NDArray[np.float64]:
        """[E] m, at rest."""
        return np.linalg.norm(self.rest[self.edges[:, 0]] - self.rest[self.edges[:, 1]], axis=1)

    @cached_property
    def spans(self) -> NDArray[np.float64]:
        """[F, 2, 2] m. The columns run from each face's first corner to its other two."""
        corners = self.rest[self.faces]
        return (corners[:, 1:] - corners[:, :1]).transpose(0, 2, 1)

    @cached_property
    def areas(self) -> NDArray[np.float64]:
        """[F] m², at rest."""
        return 0.5 * np.linalg.det(self.spans)

    @property
    def spacing(self) -> float:
        """The side of a square that two average faces would fill, in m."""
        return float(np.sqrt(2 * self.areas.mean()))

    def laid_flat(self, centre: tuple[float, float], yaw: float, height: float) -> NDArray[np.float64]:
        """[V, 3] m: the rest shape, level, turned by `yaw` radians about its middle."""
        local = self.rest - (self.rest.min(axis=0) + self.rest.max(axis=0)) / 2
        cos, sin = np.cos(yaw), np.sin(yaw)
        placed = local @ np.array([[cos, sin], [-sin, cos]]) + centre
        return np.column_stack([placed, np.full(len(placed), height)])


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
