"""Splitting, collapsing and flipping edges, many at a time."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from foldline.sim1.arrays import Floats
from foldline.sim1.objects.triangles import (
    Edges,
    Flags,
    Indices,
    altitudes,
    area_vectors,
    dots,
    edge_keys,
    norms,
    sides,
    sums,
    unit,
)

FREE, ON_CURVE, CORNER = range(3)


_MOST_ROUNDS = 30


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


def lengths(surface: Surface, ends: Indices) -> Floats:
    return norms(surface.points[ends[..., 0]] - surface.points[ends[..., 1]])


def split(surface: Surface, edges: Edges, chosen: Flags) -> Indices:
    """Halve the `chosen` [E] edges. Returns [F] the old face that each face is part of."""
    middle = np.append(np.where(chosen, len(surface.points) + np.cumsum(chosen) - 1, -1), -1)
    surface.points = np.concatenate([surface.points, surface.points[edges.ends[chosen]].mean(axis=1)])
    faces, parents = surface.faces.copy(), np.arange(len(surface.faces))
    for _ in range(3):
        ends = sides(faces).reshape(-1, 3, 2)
        middles = middle[edges.find(ends)]
        cut = np.flatnonzero((middles >= 0).any(axis=1))
        side = np.where(middles[cut] >= 0, lengths(surface, ends[cut]), -1).argmax(axis=1)
        apex, (a, b), new = faces[cut, side], ends[cut, side].T, middles[cut, side]
        faces[cut] = np.column_stack([apex, a, new])
        faces, parents = np.vstack([faces, np.column_stack([apex, new, b])]), np.append(parents, parents[cut])
    surface.faces = faces

    new = middle[edges.find(surface.curves[:, :2])]
    halves = np.column_stack([new, surface.curves[:, 1:]])[new >= 0]
    surface.curves[new >= 0, 1] = new[new >= 0]
    surface.curves = np.vstack([surface.curves, halves])
    return parents


def split_long(surface: Surface, longest: float) -> Indices:
    """Halve edges until none is over `longest`. Returns [F] the old face that each face is part of."""
    parents = np.arange(len(surface.faces))
    while True:
        edges = Edges(surface.faces)
        length = lengths(surface, edges.ends)
        if length.max() <= longest:
            return parents
        parents = parents[split(surface, edges, length > max(longest, 0.7 * length.max()))]


def collapse(
    surface: Surface, wanted: Callable[[Edges], Flags], longest: float, rng: np.random.Generator
) -> None:
    """Merge the ends of `wanted` edges, unless that tears or folds the surface or exceeds `longest`."""
    refused = np.empty(0, np.int64)
    for _ in range(_MOST_ROUNDS):
        edges, ranks = Edges(surface.faces), surface.ranks()
        low, high = np.sort(ranks[edges.ends], axis=1).T
        # Two corners merge only if every face between them would be a sliver.
        movable = (low != CORNER) | (lengths(surface, edges.ends) < 0.22 * longest)
        allowed = (low == FREE) | (surface.on_curves(edges) & movable)
        candidates = np.flatnonzero(wanted(edges) & allowed & ~np.isin(edges.keys, refused))
        if not len(candidates):
            break
        urgency = lengths(surface, edges.ends[candidates]) * rng.uniform(1, 1.5, len(candidates))
        chosen = _apart(edges, candidates[np.argsort(urgency, kind="stable")], len(ranks))

        ends = edges.ends[chosen]
        kept, lost = np.where(np.diff(ranks[ends]) > 0, ends[:, ::-1], ends).T
        places = np.where(
            (low == high)[chosen, None], surface.points[ends].mean(axis=1), surface.points[kept]
        )
        sound = _keeps_topology(edges, chosen, len(ranks)) & _keeps_shape(surface, ends, places, longest)
        refused = np.append(refused, edges.keys[chosen[~sound]])

        surface.points[kept[sound]] = places[sound]
        number = np.arange(len(ranks))
        number[lost[sound]] = kept[sound]
        faces, curves = number[surface.faces], surface.curves
        surface.faces = faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)]
        curves[:, :2] = number[curves[:, :2]]
        curves = curves[np.unique(edge_keys(curves[:, :2]), return_index=True)[1]]
        surface.curves = curves[curves[:, 0] != curves[:, 1]]
    surface.drop_unused()


def _apart(edges: Edges, candidates: Indices, vertices: int) -> Indices:
    """Some of `candidates`, the earlier first, of which no two touch the same face."""

    def least_nearby(among: Indices) -> Indices:
        own = np.full(vertices, len(candidates))
        np.minimum.at(own, edges.ends[candidates[among]].ravel(), np.repeat(among, 2))
        nearby = own.copy()
        np.minimum.at(nearby, edges.ends.ravel(), own[edges.ends[:, ::-1]].ravel())
        return nearby

    left, chosen = np.arange(len(candidates)), []
    for _ in range(3):
        ends = edges.ends[candidates[left]]
        chosen.append(left[least_nearby(left)[ends].min(axis=1) == left])
        left = left[least_nearby(chosen[-1])[ends].min(axis=1) == len(candidates)]
        if not len(left):
            break
    return candidates[np.concatenate(chosen)]


def _keeps_topology(edges: Edges, chosen: Indices, vertices: int) -> Flags:
    """The link condition: an edge's ends share no neighbours but the tips of its faces."""
    both_ways = np.vstack([edges.ends, edges.ends[:, ::-1]])
    adjacent = sparse.csr_array((np.ones(len(both_ways)), tuple(both_ways.T)), shape=(vertices, vertices))
    a, b = edges.ends[chosen].T
    last_face = (edges.counts[edges.of_faces[edges.sides[chosen, 0] // 3]] == 1).all(axis=1)
    return ((adjacent[a] * adjacent[b]).sum(axis=1) == edges.counts[chosen]) & ~last_face


def _keeps_shape(surface: Surface, ends: Indices, places: Floats, longest: float) -> Flags:
    owner = np.full(len(surface.points), -1)
    owner[ends] = np.arange(len(ends))[:, None]
    faces = surface.faces[(owner[surface.faces] >= 0).sum(axis=1) == 1]
    moves, which = owner[faces] >= 0, owner[faces].max(axis=1)
    before = surface.points[faces]
    after = np.where(moves[..., None], places[which, None], before)
    # A face with next to no area has no direction to keep.
    folds = dots(unit(area_vectors(before)), unit(area_vectors(after))) < 0.3
    folds &= altitudes(before) > 0.01 * longest
    too_long = norms(after - places[which, None]).max(axis=1) > longest
    return np.bincount(which, folds | too_long, len(ends)) == 0


def flip(surface: Surface) -> None:
    """Swap diagonals wherever that widens the narrower of two faces and leaves them on the surface."""
    for _ in range(_MOST_ROUNDS):
        edges = Edges(surface.faces)
        inner = (edges.counts == 2) & ~surface.on_curves(edges)
        pairs, (a, b) = edges.sides[inner] // 3, edges.ends[inner].T
        tips = surface.faces.ravel()[edges.sides[inner]]
        new = np.stack([tips[:, 0], a, tips[:, 1], tips[:, 1], b, tips[:, 0]], axis=1).reshape(-1, 2, 3)

        # Only an edge that faces two wide angles can be the worse diagonal.
        to_a, to_b = (unit(surface.points[end, None] - surface.points[tips]) for end in (a, b))
        wide = (dots(to_a, to_b).sum(axis=1) < 0.3) & (edges.find(tips) < 0)
        pairs, tips, new = pairs[wide], tips[wide], new[wide]
        before, after = surface.points[surface.faces[pairs]], surface.points[new]
        gain = _roundness(after).min(axis=1) - _roundness(before).min(axis=1)
        facing = unit(area_vectors(before).sum(axis=1, keepdims=True))
        good = np.flatnonzero((gain > 1e-6) & (dots(unit(area_vectors(after)), facing).min(axis=1) > 0.5))
        if not len(good):
            return

        good = good[np.argsort(-gain[good], kind="stable")]
        first = np.full(len(surface.faces), len(good))
        np.minimum.at(first, pairs[good].ravel(), np.repeat(np.arange(len(good)), 2))
        good = good[first[pairs[good]].min(axis=1) == np.arange(len(good))]
        good = good[np.unique(edge_keys(tips[good]), return_index=True)[1]]
        surface.faces[pairs[good]] = new[good]


def _roundness(corners: Floats) -> Floats:
    """Area over the sum of the squared sides, which is greatest for an equilateral triangle."""
    squares = np.square(corners - np.roll(corners, 1, axis=-2)).sum(axis=(-2, -1))
    return norms(area_vectors(corners)) / np.maximum(squares, 1e-300)
