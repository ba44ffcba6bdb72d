"""Cutting a CAD mesh down to the triangles that a camera can tell apart."""

import fast_simplification
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from foldline.sim1.render.primitives import Mesh

TOLERANCE = 0.003  # m
_CUBE = 2 * TOLERANCE / 3
_FEWEST = 250  # Faces
_MOST_SAMPLES = 200_000


def simplified(vertices: NDArray[np.floating], faces: NDArray[np.integer]) -> Mesh:
    """Few faces whose surface is within `TOLERANCE` of 99% of the vertices (Garland and Heckbert 1997)."""
    points, welded = np.unique(np.asarray(vertices, np.float64).round(7), axis=0, return_inverse=True)
    whole, wanted = (points, welded.ravel()[faces].astype(np.int32)), _FEWEST
    checked = points[:: 1 + len(points) // 2000]
    size = np.ptp(points, axis=0).max()  # The collapser's thresholds suit a mesh about 1 across.
    if len(faces) < 1.5 * wanted:
        return whole
    merged = _merged(*whole)
    if not _covers(merged[0][merged[1]], checked):
        merged = whole
    while wanted < len(merged[1]) / 1.5:
        few, triangles = fast_simplification.simplify(merged[0] / size, merged[1], target_count=wanted)
        if _covers(size * few[triangles], checked):
            return size * few, np.asarray(triangles, np.int32)
        wanted = 2 * max(wanted, len(triangles))  # Where it stalled, a lower target would stall again.
    return merged


def _merged(points: NDArray[np.float64], faces: NDArray[np.int32]) -> Mesh:
    """One vertex for each small cube (Rossignac and Borrel 1993). The collapser stalls on CAD slivers."""
    cube = np.unique(np.floor(points / _CUBE), axis=0, return_inverse=True)[1].ravel()
    means = np.column_stack([np.bincount(cube, axis) for axis in points.T]) / np.bincount(cube)[:, None]
    corners = cube[faces]
    kept = corners[(corners != np.roll(corners, 1, axis=1)).all(axis=1)]
    used, renumbered = np.unique(kept, return_inverse=True)
    return means[used], renumbered.reshape(-1, 3).astype(np.int32)


def _covers(corners: NDArray[np.float64], points: NDArray[np.float64]) -> bool:
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1) / 2
    if not areas.sum() > 0:
        return False
    rng, count = np.random.default_rng(0), int(min(1 + 8 * areas.sum() / TOLERANCE**2, _MOST_SAMPLES))
    chosen = corners[rng.choice(len(areas), count, p=areas / areas.sum())]
    samples = np.einsum("nc,ncd->nd", rng.dirichlet(np.ones(3), count), chosen)
    tree = KDTree(np.vstack([samples, corners.reshape(-1, 3)]), balanced_tree=False)
    return bool(np.mean(tree.query(points)[0] < TOLERANCE) >= 0.99)
