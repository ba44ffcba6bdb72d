"""Cutting a CAD mesh down to the triangles that a camera can tell apart."""

import fast_simplification
import numpy as np
from numpy.typing import NDArray

from foldline.sim1.render.primitives import Mesh

_FACE_AREA = 1e-4  # m² of surface for each face that is kept
_FEWEST, _MOST = 200, 900


def simplified(vertices: NDArray[np.floating], faces: NDArray[np.integer]) -> Mesh:
    """By quadric edge collapse (Garland and Heckbert 1997), which keeps large flat faces and sharp edges."""
    points, welded = np.unique(np.asarray(vertices, np.float64).round(7), axis=0, return_inverse=True)
    faces = welded.ravel()[faces]
    sides = points[faces[:, 1:]] - points[faces[:, :1]]
    area = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1).sum() / 2
    if (wanted := int(np.clip(area / _FACE_AREA, _FEWEST, _MOST))) < len(faces):
        # Its thresholds suit a mesh about 1 across.
        size = np.ptp(points, axis=0).max()
        points, faces = fast_simplification.simplify(points / size, faces, target_count=wanted)
        points *= size
    return points, np.asarray(faces, np.int32)
