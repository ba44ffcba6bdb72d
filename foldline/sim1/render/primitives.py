"""MuJoCo's primitive shapes as closed meshes of few triangles."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldline.errors import unknown_name

Mesh = tuple[NDArray[np.float64], NDArray[np.int32]]
"""Vertices [V, 3] and faces [F, 3], anticlockwise seen from outside."""

_SIDES = 12


def primitive_mesh(kind: str, size: ArrayLike) -> Mesh:
    """Tessellate a shape about its centre, with its axis along z.

    `size` is MuJoCo's: half-sides of a box, radii of an ellipsoid, a sphere's radius, or the radius and
    half-length of a cylinder or of a capsule's straight part. Further entries are ignored.
    """
    lengths = np.atleast_1d(np.asarray(size, np.float64))
    latitudes = np.radians([-60, -30, 0, 30, 60])
    match kind:
        case "box":
            vertices, faces = _revolve([(1, -1), (1, 1)], 1, sides=4, flat_ends=True)
            return np.sign(vertices) * lengths[:3], faces
        case "cylinder":
            radius, half = lengths[:2]
            return _revolve([(radius, -half), (radius, half)], half, flat_ends=True)
        case "capsule":
            radius, half = lengths[:2]
            cap = radius * np.column_stack([np.cos(latitudes[2:]), np.sin(latitudes[2:])]) + (0, half)
            return _revolve(np.vstack([cap[::-1] * (1, -1), cap]), half + radius)
        case "sphere" | "ellipsoid":
            vertices, faces = _revolve(np.column_stack([np.cos(latitudes), np.sin(latitudes)]), 1)
            return vertices * (lengths[0] if kind == "sphere" else lengths[:3]), faces
    raise ValueError(unknown_name("shape", kind, ["box", "cylinder", "capsule", "sphere", "ellipsoid"]))


def revolved(profile: ArrayLike) -> Mesh:
    """Turned about z from rows of (radius, z), up its outside and down any hollow. Its ends are flat."""
    return _revolve(profile, 0, sides=16, flat_ends=True)


def _revolve(profile: ArrayLike, pole: float, *, sides: int = _SIDES, flat_ends: bool = False) -> Mesh:
    """Sweep rows of (radius, z), lowest first, about z. The ends close flat, or on points at z = ±`pole`."""
    radius, z = np.asarray(profile, np.float64).T[:, :, None]
    angle = 2 * np.pi * np.arange(sides) / sides + (np.pi / 4 if sides == 4 else 0)
    rings = np.stack(np.broadcast_arrays(radius * np.cos(angle), radius * np.sin(angle), z), axis=-1)
    vertices = rings.reshape(-1, 3)
    here = np.arange(len(vertices)).reshape(-1, sides)
    ahead = np.roll(here, -1, axis=1)
    strips: list[tuple[ArrayLike, ...]] = [
        (here[:-1], ahead[:-1], ahead[1:]),
        (here[:-1], ahead[1:], here[1:]),
    ]
    if flat_ends:
        strips += [
            (here[0, 0], ahead[0, 1:-1], here[0, 1:-1]),
            (here[-1, 0], here[-1, 1:-1], ahead[-1, 1:-1]),
        ]
    else:
        strips += [(here.size, ahead[0], here[0]), (here.size + 1, here[-1], ahead[-1])]
        vertices = np.vstack([vertices, [(0, 0, -pole), (0, 0, pole)]])
    faces = [np.stack(np.broadcast_arrays(*strip), axis=-1).reshape(-1, 3) for strip in strips]
    return vertices, np.concatenate(faces).astype(np.int32)
