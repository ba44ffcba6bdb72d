"""Two-layer garments lying flat. Left and right are as seen from above, with y pointing away."""

from itertools import pairwise

import numpy as np

from foldline.errors import BadInput
from foldline.sim1.arrays import Floats
from foldline.sim1.objects.mesh import ClothMesh
from foldline.sim1.objects.remeshing.isotropic import MOST_VERTICES, remesh
from foldline.sim1.objects.triangles import Edges, Flags, triangulate

PANEL_GAP = 0.005  # m between front and back, which closes over the faces along a seam

Place = tuple[float, float]
"""In shares of the width and the length."""


def t_shirt(width: float, length: float, spacing: float) -> ClothMesh:
    """`width` m from cuff to cuff along x, and `length` m from hem to collar along y."""
    hem, armpit, collar, shoulder = (0.79, 0.0), (0.79, 0.66), (0.62, 1.0), (0.8, 0.94)
    cuff_low, cuff_high = (0.91, 0.58), (1.0, 0.78)
    neck = [(0.5 + 0.12 * np.cos(a), 1 - 0.08 * np.sin(a)) for a in np.linspace(0, np.pi, 25)[1:-1]]
    right = [[hem, armpit, cuff_low], [cuff_high, shoulder, collar]]
    seams = [*right, *(_mirrored(seam) for seam in reversed(right))]
    cuff = ((cuff_low[0] + cuff_high[0]) / 2, (cuff_low[1] + cuff_high[1]) / 2)
    places = _both_sides(hem=hem, armpit=armpit, cuff=cuff, shoulder=shoulder, collar=collar)
    places |= {"hem": (0.5, 0.0), "neck": (0.5, 0.92)}
    return _sewn("T-shirt", seams, [[], neck, [], []], places, (width, length), spacing)


def shorts(width: float, length: float, spacing: float) -> ClothMesh:
    """`width` m across the legs along x, and `length` m from their ends to the waist along y."""
    waist, outer, inner, crotch = (0.88, 1.0), (1.0, 0.08), (0.59, 0.0), (0.5, 0.38)
    seams = [[outer, waist], _mirrored([outer, waist]), [*_mirrored([inner]), crotch, inner]]
    leg = ((outer[0] + inner[0]) / 2, (outer[1] + inner[1]) / 2)
    places = _both_sides(waist=waist, leg=leg, leg_outer=outer, leg_inner=inner)
    places |= {"waist": (0.5, 1.0), "crotch": crotch}
    return _sewn("pair of shorts", seams, [[], [], []], places, (width, length), spacing)


def _mirrored(line: list[Place]) -> list[Place]:
    return [(1 - x, y) for x, y in reversed(line)]


def _both_sides(**right: Place) -> dict[str, Place]:
    left = {f"{name}_left": (1 - x, y) for name, (x, y) in right.items()}
    return left | {f"{name}_right": place for name, place in right.items()}


def _sewn(
    name: str,
    seams: list[list[Place]],
    openings: list[list[Place]],
    places: dict[str, Place],
    size: tuple[float, float],
    spacing: float,
) -> ClothMesh:
    """Two like panels. Their outline runs counter-clockwise along each seam and then through an opening."""
    what = f"a {name} of {size[0]:g} by {size[1]:g} m at a spacing of {spacing:g} m"
    if not all(0 < value < np.inf for value in (*size, spacing)):
        raise BadInput(f"{what} cannot be made: all three must be positive.")
    if size[0] * size[1] / spacing**2 > MOST_VERTICES:
        raise BadInput(f"{what} has too many vertices. Give its size in metres, or use a wider spacing.")
    narrowest = min(np.linalg.norm(np.subtract(a[-1], b[0]) * size) for a, b in pairwise([*seams, seams[0]]))
    if 1.7 * spacing > narrowest:
        widest = np.floor(narrowest / 1.7 * 1e4) / 1e4
        raise BadInput(f"{what} is too coarse to have openings. Use a spacing of {widest:g} m or less.")

    outline = [place for seam, opening in zip(seams, openings, strict=True) for place in seam + opening]
    points = np.pad(np.multiply(outline, size), ((0, 0), (0, 1)))
    corners = [outline.index(place) for seam in seams for place in seam]
    panel, _ = remesh(points, triangulate(points, np.array([len(points)])), spacing, corners=corners)
    flat = panel.points[:, :2]
    on_runs = np.array([_on_segment(flat, *np.multiply(run, size)) for s in seams for run in pairwise(s)])
    sewn, ends = np.logical_or.reduce(on_runs), Edges(panel.faces).ends
    if (sewn[ends].all(axis=1) & ~on_runs[:, ends].all(axis=2).any(axis=0)).any():
        raise BadInput(f"{what} is too coarse to keep its panels apart. Use a finer spacing.")

    back = np.where(sewn, np.arange(len(flat)), len(flat) + np.cumsum(~sewn) - 1)
    rest = np.vstack([flat, flat[~sewn]])
    heights = np.append(np.where(sewn, PANEL_GAP / 2, PANEL_GAP), np.zeros(len(rest) - len(flat)))
    return ClothMesh(
        rest=rest,
        faces=np.vstack([panel.faces, back[panel.faces[:, ::-1]]]).astype(np.int32),
        shape=np.column_stack([rest, heights]),
        landmarks={key: (x * size[0], y * size[1]) for key, (x, y) in places.items()},
    )


def _on_segment(points: Floats, a: Floats, b: Floats) -> Flags:
    share = np.clip((points - a) @ (b - a) / ((b - a) @ (b - a)), 0, 1)
    return np.linalg.norm(a + share[:, None] * (b - a) - points, axis=1) < 1e-9
