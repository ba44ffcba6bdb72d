"""Which way the threads run in a mesh from a file."""

import numpy as np

from foldline.sim1.arrays import Floats
from foldline.sim1.objects.triangles import Indices, area_vectors, groups, norms, sides, unit

_MOST_PANELS = 24


def weft_from_uv(corners: Floats, uv: Floats) -> Floats | None:
    """[F, 3] the direction in which u grows, or None unless the UVs are laid out like a sewing pattern.

    `corners` is [F, 3, 3] and `uv` [F, 3, 2]. Faces with no UVs get zero. A scanner's atlas is no use,
    because its many scraps are turned any way that packs well.
    """
    uv = np.where(np.isfinite(uv).all(axis=(1, 2), keepdims=True), uv, 0)
    steps, runs = uv[:, 1:] - uv[:, :1], corners[:, 1:] - corners[:, :1]
    size = steps[:, 0, 0] * steps[:, 1, 1] - steps[:, 0, 1] * steps[:, 1, 0]
    mapped = np.abs(size) > 1e-6 * np.square(steps).sum(axis=(1, 2))
    areas = norms(area_vectors(corners))
    if not mapped.any():
        return None
    panels = np.sort(np.bincount(_islands(corners, uv), areas * mapped))
    if panels[-_MOST_PANELS:].sum() < 0.9 * areas.sum():
        return None
    weft = runs[:, 0] * steps[:, 1, [1]] - runs[:, 1] * steps[:, 0, [1]]
    return unit(weft * (np.sign(size) * mapped)[:, None])


def _islands(corners: Floats, uv: Floats) -> Indices:
    """[F] labels, equal for faces that are joined both in space and in the texture."""
    rows = np.concatenate([corners, uv], axis=2).reshape(-1, 5) + 0.0  # Adding zero makes -0 into 0.
    faces = np.unique(rows.view("V40"), return_inverse=True)[1].reshape(-1, 3)
    return groups(sides(faces), faces.max() + 1)[faces[:, 0]]
