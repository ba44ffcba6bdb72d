"""Cloth from a mesh file."""

from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from foldline.errors import BadInput, unknown_name
from foldline.sim1.arrays import Floats
from foldline.sim1.objects.crossings import count_crossings
from foldline.sim1.objects.mesh import ClothMesh
from foldline.sim1.objects.mesh_formats import Soup, read_soup
from foldline.sim1.objects.mesh_placing import METRES, TURNS, scale_to_metres, turn_upright
from foldline.sim1.objects.mesh_repair import Sheet, fill_holes, repaired
from foldline.sim1.objects.remeshing.isotropic import MOST_VERTICES, remesh
from foldline.sim1.objects.triangles import altitudes, area_vectors
from foldline.sim1.objects.weave import weft_from_uv

_FEWEST_CELLS = 4
_SMALLEST_HOLE = 3.5  # spacings round
_NARROW, _TOO_NARROW = 0.45, 0.1  # A face's least height, in spacings


def read_cloth(
    path: Path | str,
    spacing: float | None = None,
    *,
    vertices: int | None = None,
    units: str | None = None,
    up: str | None = None,
) -> tuple[ClothMesh, list[str]]:
    """The cloth in an OBJ, PLY or glTF file, remeshed, and a sentence for each repair or guess.

    Give either `spacing` in m, or `vertices` for the spacing of a towel with that many along its longer
    side. `units` is m, cm, mm or in, and `up` is the file's x, y or z. Each is guessed if it is left out.
    """
    try:
        _check_options(spacing, vertices, units, up)
        soup = read_soup(Path(path))
        sheet = repaired(soup.points, soup.faces)
        weft = _weft(soup, sheet)

        turn = turn_upright(sheet.points, up, sheet.notes)
        points = (sheet.points - sheet.points.mean(axis=0)) @ turn.T
        sheet.points = points * scale_to_metres(np.ptp(points, axis=0).max(), units, sheet.notes)
        if vertices is not None:
            spacing = np.ptp(sheet.points, axis=0).max() / (vertices - 1)
        return _remeshed(sheet, weft @ turn.T, float(spacing or 0)), sheet.notes
    except BadInput as error:
        raise type(error)(f"{path}: {error}") from None


def _check_options(spacing: float | None, vertices: int | None, units: str | None, up: str | None) -> None:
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


def _remeshed(sheet: Sheet, weft: Floats, spacing: float) -> ClothMesh:
    area = sheet.areas.sum()
    if not _FEWEST_CELLS * spacing**2 <= area * (1 + 1e-9) <= MOST_VERTICES * spacing**2:
        raise BadInput(
            f"a spacing of {spacing:.3g} m does not suit its area of {area:.3g} m². Check `units`, or use a "
            f"spacing between {np.sqrt(area / MOST_VERTICES):.2g} and {np.sqrt(area / _FEWEST_CELLS):.2g} m."
        )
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
