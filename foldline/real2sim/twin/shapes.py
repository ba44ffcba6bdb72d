"""From the object's region of the table to its shape: a rectangle, a rope's curve, or any outline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from scipy.interpolate import make_interp_spline
from scipy.optimize import minimize
from scipy.special import expit

from foldline.errors import BadInput
from foldline.real2sim.twin.clips import Picture
from foldline.real2sim.twin.mosaic import Grid, Mosaic
from foldline.real2sim.twin.pictures import sample
from foldline.real2sim.twin.segmentation import Region
from foldline.sim1.arrays import Floats
from foldline.sim1.objects.material import Fabric, RopeMaterial
from foldline.sim1.objects.mesh import ClothMesh
from foldline.sim1.tabletop import MeshRecord, Tabletop

ONE_ROPE = 0.05
"""The share by which one rope's fitted length differs between episodes."""

_RECTANGULAR = 0.88  # The overlap with its best rectangle from which a cloth is a towel. A T-shirt has 0.82.
_WAVES = 10
_SIZE_ERROR = 0.01  # m by which one cloth's size differs between episodes
_FEWEST_ALIKE, _UNLIKE = 3, 0.15  # Towels, and the share by which the size of another one differs
_TAPE_ERROR = 0.0005  # m. Each edge is seen at many points, and a measurement must outweigh them.
_CELLS_A_SAMPLE = 8  # Cells whose evidence amounts to one independent look
_FINE_CELL, _REACH = 0.001, 0.03  # m, and the m to each side of a rope that are looked at
_THINNEST = 0.002  # m
_STATIONS = 128  # Along a rope, at which it is looked at


@dataclass(frozen=True, kw_only=True, eq=False)
class Rectangle:
    """On the table."""

    values: Floats
    """x and y of its middle, its yaw in rad, its width and its length."""
    measured: tuple[bool, bool] = (True, True)
    """Whether both edges were seen, across its width and along its length."""
    overlap: float = 1.0
    """With the region, where that was seen."""

    def local(self, points: Floats) -> Floats:
        """[..., 2] table points, from its middle and along its sides."""
        plan = (points[..., 0] + 1j * points[..., 1] - complex(*self.values[:2])) * np.exp(
            -1j * self.values[2]
        )
        return np.stack([plan.real, plan.imag], axis=-1)

    def depth(self, points: Floats) -> Floats:
        """[...] m inside its edge."""
        return np.asarray((self.values[3:] / 2 - np.abs(self.local(points))).min(axis=-1))

    def squared_up(self, yaw: float = 0.0) -> "Rectangle":
        """The same, with its yaw within 45 degrees of that one."""
        quarters = round((self.values[2] - yaw) / (np.pi / 2))
        order = slice(None, None, -1 if quarters % 2 else 1)
        values = np.array([*self.values[:2], self.values[2] - quarters * np.pi / 2, *self.values[3:][order]])
        across, along = self.measured
        return replace(self, values=values, measured=(along, across) if quarters % 2 else (across, along))


@dataclass(frozen=True, kw_only=True)
class KnownSize:
    """What is known of a towel's width and length, in m, before an episode is looked at."""

    shared: tuple[float, float] | None = None
    """As most episodes show them."""
    measured: tuple[float | None, float | None] = (None, None)
    """By the user."""

    def expected(self, rectangle: Rectangle) -> tuple[Floats, Floats]:
        """[2] its sides, and [2] their standard deviations. These are infinite if it is another towel."""
        own, given = rectangle.values[3:], np.array(self.measured, float)
        sides = np.where(np.isnan(given), self.shared or np.nan, given)
        unlike = (np.abs(own / sides - 1) > _UNLIKE) & rectangle.measured
        unknown = np.isnan(sides) | unlike.any()
        deviations = np.where(np.isnan(given), _SIZE_ERROR / 2, _TAPE_ERROR)
        return np.where(unknown, own, sides), np.where(unknown, np.inf, deviations)

    def imposed(self, rectangle: Rectangle, touched: Floats) -> Rectangle:
        """With the measured sides. The hands, at `touched` [N, 2], keep their place on it."""
        sides, deviations = self.expected(rectangle)
        sides = np.where(deviations == _TAPE_ERROR, sides, rectangle.values[3:])
        shift = rectangle.local(touched).mean(axis=0) * (1 - sides / rectangle.values[3:])
        middle = complex(*rectangle.values[:2]) + complex(*shift) * np.exp(1j * rectangle.values[2])
        return replace(rectangle, values=np.array([middle.real, middle.imag, rectangle.values[2], *sides]))


def fit_rectangle(region: Region, touched: Floats, size: Floats | None = None) -> Rectangle:
    """The one that takes in most evidence. An unseen edge is put by `size` [2], if that is given."""
    grid = region.grid
    middle, sides, angle = cv2.minAreaRect(cv2.findNonZero(region.mask.astype(np.uint8)))
    start = Rectangle(
        values=np.array([*grid.places(middle), np.radians(angle), *np.multiply(sides, grid.cell)])
    )
    start = start.squared_up()
    near = region.known & (start.depth(grid.points) > -0.06)
    points = grid.points[near]
    # Inside the region's outline, a print's pale ground says nothing against it.
    evidence = (0.5 * region.evidence.clip(-2, 2) + np.where(region.mask, 0.5, -0.5))[near] / _CELLS_A_SAMPLE
    wanted = np.full(2, np.nan) if size is None else size

    def cost(values: Floats) -> float:
        rectangle = Rectangle(values=values * (1, 1, 5, 1, 1))
        outside = np.minimum(rectangle.depth(touched), 0) / 0.01
        unlike = np.nan_to_num((rectangle.values[3:] - wanted) / _SIZE_ERROR)
        priors = np.log1p(outside**2).sum() + 2 * np.log1p(unlike**2).sum() + 5 * rectangle.values[3:].sum()
        return float(priors - evidence @ expit(rectangle.depth(points) / (0.4 * grid.cell)))

    values = start.values / (1, 1, 5, 1, 1)
    for step in (0.03, 0.01):
        simplex = np.vstack([values, values + step * np.eye(5)])
        options = {"initial_simplex": simplex, "xatol": 3e-4, "fatol": 0.02}
        values = minimize(cost, values, method="Nelder-Mead", options=options).x
    found = Rectangle(values=values * (1, 1, 5, 1, 1)).squared_up()
    local, inside = found.local(grid.points), found.depth(grid.points) > 0
    measured = []
    for axis in (0, 1):
        beside = np.abs(local[..., 1 - axis]) < found.values[4 - axis] / 2
        strips = (
            beside & (np.abs(sign * local[..., axis] - found.values[3 + axis] / 2 - 0.015) < 0.01)
            for sign in (-1, 1)
        )
        measured.append(all(strip.any() and region.known[strip].mean() > 0.12 for strip in strips))
    overlap = (inside & region.mask)[region.known].sum() / max((inside | region.mask)[region.known].sum(), 1)
    return replace(found, measured=(measured[0], measured[1]), overlap=float(overlap))


def is_towel(rectangle: Rectangle) -> bool:
    """Whether the rectangle describes the cloth."""
    return rectangle.overlap >= _RECTANGULAR


def towel_on(rectangle: Rectangle, usual: Tabletop) -> Tabletop:
    """Of `usual`'s material, if that is a fabric."""
    x, y, yaw, width, length = rectangle.squared_up().values.tolist()
    fabric = isinstance(usual.material, Fabric)
    return Tabletop(
        x=round(x, 4),
        y=round(y, 4),
        yaw_deg=round(np.degrees(yaw), 2),
        width=round(width, 4),
        length=round(length, 4),
        material=usual.material if fabric else Fabric(),
        vertices=usual.vertices if fabric else Tabletop.model_fields["vertices"].default,
        props=usual.props,
    )


def panel_on(region: Region, rectangle: Rectangle, usual: Tabletop) -> Tabletop:
    """One layer with the region's outline. A garment's second layer cannot be seen."""
    from foldline.sim1.objects.remeshing.isotropic import remesh  # It takes a second to import.
    from foldline.sim1.objects.triangles import triangulate

    spacing = rectangle.values[3:].max() / (towel_on(rectangle, usual).vertices - 1)
    # Detail that is finer than the mesh would leave slivers, and they would set the solver's time step.
    smooth = cv2.GaussianBlur(region.mask.astype(np.float32), (0, 0), 0.7 * spacing / region.grid.cell) > 0.5
    if not smooth.any():
        return towel_on(rectangle, usual)
    contours = cv2.findContours(smooth.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    outline = rectangle.local(
        region.grid.places(
            cv2.approxPolyDP(max(contours, key=len), 0.5 * spacing / region.grid.cell, True)[:, 0]
        )
    )
    if cv2.contourArea(outline.astype(np.float32), oriented=True) < 0:
        outline = outline[::-1]
    low, size = outline.min(axis=0), np.ptp(outline, axis=0)
    middle = complex(*(low + size / 2)) * np.exp(1j * rectangle.values[2]) + complex(*rectangle.values[:2])
    towel = towel_on(
        Rectangle(values=np.array([middle.real, middle.imag, rectangle.values[2], *size])), usual
    )
    points = np.pad(outline - low, ((0, 0), (0, 1)))
    try:
        panel = remesh(points, triangulate(points, np.array([len(points)])), spacing)[0]
    except BadInput:  # An outline too ragged to mesh is no better known than its rectangle.
        return towel_on(rectangle, usual)
    mesh = ClothMesh(rest=panel.points[:, :2], faces=panel.faces.astype(np.int32))
    if mesh.altitudes.min() < 0.25 * spacing:
        return towel_on(rectangle, usual)
    return towel.model_copy(update={"own_mesh": MeshRecord.of(mesh)})


def rope_on(region: Region, usual: Tabletop, diameter: float | None = None) -> Tabletop:
    """Along the middle of the region, from one far end to the other. It is as thick, unless told."""
    from scipy.sparse.csgraph import dijkstra
    from scipy.spatial import KDTree

    points = region.grid.points[region.mask, :2]
    tree = KDTree(points)
    graph = tree.sparse_distance_matrix(tree, 2.3 * region.grid.cell).tocsr()
    along = dijkstra(graph, indices=int(dijkstra(graph, indices=0).argmax()))
    bins = (along / (3 * region.grid.cell)).astype(int)
    line = (np.bincount(bins, points[:, 0]) + 1j * np.bincount(bins, points[:, 1])) / np.bincount(bins)
    line = np.array([2 * line[0] - line[1], *line, 2 * line[-1] - line[-2]])
    line[[0, -1]] = (line[[0, -1]] + 2 * line[[1, -2]]) / 3  # The end bins' middles are short of the ends.
    line = line if line[-1].real >= line[0].real else line[::-1]
    steps = np.diff(line)
    length = float(np.abs(steps).sum())
    shares, headings = (np.cumsum(np.abs(steps)) - np.abs(steps) / 2) / length, np.unwrap(np.angle(steps))
    waves = np.linalg.lstsq(
        np.cos(np.pi * np.outer(shares, range(min(_WAVES, len(steps) // 2) + 1))), headings
    )[0]
    rope = usual.material if isinstance(usual.material, RopeMaterial) else RopeMaterial()
    diameter = round(diameter or len(points) * region.grid.cell**2 / length, 4)
    middle = (line[0] + line[-1]) / 2
    return Tabletop(
        shape="rope",
        width=round(length, 4),
        x=round(middle.real, 4),
        y=round(middle.imag, 4),
        yaw_deg=round(np.degrees(np.angle(np.exp(1j * waves[0]))), 2),
        waves=tuple(waves[1:].round(4).tolist()),
        material=rope.model_copy(update={"diameter": diameter}),
        vertices=usual.vertices if rope is usual.material else 41,
        props=usual.props,
    )


def grid_round(line: Floats) -> Grid:
    """It holds a rope's middle `line` [N, 3], and is fine enough to give its thickness and colour."""
    low, high = line[:, :2].min(axis=0) - _REACH, line[:, :2].max(axis=0) + _REACH
    columns, rows = np.ceil((high - low) / _FINE_CELL).astype(int).tolist()
    return Grid(centre=(low + high) / 2, size=_FINE_CELL * np.array([columns, rows]), shape=(rows, columns))


def cross_section(mosaics: Sequence[Mosaic], grid: Grid, line: Floats) -> tuple[float, Picture] | None:
    """Its diameter in m, and its colours [N, 3] along `line`. None if it is seen nowhere.

    The diameter is the width at which it differs from the table by half as much as its middle does, where it
    is seen best.
    """
    line = make_interp_spline(np.linspace(0, 1, len(line)), line, 1)(np.linspace(0, 1, _STATIONS))
    along = np.gradient(line[:, :2], axis=0)
    across = along[:, ::-1] * (-1, 1) / np.linalg.norm(along, axis=1, keepdims=True)
    steps = np.arange(-_REACH, _REACH, _FINE_CELL)
    cells = grid.cells(line[:, None, :2] + steps[:, None] * across[:, None])
    quality = np.array([sample(each.quality, cells).min(axis=1) for each in mosaics])
    if not quality.any():
        return None
    profiles = np.array([sample(each.picture, cells) for each in mosaics])
    apart = np.linalg.norm(profiles - np.median(profiles, axis=2, keepdims=True), axis=3)
    # A band of the table's own colour shows no ridge, but its neighbours do.
    ridges = ndimage.gaussian_filter1d(apart, _STATIONS / 64, axis=1) * np.exp(-((2 * steps / _REACH) ** 2))
    peaks, best = ridges.argmax(axis=2), quality >= np.quantile(quality[quality > 0], 0.7)
    widths = []
    for own, peak in zip(apart[best], peaks[best], strict=True):
        runs = np.cumsum(own <= own[peak] / 2)
        within = (runs == runs[peak]) & (own > own[peak] / 2)
        widths.append(within.sum() * _FINE_CELL)
    colours = np.take_along_axis(profiles, peaks[..., None, None], 2)[:, :, 0]
    contrasts = np.take_along_axis(apart, peaks[..., None], 2)[..., 0] * (quality > 0)
    return max(float(np.median(widths)), _THINNEST), _merged(colours, contrasts, quality)


def _merged(colours: np.ndarray, contrasts: np.ndarray, quality: np.ndarray) -> Picture:
    """[N, 3] a rope's colours, from each view's [views, N, 3].

    A close view can lose a stretch of it, where its frames disagree. Another view then shows that better.
    """
    merits = quality * (1 + contrasts) ** 4
    shown, main = (
        contrasts > 0.7 * np.quantile(contrasts, 0.9, axis=1, keepdims=True),
        merits.sum(axis=1).argmax(),
    )
    for own, both in zip(colours, shown & shown[main], strict=True):
        if both.any():  # A far view has some of the table's colour in it.
            own += np.median(colours[main, both] - own[both], axis=0)
    nearest = ndimage.distance_transform_edt(~quality.any(axis=0), return_indices=True)[1][0]
    return np.asarray(colours[merits.argmax(axis=0)[nearest], nearest].clip(0, 255), np.uint8)


def common_length(lengths: Sequence[float]) -> float | None:
    """m, if these are one rope's. An end is more often hidden than overrun, so it is among the longer."""
    alike = np.abs(np.divide(lengths, np.median(lengths)) - 1) < ONE_ROPE
    enough = alike.sum() >= max(_FEWEST_ALIKE, 0.75 * len(lengths))
    return round(float(np.quantile(np.array(lengths)[alike], 0.75)), 4) if enough else None


def is_another(tabletop: Tabletop, size: ArrayLike | None) -> bool:
    """Whether it is unlike the towel of this [2] `size` that most episodes have, whichever way it lies."""
    if size is None:
        return False
    sides = np.sort(tabletop.size) / np.sort(size)
    return tabletop.shape == "rope" or bool(np.abs(sides - 1).max() > _UNLIKE)


def common_size(rectangles: Sequence[Rectangle]) -> Floats | None:
    """[2] m, if these are one towel. A side that none of them shows whole is the longest that any shows."""
    towels = [rectangle for rectangle in rectangles if is_towel(rectangle)]
    if len(towels) < max(_FEWEST_ALIKE, len(rectangles) / 2):
        return None
    sizes, measured = np.array([t.values[3:] for t in towels]), np.array([t.measured for t in towels])
    size = np.array(
        [
            np.median(own[seen]) if seen.any() else own.max()
            for own, seen in zip(sizes.T, measured.T, strict=True)
        ]
    )
    unlike = (np.abs(sizes / size - 1) > _UNLIKE) & measured
    return size if unlike.any(axis=1).mean() <= 0.4 else None
