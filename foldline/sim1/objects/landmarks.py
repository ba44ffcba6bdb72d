"""What a garment is, which way up it lies and where its parts are, all from its openings."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from foldline.sim1.arrays import Floats
from foldline.sim1.objects.cuts import Kind
from foldline.sim1.objects.mesh import ClothMesh
from foldline.sim1.objects.remeshing.polylines import chains, distances, resampled
from foldline.sim1.objects.triangles import Edges, Indices, area_vectors, norms, unit

_ONE_SIDED = 0.35  # The faces' mean normal. It is 1 for a flat sheet, and 0 for a tube.
_IN_A_PANEL, _IN_FRONT = 0.8, 0.5  # The mean normal round a tear, and its part from back to front
_MOST_RIMS = 12
_LEAST_OPENING = 0.12  # Its girth, over the root of the garment's area


@dataclass(frozen=True, kw_only=True, eq=False)
class Anatomy:
    """A garment's openings, each a loop of vertices that ends at its start."""

    kind: Kind
    upper: Indices
    """The neck or the waist. Of a top that is open down its front, the same loop as `lower`."""
    lower: list[Indices]
    """The hem, or the ends of the legs."""
    limbs: list[Indices]
    """The ends of the sleeves or the legs."""
    up: Floats
    """[3] the direction towards the wearer's head."""


def find_anatomy(points: Floats, faces: Indices) -> Anatomy | None:
    """Of a garment in any pose, or None for a sheet, a bag or a solid."""
    vectors, edges = area_vectors(points[faces]), Edges(faces)
    if norms(vectors.sum(axis=0)) > _ONE_SIDED * norms(vectors).sum():
        return None
    graph, rims = _graph(points, edges.ends), chains(edges.ends[edges.counts == 1])
    thinnest = np.linalg.eigh(np.cov(points[faces].mean(axis=1).T, aweights=norms(vectors)))[1][:, 0]
    rims.sort(key=lambda loop: -_girth(points[loop]))

    def is_opening(loop: Indices) -> bool:
        """Cloth faces all ways round a cuff, and one way round a tear."""
        reach = dijkstra(graph, False, loop, limit=_girth(points[loop]) / 4, min_only=True)
        band = vectors[np.isfinite(reach[faces]).any(axis=1)]
        facing = band.sum(axis=0) / norms(band).sum()
        return bool(norms(facing) < _IN_A_PANEL and abs(facing @ thinnest) < _IN_FRONT)

    least = _LEAST_OPENING * np.sqrt(norms(vectors).sum())
    loops = [loop for loop in rims[:_MOST_RIMS] if _girth(points[loop]) > least and is_opening(loop)][:4]
    if len(loops) < 2:
        return None
    girths, centres = [_girth(points[loop]) for loop in loops], [_centre(points[loop]) for loop in loops]
    if len(loops) == 2:
        return Anatomy(
            kind="tube", upper=loops[1], lower=loops[:1], limbs=[], up=unit(centres[1] - centres[0])
        )

    def unlike(pair: tuple[int, int]) -> float:
        a, b = pair
        others = np.delete(centres, pair, axis=0)
        return (
            abs(girths[a] - girths[b]) + np.abs(norms(others - centres[a]) - norms(others - centres[b])).sum()
        )

    pair = min(combinations(range(len(loops)), 2), key=unlike)
    limbs, between = [loops[i] for i in pair], (centres[pair[0]] + centres[pair[1]]) / 2
    first, *second = (i for i in range(len(loops)) if i not in pair)
    if second:
        up = unit(centres[second[0]] - centres[first])
        return Anatomy(kind="top", upper=loops[second[0]], lower=[loops[first]], limbs=limbs, up=up)
    if (along := _up_an_open_front(points, loops[first], unit(centres[pair[0]] - between))) is not None:
        return Anatomy(kind="top", upper=loops[first], lower=[loops[first]], limbs=limbs, up=along)
    return Anatomy(
        kind="bottoms", upper=loops[first], lower=limbs, limbs=limbs, up=unit(centres[first] - between)
    )


def _girth(line: Floats) -> float:
    return float(distances(line)[-1])


def _centre(line: Floats) -> Floats:
    return resampled(line, _girth(line) / 64)[1:].mean(axis=0)


def _graph(points: Floats, ends: Indices, costs: Floats | float = 1.0) -> sparse.csr_array:
    lengths = norms(points[ends[:, 0]] - points[ends[:, 1]])
    return sparse.csr_array((costs * lengths, tuple(ends.T)), shape=(len(points), len(points)))


def _up_an_open_front(points: Floats, loop: Indices, across: Floats) -> Floats | None:
    """If one opening runs the garment's whole length, it is wide at the hem and narrow at the neck."""
    rim = resampled(points[loop], _girth(points[loop]) / 256)
    rim -= rim.mean(axis=0)
    up = np.linalg.eigh(np.cov((rim - np.outer(rim @ across, across)).T))[1][:, -1]
    if np.ptp(rim @ up) < 0.6 * np.ptp(points @ up) or np.ptp(rim @ up) < 0.8 * np.ptp(rim @ across):
        return None
    return up if np.ptp(rim[rim @ up > 0] @ across) < np.ptp(rim[rim @ up < 0] @ across) else -up


def kind_of(landmarks: Collection[str]) -> Kind | None:
    """What garment has these."""
    return (
        "top"
        if "neck" in landmarks
        else "bottoms"
        if "crotch" in landmarks
        else "tube"
        if landmarks
        else None
    )


def find_landmarks(mesh: ClothMesh) -> dict[str, tuple[float, float]]:
    """Of a garment that lies flat with its hem at the least y, named as those of the built-in ones are."""
    shape, faces, (x, y) = mesh.laid_flat((0, 0), 0, 0), mesh.faces.astype(np.int64), mesh.rest.T
    if (anatomy := find_anatomy(shape, faces)) is None:
        return {}
    edges, flat, upward = Edges(faces), x + 1j * y, area_vectors(shape[faces])[:, 2] > 0
    seams = _graph(shape, edges.ends, np.where(upward[edges.sides // 3].sum(axis=1) == 1, 1, 10))

    def seam(start: int, end: int) -> np.ndarray:
        before, line = dijkstra(seams, False, end, return_predecessors=True)[1], [start]
        while line[-1] != end:
            line.append(before[line[-1]])
        return flat[line]

    upper, lower = anatomy.upper, anatomy.lower[0]
    if upper is lower:
        height = (y[lower] - y[lower].min()) / np.ptp(y[lower])
        upper, lower = upper[height > 0.85], lower[height < 0.2]
    limbs, inseam = sorted(anatomy.limbs, key=lambda rim: x[rim].mean()), []
    found: dict[str, complex] = {}
    for number, (name, side) in enumerate((("left", -1), ("right", 1))):
        top, hem = (rim[(side * x[rim]).argmax()] for rim in (upper, lower))
        places = {"waist": flat[top], "hem": flat[hem]}
        if limbs:
            apart = np.abs(flat[limbs[number]] - flat[limbs[number], None])
            ends = limbs[number][list(np.unravel_index(apart.argmax(), apart.shape))]
            inner, outer = sorted(ends, key=lambda end: side * x[end] + y[end])
            inseam.append(inner)
            cuff = flat[limbs[number][np.abs(flat[limbs[number]] - flat[ends].mean()).argmin()]]
        if anatomy.kind == "bottoms":
            places = {"waist": flat[top], "leg": cuff, "leg_inner": flat[inner], "leg_outer": flat[outer]}
        elif anatomy.kind == "top":
            under, over = seam(hem, inner), seam(top, outer)
            under = under[(under.imag > (under[0].imag + 2 * under.imag.max()) / 3)[1:].argmax() :]
            # The armpit is where the side seam strays furthest inwards. A vest's never does.
            depths = side * ((under - under[0]) / (under[-1] - under[0])).imag
            armpit = (
                under[depths.argmax()]
                if depths.max() * abs(under[-1] - under[0]) > mesh.spacing / 2
                else under[-1]
            )
            shoulder = np.interp(side * armpit.real, np.maximum.accumulate(side * over.real), over)
            places = {
                "hem": flat[hem],
                "armpit": armpit,
                "cuff": cuff,
                "shoulder": shoulder,
                "collar": flat[top],
            }
        found |= {f"{part}_{name}": place for part, place in places.items()}
    aside = np.abs(x[upper] - (middle := (x[upper].min() + x[upper].max()) / 2))
    found["neck" if anatomy.kind == "top" else "waist"] = (
        middle + 1j * y[upper[aside <= aside.min() + mesh.spacing]].min()
    )
    if anatomy.kind == "bottoms":
        found["crotch"] = max(seam(*inseam), key=lambda place: place.imag)
    else:
        found["hem"] = (found["hem_left"] + found["hem_right"]) / 2
    return {name: (float(place.real), float(place.imag)) for name, place in found.items()}
