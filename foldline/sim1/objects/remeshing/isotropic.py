"""The remeshing loop of Botsch and Kobbelt, "A remeshing approach to multiresolution modeling" (2004)."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree
from trimesh.triangles import closest_point

from foldline.sim1.arrays import Floats
from foldline.sim1.objects.remeshing.edits import FREE, ON_CURVE, Surface, collapse, flip, lengths, split_long
from foldline.sim1.objects.remeshing.features import mark_features
from foldline.sim1.objects.triangles import (
    Edges,
    Flags,
    Indices,
    altitudes,
    area_vectors,
    dots,
    norms,
    sums,
    unit,
)

_CANDIDATES = 6


MOST_VERTICES = 100_000
"""What callers should allow. More is nearly always a slip in units."""

_SIDE = (4 / 3) ** 0.25  # Of an equilateral face, in spacings
_WIDE_ENOUGH = 0.6  # spacings
_PASSES = 10


class Original:
    """A copy of a surface, whose edges are not much over `length`, to put moved vertices back on."""

    def __init__(self, surface: Surface, length: float) -> None:
        corners = surface.points[surface.faces]
        self._faces = np.flatnonzero(altitudes(corners) > 1e-6 * length)
        self._corners, self._length = corners[self._faces], length
        self._keys = self._face_keys(self._corners.mean(axis=1), unit(area_vectors(self._corners)))
        self._face_tree = KDTree(self._keys)
        self._segments, self._curves = surface.points[surface.curves[:, :2]], surface.curves[:, 2].copy()
        self._curve_tree = KDTree(self._curve_keys(self._segments.mean(axis=1), self._curves))

    def _face_keys(self, points: Floats, normals: Floats) -> Floats:
        """Searching by direction too keeps a vertex on its own layer where two lie close together."""
        return np.column_stack([points, 0.25 * self._length * normals])

    def _curve_keys(self, points: Floats, curves: Indices) -> Floats:
        return np.column_stack([points, 100 * self._length * curves])

    def on_faces(self, points: Floats, normals: Floats) -> tuple[Floats, Indices]:
        """[N, 3] the nearest points that face the same way, and [N] the faces they are on."""
        keys, count = self._face_keys(points, normals), min(_CANDIDATES, len(self._faces))
        near = self._face_tree.query(keys, [*range(1, count + 1)])[1]
        # In edge lengths, because trimesh's tolerances are absolute.
        local = (self._corners[near] - points[:, None, None]).reshape(-1, 3, 3) / self._length
        offsets = closest_point(local, np.zeros((len(local), 3))).reshape(-1, count, 3)
        opposed = dots(self._keys[near, 3:], normals[:, None]) < 0
        best = np.arange(len(points)), np.nanargmin(norms(offsets) + opposed, axis=1)
        return points + self._length * offsets[best], self._faces[near[best]]

    def on_curves(self, points: Floats, curves: Indices) -> Floats:
        """[N, 3] the nearest points on the numbered `curves` [N]."""
        keys, count = self._curve_keys(points, curves), min(_CANDIDATES, len(self._segments))
        found = self._curve_tree.query(keys, [*range(1, count + 1)])[1]
        # A short curve has too few segments to fill the list.
        near = self._segments[np.where(self._curves[found] == curves[:, None], found, found[:, :1])]
        start, run = near[:, :, 0] - points[:, None], near[:, :, 1] - near[:, :, 0]
        offsets = (
            start + run * np.clip(-dots(start, run) / np.maximum(dots(run, run), 1e-300), 0, 1)[..., None]
        )
        return points + offsets[np.arange(len(points)), norms(offsets).argmin(axis=1)]

    def nearest(self, surface: Surface, vertices: Indices, places: Floats) -> Floats:
        """[N, 3] the nearest that `vertices` [N] may come to `places` [N, 3]."""
        ranks, allowed = surface.ranks()[vertices], surface.points[vertices]
        if (free := ranks == FREE).any():
            allowed[free] = self.on_faces(places[free], surface.normals()[vertices[free]])[0]
        if (sliding := ranks == ON_CURVE).any():
            curve = np.zeros(len(surface.points), np.int64)
            curve[surface.curves[:, :2]] = surface.curves[:, 2:]
            allowed[sliding] = self.on_curves(places[sliding], curve[vertices[sliding]])
        return allowed


def relax(surface: Surface, original: Original) -> None:
    """Move each vertex towards the centre of its faces, or along its curve to between its neighbours."""
    points, count, normals = surface.points, len(surface.points), surface.normals()
    corners = points[surface.faces]
    areas = norms(area_vectors(corners))[:, None] + 1e-30
    moments = np.repeat(np.hstack([areas * corners.mean(axis=1), areas]), 3, axis=0)
    totals = sums(surface.faces.ravel(), moments, count)
    moves = 0.9 * (totals[:, :3] / totals[:, 3:] - points)
    moves -= normals * dots(moves, normals)[:, None]

    ends = surface.curves[:, :2]
    runs = (points[ends[:, ::-1]] - points[ends]).reshape(-1, 3)
    excess = norms(runs) - (np.bincount(ends.ravel(), norms(runs), count) / 2)[ends.ravel()]
    sliding = surface.ranks() == ON_CURVE
    moves[sliding] = sums(ends.ravel(), 0.7 * unit(runs) * np.maximum(excess, 0)[:, None], count)[sliding]
    moved = original.nearest(surface, np.arange(count), points + moves)

    # A vertex beside a notch or a tight fold can overshoot. A face that is already upside down may turn.
    facing = area_vectors(corners)
    upright = dots(facing, normals[surface.faces].sum(axis=1)) > 1e-6 * areas.mean()
    while (folded := upright & (dots(facing, area_vectors(moved[surface.faces])) <= 0)).any():
        moved[surface.faces[folded]] = corners[folded]
    surface.points = moved


def widen(surface: Surface, original: Original, least: float, rng: np.random.Generator) -> None:
    """Try small moves of the corners of faces narrower than `least`, and keep those that help."""
    tries = 12
    for _ in range(25):
        heights = altitudes(surface.points[surface.faces])
        if heights.min() >= least:
            return
        # One mover a face, so that each move can be judged alone.
        lot = np.zeros(len(surface.points))
        narrow = np.unique(surface.faces[heights < least])
        lot[narrow] = rng.uniform(1, 2, len(narrow))
        lots = lot[surface.faces]
        movers = np.setdiff1d(narrow, surface.faces[lots < lots.max(axis=1, keepdims=True)])

        steps = rng.normal(size=(len(movers), tries, 3)) * np.geomspace(0.03, 0.4, tries)[:, None] * least
        wishes = (surface.points[movers, None] + steps).reshape(-1, 3)
        places = original.nearest(surface, np.repeat(movers, tries), wishes).reshape(-1, tries, 3)
        places[:, 0] = surface.points[movers]

        face, corner = np.nonzero(np.isin(surface.faces, movers))
        mover = np.searchsorted(movers, surface.faces[face, corner])
        trials = np.repeat(surface.points[surface.faces[face]][:, None], tries, axis=1)
        trials[np.arange(len(face)), :, corner] = places[mover]
        normals = unit(area_vectors(trials))
        worst = np.full((len(movers), tries), np.inf)
        np.minimum.at(worst, mover, np.where(dots(normals, normals[:, :1]) > 0.5, altitudes(trials), 0))
        surface.points[movers] = places[np.arange(len(movers)), worst.argmax(axis=1)]


def remesh(
    points: Floats, faces: Indices, spacing: float, *, corners: Sequence[int] = ()
) -> tuple[Surface, Indices]:
    """Cover an oriented manifold with nearly equilateral faces, two of which fill `spacing` squared.

    Sharp corners stay where they are, and so do the vertices in `corners`. Also returns [F] the old face
    under each new one. The same input gives the same result.
    """
    rng, length = np.random.default_rng(0), _SIDE * spacing
    surface = Surface(points=points.copy(), faces=faces.astype(np.int64), corners=np.array(corners, np.int64))
    surface.drop_unused()
    parents = split_long(surface, 4 / 3 * length)[mark_features(surface, length)]
    original = Original(surface, length)

    # Coarsening by halves keeps the faces of a fine mesh in shape on the way.
    typical = np.median(lengths(surface, surface.faces[:, :2]))
    for halvings in range(int(np.log2(length / max(typical, length / 64))), 0, -1):
        _collapse_short(surface, length / 2**halvings, rng)
        flip(surface)

    for done in range(_PASSES):
        split_long(surface, 4 / 3 * length)
        _collapse_short(surface, length, rng)
        flip(surface)
        relax(surface, original)
        if done >= 2:
            reached = np.sqrt(2 * norms(area_vectors(surface.points[surface.faces])).mean())
            length = np.clip(length * (spacing / reached) ** 0.7, 0.9 * spacing, 1.3 * spacing)

    for _ in range(3):
        flip(surface)
        relax(surface, original)
    _remove_slivers(surface, original, spacing, rng)

    triangles = surface.points[surface.faces]
    return surface, parents[original.on_faces(triangles.mean(axis=1), unit(area_vectors(triangles)))[1]]


def _collapse_short(surface: Surface, length: float, rng: np.random.Generator) -> None:
    collapse(surface, lambda edges: lengths(surface, edges.ends) < 0.75 * length, 1.4 * length, rng)


def _remove_slivers(surface: Surface, original: Original, spacing: float, rng: np.random.Generator) -> None:
    def on_slivers(edges: Edges) -> Flags:
        slivers = altitudes(surface.points[surface.faces]) < 0.47 * spacing
        return slivers[edges.sides // 3].any(axis=1) & (lengths(surface, edges.ends) < 0.9 * spacing)

    for _ in range(4):
        widen(surface, original, _WIDE_ENOUGH * spacing, rng)
        if not on_slivers(Edges(surface.faces)).any():
            return
        collapse(surface, on_slivers, 2 * spacing, rng)
        flip(surface)
        relax(surface, original)
        flip(surface)
    widen(surface, original, _WIDE_ENOUGH * spacing, rng)
