"""The bending stiffness of a flat, nearly inextensible sheet, as one constant sparse matrix."""

import numpy as np
from scipy import sparse

from foldline.sim1.objects.mesh import ClothMesh


def bending_matrix(mesh: ClothMesh) -> sparse.csr_array:
    """[V, V] Q such that the energy is B/2 · Σ xᵀQx over the three coordinates, for flexural rigidity B.

    The energy is B/2 ∫|κ|², with one curvature tensor a face, κ = Σ θ l t tᵀ / A over its edges, where θ is
    the face's share of the hinge angle, l the edge's length and t its normal in the plane. Summing hinges
    one by one is simpler, but its stiffness depends on the direction of the bend. While the sheet does not
    stretch, the hinge angles are linear in the positions, which is what makes Q constant.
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
    alignment = np.einsum("fad,fbd->fab", outward, outward) ** 2
    form = mesh.areas[:, None, None] * share[:, :, None] * share[:, None, :] * alignment

    # A free edge carries no moment: its angle takes whatever value minimises the face's energy.
    free = np.bincount(mesh.face_edges.ravel(), minlength=edges)[mesh.face_edges] == 1
    for side in range(3):
        block = form[free[:, side]]
        form[free[:, side]] -= block[:, :, [side]] * block[:, [side], :] / block[:, [[side]], [[side]]]

    per_face = angles[mesh.face_edges.ravel()]
    blocks = sparse.bsr_array((form, np.arange(faces), np.arange(faces + 1)), shape=(3 * faces, 3 * faces))
    matrix = sparse.csr_array(per_face.T @ blocks @ per_face)
    matrix.data[np.abs(matrix.data) < 1e-9 * np.abs(matrix.data).max()] = 0
    matrix.eliminate_zeros()
    return matrix
