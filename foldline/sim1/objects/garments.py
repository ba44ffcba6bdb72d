"""Two-layer garments lying flat. Left and right are as seen from above, with y pointing away."""

from itertools import pairwise

import numpy as np

from foldline.errors import BadInput, unknown_name
from foldline.sim1.arrays import Floats
from foldline.sim1.objects.cuts import STYLES
from foldline.sim1.objects.mesh import ClothMesh
from foldline.sim1.objects.pattern import PANEL_GAP, Pattern, overlaps, sew
from foldline.sim1.objects.remeshing.isotropic import MOST_VERTICES, remesh
from foldline.sim1.objects.triangles import Edges, Flags, triangulate

_SHOULDER, _SHOULDER_SLOPE, _ARMHOLE, _BACK_NECK = 0.46, 0.27, 0.5, 0.045  # In shares of the chest's width
_SEAT = 0.75  # Of the rise, from the waistband down to the widest part

Place = tuple[float, float]
"""In shares of the width and the length."""


def garment(name: str, width: float, length: float, spacing: float, **cut: float) -> ClothMesh:
    """An adult garment of this overall size in m, with its hem or the ends of its legs at y = 0.

    `name` is adult_t_shirt, long_sleeve, trousers or adult_shorts. `cut` takes the keys of `[scene.cut]`.
    """
    if name not in STYLES:
        raise BadInput(unknown_name("garment", name, STYLES))
    usual, what = STYLES[name].cut.middle(), f"{name} of {width:.3g} by {length:.3g} m"
    for key in cut.keys() - usual.keys():
        raise BadInput(unknown_name(f"proportion of {name}", key, usual))
    _check_size(what, (width, length), spacing)
    pattern = (_top if STYLES[name].kind == "top" else _bottoms)(width, length, **usual | cut)
    fork = pattern.landmarks.get("armpit_left") or pattern.landmarks["crotch"]
    if fork[1] < 0.1 * length or pattern.points[:, 1].min() < 0 or overlaps(pattern.points, pattern.front):
        raise BadInput(
            f"{what} is too short for its width and its cut. Raise its length, or lower its width."
        )
    try:
        return sew(pattern, spacing)
    except BadInput as error:
        raise BadInput(f"{what}: {error}") from None


def _top(
    width: float,
    length: float,
    *,
    sleeve: float,
    sleeve_angle_deg: float,
    cuff: float,
    neck: float,
    neck_drop: float,
    waist: float,
) -> Pattern:
    """Drafted with a chest of 1 and the collar at y = 0. Places are complex numbers."""
    outward, armpit = np.exp(-1j * np.radians(sleeve_angle_deg)), 0.5 - 1j * _ARMHOLE
    cuff_low = armpit + sleeve * outward
    cuff_high = cuff_low + 1j * cuff * outward
    shoulder, collar = _SHOULDER - 1j * _SHOULDER_SLOPE * (_SHOULDER - neck / 2), neck / 2 + 0j
    chest = width / max(2 * cuff_high.real, waist)
    hem = waist / 2 - 1j * length / chest
    seams = [[hem, armpit, cuff_low], [cuff_high, shoulder, collar]]
    angles = np.linspace(0, np.pi, 25)[1:-1]
    necks = [neck / 2 * np.cos(angles) - 1j * drop * np.sin(angles) for drop in (neck_drop, _BACK_NECK)]
    sided = {"hem": hem, "armpit": armpit, "cuff": (cuff_low + cuff_high) / 2, "shoulder": shoulder}
    middle = {"hem": 1j * hem.imag, "neck": -1j * neck_drop}
    return _drafted(seams, necks, sided | {"collar": collar}, middle, chest, (width, length))


def _bottoms(
    width: float, length: float, *, cuff: float, leg_gap: float, waist: float, rise: float
) -> Pattern:
    """Drafted with hips of 1 and the waistband at y = 0."""
    hips = width / max(leg_gap + 2 * cuff, 1, waist)
    for _ in range(8):  # A leg's end is square to its inseam, whose slant depends on the scale.
        crotch, inner = -1j * rise, leg_gap / 2 - 1j * length / hips
        outer = inner + 1j * cuff * (inner - crotch) / abs(inner - crotch)
        hips = width / max(2 * outer.real, 1, waist)
    inner, band = leg_gap / 2 - 1j * length / hips, waist / 2 + 0j
    seams = [[crotch, inner], [outer, 0.5 - 1j * _SEAT * rise, band]]
    waistbands = [np.array([-0.04j]), np.array([0j])]  # The back rises higher.
    sided = {"waist": band, "leg": (outer + inner) / 2, "leg_outer": outer, "leg_inner": inner}
    return _drafted(seams, waistbands, sided, {"waist": -0.04j, "crotch": crotch}, hips, (width, length))


def _drafted(
    seams: list[list[complex]],
    top: list[np.ndarray],
    sided: dict[str, complex],
    middle: dict[str, complex],
    scale: float,
    size: tuple[float, float],
) -> Pattern:
    """From the `seams` of the right half, in counter-clockwise order, with an opening after each.

    The last opening is the neck or the waist, which runs through `top`, in front and behind. The others are
    straight. A first seam that starts on the centre line joins its mirror image.
    """
    left = [[-at.conjugate() for at in seam[::-1]] for seam in seams[::-1]]
    whole = [*seams, *left]
    if seams[0][0].real == 0:
        whole[0] = whole.pop()[:-1] + whole[0]
    points: list[complex] = [at for seam in whole for at in seam]
    starts, outlines = np.cumsum([0, *map(len, whole)]), []
    for edge in top:
        outline: list[int] = []
        for number, seam in enumerate(whole):
            straight = [(seam[-1] + whole[(number + 1) % len(whole)][0]) / 2]
            opening = list(edge) if number == len(seams) - 1 else straight
            outline += [*range(*starts[number : number + 2]), *range(len(points), len(points) + len(opening))]
            points += opening
        outlines.append(np.array(outline))

    def placed(at: complex) -> tuple[float, float]:
        return float(size[0] / 2 + scale * at.real), round(float(size[1] + scale * at.imag), 12)

    places = {f"{name}_left": -at.conjugate() for name, at in sided.items()}
    places |= {f"{name}_right": at for name, at in sided.items()} | middle
    return Pattern(
        points=np.array(list(map(placed, points))),
        front=outlines[:1],
        back=outlines[1:],
        landmarks={name: placed(at) for name, at in places.items()},
    )


def _check_size(what: str, size: tuple[float, float], spacing: float) -> None:
    if not all(0 < value < np.inf for value in (*size, spacing)):
        raise BadInput(f"{what} cannot be made: its size and its spacing must be positive.")
    if size[0] * size[1] / spacing**2 > MOST_VERTICES:
        raise BadInput(f"{what} has too many vertices. Give its size in metres, or use a wider spacing.")


def t_shirt(width: float, length: float, spacing: float) -> ClothMesh:
    """A child's. `width` m from cuff to cuff along x, and `length` m from hem to collar along y."""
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
    """A child's. `width` m across the legs along x, and `length` m from their ends to the waist along y."""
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
    """Two like panels. Their outline runs counter-clockwise along each seam and then through an opening.

    Stored runs hold only the size of these garments, so their vertices must never change.
    """
    what = f"a {name} of {size[0]:g} by {size[1]:g} m at a spacing of {spacing:g} m"
    _check_size(what, size, spacing)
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
