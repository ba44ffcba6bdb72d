"""A scene as one list of triangles, in the arrays that the kernels read."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.render.look import Colour, Look
from foldline.sim1.render.primitives import primitive_mesh
from foldline.sim1.render.scene import Label, Part, Scene
from foldline.sim1.render.textures import SIZE, TABLE_TILE

_CREASE_COSINE = np.cos(np.radians(40))
_TABLE_THICKNESS = 0.03  # m


class Material(IntEnum):
    """How a triangle is coloured. A textured material's value is the number of its texture."""

    CLOTH = 0
    TABLE = 1
    PLASTIC = 2


@dataclass(frozen=True, kw_only=True, eq=False)
class Triangles:
    """F triangles. A scene lists its moving parts', the cloth's, its fixed parts' and the table's."""

    corners: NDArray[np.float32]
    """[F, 3, 3] m, anticlockwise seen from the front. A part's are in its link's frame."""
    normals: NDArray[np.float32]
    """[F, 3, 3] at each corner, in the same frame."""
    paint: NDArray[np.float32]
    """[F, 3, 3] at each corner: the sRGB colour of plastic, or else (column, row, 0) in texels."""
    material: NDArray[np.uint8]
    """[F] of `Material`."""
    label: NDArray[np.uint8]
    """[F] of `Label`."""
    two_sided: NDArray[np.uint8]
    """[F] 1 if it can be seen from behind."""
    link: NDArray[np.int32]
    """[F] the link it moves with, or -1."""


def triangulate(scene: Scene) -> Triangles:
    """Everything in `scene`. The cloth's corners and normals are zero until it is posed."""
    moving, fixed = (
        [_part(p, scene.look) for p in scene.parts if p.fixed == still] for still in (False, True)
    )
    groups = [*moving, _cloth(scene), *fixed, _table(scene.table)]
    return Triangles(**{name: np.concatenate([vars(g)[name] for g in groups]) for name in vars(groups[0])})


def cloth_faces(scene: Scene) -> NDArray[np.int32]:
    """[F, 3] the cloth's faces, anticlockwise seen from its right side."""
    faces = np.array(scene.cloth_faces, np.int32, order="C")
    flat = scene.cloth_uv[faces]
    clockwise = np.linalg.det(flat[:, 1:] - flat[:, :1]) < 0
    faces[clockwise] = faces[clockwise, ::-1]
    return faces


def corner_normals(vertices: NDArray[np.float64], faces: NDArray[np.intp]) -> NDArray[np.float64]:
    """[F, 3, 3] unit normals: the mean over the faces that meet at a corner with no crease between them."""
    corners = vertices[faces]
    ahead, behind = np.roll(corners, -1, axis=1) - corners, np.roll(corners, 1, axis=1) - corners
    normal = np.cross(ahead, behind).reshape(-1, 3)
    area = np.linalg.norm(normal, axis=1)
    # Weighting by angle makes the mean independent of how a quad was split; by area, keeps large faces flat.
    weight = area * np.arctan2(area, (ahead * behind).sum(axis=-1).ravel())
    normal = _unit(normal)

    vertex = faces.ravel()
    by_vertex, valence = np.argsort(vertex, kind="stable"), np.bincount(vertex)
    first, count = (np.cumsum(valence) - valence)[vertex], valence[vertex]
    corner = np.repeat(np.arange(len(vertex)), count)
    starts = np.cumsum(count) - count
    neighbour = by_vertex[first[corner] + np.arange(len(corner)) - starts[corner]]
    smooth = (normal[corner] * normal[neighbour]).sum(axis=1) > _CREASE_COSINE
    total = np.add.reduceat(normal[neighbour] * (smooth * weight[neighbour])[:, None], starts)
    return _unit(total).reshape(-1, 3, 3)


def _part(part: Part, look: Look) -> Triangles:
    vertices, welded = np.unique(np.asarray(part.vertices, np.float64).round(9), axis=0, return_inverse=True)
    faces = welded.ravel()[part.faces]
    if not _is_closed(faces):
        # A convex hull comes with its faces wound at random. Turning them outwards mends it.
        inward = np.linalg.det(vertices[faces] - vertices.mean(axis=0)) < 0
        outward = np.where(inward[:, None], faces[:, ::-1], faces)
        faces = outward if _is_closed(outward) else faces
    elif np.linalg.det(vertices[faces]).sum() < 0:
        faces = faces[:, ::-1]
    return _group(
        corners=vertices[faces],
        normals=corner_normals(vertices, faces),
        paint=np.broadcast_to(_colour(part, look), (len(faces), 3, 3)),
        material=Material.PLASTIC,
        label=part.label,
        two_sided=not _is_closed(faces),
        link=-1 if part.fixed else part.link,
    )


def _colour(part: Part, look: Look) -> Colour:
    if part.label not in (Label.LEFT_ARM, Label.RIGHT_ARM):
        return part.colour
    return (look.finger_colour if part.finger else look.arm_colour) or part.colour


def _is_closed(faces: NDArray[np.intp]) -> bool:
    """Whether every edge is walked as often in one direction as in the other."""
    start, end, base = faces.ravel(), np.roll(faces, -1, axis=1).ravel(), faces.max() + 1
    return np.array_equal(np.sort(start * base + end), np.sort(end * base + start))


def _cloth(scene: Scene) -> Triangles:
    share = (scene.cloth_uv - scene.cloth_uv.min(axis=0)) / np.ptp(scene.cloth_uv, axis=0)
    paint = np.pad(share * SIZE, ((0, 0), (0, 1)))[cloth_faces(scene)]
    unposed = np.zeros_like(paint)
    return _group(unposed, unposed, paint, Material.CLOTH, Label.OBJECT, two_sided=True)


def _table(bounds: tuple[float, float, float, float]) -> Triangles:
    low, high = np.array([bounds[0], bounds[2], -_TABLE_THICKNESS]), np.array([bounds[1], bounds[3], 0])
    cube, faces = primitive_mesh("box", (1, 1, 1))
    vertices = np.where(cube > 0, high, low)
    paint = ((vertices - low - vertices[:, 2:]) * (1, 1, 0) * SIZE / TABLE_TILE)[faces]
    normals = corner_normals(vertices, faces.astype(np.intp))
    return _group(vertices[faces], normals, paint, Material.TABLE, Label.TABLE, two_sided=False)


def _group(
    corners: NDArray[np.floating],
    normals: NDArray[np.floating],
    paint: NDArray[np.floating],
    material: Material,
    label: int,
    *,
    two_sided: bool,
    link: int = -1,
) -> Triangles:
    count = len(corners)
    return Triangles(
        corners=corners.astype(np.float32, order="C"),
        normals=normals.astype(np.float32, order="C"),
        paint=paint.astype(np.float32, order="C"),
        material=np.full(count, material, np.uint8),
        label=np.full(count, label, np.uint8),
        two_sided=np.full(count, two_sided, np.uint8),
        link=np.full(count, link, np.int32),
    )


def _unit(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)
