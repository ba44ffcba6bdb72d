"""A garment's flat panels, and the mesh of two layers that they make when sewn together."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import cv2
import numpy as np
from scipy.spatial import Delaunay, KDTree

from foldline.errors import BadInput
from foldline.sim1.arrays import Floats
from foldline.sim1.objects.mesh import ClothMesh
from foldline.sim1.objects.remeshing.edits import Surface, split
from foldline.sim1.objects.remeshing.isotropic import remesh
from foldline.sim1.objects.remeshing.polylines import chains, distances, points_at, turns
from foldline.sim1.objects.triangles import Edges, Indices, edge_keys, norms, triangulate

PANEL_GAP = 0.005  # m between front and back, which closes over the faces along a seam

_STEP = 1.18  # Spacings along an outline. The remesher halves no edge that is this short.
_CORNER = np.radians(45)
_NEAREST = 0.6  # Spacings between corners
_MARGIN, _APART = 0.56, 0.8  # Spacings from an inner vertex to the rim, and to one that is added


@dataclass(frozen=True, kw_only=True, eq=False)
class Pattern:
    """Panels as they lie. Where one in front and one behind share an edge, it is a seam."""

    points: Floats
    """[N, 2] m."""
    front: list[Indices]
    """Each upper panel's outline, counter-clockwise from above."""
    back: list[Indices]
    """Each lower panel's, also counter-clockwise from above."""
    landmarks: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    @property
    def outlines(self) -> list[Indices]:
        return [*self.front, *self.back]


def sew(pattern: Pattern, spacing: float) -> ClothMesh:
    """The garment lying flat. Its layers cannot cross, if no panel overlaps itself or its like.

    The back has the front's triangles wherever it lies under them. Unlike triangles cannot fold tightly
    together without passing through each other.
    """
    pattern = _resampled(pattern, spacing)
    count, outlines = len(pattern.points), pattern.outlines
    in_front, behind = (np.isin(np.arange(count), np.concatenate(s)) for s in (pattern.front, pattern.back))
    sewn = in_front & behind
    rest, heights, faces = [pattern.points], [PANEL_GAP * np.where(sewn, 0.5, in_front)], []
    ahead = np.empty((0, 2))
    for number, outline in enumerate(outlines):
        upper = number < len(pattern.front)
        panel = _panel(pattern.points[outline], sewn[outline], spacing, ahead)
        if upper:
            ahead = np.vstack([ahead, panel.points[:, :2]])
        inner = panel.points[len(outline) :, :2]
        vertices = np.append(outline, sum(map(len, rest)) + np.arange(len(inner)))
        faces.append(vertices[panel.faces[:, :: 1 if upper else -1]])
        rest.append(inner)
        heights.append(np.full(len(inner), PANEL_GAP * upper))
    return ClothMesh(
        rest=np.vstack(rest),
        faces=np.vstack(faces).astype(np.int32),
        shape=np.column_stack([np.vstack(rest), np.concatenate(heights)]),
        landmarks=pattern.landmarks,
    )


def _resampled(pattern: Pattern, spacing: float) -> Pattern:
    """With points evenly spaced between its corners, and the same for both panels along a seam."""
    ends = np.vstack([np.column_stack([outline, np.roll(outline, -1)]) for outline in pattern.outlines])
    ends = ends[np.unique(edge_keys(ends), return_index=True)[1]]
    corners = np.unique(
        np.concatenate([line[_corners(pattern.points[line], spacing)] for line in chains(ends)])
    )
    points, runs = [pattern.points[corners]], {}
    earlier: dict[tuple[int, int], tuple[Floats, Floats]] = {}
    for line in chains(ends, corners.tolist()):
        line = line if line[0] < line[-1] else line[::-1]
        first, last = np.searchsorted(corners, line[[0, -1]])
        length = distances(pattern.points[line])[-1]
        along = np.linspace(0, length, int(np.ceil(length / (_STEP * spacing))) + 1)[1:-1]
        own = (
            points_at(pattern.points[line], np.linspace(0, length, 9)),
            points_at(pattern.points[line], along),
        )
        # The two edges of an opening become one line if they run close together.
        other = earlier.setdefault((first, last), own)
        samples = other[1] if norms(own[0] - other[0]).max() < _NEAREST * spacing else own[1]
        inner = sum(map(len, points)) + np.arange(len(samples))
        points.append(samples)
        runs[line[0], line[1]], runs[line[-1], line[-2]] = [first, *inner], [last, *inner[::-1]]

    def walked(outline: Indices) -> Indices:
        return np.array(
            [at for edge in zip(outline, np.roll(outline, -1), strict=True) for at in runs.get(edge, ())]
        )

    front, back = (list(map(walked, side)) for side in (pattern.front, pattern.back))
    return Pattern(points=np.vstack(points), front=front, back=back, landmarks=pattern.landmarks)


def _corners(line: Floats, spacing: float) -> list[int]:
    """The ends of a polyline, and where it turns sharply."""
    along, angles, taken = distances(line), turns(line, spacing / 2), [0, len(line) - 1]
    for index in np.argsort(-angles, kind="stable")[: np.count_nonzero(angles > _CORNER)]:
        if np.abs(along[taken] - along[index]).min() > _NEAREST * spacing:
            taken.append(int(index))
    return taken


def _panel(outline: Floats, sewn: np.ndarray, spacing: float, wanted: Floats) -> Surface:
    """An even mesh whose rim is its first vertices, `outline` [N, 2]. It has those of `wanted` that fit."""
    count, points = len(outline), np.pad(outline, ((0, 0), (0, 1)))
    coarse = BadInput(f"a spacing of {spacing:.3g} m is too coarse for its narrowest part. Raise `vertices`.")
    if count < 3:
        raise coarse
    panel, _ = remesh(points, triangulate(points, np.array([count])), spacing, corners=range(count))
    edges = Edges(panel.faces)
    if (edges.counts == 1).sum() != count or not np.allclose(panel.points[:count], points):
        raise coarse
    wanted, own = (at[_depths(outline, at) > _MARGIN * spacing] for at in (wanted, panel.points[count:, :2]))
    if len(wanted):
        own = own[KDTree(wanted).query(own)[0] > _APART * spacing]
    plan = np.vstack([outline, wanted, own])
    faces = Delaunay(plan).simplices.astype(np.int64)
    faces = faces[_depths(outline, plan[faces].mean(axis=1)) > 1e-3 * spacing]
    if np.array_equal((shared := Edges(faces)).keys[shared.counts == 1], edges.keys[edges.counts == 1]):
        panel, edges = Surface(points=np.pad(plan, ((0, 0), (0, 1))), faces=faces), shared
    # An edge from seam to seam would lie in the other panel too.
    across = np.isin(edges.ends, np.flatnonzero(sewn)).all(axis=1) & (edges.counts == 2)
    split(panel, edges, across)
    return panel


def _depths(outline: Floats, points: Floats) -> Floats:
    """[N] m by which each point is inside."""
    contour = outline.astype(np.float32)
    return np.array([cv2.pointPolygonTest(contour, at, True) for at in points.tolist()])


def overlaps(points: Floats, outlines: list[Indices], clearance: float = 0.0) -> bool:
    """Whether closed `outlines` cross, or parts of them that are far apart come within `clearance` m."""
    ends = np.vstack([np.column_stack([outline, np.roll(outline, -1)]) for outline in outlines])
    start, end = (points[ends] @ (1, 1j)).T
    sides = [((at - start[:, None]) * (end - start).conj()[:, None]).imag for at in (start, end)]
    straddles = sides[0] * sides[1] < -1e-18
    if (straddles & straddles.T).any():
        return True
    for outline in outlines:
        along, at = distances(points[np.append(outline, outline[0])]), points[outline] @ (1, 1j)
        apart = np.abs(along[:-1] - along[:-1, None])
        far = np.minimum(apart, along[-1] - apart) > 15 * clearance
        if (far & (np.abs(at - at[:, None]) < clearance)).any():
            return True
    return False
