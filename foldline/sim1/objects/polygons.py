"""Cutting polygons, convex or not, into triangles."""

import numpy as np

from foldline.sim1.arrays import Floats
from foldline.sim1.objects.triangles import Indices, area_vectors, dots, norms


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
