"""A sheet's bending stiffness, as a quadratic form in the angles at each face's three edges."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldline.sim1.objects.mesh import ClothMesh

_LEAST_STIFFNESS = 0.05  # Of the greatest. Less would leave wrinkles that cost nothing.


def faces_across(mesh: ClothMesh) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """[F, 3] the face across the edge opposite each corner, and which of its edges that is.

    Across a free edge is the face itself.
    """
    own = np.arange(mesh.faces.size).reshape(-1, 3)
    other = mesh.edge_table.sides.sum(axis=1)[mesh.face_edges] - own
    return other // 3, other % 3


def hinge_widths(mesh: ClothMesh) -> NDArray[np.float64]:
    """[F, 3] m of cloth whose bending each edge stands for: the mean height of its faces."""
    areas = np.bincount(mesh.face_edges.ravel(), np.repeat(mesh.areas, 3))
    return (areas / mesh.edge_lengths)[mesh.face_edges]


def bend_of(angle: ArrayLike) -> NDArray[np.float64]:
    """The measure of a hinge's angle θ whose square is its energy. It is θ at first.

    The moment is then sin θ up to a right angle, and falls by less than a third beyond. Real fabric softens
    too. If the moment fell to nothing, a fold would snap on to one row of hinges and could not roll.
    """
    half = np.abs(angle) / 2
    chord, cochord = 2 * np.sin(half), 2 * np.cos(half)
    sharp = np.sqrt(2 + np.sqrt(2) * np.maximum(chord - cochord, 0))
    return np.asarray(np.sign(angle) * np.minimum(chord, np.sqrt(2)) * sharp / np.sqrt(2))


def hinge_angles(mesh: ClothMesh, vertices: NDArray[np.floating]) -> NDArray[np.float64]:
    """[F, 3] rad at the edge opposite each corner, positive where the normals' side is convex."""
    corners = np.asarray(vertices, np.float64)[mesh.faces]
    edges = corners[:, [2, 0, 1]] - corners[:, [1, 2, 0]]
    normals = np.cross(edges[:, 0], edges[:, 1])
    own, across = normals[:, None], normals[faces_across(mesh)[0]]
    sine = (np.cross(own, across) * edges).sum(axis=2) / (np.linalg.norm(edges, axis=2) + 1e-30)
    return np.asarray(np.arctan2(sine, (own * across).sum(axis=2)))


def bending_forms(mesh: ClothMesh, ratio: float = 1.0) -> NDArray[np.float64]:
    """[F, 3, 3] Q such that a face's energy is B/2 · θᵀQθ, for its hinge angles θ and flexural rigidity B.

    The warp is `ratio` times as stiff as the weft, and B is their geometric mean. There is one curvature
    tensor a face, κ = Σ θ l t tᵀ / A over its edges, where θ is the face's share of the hinge angle, l the
    edge's length and t its normal in the plane. Summing hinges one by one is simpler, but its stiffness
    depends on how the bend lies on the mesh.
    """
    inverse = np.linalg.inv(mesh.spans)
    gradients = np.concatenate([-inverse.sum(axis=1, keepdims=True), inverse], axis=1)  # [F, corner, 2]
    outward = -gradients / np.linalg.norm(gradients, axis=2, keepdims=True)

    # The angle at a hinge is minus the sum of its two faces' slopes towards it.
    slopes = np.einsum("fed,fcd->fec", outward, gradients)
    share = 1 / hinge_widths(mesh)
    curvature = share[:, None, :] * _components(outward[..., 0], outward[..., 1]).transpose(0, 2, 1)
    free = mesh.edge_table.counts[mesh.face_edges] == 1
    unit_bends = _unit_bends(mesh, outward, slopes)
    inner = ~free.any(axis=1)
    stiffness = _calibrated((curvature @ unit_bends)[inner], mesh.areas[inner], ratio)
    form = mesh.areas[:, None, None] * curvature.transpose(0, 2, 1) @ stiffness @ curvature

    # A free edge carries no moment: its angle takes whatever value minimises the face's energy.
    for side in range(3):
        block = form[free[:, side]]
        form[free[:, side]] -= block[:, :, [side]] * block[:, [side], :] / block[:, [[side]], [[side]]]
    return np.asarray(form)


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


def _calibrated(seen: NDArray[np.float64], areas: NDArray[np.float64], ratio: float) -> NDArray[np.float64]:
    """[3, 3] weights on a face's curvature with which the mesh as a whole is as stiff as a plate.

    `seen` [F, 3, 3] is what each face makes of a unit of each component of curvature. It is right on average,
    but its scatter would make a grid with alternating diagonals half as stiff again on the bias.
    """
    plate = np.diag([ratio**-0.5, ratio**0.5, 1.0])
    if not len(areas):
        return plate
    energy = np.einsum("f,fia,fjb->abij", areas / areas.sum(), seen, seen).reshape(9, 9)
    values, axes = np.linalg.eigh(np.linalg.lstsq(energy, plate.ravel())[0].reshape(3, 3))
    return axes * np.maximum(values, _LEAST_STIFFNESS * values.max()) @ axes.T
