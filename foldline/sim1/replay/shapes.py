"""The mesh that stands for a track's object, and where its markers are on it."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull, Delaunay

from foldline.sim1.arrays import Floats
from foldline.sim1.objects.mesh import ClothMesh, towel


def rope_arc(markers: Floats, held: Floats, vertices: int) -> Floats:
    """[about `vertices`] arc lengths that span the markers', with one at each `held` that has room."""
    first, last = markers.min(), markers.max()
    step, knots = (last - first) / (vertices - 1), [first]
    for place in np.sort(held):
        if min(place - knots[-1], last - place) > 0.6 * step:
            knots.append(place)
    spans = zip(knots, [*knots[1:], last], strict=True)
    return np.concatenate(
        [*(np.linspace(a, b, max(1, round((b - a) / step)) + 1)[:-1] for a, b in spans), [last]]
    )


def on_rope(arc: Floats, markers: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Each marker's segment, as [N, 3] corners, and its [N, 3] weights."""
    segment = np.clip(np.searchsorted(arc, markers + 1e-9) - 1, 0, len(arc) - 2)
    along = (markers - arc[segment]) / np.diff(arc)[segment]
    return segment[:, None] + (0, 1, 1), np.column_stack([1 - along, along, 0 * along])


def cloth_mesh(markers: Floats, vertices: int) -> ClothMesh:
    """The cells of a grid over the markers [N, 2] that lie in their convex hull."""
    low, size = markers.min(axis=0), np.ptp(markers, axis=0)
    grid = towel(*size, *(max(3, 1 + round((vertices - 1) * side / size.max())) for side in size))
    faces = grid.faces
    if ConvexHull(markers).volume < 0.9 * size.prod():
        cells = faces.reshape(-1, 6)
        middles = (grid.rest[cells].min(axis=1) + grid.rest[cells].max(axis=1)) / 2
        inside = Delaunay(markers).find_simplex(low + middles) >= 0
        faces = cells[inside].reshape(-1, 3) if inside.any() else faces
    used, renumbered = np.unique(faces, return_inverse=True)
    return ClothMesh(rest=low + grid.rest[used], faces=renumbered.reshape(-1, 3).astype(np.int32))


def on_cloth(mesh: ClothMesh, markers: Floats) -> tuple[NDArray[np.intp], Floats]:
    """Each marker's nearest face, as [N, 3] corners, and its [N, 3] weights."""
    others = np.einsum(
        "fab,nfb->nfa", np.linalg.inv(mesh.spans), markers[:, None] - mesh.rest[mesh.faces[:, 0]]
    )
    weights = np.concatenate([1 - others.sum(axis=2, keepdims=True), others], axis=2)
    face = weights.min(axis=2).argmax(axis=1)
    return mesh.faces[face].astype(np.intp), weights[np.arange(len(markers)), face]
