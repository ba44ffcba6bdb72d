"""Finding the boundaries, creases and corners that a mesh of a given edge length can keep."""

from collections import defaultdict

import numpy as np
from scipy.spatial import KDTree

from foldline.sim1.objects.remeshing.surface import Surface
from foldline.sim1.objects.triangles import Edges, Floats, Indices, altitudes, area_vectors, dots, norms, unit

_CREASE = np.radians(65)
_CORNER = np.radians(35)
_NEAREST = 0.6  # Edge lengths. Features any closer together would force slivers between them.


def mark_features(surface: Surface, length: float) -> None:
    """Set the surface's curves, and add to its corners."""
    points, edges = surface.points, Edges(surface.faces)
    boundary = edges.ends[edges.counts == 1]
    kept = np.vstack([boundary, _creases(surface, edges, boundary, length)])
    lines = chains(kept)
    curves = [np.column_stack([c[:-1], c[1:], np.full(len(c) - 1, i)]) for i, c in enumerate(lines)]
    surface.curves = np.vstack([surface.curves[:0], *curves])

    degrees = np.bincount(kept.ravel())
    corners = {*surface.corners.tolist(), *np.flatnonzero((degrees > 0) & (degrees != 2)).tolist()}
    for line in lines:
        along, turns = _distances(points[line]), _turns(points[line], length / 2)
        period = along[-1] if line[0] == line[-1] else np.inf
        taken = along[np.isin(line, list(corners))]
        for i in np.argsort(-turns, kind="stable")[: np.count_nonzero(turns > _CORNER)]:
            gaps = np.abs(taken - along[i])
            if (np.minimum(gaps, period - gaps) > _NEAREST * length).all():
                corners.add(line[i])
                taken = np.append(taken, along[i])
    surface.corners = np.array(sorted(corners), np.int64)


def chains(ends: Indices) -> list[Indices]:
    """The edges `ends` [N, 2] as runs of vertices between junctions. A loop ends where it starts."""
    onward: dict[int, list[int]] = defaultdict(list)
    for a, b in ends.tolist():
        onward[a].append(b)
        onward[b].append(a)
    junctions = {vertex for vertex, others in onward.items() if len(others) != 2}
    found = []
    for start in [*sorted(junctions), *onward]:
        while onward[start]:
            chain = [start]
            while len(chain) == 1 or (chain[-1] != start and chain[-1] not in junctions):
                chain.append(onward[chain[-1]].pop())
                onward[chain[-1]].remove(chain[-2])
            found.append(np.array(chain))
    return found


def resampled(line: Floats, step: float) -> Floats:
    """Points at most `step` apart along the polyline `line` [N, 3]."""
    along = _distances(line)
    return _at(line, np.linspace(0, along[-1], int(along[-1] / step) + 2))


def _creases(surface: Surface, edges: Edges, boundary: Indices, length: float) -> Indices:
    """[N, 2] sharp edges in long lines that keep clear of each other: seams and folds, not noise."""
    points, corners = surface.points, surface.points[surface.faces]
    normals, faces = unit(area_vectors(corners)), edges.sides // 3
    sharp = dots(normals[faces[:, 0]], normals[faces[:, 1]]) < np.cos(_CREASE)
    sharp &= (edges.counts == 2) & (altitudes(corners)[faces].min(axis=1) > 1e-3 * length)
    lines = [line for line in chains(edges.ends[sharp]) if _distances(points[line])[-1] > 2 * length]
    taken = [np.empty((0, 3)), *(resampled(points[line], length / 4) for line in chains(boundary))]
    kept = [boundary[:0]]
    for line in sorted(lines, key=lambda line: -_distances(points[line])[-1]):
        samples = resampled(points[line], length / 4)
        if np.mean(KDTree(np.vstack(taken)).query(samples)[0] < _NEAREST * length) < 0.5:
            taken.append(samples)
            kept.append(np.column_stack([line[:-1], line[1:]]))
    return np.vstack(kept)


def _distances(line: Floats) -> Floats:
    return np.append(0, np.cumsum(norms(np.diff(line, axis=0))))


def _at(line: Floats, distances: Floats) -> Floats:
    along = _distances(line)
    return np.column_stack([np.interp(distances, along, column) for column in line.T])


def _turns(line: Floats, reach: float) -> Floats:
    """[N] radians that the polyline turns at each point, seen from `reach` before and after it."""
    along = _distances(line)
    period = along[-1] if (line[0] == line[-1]).all() else np.inf
    before, after = (_at(line, s if period == np.inf else s % period) for s in (along - reach, along + reach))
    return np.arccos(np.clip(dots(unit(line - before), unit(after - line)), -1, 1))
