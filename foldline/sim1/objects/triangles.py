"""Geometry and connectivity of bare triangle arrays, which need not be sound cloth yet."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from foldline.sim1.arrays import Floats

Indices = NDArray[np.int64]
Flags = NDArray[np.bool_]


def norms(vectors: Floats) -> Floats:
    return np.sqrt(dots(vectors, vectors))


def dots(a: Floats, b: Floats) -> Floats:
    return np.einsum("...d,...d->...", a, b)


def unit(vectors: Floats) -> Floats:
    """Zero vectors stay zero."""
    return vectors / np.maximum(norms(vectors), 1e-300)[..., None]


def area_vectors(corners: Floats) -> Floats:
    """[..., 3] normals as long as the areas of the triangles `corners` [..., 3, 3]."""
    return np.cross(corners[..., 1, :] - corners[..., 0, :], corners[..., 2, :] - corners[..., 0, :]) / 2


def altitudes(corners: Floats) -> Floats:
    """[...] the least height of each of the triangles `corners` [..., 3, 3]."""
    longest = norms(corners - np.roll(corners, 1, axis=-2)).max(axis=-1)
    return 2 * norms(area_vectors(corners)) / np.maximum(longest, 1e-300)


def barycentric_grid(steps: int) -> Floats:
    """[N, 3] the weights of points spread evenly over a triangle, which cut each side into `steps`."""
    return np.array([(a, b, steps - a - b) for a in range(steps + 1) for b in range(steps + 1 - a)]) / steps


def sums(index: Indices, vectors: Floats, count: int) -> Floats:
    """[count, D] the sum of the `vectors` [N, D] that have each `index` [N]."""
    return np.column_stack([np.bincount(index, column, count) for column in vectors.T])


def edge_keys(ends: Indices) -> Indices:
    """[...] one integer for each pair of vertices in `ends` [..., 2], whichever way round it is."""
    return np.minimum(ends[..., 0], ends[..., 1]) << 32 | np.maximum(ends[..., 0], ends[..., 1])


def sides(faces: Indices) -> Indices:
    """[3F, 2] directed edges. Side 3f + c lies opposite corner c of face f."""
    return faces[:, [1, 2, 2, 0, 0, 1]].reshape(-1, 2)


def groups(pairs: Indices, count: int) -> Indices:
    """[count] labels from 0 up, equal for items that a chain of `pairs` [N, 2] joins."""
    graph = sparse.coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    return connected_components(graph, directed=False)[1].astype(np.int64)


class Edges:
    """The edges of some faces, in the order of their keys."""

    def __init__(self, faces: Indices) -> None:
        directed = sides(faces)
        keys = edge_keys(directed)
        order = np.argsort(keys, kind="stable")
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        self.keys = keys[order[starts]]
        self.counts = np.diff(starts, append=len(keys))
        """[E] how many faces meet at each."""
        self.sides = np.column_stack([order[starts], order[starts + self.counts - 1]])
        """[E, 2] the first and last side that lie on each: on a boundary, the same one."""
        self.ends = directed[self.sides[:, 0]]
        """[E, 2] vertices, in the direction of the first side."""
        self.of_faces = np.empty(faces.shape, np.int64)
        """[F, 3] the edge opposite each corner."""
        self.of_faces.ravel()[order] = np.repeat(np.arange(len(starts)), self.counts)

    def find(self, ends: Indices) -> Indices:
        """[...] the edge that joins each pair in `ends` [..., 2], or -1."""
        keys = edge_keys(ends)
        place = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[place] == keys, place, -1)

    def patches(self) -> Indices:
        """[F] labels, equal for faces joined through edges that have exactly two faces."""
        return groups(self.sides[self.counts == 2] // 3, len(self.of_faces))


def count_crossings(points: Floats, faces: Indices) -> int:
    """How many edges pierce a face that they share no vertex with. Faces should be of like size."""
    ends = Edges(faces).ends
    reach = norms(points[ends[:, 0]] - points[ends[:, 1]]).max()
    middles, centres = KDTree(points[ends].mean(axis=1)), KDTree(points[faces].mean(axis=1))
    near = middles.sparse_distance_matrix(centres, 7 / 6 * reach, output_type="ndarray")
    edge, face = near["i"], near["j"]
    normals = unit(area_vectors(points[faces]))
    heights = dots(points[ends[edge]] - points[faces[face, :1]], normals[face, None])
    through = (heights.min(axis=1) < -1e-6 * reach) & (heights.max(axis=1) > 1e-6 * reach)
    edge, face = edge[through], face[through]

    start = points[ends[edge, :1]]
    corners = points[faces[face]] - start
    turns = dots(np.cross(corners, np.roll(corners, 1, axis=1)), points[ends[edge, 1:]] - start)
    return len(np.unique(edge[(turns > 0).all(axis=1) | (turns < 0).all(axis=1)]))


def triangulate(corners: Floats, sizes: Indices) -> Indices:
    """[F, 3] indices into `corners` [N, 3], which lists polygons of `sizes` corners one after another."""
    starts = np.cumsum(sizes) - sizes
    quads = starts[sizes == 4, None] + np.arange(4)
    # A concave quad has only one diagonal inside it.
    outside = dots(area_vectors(corners[quads[:, :3]]), area_vectors(corners[quads[:, [0, 2, 3]]])) <= 0
    quads[outside] = np.roll(quads[outside], 1, axis=1)
    triangles = [starts[sizes == 3, None] + np.arange(3), quads[:, :3], quads[:, [0, 2, 3]]]
    for start, size in zip(starts[sizes > 4], sizes[sizes > 4], strict=True):
        triangles.append(start + _clip_ears(corners[start : start + size]))
    return np.concatenate(triangles)


def _clip_ears(corners: Floats) -> Indices:
    """Shortest cuts first, which avoids fans of slivers."""
    corners = corners - corners[0]
    normal = np.cross(corners, np.roll(corners, -1, axis=0)).sum(axis=0)
    tiny = 1e-12 * dots(normal, normal)
    ring, triangles = np.arange(len(corners)), []
    while len(ring) > 3:
        ears = np.column_stack([np.roll(ring, 1), ring, np.roll(ring, -1)])
        convex = area_vectors(corners[ears]) @ normal > tiny
        order = np.argsort(norms(corners[ears[:, 0]] - corners[ears[:, 2]]), kind="stable")
        blockers = corners[ring[~convex]]
        clear = (i for i in order[convex[order]] if not _covers(corners[ears[i]], blockers, normal, tiny))
        chosen = next(clear, order[0])  # A polygon that crosses itself may have no ear.
        triangles.append(ears[chosen])
        ring = np.delete(ring, chosen)
    return np.array([*triangles, ring])


def _covers(triangle: Floats, points: Floats, normal: Floats, tiny: Floats) -> bool:
    """Whether any of `points`, other than the triangle's own corners, is in it or on its edge."""
    offsets = points[:, None] - triangle
    inward = np.cross(normal, np.roll(triangle, -1, axis=0) - triangle)
    return bool((np.all((dots(offsets, inward) >= -tiny) & offsets.any(axis=2), axis=1)).any())
