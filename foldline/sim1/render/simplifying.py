"""Cutting a CAD mesh down to the triangles that a camera can tell apart."""

import fast_simplification
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from foldline.sim1.render.primitives import Mesh

TOLERANCE = 0.003  # m
_FEWEST = 250  # Faces
_MOST_SAMPLES = 200_000


def simplified(vertices: NDArray[np.floating], faces: NDArray[np.integer]) -> Mesh:
    """Few faces whose surface is within `TOLERANCE` of 99% of the vertices (Garland and Heckbert 1997)."""
    points, welded = np.unique(np.asarray(vertices, np.float64).round(7), axis=0, return_inverse=True)
    whole, wanted = (points, welded.ravel()[faces].astype(np.int32)), _FEWEST
    size = np.ptp(points, axis=0).max()  # The collapser's thresholds suit a mesh about 1 across.
    while wanted < len(faces) / 1.5:
        few, triangles = fast_simplification.simplify(points / size, whole[1], target_count=wanted)
        if _covers(size * few[triangles], points[:: 1 + len(points) // 2000]):
            return size * few, np.asarray(triangles, np.int32)
        wanted *= 2
    return whole


def _covers(corners: NDArray[np.float64], points: NDArray[np.float64]) -> bool:
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1) / 2
    if not areas.sum() > 0:
        return False
    rng, count = np.random.default_rng(0), int(min(1 + 8 * areas.sum() / TOLERANCE**2, _MOST_SAMPLES))
    chosen = corners[rng.choice(len(areas), count, p=areas / areas.sum())]
    samples = np.einsum("nc,ncd->nd", rng.dirichlet(np.ones(3), count), chosen)
    tree = KDTree(np.vstack([samples, corners.reshape(-1, 3)]), balanced_tree=False)
    return bool(np.mean(tree.query(points)[0] < TOLERANCE) >= 0.99)
