"""The remeshing loop of Botsch and Kobbelt, "A remeshing approach to multiresolution modeling" (2004)."""

from collections.abc import Sequence

import numpy as np

from foldline.sim1.arrays import Floats
from foldline.sim1.objects.remeshing.edits import collapse, flip, lengths, split_long
from foldline.sim1.objects.remeshing.features import mark_features
from foldline.sim1.objects.remeshing.smoothing import Original, relax, widen
from foldline.sim1.objects.remeshing.surface import Surface
from foldline.sim1.objects.triangles import Edges, Flags, Indices, altitudes, area_vectors, norms, unit

MOST_VERTICES = 100_000
"""What callers should allow. More is nearly always a slip in units."""

_SIDE = (4 / 3) ** 0.25  # Of an equilateral face, in spacings
_WIDE_ENOUGH = 0.6  # spacings
_PASSES = 10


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
