"""Finding the boundaries, creases and corners that a mesh of a given edge length can keep."""

import numpy as np
from scipy.spatial import KDTree

from foldline.sim1.arrays import Floats
from foldline.sim1.objects.remeshing.edits import Surface, split
from foldline.sim1.objects.remeshing.polylines import chains, distances, resampled, turns
from foldline.sim1.objects.triangles import Edges, Indices, altitudes, area_vectors, dots, norms, unit

_CREASE = np.radians(65)
_CORNER = np.radians(35)
_NEAREST = 0.6  # Edge lengths. Features any closer together would force slivers between them.
_FACING = 0.55  # Every direction is at least this much along one of the axes.


def mark_features(surface: Surface, length: float) -> Indices:
    """Set the surface's curves, and add to its corners. Returns [F] the old face each face is part of."""
    edges, parents = Edges(surface.faces), np.arange(len(surface.faces))
    surface.curves = np.pad(edges.ends[edges.counts == 1], ((0, 0), (0, 1)))
    _add_creases(surface, _sharp_edges(surface, edges, length), length)
    for axis in (2, 1, 0):
        ridges, sources = _cut_along_folds(surface, axis, length)
        parents = parents[sources]
        _add_creases(surface, ridges, length)

    degrees = np.bincount(surface.curves[:, :2].ravel())
    surface.corners = np.union1d(surface.corners, np.flatnonzero((degrees > 0) & (degrees != 2)))
    for line in chains(surface.curves[:, :2]):
        _add_corners(surface, line, length)

    # A vertex stays on its own curve, so numbering anew at each corner keeps it from jumping a narrow notch.
    lines = chains(surface.curves[:, :2], surface.corners.tolist())
    curves = [np.column_stack([c[:-1], c[1:], np.full(len(c) - 1, i)]) for i, c in enumerate(lines)]
    surface.curves = np.vstack([surface.curves[:0], *curves])
    return parents


def _sharp_edges(surface: Surface, edges: Edges, length: float) -> Indices:
    corners = surface.points[surface.faces]
    normals, faces = unit(area_vectors(corners)), edges.sides // 3
    sharp = dots(normals[faces[:, 0]], normals[faces[:, 1]]) < np.cos(_CREASE)
    return edges.ends[sharp & (altitudes(corners)[faces].min(axis=1) > 1e-3 * length)]


def _cut_along_folds(surface: Surface, axis: int, length: float) -> tuple[Indices, Indices]:
    """Put edges along rounded folds, where the surface turns from facing `axis` to facing away from it.

    Faces too large to follow such a fold would cut across it and eat it away. Returns [N, 2] the new edges,
    and [F] the old face that each face is part of.
    """
    points, facing, edges = surface.points, surface.normals()[:, axis], Edges(surface.faces)
    chosen = (facing[edges.ends] > 0).sum(axis=1) == 1
    a, b = edges.ends[chosen].T
    share = np.clip(facing[a] / (facing[a] - facing[b]), 0.05, 0.95)
    places = points[a] + share[:, None] * (points[b] - points[a])

    def near(others: Floats, reach: float) -> np.ndarray:
        return KDTree(others).query(places, distance_upper_bound=reach * length)[0] < np.inf

    creases = surface.curves[edges.counts[edges.find(surface.curves[:, :2])] == 2, :2]
    tight = near(points[facing > _FACING], 0.5) & near(points[facing < -_FACING], 0.5)
    tight &= ~near(points[creases.ravel()], 1.0)
    chosen[chosen] = tight
    if not tight.any():
        return edges.ends[:0], np.arange(len(surface.faces))
    parents = split(surface, edges, chosen)
    surface.points[len(points) :] = places[tight]
    ends = Edges(surface.faces).ends
    return ends[ends.min(axis=1) >= len(points)], parents


def _add_creases(surface: Surface, candidates: Indices, length: float) -> None:
    """Keep the `candidates` [N, 2] that form long lines clear of other curves: seams and folds, not noise."""
    points = surface.points
    lines = [line for line in chains(candidates) if distances(points[line])[-1] > 2 * length]
    taken = [points[:0], *(resampled(points[line], length / 4) for line in chains(surface.curves[:, :2]))]
    for line in sorted(lines, key=lambda line: -distances(points[line])[-1]):
        samples = resampled(points[line], length / 4)
        crowded = KDTree(np.vstack(taken)).query(samples)[0] < _NEAREST * length
        directness = distances(resampled(points[line], 2 * length))[-1] / distances(points[line])[-1]
        if crowded.mean() < 0.5 and directness > 0.7:
            taken.append(samples)
            crease = np.column_stack([line[:-1], line[1:], np.zeros_like(line[1:])])
            surface.curves = np.vstack([surface.curves, crease])


def _add_corners(surface: Surface, line: Indices, length: float) -> None:
    points = surface.points[line]
    along, taken = distances(points), np.isin(line, surface.corners)
    period = along[-1] if line[0] == line[-1] else np.inf
    # A corner looks sharp from near and from far. A ragged edge does only from near.
    angles = np.array([turns(points, length / 2), turns(points, 1.5 * length)])
    sharp = np.flatnonzero(angles.min(axis=0) > _CORNER)
    for i in sharp[np.argsort(-angles.sum(axis=0)[sharp], kind="stable")]:
        gaps = np.abs(along[taken] - along[i])
        neighbours = points[taken][np.minimum(gaps, period - gaps) < 2 * length]
        taken[i] |= (norms(neighbours - points[i]) > _NEAREST * length).all()
    surface.corners = np.union1d(surface.corners, line[taken])
