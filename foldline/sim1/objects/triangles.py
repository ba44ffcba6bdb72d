"""Geometry and connectivity of bare triangle arrays, which need not be sound cloth yet."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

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
