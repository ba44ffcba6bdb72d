"""Finding where a mesh passes through itself."""

import numpy as np
from scipy.spatial import KDTree

from foldline.sim1.arrays import Floats
from foldline.sim1.objects.triangles import Edges, Indices, area_vectors, dots, norms, unit


def count_crossings(points: Floats, faces: Indices) -> int:
    """How many edges pierce a face that they share no vertex with. Faces should be of like size."""
    ends = Edges(faces).ends
    reach = norms(points[ends[:, 0]] - points[ends[:, 1]]).max()
    middles, centres = KDTree(points[ends].mean(axis=1)), KDTree(points[faces].mean(axis=1))
    near = middles.sparse_distance_matrix(centres, 7 / 6 * reach, output_type="ndarray")
    edge, face = near["i"], near["j"]
    normals = unit(area_vectors(points[faces]))
    heights = dots(points[ends[edge]] - points[faces[face, :1]], normals[face, None])
    through = (heights.min(axis=1) < -1e-6 * reach) & (heights.max(axis=1) > 1e-6 * reach)
    edge, face = edge[through], face[through]

    start = points[ends[edge, :1]]
    corners = points[faces[face]] - start
    turns = dots(np.cross(corners, np.roll(corners, 1, axis=1)), points[ends[edge, 1:]] - start)
    return len(np.unique(edge[(turns > 0).all(axis=1) | (turns < 0).all(axis=1)]))
