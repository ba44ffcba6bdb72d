"""A mesh while it is being remeshed."""

from dataclasses import dataclass, field

import numpy as np

from foldline.sim1.arrays import Floats
from foldline.sim1.objects.triangles import Edges, Flags, Indices, area_vectors, sums, unit

FREE, ON_CURVE, CORNER = range(3)


@dataclass(kw_only=True, eq=False)
class Surface:
    """A consistently oriented manifold. The operations on it change it in place and keep it so."""

    points: Floats
    """[V, 3] m. Some may be unused."""
    faces: Indices
    """[F, 3]."""
    curves: Indices = field(default_factory=lambda: np.empty((0, 3), np.int64))
    """[C, 3] the edges on boundaries and creases: two vertices, and the number of the curve."""
    corners: Indices = field(default_factory=lambda: np.empty(0, np.int64))
    """The vertices that must not move."""

    def ranks(self) -> Indices:
        """[V] FREE, ON_CURVE or CORNER."""
        ranks = np.full(len(self.points), FREE)
        ranks[self.curves[:, :2]] = ON_CURVE
        ranks[self.corners] = CORNER
        return ranks

    def on_curves(self, edges: Edges) -> Flags:
        """[E]."""
        flags = np.zeros(len(edges.keys), bool)
        flags[edges.find(self.curves[:, :2])] = True
        return flags

    def normals(self) -> Floats:
        """[V, 3]."""
        vectors = np.repeat(area_vectors(self.points[self.faces]), 3, axis=0)
        return unit(sums(self.faces.ravel(), vectors, len(self.points)))

    def drop_unused(self) -> None:
        used = np.bincount(self.faces.ravel(), minlength=len(self.points)) > 0
        number = np.cumsum(used) - 1
        self.points, self.faces = self.points[used], number[self.faces]
        self.curves[:, :2] = number[self.curves[:, :2]]
        self.corners = number[self.corners[used[self.corners]]]
