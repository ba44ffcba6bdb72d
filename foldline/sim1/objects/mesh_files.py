"""Cloth from a mesh file."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from foldline.errors import BadInput, unknown_name
from foldline.sim1.arrays import Floats
from foldline.sim1.objects.cuts import Kind
from foldline.sim1.objects.flat_pattern import face_up, flatten
from foldline.sim1.objects.landmarks import Anatomy, find_anatomy, find_landmarks
from foldline.sim1.objects.mesh import ClothMesh
from foldline.sim1.objects.mesh_formats import Soup, read_soup
from foldline.sim1.objects.mesh_repair import Sheet, fill_holes, repaired
from foldline.sim1.objects.pattern import sew
from foldline.sim1.objects.remeshing.isotropic import MOST_VERTICES, remesh
from foldline.sim1.objects.triangles import (
    Indices,
    altitudes,
    area_vectors,
    count_crossings,
    groups,
    norms,
    sides,
    unit,
)

METRES = {"m": 1.0, "dm": 0.1, "cm": 0.01, "mm": 0.001, "in": 0.0254}
TURNS = {
    "z": np.eye(3),
    "y": np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]]),
    "x": np.array([[0.0, 0, -1], [0, 1, 0], [1, 0, 0]]),
}
"""The rotation that takes each of a file's axes to z."""

_POSSIBLE = (0.01, 10.0)  # m along the longest side
_LIKELY = {"m": (0.05, 3.0), "cm": (0.15, 2.5), "mm": (0.15, 2.5)}  # Inches always look like centimetres.
_WORN = 0.1  # A worn garment's least depth, over its longest side
_LEAST_GARMENT = 0.3  # m along its longest side
_INCHES = (15, 35)  # An adult's, because in centimetres it would be too small for a baby
_MOST_PANELS = 24
_FEWEST_CELLS = 4
_SMALLEST_HOLE = 3.5  # spacings round
_NARROW, _TOO_NARROW = 0.45, 0.1  # A face's least height, in spacings


def scale_to_metres(
    points: Floats, units: str | None, notes: list[str], *, stated: float | None, garment: bool
) -> float:
    """The metres in one unit of a file whose cloth lies at `points`. Its own header may have `stated` it."""
    size = np.ptp(points, axis=0).max()
    if units is None and stated and _LIKELY["m"][0] <= size * stated <= _LIKELY["m"][1]:
        return stated
    if units is None:
        likely = [METRES[name] for name, (low, high) in _LIKELY.items() if low <= size * METRES[name] <= high]
        if garment and (len(likely) != 1 or np.ptp(points[:, 2]) > _WORN * size):
            inches = _INCHES[0] < size < _INCHES[1]
            likely = [METRES["in"] if inches else 10.0 ** np.ceil(np.log10(_LEAST_GARMENT / size))]
        if len(likely) != 1:
            readings = ", ".join(f"{size * scale:.3g} m if {name}" for name, scale in METRES.items())
            raise BadInput(f"its units are unclear: it is {size:.4g} long, which is {readings}. Set `units`.")
        (scale,) = likely
        if scale != 1:
            name = next((name for name in METRES if np.isclose(METRES[name], scale)), f"{scale:g} m")
            notes.append(
                f"Took its units to be {name}, which makes it {size * scale:.3g} m long; `units` overrides."
            )
        return scale
    if not _POSSIBLE[0] <= size * METRES[units] <= _POSSIBLE[1]:
        raise BadInput(
            f"in units of {units} it is {size * METRES[units]:.3g} m long, and cloth must be "
            f"{_POSSIBLE[0]:g} to {_POSSIBLE[1]:g} m. Correct `units`, or scale it and export it again."
        )
    return METRES[units]


def turn_upright(points: Floats, up: str | None, notes: list[str]) -> Floats:
    """[3, 3] the rotation that takes `up` to z, or else the one that lays the cloth down."""
    if up is not None:
        return TURNS[up]
    extents = {axis: np.ptp(points @ turn[2]) for axis, turn in TURNS.items()}
    up = min(extents, key=lambda axis: extents[axis] * (0.9 if axis == "z" else 1))
    normal = TURNS[up] @ np.linalg.eigh(np.cov(points.T))[1][:, 0]
    normal *= np.copysign(1, normal[2])
    tilt = np.degrees(np.arccos(min(normal[2], 1)))
    if up != "z":
        notes.append(f"Took {up} to be up, because the cloth is thinnest that way; `up` overrides.")
    if tilt < 0.5 or np.ptp(points @ TURNS[up].T @ normal) > extents[up] / 2:
        return TURNS[up]
    notes.append(f"Levelled it, from a tilt of {tilt:.1f} degrees; `up` overrides.")
    return Rotation.align_vectors([0, 0, 1], normal)[0].as_matrix() @ TURNS[up]


def weft_from_uv(corners: Floats, uv: Floats) -> Floats | None:
    """[F, 3] the direction in which u grows, or None unless the UVs are laid out like a sewing pattern.

    `corners` is [F, 3, 3] and `uv` [F, 3, 2]. Faces with no UVs get zero. A scanner's atlas is no use,
    because its many scraps are turned any way that packs well.
    """
    uv = np.where(np.isfinite(uv).all(axis=(1, 2), keepdims=True), uv, 0)
    steps, runs = uv[:, 1:] - uv[:, :1], corners[:, 1:] - corners[:, :1]
    size = steps[:, 0, 0] * steps[:, 1, 1] - steps[:, 0, 1] * steps[:, 1, 0]
    mapped = np.abs(size) > 1e-6 * np.square(steps).sum(axis=(1, 2))
    areas = norms(area_vectors(corners))
    if not mapped.any():
        return None
    panels = np.sort(np.bincount(_islands(corners, uv), areas * mapped))
    if panels[-_MOST_PANELS:].sum() < 0.9 * areas.sum():
        return None
    weft = runs[:, 0] * steps[:, 1, [1]] - runs[:, 1] * steps[:, 0, [1]]
    return unit(weft * (np.sign(size) * mapped)[:, None])


def _islands(corners: Floats, uv: Floats) -> Indices:
    """[F] labels, equal for faces that are joined both in space and in the texture."""
    rows = np.concatenate([corners, uv], axis=2).reshape(-1, 5) + 0.0  # Adding zero makes -0 into 0.
    faces = np.unique(rows.view("V40"), return_inverse=True)[1].reshape(-1, 3)
    return groups(sides(faces), faces.max() + 1)[faces[:, 0]]


def read_cloth(
    path: Path | str,
    spacing: float | None = None,
    *,
    vertices: int | None = None,
    units: str | None = None,
    up: str | None = None,
    piece: int | None = None,
    prefer: Kind | None = None,
) -> tuple[ClothMesh, list[str]]:
    """The cloth in an OBJ, PLY, glTF or USD file, remeshed, and a sentence for each repair or guess.

    Give either `spacing` in m, or `vertices` for the spacing of a towel with that many along its longer
    side. `units` is m, dm, cm, mm or in, and `up` is the file's x, y or z. Each is guessed if it is left out.
    A garment comes flat, front up, with its hem at y = 0 and its landmarks named. Of several, `piece` counts
    from 1 for the largest. Without it, the largest "top" or "bottoms" is taken, as `prefer` says.
    """
    try:
        _check_options(spacing, vertices, units, up, piece)
        soup = read_soup(Path(path))
        sheet = repaired(soup.points, soup.faces, piece, prefer)
        weft, points = _weft(soup, sheet), sheet.points - sheet.points.mean(axis=0)
        anatomy = find_anatomy(points, sheet.faces)
        if anatomy and up:
            sheet.notes.append("It is a garment, which is turned by its openings, so `up` is not used.")
        turn = (
            _turn_garment(points, sheet, anatomy) if anatomy else turn_upright(sheet.points, up, sheet.notes)
        )
        points, weft = points @ turn.T, weft @ turn.T
        sheet.points = points * scale_to_metres(
            points, units, sheet.notes, stated=soup.metres, garment=bool(anatomy)
        )

        def spacing_of(extents: Floats) -> float:
            return _checked(float(extents.max() / (vertices - 1) if vertices else spacing or 0), sheet)

        if anatomy:
            mesh = _flattened(sheet, weft, spacing_of)
        else:
            mesh = _remeshed(sheet, weft, spacing_of(np.ptp(sheet.points, axis=0)))
        return replace(mesh, landmarks=find_landmarks(mesh)), sheet.notes
    except BadInput as error:
        raise type(error)(f"{path}: {error}") from None


def _turn_garment(points: Floats, sheet: Sheet, anatomy: Anatomy) -> Floats:
    """[3, 3] `face_up`, which is kept to the file's own axes if it is near them."""
    turn = face_up(points, sheet.faces, anatomy)
    if np.abs(turn - turn.round()).max() < 0.03:
        turn = turn.round()
    if not np.array_equal(turn, np.eye(3)):
        sheet.notes.append("Turned it to lie on its back, with its hem nearest the robot.")
    return turn


def _flattened(sheet: Sheet, weft: Floats, spacing_of: Callable[[Floats], float]) -> ClothMesh:
    fill_holes(sheet, 0.05 * np.sqrt(sheet.areas.sum()))
    flat = flatten(sheet.points, sheet.faces, weft[sheet.origins])
    extents = np.ptp(flat.pattern.points[np.concatenate(flat.pattern.outlines)], axis=0)
    mesh = sew(flat.pattern, spacing := spacing_of(extents))
    mesh = replace(mesh, weft=flat.weft_of(mesh))
    low, shape = mesh.rest.min(axis=0), mesh.laid_flat((0, 0), 0, 0)
    shape -= shape.min(axis=0)
    sheet.notes.append(
        f"Laid it flat in two layers, {extents[0]:.2f} by {extents[1]:.2f} m, from a depth of "
        f"{np.ptp(sheet.points[:, 2]):.2f} m. Half of it changed length by under "
        f"{flat.strain_within(0.5):.0%}, and nine tenths by under {flat.strain_within(0.9):.0%}."
    )
    _check_result(shape, mesh.faces, spacing, sheet.notes)
    return replace(mesh, rest=mesh.rest - low, shape=shape)


def _check_options(
    spacing: float | None, vertices: int | None, units: str | None, up: str | None, piece: int | None
) -> None:
    if piece is not None and piece < 1:
        raise BadInput(f"`piece` is {piece}. Count from 1, which is the largest.")
    if (spacing is None) == (vertices is None):
        raise BadInput("give one of `spacing` and `vertices`, to say how finely to remesh it.")
    if spacing is not None and not 0 < spacing < np.inf:
        raise BadInput(f"`spacing` is {spacing}. Give a positive length in metres.")
    if vertices is not None and vertices < 3:
        raise BadInput(f"`vertices` is {vertices}. Give 3 or more.")
    if units is not None and units not in METRES:
        raise BadInput(unknown_name("unit", units, METRES))
    if up is not None and up not in TURNS:
        raise BadInput(unknown_name("up axis", up, sorted(TURNS)))


def _weft(soup: Soup, sheet: Sheet) -> Floats:
    """[F, 3] for each of the file's faces, or zero."""
    weft, uv = np.zeros((len(soup.faces), 3)), soup.uv[sheet.origins]
    if (found := weft_from_uv(soup.points[soup.faces[sheet.origins]], uv)) is not None:
        weft[sheet.origins] = found
    else:
        cause = "its UVs are not laid out as panels" if np.isfinite(uv).any() else "it has no UVs"
        sheet.notes.append(f"Took the warp to run along y as it lies, because {cause}.")
    return weft


def _checked(spacing: float, sheet: Sheet) -> float:
    area = sheet.areas.sum()
    if not _FEWEST_CELLS * spacing**2 <= area * (1 + 1e-9) <= MOST_VERTICES * spacing**2:
        raise BadInput(
            f"a spacing of {spacing:.3g} m does not suit its area of {area:.3g} m². Check `units`, or use a "
            f"spacing between {np.sqrt(area / MOST_VERTICES):.2g} and {np.sqrt(area / _FEWEST_CELLS):.2g} m."
        )
    return spacing


def _remeshed(sheet: Sheet, weft: Floats, spacing: float) -> ClothMesh:
    area = sheet.areas.sum()
    fill_holes(sheet, _SMALLEST_HOLE * spacing)
    surface, sources = remesh(sheet.points, sheet.faces, spacing)
    if (gap := KDTree(surface.points).query(sheet.points)[0].max()) > 1.5 * spacing:
        sheet.notes.append(f"Lost detail up to {1000 * gap:.0f} mm long that is too narrow for this spacing.")
    shape, faces = surface.points - surface.points.min(axis=0), surface.faces
    if area_vectors(shape[faces])[:, 2].sum() < -area / 2:
        faces = faces[:, ::-1]
    _check_result(shape, faces, spacing, sheet.notes)
    extents = np.ptp(shape, axis=0)
    return ClothMesh(
        rest=np.delete(shape, (extents * (1, 1, 0.9)).argmin(), axis=1),
        faces=np.ascontiguousarray(faces, np.int32),
        shape=shape,
        weft=weft[sheet.origins[sources]],
    )


def _check_result(shape: Floats, faces: np.ndarray, spacing: float, notes: list[str]) -> None:
    heights = altitudes(shape[faces]) / spacing
    x, y, z = shape[faces[heights.argmin()]].mean(axis=0)
    sliver = f"detail near ({x:.3f}, {y:.3f}, {z:.3f}) m leaves a face only {heights.min():.2f} spacings wide"
    if heights.min() < _TOO_NARROW:
        raise BadInput(f"{sliver}. Use a finer spacing, or remove the strap, spike or tunnel there.")
    if heights.min() < _NARROW:
        notes.append(f"Fine {sliver}, which shortens the time step.")
    if crossings := count_crossings(shape, faces):
        notes.append(
            f"It passes through itself at {crossings} edges, where it will stay caught; move its layers "
            "apart, or use a finer spacing."
        )
