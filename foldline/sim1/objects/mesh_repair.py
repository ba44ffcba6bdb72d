"""Making one oriented manifold sheet of a file's triangles, or saying why that cannot be done."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial import KDTree

from foldline.errors import BadInput
from foldline.sim1.arrays import Floats
from foldline.sim1.objects.cuts import Kind
from foldline.sim1.objects.landmarks import find_anatomy
from foldline.sim1.objects.remeshing.polylines import chains
from foldline.sim1.objects.triangles import (
    Edges,
    Flags,
    Indices,
    altitudes,
    area_vectors,
    dots,
    groups,
    norms,
    sides,
    sums,
    unit,
)

_SMALL = 0.05  # The share of the cloth that one repair may throw away
_DETAILS = 0.25  # The share that pockets, collars and labels may be
_SEAM_GAP = 0.0025  # Of the root of its area: how far apart the two sides of a seam may be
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


def repaired(points: Floats, faces: Indices, piece: int | None = None, kind: Kind | None = None) -> Sheet:
    """Of several pieces, the `piece`th largest is kept, or else the largest garment of this `kind`.

    Raises BadInput, whose message leaves the file for the caller to name.
    """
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
    if _shares(sheet)[1].max() < 1 - _SMALL:
        _stitch(sheet)
        _remove_degenerate(sheet, _TOUCHING * size / 10)
        _remove_fins(sheet)
    _keep_one_piece(sheet, piece, kind)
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
    allowance, count = _DETAILS * sheet.areas.sum(), 0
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
                f"one at ({x:.4g}, {y:.4g}, {z:.4g}). Delete linings and inner walls."
            )
        sheet.remove(np.isin(patch, fins))
    sheet.note(count, "Removed {small flap|small flaps} on non-manifold edges.")


def _shares(sheet: Sheet) -> tuple[Indices, Floats]:
    """[F] each face's piece, numbered from the largest, and each piece's share of the area."""
    piece = Edges(sheet.faces).patches()
    shares = np.bincount(piece, sheet.areas) / sheet.areas.sum()
    order = np.argsort(-shares, kind="stable")
    return np.argsort(order)[piece], shares[order]


def _kinds(sheet: Sheet) -> list[Kind | None]:
    """What garment each piece is, if any, from the largest down to scraps."""
    piece, shares = _shares(sheet)
    found: list[Kind | None] = []
    for number in range(np.count_nonzero(shares >= _SMALL)):
        part = Sheet(
            points=sheet.points, faces=sheet.faces[piece == number], origins=sheet.origins[piece == number]
        )
        _orient(part)
        anatomy = find_anatomy(part.points, part.faces)
        found.append(anatomy.kind if anatomy else None)
    return found


def _stitch(sheet: Sheet) -> None:
    """Sew panels whose edges run together. Their vertices need not match."""
    edges, (piece, shares), points = Edges(sheet.faces), _shares(sheet), sheet.points
    rim, gap = np.flatnonzero(edges.counts == 1), _SEAM_GAP * np.sqrt(sheet.areas.sum())
    if not len(rim):
        return
    ends, owners = edges.ends[rim], piece[edges.sides[rim, 0] // 3]
    starts, runs = points[ends[:, 0]], points[ends[:, 1]] - points[ends[:, 0]]
    near = KDTree(starts).query_ball_point(starts + runs / 2, norms(runs) / 2 + gap)
    # `own` is the edge that starts at each vertex, and `other` an edge that passes it.
    own, other = np.concatenate(near).astype(np.int64), np.repeat(np.arange(len(rim)), list(map(len, near)))
    vertex, tangents = ends[own, 0], unit(sums(ends.ravel(), np.repeat(unit(runs), 2, axis=0), len(points)))
    along = np.clip(dots(points[vertex] - starts[other], runs[other]) / dots(runs, runs)[other], 0, 1)
    misses = norms(starts[other] + along[:, None] * runs[other] - points[vertex])
    opposed = dots(tangents[vertex], unit(runs[other])) < -0.5
    # A top's hem may touch the trousers under it.
    whole = np.isin(
        np.arange(len(shares)), [i for i, kind in enumerate(_kinds(sheet)) if kind in ("top", "bottoms")]
    )
    joins = np.where(owners[own] == owners[other], opposed, ~(whole[owners[own]] & whole[owners[other]]))
    found = np.flatnonzero(joins & (misses < gap) & (ends[other] != vertex[:, None]).all(axis=1))
    found = found[np.argsort(misses[found], kind="stable")]
    found = found[np.unique(vertex[found] * len(shares) + owners[other[found]], return_index=True)[1]]
    if not len(found):
        return

    vertex, other, along = vertex[found], other[found], along[found]
    nearer = ends[other, (along > 0.5).astype(int)]
    meets = np.minimum(along, 1 - along) * norms(runs[other]) < gap
    inserted: dict[int, list[int]] = defaultdict(list)
    for index in np.flatnonzero(~meets)[np.argsort(along[~meets], kind="stable")]:
        inserted[edges.sides[rim[other[index]], 0]].append(vertex[index])
    _insert(sheet, inserted)
    group = groups(np.column_stack([vertex, nearer])[meets], len(sheet.points))
    sheet.points = sums(group, sheet.points, group.max() + 1) / np.bincount(group)[:, None]
    sheet.faces = group[sheet.faces]
    sheet.remove((sheet.faces == np.roll(sheet.faces, 1, axis=1)).any(axis=1))
    sheet.note(
        len(shares) - len(_shares(sheet)[1]), "Sewed {panel|panels} on, along edges that run together."
    )


def _insert(sheet: Sheet, vertices: dict[int, list[int]]) -> None:
    """Put `vertices` into the sides that are their keys, by making a fan of each of those sides' faces."""
    cut = sorted({side // 3 for side in vertices})
    faces, origins = [sheet.faces], [sheet.origins]
    for centre, face in enumerate(cut, start=len(sheet.points)):
        ring = [
            at for c in range(3) for at in (sheet.faces[face, (c + 1) % 3], *vertices.get(3 * face + c, ()))
        ]
        faces.append(np.column_stack([ring, np.roll(ring, -1), np.full(len(ring), centre)]))
        origins.append(np.full(len(ring), sheet.origins[face]))
    sheet.points = np.vstack([sheet.points, sheet.points[sheet.faces[cut]].mean(axis=1)])
    sheet.faces, sheet.origins = np.vstack(faces), np.concatenate(origins)
    sheet.remove(np.isin(np.arange(len(sheet.faces)), cut))


def _keep_one_piece(sheet: Sheet, wanted: int | None, kind: Kind | None) -> None:
    (piece, shares), kinds = _shares(sheet), _kinds(sheet)
    names = [
        f"{number + 1} ({one or 'no garment'}, {shares[number]:.0%})" for number, one in enumerate(kinds)
    ]
    garments = [number for number, one in enumerate(kinds) if one in ("top", "bottoms")]
    if wanted and wanted > len(shares):
        raise BadInput(f"`piece` is {wanted}, and it has only {len(shares)}: {', '.join(names)}.")
    if not (wanted or garments) and shares[0] < 1 - _DETAILS:
        raise BadInput(
            f"it is in {len(shares)} separate pieces, and the largest is only {shares[0]:.0%} of its area. "
            "Choose one with `piece`, where 1 is the largest. If they are the panels of one garment, export "
            "it sewn together, and not as a flat pattern."
        )
    kept = wanted - 1 if wanted else next(iter([*(i for i in garments if kinds[i] == kind), *garments]), 0)
    sheet.remove(piece != kept)
    if len(kinds) > 1:
        sheet.notes.append(f"Took piece {kept + 1}. Its pieces are {', '.join(names)}; `piece` overrides.")
    scraps = np.setdiff1d(np.arange(len(kinds), len(shares)), kept)
    sheet.note(len(scraps), f"Removed {{stray piece|stray pieces}}, {shares[scraps].sum():.1%} of the area.")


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
