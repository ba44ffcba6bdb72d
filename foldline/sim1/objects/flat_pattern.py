"""The flat pattern of a garment that was modelled as it is worn.

The surface is cut where it turns from facing forwards to facing backwards. Both halves are then laid in the
plane, joined along that seam, by the local/global solver of Liu, Zhang, Xu, Gotsman and Gortler, "A
local/global approach to mesh parameterization" (2008). Places in the plane are complex numbers.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import KDTree

from foldline.errors import BadInput
from foldline.sim1.arrays import Floats
from foldline.sim1.objects.landmarks import Anatomy, find_anatomy
from foldline.sim1.objects.mesh import ClothMesh
from foldline.sim1.objects.pattern import Pattern, overlaps
from foldline.sim1.objects.remeshing.edits import Surface, split, split_long
from foldline.sim1.objects.remeshing.isotropic import remesh
from foldline.sim1.objects.remeshing.polylines import chains, distances
from foldline.sim1.objects.triangles import Edges, Flags, Indices, area_vectors, dots, groups, norms, unit

_FACES = 20_000  # A finer mesh is coarsened first.
_CELL = 1 / 45  # Of the root of its area, as are the next three
_SMOOTHING = 0.05  # Wrinkles smaller than this do not bend the seam.
_CLEARANCE = 0.008  # Between a sleeve and the body, or the two legs
_TUCK = 0.25  # The most of a seam that may be cut short
_LEAST_PANEL = 0.03  # Of the area
_EVEN = 0.3  # The least share of a cuff or a neck that lies on either side
_ITERATIONS = 150
_PULLS = (0, *np.geomspace(2e-4, 0.05, 9))  # On each cuff, in shares of the force that doubles its length


@dataclass(frozen=True, kw_only=True, eq=False)
class Flattened:
    """A pattern, and what became of each part of the surface."""

    pattern: Pattern
    strain: Floats
    """[N] the greatest change of length at each, as a share."""
    areas: Floats
    """[N] m², as worn."""
    places: Floats
    """[N, 3] m in the pattern, with z at 1 in front and 0 behind."""
    weft: Floats
    """[N, 3]."""

    def strain_within(self, share: float) -> float:
        """The strain that this share of the area does not exceed."""
        return float(np.quantile(self.strain, share, weights=self.areas, method="inverted_cdf"))

    def weft_of(self, mesh: ClothMesh) -> Floats:
        """[F, 3] for the faces of the pattern's mesh."""
        corners = mesh.rest[mesh.faces]
        in_front = np.linalg.det(corners[:, 1:] - corners[:, :1]) > 0
        return self.weft[KDTree(self.places).query(np.column_stack([corners.mean(axis=1), in_front]))[1]]


def face_up(points: Floats, faces: Indices, anatomy: Anatomy) -> Floats:
    """[3, 3] the rotation that lays a garment on its back, with its head towards y."""
    if anatomy.limbs:
        depth = unit(
            np.cross(np.subtract(*(points[loop].mean(axis=0) for loop in anatomy.limbs)), anatomy.up)
        )
    else:
        vectors = area_vectors(points[faces])
        vectors -= np.outer(vectors @ anatomy.up, anatomy.up)
        depth = np.linalg.eigh(vectors.T @ unit(vectors))[1][:, -1]  # It shows the most cloth from here.
    rim = points[anatomy.upper[1:]] - points[anatomy.upper[1:]].mean(axis=0)
    lean = (rim @ depth) @ (rim @ anatomy.up) / np.square(rim).sum()
    # A neck or a waistband is lower in front. One that is level leaves the file's own upper side up.
    depth *= -np.sign(lean) if abs(lean) > 0.005 else np.sign(depth[np.abs(depth).argmax()])
    return np.array([np.cross(anatomy.up, depth), anatomy.up, depth])


def flatten(points: Floats, faces: Indices, weft: Floats) -> Flattened:
    """Of a garment in m that `face_up` has turned. `weft` is [F, 3]."""
    size = np.sqrt(norms(area_vectors(points[faces])).sum())
    if np.linalg.det(points[faces] - points.mean(axis=0)).sum() < 0:
        faces = faces[:, ::-1]
    surface = Surface(points=points, faces=faces)
    if len(faces) > _FACES:
        surface, parents = remesh(points, faces, _CELL * size)
    else:
        parents = split_long(surface, 2 * _CELL * size)
    if (anatomy := find_anatomy(surface.points, surface.faces)) is None:
        raise BadInput("its openings are too small to lay it flat by. Export it lying flat.")
    in_front, sources = _cut(surface, _facing(surface, anatomy, _SMOOTHING * size))
    weft, (gradient, areas, axes) = weft[parents[sources]], _gradient(surface, mirrored=~in_front)

    solver = splu(
        sparse.csc_array(_laplacian(gradient, areas) / 2 + 1e-9 * sparse.eye_array(gradient.shape[1]))
    )
    flat, outward = surface.points[:, :2] @ (1, 1j), np.zeros(len(surface.points))
    for loop in anatomy.limbs:
        side = np.sign(flat[loop].real.mean() - np.mean([flat[rim].real.mean() for rim in anatomy.limbs]))
        outward[loop[1:]] = side * size / len(loop[1:])
    for pull in _PULLS:  # Sleeves and legs widen as they flatten, and may have to be drawn apart.
        for _ in range(_ITERATIONS):
            turns = gradient @ flat
            load = gradient.T.conj() @ (areas * turns / np.maximum(np.abs(turns), 1e-12)) + pull * outward
            flat = solver.solve(np.column_stack([load.real, load.imag])) @ (1, 1j)
        plan = np.column_stack([flat.real, flat.imag])
        front, back = (_outlines(plan, side) for side in (surface.faces[in_front], surface.faces[~in_front]))
        plan = _smoothed(plan, [*front, *back], size)
        if not any(overlaps(plan, side, _CLEARANCE * size) for side in (front, back)):
            break
    else:
        raise BadInput(
            "it cannot be laid flat without lying on itself. Export it with its arms and legs apart, as in "
            "an A-pose, or lying flat."
        )

    upright = (flat[anatomy.upper].mean() - np.mean([flat[loop].mean() for loop in anatomy.lower])) / 1j
    if anatomy.upper is not anatomy.lower[0]:
        flat *= np.exp(-1j * np.angle(upright))
    plan = _smoothed(np.column_stack([flat.real, flat.imag]), [*front, *back], size)
    plan -= plan[np.concatenate([*front, *back])].min(axis=0)
    # The map of each face is w -> turn · w + skew · conj(w).
    turn, skew, thread = gradient @ flat, gradient.conj() @ flat, dots(axes, weft)
    thread = turn * thread + skew * thread.conj()
    return Flattened(
        pattern=Pattern(points=plan, front=front, back=back),
        strain=np.abs(np.abs(turn) - 1) + np.abs(skew),
        areas=areas,
        places=np.column_stack([plan[surface.faces].mean(axis=1), in_front]),
        weft=unit(np.column_stack([thread.real, thread.imag, np.zeros(len(thread))])),
    )


def _gradient(
    surface: Surface, mirrored: Flags | bool = False
) -> tuple[sparse.csr_array, Floats, np.ndarray]:
    """[F, V] the derivative ∂/∂w in each face's own plane; [F] areas; and [F, 3] axes, with w = axes · x."""
    corners = surface.points[surface.faces]
    vectors, first = area_vectors(corners), unit(corners[:, 1] - corners[:, 0])
    sign = np.where(mirrored, -1, 1) * np.ones(len(corners))
    axes = first + 1j * sign[:, None] * np.cross(unit(vectors), first)
    local, areas = dots(corners, axes[:, None]), norms(vectors)
    areas = np.where(areas > 1e-6 * areas.mean(), areas, 0)  # A needle has no plane.
    opposite = np.roll(local, 1, axis=1) - np.roll(local, -1, axis=1)
    values = (1j * opposite).conj() / (4 * sign * np.where(areas > 0, areas, np.inf))[:, None]
    rows = np.arange(0, surface.faces.size + 1, 3)
    shape = len(corners), len(surface.points)
    return sparse.csr_array((values.ravel(), surface.faces.flatten(), rows), shape=shape), areas, axes


def _laplacian(gradient: sparse.csr_array, areas: Floats) -> sparse.csr_array:
    return 4 * (gradient.T.conj() @ sparse.diags_array(areas) @ gradient).real


def _facing(surface: Surface, anatomy: Anatomy, smoothing: float) -> Floats:
    """[V] how far the surface faces z, smoothed. It changes sign across every cuff, however that is held."""
    gradient, areas, _ = _gradient(surface)
    count, corners = len(surface.points), surface.faces.ravel()
    masses = np.bincount(corners, np.repeat(areas, 3), count) + 1e-9 * areas.mean()
    solver = splu(
        sparse.csc_array(sparse.diags_array(masses / 3) + smoothing**2 * _laplacian(gradient, areas))
    )
    upward = np.repeat(area_vectors(surface.points[surface.faces])[:, 2], 3)
    facing, rims = solver.solve(np.bincount(corners, upward, count) / 3), []
    for loop in [*anatomy.limbs, *([] if anatomy.upper is anatomy.lower[0] else [anatomy.upper])]:
        steps = np.diff(distances(surface.points[loop]))
        rim = np.bincount(loop[1:], steps + np.roll(steps, -1), count) / (2 * steps.sum())
        if loop is not anatomy.upper or not _EVEN < rim @ (facing > 0) < 1 - _EVEN:
            rims.append(rim)
    if rims:  # The least change that brings its mean round each of them to zero
        responses = solver.solve(np.transpose(rims))
        facing -= responses @ np.linalg.solve(rims @ responses, rims @ facing)
    return facing


def _cut(surface: Surface, facing: Floats) -> tuple[Flags, Indices]:
    """Put edges where `facing` is zero. Returns [F] which faces are in front, and the old face of each."""
    edges, points, ahead = Edges(surface.faces), surface.points, facing > 0
    masses = np.bincount(surface.faces.ravel(), np.repeat(norms(area_vectors(points[surface.faces])), 3))
    for side in (True, False):  # The inside of a pleat faces the other way, and is no panel.
        region = groups(edges.ends[(ahead[edges.ends] == side).all(axis=1)], len(points))
        ahead[
            (ahead == side) & (np.bincount(region, masses)[region] < _LEAST_PANEL * masses.sum())
        ] = not side
    chosen = ahead[edges.ends].sum(axis=1) == 1
    a, b = edges.ends[chosen].T
    share = np.clip(np.abs(facing[a]) / (np.abs(facing[a]) + np.abs(facing[b]) + 1e-30), 0.1, 0.9)
    parents = split(surface, edges, chosen)
    surface.points[len(points) :] = points[a] + share[:, None] * (points[b] - points[a])
    return np.isin(surface.faces, np.flatnonzero(ahead)).sum(axis=1) > 0, parents


def _outlines(plan: Floats, faces: Indices) -> list[Indices]:
    """Each panel's, counter-clockwise. Holes in it are left out."""
    edges, found = Edges(faces), []
    patch = edges.patches()
    for number in range(patch.max() + 1):
        loops = [
            loop[:-1]
            for loop in chains(edges.ends[(edges.counts == 1) & (patch[edges.sides[:, 0] // 3] == number)])
        ]
        places = [plan[loop] @ (1, 1j) for loop in loops]
        areas = np.array([(at.conj() * np.roll(at, -1)).imag.sum() for at in places])
        outer = int(np.abs(areas).argmax())
        found.append(loops[outer][:: 1 if areas[outer] > 0 else -1])
    return found


def _smoothed(plan: Floats, outlines: list[Indices], size: float) -> Floats:
    """Without the kinks that single faces leave, or the tuck of spare cloth at a crotch or an armpit."""
    ends = np.vstack([np.column_stack([outline, np.roll(outline, -1)]) for outline in outlines])
    plan = plan.copy()
    for line in chains(np.unique(np.sort(ends, axis=1), axis=0)):
        for _ in range(3):
            plan[line[1:-1]] = (plan[line[:-2]] + 2 * plan[line[1:-1]] + plan[line[2:]]) / 4
        for _ in range(3):
            along, apart = distances(plan[line]), norms(plan[line] - plan[line, None])
            between = along - along[:, None]
            tucks = (apart < 1.5 * _CLEARANCE * size) & (between > 3 * apart) & (between < _TUCK * size)
            first, last = divmod(int((between * tucks).argmax()), len(line))
            plan[line[first : last + 1]] = np.linspace(plan[line[first]], plan[line[last]], last + 1 - first)
    return plan
