"""Simple solids as triangles, and fewer triangles for a mesh that has more than a picture shows."""

import fast_simplification
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import ConvexHull, KDTree

from foldline.errors import unknown_name

Mesh = tuple[NDArray[np.float64], NDArray[np.int32]]
"""Vertices [V, 3] and faces [F, 3], anticlockwise seen from outside."""

_SIDES = 12


TOLERANCE = 0.003  # m
FINE_TOLERANCE = 0.001  # m, for what a wrist camera sees from close by
_FEWEST = 250  # Faces
_MOST_SAMPLES = 200_000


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


def lofted(rings: NDArray[np.float64]) -> Mesh:
    """A skin over convex `rings` [R, N, 3], each anticlockwise seen from beyond the last."""
    count, sides = rings.shape[:2]
    return rings.reshape(-1, 3), _revolve(np.ones((count, 2)), 0, sides=sides, flat_ends=True)[1]


def convex_hull(points: NDArray[np.float64]) -> Mesh:
    """Of `points` [N, 3], without those inside it."""
    hull = ConvexHull(points)
    sides = np.diff(points[hull.simplices], axis=1)
    outward = np.vecdot(np.cross(sides[:, 0], sides[:, 1]), hull.equations[:, :3]) > 0
    used, faces = np.unique(
        np.where(outward[:, None], hull.simplices, hull.simplices[:, ::-1]), return_inverse=True
    )
    return points[used], faces.reshape(-1, 3).astype(np.int32)


def simplified(
    vertices: NDArray[np.floating], faces: NDArray[np.integer], tolerance: float = TOLERANCE
) -> Mesh:
    """Few faces whose surface is within `tolerance` m of 99% of the vertices (Garland and Heckbert 1997)."""
    points, welded = np.unique(np.asarray(vertices, np.float64).round(7), axis=0, return_inverse=True)
    whole, wanted = (points, welded.ravel()[faces].astype(np.int32)), _FEWEST
    checked = points[:: 1 + len(points) // 2000]
    size = np.ptp(points, axis=0).max()  # The collapser's thresholds suit a mesh about 1 across.
    if len(faces) < 1.5 * wanted:
        return whole
    merged = _merged(*whole, side=2 * tolerance / 3)
    if not _covers(merged[0][merged[1]], checked, tolerance):
        merged = whole
    while wanted < len(merged[1]) / 1.5:
        few, triangles = fast_simplification.simplify(merged[0] / size, merged[1], target_count=wanted)
        if _covers(size * few[triangles], checked, tolerance):
            return size * few, np.asarray(triangles, np.int32)
        wanted = 2 * max(wanted, len(triangles))  # Where it stalled, a lower target would stall again.
    return merged


def _merged(points: NDArray[np.float64], faces: NDArray[np.int32], side: float) -> Mesh:
    """One vertex for each small cube (Rossignac and Borrel 1993). The collapser stalls on CAD slivers."""
    cube = np.unique(np.floor(points / side), axis=0, return_inverse=True)[1].ravel()
    means = np.column_stack([np.bincount(cube, axis) for axis in points.T]) / np.bincount(cube)[:, None]
    corners = cube[faces]
    kept = corners[(corners != np.roll(corners, 1, axis=1)).all(axis=1)]
    used, renumbered = np.unique(kept, return_inverse=True)
    return means[used], renumbered.reshape(-1, 3).astype(np.int32)


def _covers(corners: NDArray[np.float64], points: NDArray[np.float64], tolerance: float) -> bool:
    areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1) / 2
    if not areas.sum() > 0:
        return False
    rng, count = np.random.default_rng(0), int(min(1 + 8 * areas.sum() / tolerance**2, _MOST_SAMPLES))
    chosen = corners[rng.choice(len(areas), count, p=areas / areas.sum())]
    samples = np.einsum("nc,ncd->nd", rng.dirichlet(np.ones(3), count), chosen)
    tree = KDTree(np.vstack([samples, corners.reshape(-1, 3)]), balanced_tree=False)
    return bool(np.mean(tree.query(points)[0] < tolerance) >= 0.99)
