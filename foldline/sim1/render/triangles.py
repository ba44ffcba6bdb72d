"""A scene as one list of triangles, in the arrays that the kernels read."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldline.datasets.episode import Label
from foldline.sim1.arrays import Floats
from foldline.sim1.render.look import Look
from foldline.sim1.render.materials import TABLE_TEXTURE, table_tile
from foldline.sim1.render.palettes import Colour
from foldline.sim1.render.primitives import primitive_mesh
from foldline.sim1.render.room import room_panels, table_legs
from foldline.sim1.render.scene import Part, Scene
from foldline.sim1.render.textures import FINEST

# A face's kind starts with its material. The room's walls and floor are of the table's.
CLOTH, TABLE, PLASTIC, NOTHING = range(4)
TEXTURE_BIT, UNSHADOWED = 3, 64
"""Three bits are its texture's number or its gloss, and one says that it takes no shadows."""
BACK_TEXTURE, WRINKLE_TEXTURE = 6, 7

_CREASE_COSINE = np.cos(np.radians(40))
_TABLE_THICKNESS = 0.03  # m
_LAYER = 3e-5  # m, which is well over a depth's rounding


@dataclass(frozen=True, kw_only=True, eq=False)
class Triangles:
    """N points and F faces. A scene lists the cloth's, moving parts', fixed parts', table's and room's."""

    points: NDArray[np.float32]
    """[N, 3] m, in their link's frame."""
    uv: NDArray[np.float32]
    """[N, 2] (column, row) in texels."""
    link: NDArray[np.int32]
    """[N] the link that each moves with."""
    faces: NDArray[np.int32]
    """[F, 4] corners, anticlockwise seen from the front, and then 1 if it can be seen from behind."""
    normals: NDArray[np.float32]
    """[F, 3, 3] at each corner, in the link's frame."""
    kind: NDArray[np.int32]
    """[F] its material, with the bits above that."""
    paint: NDArray[np.int32]
    """[F] the sRGB colour of plastic, with red in the low byte."""
    label: NDArray[np.uint8]
    """[F] of `Label`."""


@dataclass(frozen=True, eq=False)
class _Group:
    """Some of the `Triangles`, with what they share."""

    points: NDArray[np.floating]
    faces: NDArray[np.integer]
    normals: NDArray[np.floating]
    kind: int
    label: int
    two_sided: ArrayLike
    uv: NDArray[np.floating] | None = None
    colour: Colour = (0, 0, 0)
    link: int | None = None


def triangulate(scene: Scene, cloth_uv: Floats, cloth_faces: NDArray[np.int32], world: int) -> Triangles:
    """Everything in `scene`, with `world` as the link that stands still.

    The cloth is a `DrawnCloth`'s, and is yet to be posed.
    """
    parts = sorted(scene.parts, key=lambda part: part.fixed)
    groups = [
        _cloth(cloth_uv, cloth_faces),
        *(_part(part, scene.look) for part in parts),
        _table(scene),
        *_room(scene),
    ]
    points, faces = [len(group.points) for group in groups], [len(group.faces) for group in groups]
    corners = np.concatenate([group.faces for group in groups], dtype=np.intp)
    corners += np.repeat(np.cumsum([0, *points[:-1]]), faces)[:, None]
    two_sided = np.concatenate([np.broadcast_to(group.two_sided, len(group.faces)) for group in groups])
    colours = np.round(255 * np.clip([group.colour for group in groups], 0, 1)).astype(np.int32)
    return Triangles(
        points=np.concatenate([group.points for group in groups], dtype=np.float32),
        uv=np.concatenate([group.points[:, :2] * 0 if group.uv is None else group.uv for group in groups]),
        link=np.repeat([world if group.link is None else group.link for group in groups], points),
        faces=np.column_stack([corners, two_sided]).astype(np.int32),
        normals=np.concatenate([group.normals for group in groups], dtype=np.float32),
        kind=np.repeat([group.kind for group in groups], faces),
        paint=np.repeat(colours @ (1, 1 << 8, 1 << 16), faces),
        label=np.repeat([group.label for group in groups], faces).astype(np.uint8),
    )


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


@lru_cache(maxsize=1024)
def _surface(points: bytes, corners: bytes, layer: int) -> tuple[Floats, NDArray[np.intp], Floats, bool]:
    """Welded, wound outwards and grown to its `layer`, with its normals, and whether it is closed.

    Each episode has the same arms.
    """
    vertices, welded = np.unique(np.frombuffer(points).reshape(-1, 3).round(9), axis=0, return_inverse=True)
    faces = welded.ravel()[np.frombuffer(corners, np.int64).reshape(-1, 3)]
    if not _is_closed(faces):
        # A convex hull comes with its faces wound at random. Turning them outwards mends it.
        inward = np.linalg.det(vertices[faces] - vertices.mean(axis=0)) < 0
        outward = np.where(inward[:, None], faces[:, ::-1], faces)
        faces = outward if _is_closed(outward) else faces
    elif np.linalg.det(vertices[faces]).sum() < 0:
        faces = faces[:, ::-1]
    normals = corner_normals(vertices, faces)
    # By least squares, each vertex moves so that all its faces move out alike.
    squares, sums = np.tile(0.01 * np.eye(3), (len(vertices), 1, 1)), np.zeros((len(vertices), 3, 1))
    np.add.at(squares, faces, normals[..., :, None] * normals[..., None, :])
    np.add.at(sums, faces, normals[..., None])
    return (
        vertices + layer * _LAYER * np.linalg.solve(squares, sums)[..., 0],
        faces,
        normals,
        _is_closed(faces),
    )


def _part(part: Part, look: Look) -> _Group:
    vertices, faces, normals, closed = _surface(
        np.asarray(part.vertices, np.float64).tobytes(),
        np.asarray(part.faces, np.int64).tobytes(),
        part.layer,
    )
    return _Group(
        vertices,
        faces,
        normals,
        PLASTIC
        | round(7 * part.gloss) << TEXTURE_BIT
        | (UNSHADOWED if part.fixed and vertices[:, 2].max() < 0 else 0),
        part.label,
        two_sided=not closed,
        colour=_colour(part, look),
        link=None if part.fixed else part.link,
    )


def _colour(part: Part, look: Look) -> Colour:
    if part.label not in (Label.LEFT_ARM, Label.RIGHT_ARM):
        return part.colour
    return (look.finger_colour if part.finger else look.arm_colour) or part.colour


def _is_closed(faces: NDArray[np.intp]) -> bool:
    """Whether every edge is walked as often in one direction as in the other."""
    start, end, base = faces.ravel(), np.roll(faces, -1, axis=1).ravel(), faces.max() + 1
    return np.array_equal(np.sort(start * base + end), np.sort(end * base + start))


def _cloth(uv: Floats, faces: NDArray[np.int32]) -> _Group:
    texels, unposed = (uv - uv.min(axis=0)) / np.ptp(uv, axis=0) * FINEST, np.zeros((len(uv), 3))
    corners = faces[:, :3]
    return _Group(unposed, corners, unposed[corners], CLOTH, Label.OBJECT, two_sided=faces[:, 3], uv=texels)


def _table(scene: Scene) -> _Group:
    bounds = scene.table
    low, high = np.array([bounds[0], bounds[2], -_TABLE_THICKNESS]), np.array([bounds[1], bounds[3], 0])
    cube, faces = primitive_mesh("box", (1, 1, 1))
    vertices = np.where(cube > 0, high, low)
    uv = (vertices - low - vertices[:, 2:])[:, :2] * FINEST / table_tile(scene.look, bounds)
    normals = corner_normals(vertices, faces.astype(np.intp))
    material = TABLE | TABLE_TEXTURE << TEXTURE_BIT
    return _Group(vertices, faces, normals, material, Label.TABLE, two_sided=False, uv=uv)


def _room(scene: Scene) -> list[_Group]:
    """The table casts no shadow, so the arms' would fall through it if the room took any."""
    groups = []
    for panel in room_panels(scene):
        material, faces = TABLE | panel.texture << TEXTURE_BIT | UNSHADOWED, panel.faces
        # Lit as if they faced more upwards, the walls seem to have the light that a real room bounces about.
        normals = _unit(panel.shading * corner_normals(panel.corners, faces) + (0, 0, 1))
        uv = panel.tiles * FINEST
        groups.append(
            _Group(panel.corners, faces, normals, material, Label.BACKGROUND, two_sided=False, uv=uv)
        )
    return [*groups, *(_part(leg, scene.look) for leg in table_legs(scene))]


def _unit(vectors: NDArray[np.float64]) -> NDArray[np.float64]:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-30)
