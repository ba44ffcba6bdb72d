"""Making one oriented manifold sheet of a file's triangles, or saying why that cannot be done."""

from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from foldline.errors import BadInput
from foldline.sim1.arrays import Floats
from foldline.sim1.objects.remeshing.polylines import chains
from foldline.sim1.objects.triangles import (
    Edges,
    Flags,
    Indices,
    altitudes,
    area_vectors,
    groups,
    norms,
    sides,
)

_SMALL = 0.05  # The share of the cloth that one repair may throw away
_TOUCHING = 5e-6  # Of the cloth's size: what single precision or six decimals can lose


@dataclass(kw_only=True, eq=False)
class Sheet:
    """A mesh under repair, in any units."""

    points: Floats
    faces: Indices
    origins: Indices
    """[F] the file's face that each face is, or is next to."""
    notes: list[str] = field(default_factory=list)

    @property
    def areas(self) -> Floats:
        return norms(area_vectors(self.points[self.faces]))

    def note(self, count: int | np.integer, sentence: str) -> None:
        """`sentence` has {one|many} where the count goes."""
        before, one, many, after = sentence.replace("{", "|").replace("}", "|").split("|")
        if count:
            self.notes.append(f"{before}{count} {one if count == 1 else many}{after}")

    def remove(self, faces: Flags) -> None:
        self.faces, self.origins = self.faces[~faces], self.origins[~faces]

    def drop_unused(self) -> None:
        used, faces = np.unique(self.faces, return_inverse=True)
        self.points, self.faces = self.points[used], faces.reshape(-1, 3)


def repaired(points: Floats, faces: Indices) -> Sheet:
    """Raises BadInput, whose message leaves the file for the caller to name."""
    if not len(faces):
        if not len(points):
            raise BadInput("it holds no geometry. Export it again with the cloth selected.")
        raise BadInput(
            f"it has {len(points)} points and no faces: it is a point cloud, or was cut short. "
            "Reconstruct a surface from the points, or export it again with its faces."
        )
    sheet = Sheet(points=points, faces=faces, origins=np.arange(len(faces)))
    sheet.note(len(points) - len(np.unique(faces)), "Ignored {vertex|vertices} that no face uses.")
    _remove_non_finite(sheet)
    corners = sheet.points[sheet.faces[:, 0]]
    size = float(norms(np.subtract(*np.percentile(corners, [99, 1], axis=0))))  # Far strays must not count.
    _weld(sheet, _TOUCHING * size)
    _remove_degenerate(sheet, _TOUCHING * size / 10)
    _remove_fins(sheet)
    _remove_islands(sheet)
    _orient(sheet)
    _part_pinches(sheet)
    return sheet


def fill_holes(sheet: Sheet, perimeter: float) -> None:
    """Close the holes that are shorter round than `perimeter`. Refuses a surface left closed."""
    edges = Edges(sheet.faces)
    loops = chains(edges.ends[edges.counts == 1])
    lengths = [norms(np.diff(sheet.points[loop], axis=0)).sum() for loop in loops]
    holes = [loop for loop, length in zip(loops, lengths, strict=True) if length < perimeter]
    faces, origins = [sheet.faces], [sheet.origins]
    for centre, loop in enumerate(holes, start=len(sheet.points)):
        rim = edges.find(np.column_stack([loop[:-1], loop[1:]]))
        faces.append(np.column_stack([edges.ends[rim, ::-1], np.full(len(rim), centre)]))
        origins.append(sheet.origins[edges.sides[rim, 0] // 3])
    sheet.points = np.vstack([sheet.points, *(sheet.points[loop[1:]].mean(axis=0) for loop in holes)])
    sheet.faces, sheet.origins = np.vstack(faces), np.concatenate(origins)
    sheet.note(len(holes), "Filled {hole|holes} too small to keep at this spacing.")
    if len(holes) == len(loops):
        corners = sheet.points[sheet.faces] - sheet.points.mean(axis=0)
        thickness = 2 * abs(np.linalg.det(corners).sum() / 6) / sheet.areas.sum()
        raise BadInput(
            f"it is a closed surface, a solid or a thickened sheet about {1000 * thickness:.2g} mm thick, "
            "with no opening wider than the spacing. Export a single surface: turn off Solidify in "
            "Blender, or choose Thin in CLO."
        )


def _remove_non_finite(sheet: Sheet) -> None:
    broken = np.asarray(~(np.abs(sheet.points[sheet.faces]) < 1e30).all(axis=(1, 2)))
    if broken.mean() > _SMALL:
        raise BadInput(
            f"{broken.sum()} of its {len(broken)} faces have NaN or infinite coordinates. "
            "If it comes from a simulation, export a frame from before that blew up."
        )
    sheet.remove(broken)
    sheet.drop_unused()
    sheet.note(broken.sum(), "Removed {face|faces} with NaN or infinite coordinates.")


def _weld(sheet: Sheet, tolerance: float) -> None:
    distinct, place = np.unique(sheet.points, axis=0, return_inverse=True)
    group = groups(KDTree(distinct).query_pairs(tolerance, output_type="ndarray"), len(distinct))
    sheet.note(len(place) - group.max() - 1, "Welded {vertex|vertices} to others in the same place.")
    sheet.points, sheet.faces = distinct[np.unique(group, return_index=True)[1]], group[place][sheet.faces]


def _remove_degenerate(sheet: Sheet, tolerance: float) -> None:
    flat = altitudes(sheet.points[sheet.faces]) <= tolerance
    if flat.all():
        raise BadInput("none of its faces has any area. Check the scale it was exported at.")
    ordered = np.sort(sheet.faces, axis=1)
    repeated = np.ones(len(ordered), bool)
    repeated[np.unique(ordered, axis=0, return_index=True)[1]] = False
    sheet.note((repeated & ~flat).sum(), "Removed {duplicate face|duplicate faces}.")
    sheet.note(flat.sum(), "Removed {face|faces} with no area.")
    sheet.remove(repeated | (np.diff(ordered) == 0).any(axis=1))
    # Taking out a needle that has neighbours all round would leave a crack. Remeshing absorbs those.
    edges = Edges(sheet.faces)
    loose = (edges.counts[edges.of_faces] != 2).any(axis=1)
    sheet.remove(loose & (altitudes(sheet.points[sheet.faces]) <= tolerance))


def _remove_fins(sheet: Sheet) -> None:
    """Where more than two faces share an edge, remove the smallest patch, until two are left."""
    allowance, count = _SMALL * sheet.areas.sum(), 0
    while (edges := Edges(sheet.faces)).counts.max() > 2:
        crowded, patch = edges.counts > 2, edges.patches()
        areas = np.bincount(patch, sheet.areas)
        face, side = np.nonzero(crowded[edges.of_faces])
        order = np.argsort(areas[patch[face]], kind="stable")
        smallest = order[np.unique(edges.of_faces[face, side][order], return_index=True)[1]]
        fins = np.unique(patch[face[smallest]])
        allowance, count = allowance - areas[fins].sum(), count + len(fins)
        if allowance < 0:
            x, y, z = sheet.points[edges.ends[crowded][0]].mean(axis=0)
            raise BadInput(
                f"it is non-manifold: three or more large parts meet along {crowded.sum()} of its edges, "
                f"one at ({x:.4g}, {y:.4g}, {z:.4g}). Delete pockets, linings and inner walls."
            )
        sheet.remove(np.isin(patch, fins))
    sheet.note(count, "Removed {small flap|small flaps} on non-manifold edges.")


def _remove_islands(sheet: Sheet) -> None:
    piece = Edges(sheet.faces).patches()
    shares = np.bincount(piece, sheet.areas) / sheet.areas.sum()
    if shares.max() < 1 - _SMALL:
        raise BadInput(
            f"it is in {len(shares)} separate pieces, and the largest is only {shares.max():.0%} of its "
            "area. Export one cloth alone, with its seams welded (Weld in CLO, Merge by Distance in Blender)."
        )
    sheet.remove(piece != shares.argmax())
    sheet.note(len(shares) - 1, f"Removed {{stray piece|stray pieces}}, {1 - shares.max():.1%} of the area.")


def _orient(sheet: Sheet) -> None:
    """Join each side of each face to the matching side of its neighbours: two sides of cloth result."""
    edges, count = Edges(sheet.faces), len(sheet.faces)
    pairs = edges.sides[edges.counts == 2]
    starts = sides(sheet.faces)[pairs, 0]
    links = pairs // 3 + np.outer(starts[:, 0] == starts[:, 1], (0, count))
    side = groups(np.vstack([links, (links + count) % (2 * count)]), 2 * count)
    if side[0] == side[count]:
        raise BadInput("it has only one side, like a Möbius strip. Look for a seam sewn with a twist.")
    wrong = side[:count] != np.bincount(side[:count]).argmax()
    sheet.faces[wrong] = sheet.faces[wrong, ::-1]
    sheet.note(wrong.sum(), "Turned {face|faces} over to match the rest.")


def _part_pinches(sheet: Sheet) -> None:
    """Give each fan of faces round a vertex a vertex of its own."""
    edges, vertices = Edges(sheet.faces), sheet.faces.ravel()
    pairs = edges.sides[edges.counts == 2]
    start, end = (pairs - pairs % 3 + (pairs + step) % 3 for step in (1, 2))
    fan = groups(np.column_stack([start.ravel(), end[:, ::-1].ravel()]), len(vertices))
    sheet.note(fan.max() + 1 - len(np.unique(vertices)), "Split {non-manifold vertex|non-manifold vertices}.")
    sheet.points, sheet.faces = (
        sheet.points[vertices[np.unique(fan, return_index=True)[1]]],
        fan.reshape(-1, 3),
    )
