"""Measuring an object as it lies."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.objects.body import Body, Rope
from foldline.sim1.objects.mesh import ClothMesh

PLUMB_SPACING = 0.003  # m between the vertical lines along which layers are found


def layer_heights(mesh: ClothMesh, vertices: NDArray[np.floating]) -> NDArray[np.float64]:
    """[lines, layers] m: where vertical lines that meet the cloth pass through it, lowest first, then NaN."""
    corners = np.asarray(vertices, np.float64)[mesh.faces]
    # The odd offset keeps lines off the edges of a cloth that is laid along the axes.
    flat = (corners[..., :2] - corners[..., :2].min(axis=(0, 1))) / PLUMB_SPACING + (0.4142, 0.7321)
    first = np.ceil(flat.min(axis=1))
    side = int((flat.max(axis=1) - first).max()) + 1
    lines = first[:, None] + np.indices((side, side)).reshape(2, -1).T
    to_corners = flat[:, None] - lines[:, :, None]
    a, b = to_corners[:, :, [1, 2, 0]], to_corners[:, :, [2, 0, 1]]
    weights = a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
    face, line = np.nonzero((weights > 0).all(axis=2) | (weights < 0).all(axis=2))
    height = np.average(corners[face, :, 2], axis=1, weights=weights[face, line])

    _, row, counts = np.unique(lines[face, line] @ (1e6, 1), return_inverse=True, return_counts=True)
    order = np.lexsort((height, row))
    table = np.full((len(counts), counts.max(initial=1)), np.nan)
    table[row[order], np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)] = height[order]
    return table


@dataclass(frozen=True, kw_only=True, eq=False)
class TopView:
    """A cloth as seen from above."""

    footprint: float
    """The area that it covers, over that of all its faces."""
    layers: NDArray[np.intp]
    """How many there are at each point that it covers."""
    height: float
    """m, of its highest point."""

    def layered(self, least: int) -> float:
        """The share of its footprint with this many layers or more."""
        return float(np.mean(self.layers >= least))


def top_view(mesh: ClothMesh, vertices: NDArray[np.floating]) -> TopView:
    """Measure a cloth with its vertices at [V, 3] m."""
    layers = np.isfinite(layer_heights(mesh, vertices)).sum(axis=1)
    footprint = len(layers) * PLUMB_SPACING**2 / mesh.areas.sum()
    return TopView(footprint=float(footprint), layers=layers, height=float(vertices[:, 2].max()))


def far_apart(points: NDArray[np.floating], count: int) -> list[int]:
    """The numbers of `count` of `points` [N, D], each the farthest from those before it."""
    chosen = [0]
    while len(chosen) < count:
        chosen.append(int(np.linalg.norm(points[:, None] - points[chosen], axis=2).min(axis=1).argmax()))
    return chosen


def stretch(body: Body, vertices: NDArray[np.floating]) -> float:
    """The largest strain of any edge, in any of the frames [..., V, 3]."""
    if isinstance(body, Rope):
        edges, rest = body.elements, np.diff(body.arc)
    else:
        edges, rest = body.mesh.edges, body.mesh.edge_lengths
    sides = vertices.take(edges[:, 0], axis=-2) - vertices.take(edges[:, 1], axis=-2)
    return float(np.sqrt((np.einsum("...d,...d->...", sides, sides) / rest**2).max()) - 1)
