"""The bending stiffness of a nearly inextensible sheet with no rest curvature, as a constant matrix."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from foldline.sim1.objects.mesh import ClothMesh

_LEAST_STIFFNESS = 0.05  # Of the greatest. Less would leave wrinkles that cost nothing.


def bending_matrix(mesh: ClothMesh) -> sparse.csr_array:
    """[V, V] Q such that the energy is B/2 · Σ xᵀQx over the three coordinates, for flexural rigidity B.

    The energy is B/2 ∫|κ|², with one curvature tensor a face, κ = Σ θ l t tᵀ / A over its edges, where θ is
    the face's share of the hinge angle, l the edge's length and t its normal in the plane. Summing hinges
    one by one is simpler, but its stiffness depends on the direction of the bend. While the sheet does not
    stretch, the hinge angles are linear in the positions, which is what makes Q constant. Only the
    faces' own rest shapes enter, so a seam or a modelled curve resists as a fold in flat fabric would.
    """
    faces, edges = len(mesh.faces), len(mesh.edges)
    inverse = np.linalg.inv(mesh.spans)
    gradients = np.concatenate([-inverse.sum(axis=1, keepdims=True), inverse], axis=1)  # [F, corner, 2]
    outward = -gradients / np.linalg.norm(gradients, axis=2, keepdims=True)

    # The angle at a hinge is minus the sum of its two faces' slopes towards it.
    slopes = np.einsum("fed,fcd->fec", outward, gradients)
    rows = np.repeat(mesh.face_edges, 3, axis=1).ravel()
    angles = sparse.csr_array(
        (-slopes.ravel(), (rows, np.tile(mesh.faces, 3).ravel())), shape=(edges, len(mesh.rest))
    )

    hinge_areas = np.bincount(mesh.face_edges.ravel(), np.repeat(mesh.areas, 3), edges)
    share = mesh.edge_lengths[mesh.face_edges] / hinge_areas[mesh.face_edges]
    curvature = share[:, None, :] * _components(outward[..., 0], outward[..., 1]).transpose(0, 2, 1)
    free = np.bincount(mesh.face_edges.ravel(), minlength=edges)[mesh.face_edges] == 1
    unit_bends = _unit_bends(mesh, outward, slopes)
    inner = ~free.any(axis=1)
    stiffness = _calibrated((curvature @ unit_bends)[inner], mesh.areas[inner])
    form = mesh.areas[:, None, None] * curvature.transpose(0, 2, 1) @ stiffness @ curvature

    # A free edge carries no moment: its angle takes whatever value minimises the face's energy.
    for side in range(3):
        block = form[free[:, side]]
        form[free[:, side]] -= block[:, :, [side]] * block[:, [side], :] / block[:, [[side]], [[side]]]

    per_face = angles[mesh.face_edges.ravel()]
    blocks = sparse.bsr_array((form, np.arange(faces), np.arange(faces + 1)), shape=(3 * faces, 3 * faces))
    matrix = sparse.csr_array(per_face.T @ blocks @ per_face)
    matrix.data[np.abs(matrix.data) < 1e-9 * np.abs(matrix.data).max()] = 0
    matrix.eliminate_zeros()
    return matrix


def _unit_bends(
    mesh: ClothMesh, outward: NDArray[np.float64], slopes: NDArray[np.float64]
) -> NDArray[np.float64]:
    """[F, edge, 3] hinge angles under a unit of each component of curvature, in each face's own frame.

    A face's part of a hinge angle is found in the frame of that hinge, which the face across it shares
    but for a half turn, and tensors do not see a half turn. Adding the parts there unfolds the neighbour.
    """
    corners = np.pad(mesh.spans.transpose(0, 2, 1), ((0, 0), (1, 0), (0, 0)))
    middles = (corners.sum(axis=1, keepdims=True) - corners) / 2
    offsets = corners[:, None] - middles[:, :, None]  # [F, edge, corner, 2]
    along = outward[..., ::-1] * (-1, 1)
    x, y = (np.einsum("fecd,fed->fec", offsets, axis) for axis in (outward, along))
    parts = -np.einsum("fec,feck->fek", slopes, np.stack([x * x, y * y, x * y], axis=-1)) / 2
    hinges = np.zeros((len(mesh.edges), 3))
    np.add.at(hinges, mesh.face_edges, parts)

    normal, tangent, diagonal = (_components(v[..., 0], v[..., 1]) for v in (outward, along, outward + along))
    to_face = np.stack([normal, tangent, diagonal - normal - tangent], axis=2)
    return np.einsum("fek,feka->fea", hinges[mesh.face_edges], to_face)


def _components(x: NDArray[np.float64], y: NDArray[np.float64]) -> NDArray[np.float64]:
    """[..., 3] the tensor (x, y)(x, y)ᵀ, as a vector of the same norm."""
    return np.stack([x * x, y * y, np.sqrt(2) * x * y], axis=-1)


def _calibrated(seen: NDArray[np.float64], areas: NDArray[np.float64]) -> NDArray[np.float64]:
    """[3, 3] weights on a face's curvature with which the mesh as a whole is as stiff as a plate.

    `seen` [F, 3, 3] is what each face makes of a unit of each component of curvature. It is right on average,
    but its scatter would make a grid with alternating diagonals half as stiff again on the bias.
    """
    if not len(areas):
        return np.eye(3)
    energy = np.einsum("f,fia,fjb->abij", areas / areas.sum(), seen, seen).reshape(9, 9)
    values, axes = np.linalg.eigh(np.linalg.lstsq(energy, np.eye(3).ravel())[0].reshape(3, 3))
    return axes * np.maximum(values, _LEAST_STIFFNESS * values.max()) @ axes.T
