"""The room round the table, when a look's background is not a plain colour.

It is a box, or a dome that shows a panorama. Either is seen only from inside, so a camera beyond a wall looks
through it.
"""

import itertools
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldline.datasets.episode import Label
from foldline.sim1.arrays import Floats
from foldline.sim1.render.look import Look, Stream
from foldline.sim1.render.look_settings import Background, Surface
from foldline.sim1.render.materials import TABLE_TEXTURE, surface_texture
from foldline.sim1.render.palettes import Colour, choose, draw_colour
from foldline.sim1.render.primitives import primitive_mesh
from foldline.sim1.render.scene import Part, Scene
from foldline.sim1.render.textures import (
    SIZE,
    Extent,
    Image,
    centres,
    noise,
    photo_repeat,
    photo_texture,
    tinted,
    to_line,
)

_BAY = 0.85  # m of wall to each piece of furniture
_WHITE = 0.9, 0.9, 0.88
_BRICK = 0.225, 0.075  # m


FLOOR = -0.75
"""m, the floor's z."""
CLEAR_FLOOR = 1.3
"""m from the table's edges to the walls."""

_HEIGHT = 2.5  # m
_FLOOR_TILE = 1.4  # m
_FLOORS: tuple[Surface, ...] = ("planks", "tiles", "stone")
_FLOOR_TEXTURE, _CEILING_TEXTURE, _WALL_TEXTURE = range(TABLE_TEXTURE + 1, TABLE_TEXTURE + 4)
_DOME = 48, 32  # Cells round it, and from its bottom to its top
_DOME_SUNK = 0.002  # m below the table top
_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


def wall_texture(kind: Background, colour: Colour, extent: Extent, rng: np.random.Generator) -> Image:
    """[SIZE, SIZE, 3] sRGB, over a whole wall of `extent` m."""
    x, z = centres(extent)
    if kind == "curtain":
        folds = 2 * np.pi * x / rng.uniform(0.12, 0.22) + 1.6 * noise(rng, 2, 16) + 0.25 * noise(rng, 5, 40)
        return tinted(colour, 0.3 * np.abs(np.sin(folds / 2)) - 0.2 + 0.04 * noise(rng, 2, 12))
    if kind == "bricks":
        course = np.floor(z / _BRICK[1]).astype(int)
        along = x + course % 2 * _BRICK[0] / 2
        shades = 0.07 * rng.standard_normal((64, 64))[course % 64, (along / _BRICK[0]).astype(int) % 64]
        joints = np.minimum(to_line(along, _BRICK[0]), to_line(z, _BRICK[1]))
        return tinted(
            colour, shades + 0.03 * noise(rng, 200, 200) - 0.35 * np.clip(1.5 - joints / 0.006, 0, 1)
        )

    wall = _Wall(tinted(colour, 0.012 * noise(rng, 6, 6) + 0.006 * noise(rng, 128, 128)), extent, rng)
    wall.block(0, extent[0], 0, 0.1, _WHITE)
    bays = max(int(extent[0] / _BAY), 1)
    for bay in range(bays):
        left, right = (np.array([bay, bay + 1]) + rng.uniform(0.03, 0.15, 2) * (1, -1)) * extent[0] / bays
        choose(rng, [wall.shelves, wall.shelves, wall.cabinet, wall.cabinet, wall.window, wall.door])(
            left, right
        )
    return wall.image


class _Wall:
    """Furniture, painted flat. Places are in m from the wall's left end and from the floor."""

    def __init__(self, image: Image, extent: Extent, rng: np.random.Generator) -> None:
        self.image, self._texels, self._rng = image, SIZE / np.array(extent), rng

    def block(self, left: float, right: float, bottom: float, top: float, colour: Colour) -> None:
        corners = np.clip(np.array([[left, bottom], [right, top]]) * self._texels, 0, SIZE).round()
        (first, low), (last, high) = corners.astype(int)
        self.image[max(low - 2, 0) : high, first : last + 1] *= 0.75  # A line of shadow sets it off.
        self.image[low:high, first:last] = colour

    def shelves(self, left: float, right: float) -> None:
        rng, wood = self._rng, self._muted()
        levels = np.arange(0.08, rng.uniform(1.1, 2.1), rng.uniform(0.3, 0.4))
        self.block(left, right, 0, levels[-1] + 0.03, wood)
        for bottom, top in zip(levels[:-1] + 0.03, levels[1:], strict=True):
            self.block(left + 0.03, right - 0.03, bottom, top, (wood[0] * 0.4, wood[1] * 0.4, wood[2] * 0.4))
            start = left + 0.04
            while (end := start + choose(rng, [0.03, 0.04, 0.05, 0.18])) < right - 0.03:
                if rng.random() < 0.75:
                    self.block(start, end, bottom, top - rng.uniform(0.03, 0.15), self._any())
                start = end

    def cabinet(self, left: float, right: float) -> None:
        rng, colour, middle = self._rng, self._muted(), (left + right) / 2
        levels = np.linspace(0.06, rng.uniform(0.6, 1.0), rng.integers(2, 6))
        for bottom, top in itertools.pairwise(levels):
            self.block(left, right, bottom, top, colour)
            self.block(middle - 0.07, middle + 0.07, top - 0.07, top - 0.05, (0.2, 0.2, 0.2))
        bottom = levels[-1] + rng.uniform(0.15, 0.35)  # Of a poster
        self.block(left + 0.05, right - 0.05, bottom, bottom + 0.6, choose(rng, [_WHITE, (0.1, 0.1, 0.12)]))
        for _ in range(4):
            across, up = np.sort(rng.uniform(left + 0.1, right - 0.1, 2)), np.sort(rng.uniform(0.05, 0.55, 2))
            self.block(across[0], across[1], bottom + up[0], bottom + up[1], self._any())

    def window(self, left: float, right: float) -> None:
        sill, middle = self._rng.uniform(0.8, 1.0), (left + right) / 2
        sky = draw_colour(self._rng, (), (0.53, 0.62), (0.05, 0.35), (1, 1.3))
        self.block(left, right, sill, 2.1, _WHITE)
        for start, end in ((left + 0.04, middle - 0.02), (middle + 0.02, right - 0.04)):
            self.block(start, end, sill + 0.05, 2.05, sky)
        for fin in np.arange(left + 0.05, right - 0.08, 0.05):  # Of a radiator
            self.block(fin, fin + 0.035, 0.18, sill - 0.15, _WHITE)

    def door(self, left: float, right: float) -> None:
        self.block(left, right, 0, 2.05, _WHITE)
        self.block(left + 0.05, right - 0.05, 0, 2.0, self._muted())
        self.block(left + 0.1, left + 0.22, 1.0, 1.025, (0.25, 0.25, 0.27))

    def _muted(self) -> Colour:
        return draw_colour(self._rng, (), (0.05, 0.13), (0, 0.5), (0.3, 0.9))

    def _any(self) -> Colour:
        return draw_colour(self._rng, (), (0, 1), (0.1, 0.8), (0.3, 0.9))


@dataclass(frozen=True, kw_only=True, eq=False)
class Panel:
    """A wall, the floor, the ceiling or the dome."""

    corners: NDArray[np.float64]
    """[N, 3] m."""
    tiles: NDArray[np.float64]
    """[N, 2] each corner's place in the texture, which repeats every 1."""
    texture: int
    faces: NDArray[np.intp] = field(default_factory=lambda: np.array([[0, 1, 2], [0, 2, 3]]))
    """Anticlockwise seen from inside."""
    shading: float = 0.4
    """How much its own direction counts in how it is lit. A panorama has its shading in it."""


def surround_directions(across: Floats, up: Floats) -> Floats:
    """[len(up), len(across), 3] what a panorama shows, at shares of its width and of its height.

    Its middle looks along +y, and `up` counts from the bottom.
    """
    azimuth, elevation = np.meshgrid(2 * np.pi * (across - 0.5), np.pi * (up - 0.5))
    return np.dstack(
        [np.sin(azimuth) * np.cos(elevation), np.cos(azimuth) * np.cos(elevation), np.sin(elevation)]
    )


def dome(centre: ArrayLike, radius: float) -> Floats:
    """[rows, columns, 3] m: where a panorama's evenly spaced nodes lie, from its bottom left corner.

    It stands on the table's plane, so that whatever is on that plane keeps its place as a camera moves.
    """
    ways = surround_directions(np.linspace(0, 1, _DOME[0] + 1), np.linspace(0, 1, _DOME[1] + 1))
    down = (np.asarray(centre)[2] + _DOME_SUNK) / np.maximum(-ways[..., 2:], 1e-9)
    return np.asarray(centre + ways * np.minimum(down, radius))


def _dome_panel(look: Look) -> Panel:
    nodes = dome(look.surround_centre, look.surround_radius)
    tiles = np.stack(np.meshgrid(*(np.linspace(0, 1, count + 1) for count in _DOME)), axis=-1)
    cells, above = np.arange(tiles[..., 0].size).reshape(nodes.shape[:2])[:-1, :-1].ravel(), nodes.shape[1]
    faces = (cells[:, None] + [0, 1, above + 1, 0, above + 1, above]).reshape(-1, 3)
    return Panel(
        corners=nodes.reshape(-1, 3),
        tiles=tiles.reshape(-1, 2),
        texture=_FLOOR_TEXTURE,
        faces=faces,
        shading=0,
    )


def room_panels(scene: Scene) -> list[Panel]:
    """The room's six sides, a dome, or nothing."""
    if scene.look.surround_photo:
        return [_dome_panel(scene.look)]
    if not _has_room(scene.look):
        return []
    low, size = _plan(scene)
    floor = np.column_stack([low + _SQUARE * size, np.full(4, FLOOR)])
    ceiling, tiles = floor + np.array([0, 0, _HEIGHT]), _SQUARE * size / _FLOOR_TILE
    panels = [
        Panel(corners=floor, tiles=tiles, texture=_FLOOR_TEXTURE),
        Panel(corners=ceiling[::-1], tiles=tiles[::-1] / 2, texture=_CEILING_TEXTURE),
    ]
    for right, left in itertools.pairwise([0, 1, 2, 3, 0]):
        wall = float(size[right % 2]), _HEIGHT
        repeat = photo_repeat(scene.look.background_photo, wall) if scene.look.background_photo else wall
        corners = np.array([floor[left], floor[right], ceiling[right], ceiling[left]])
        panels.append(
            Panel(corners=corners, tiles=_SQUARE * wall / repeat, texture=_WALL_TEXTURE + right % 2)
        )
    return panels


def room_textures(scene: Scene) -> list[Image]:
    """In the order of their numbers. Opposite walls share one."""
    look = scene.look
    if look.surround_photo:
        return [photo_texture(look.surround_photo, (1, 1))]
    if not _has_room(look):
        return []
    rng = look.random_numbers(Stream.ROOM)
    floor = choose(rng, _FLOORS)
    colour = draw_colour(rng, (), (0.05, 0.12), (0.3, 0.5) if floor == "planks" else (0, 0.15), (0.3, 0.65))
    textures = [surface_texture(floor, colour, rng), surface_texture("tiles", (1, 1, 1), rng)]
    walls: list[Extent] = [(float(length), _HEIGHT) for length in _plan(scene)[1]]
    if photo := look.background_photo:
        return textures + [photo_texture(photo, photo_repeat(photo, wall)) for wall in walls]
    return textures + [wall_texture(look.background, look.background_colour, wall, rng) for wall in walls]


def table_legs(scene: Scene) -> list[Part]:
    """They count as background, since a table has none without a room."""
    if not _has_room(scene.look):
        return []
    leg, faces = primitive_mesh("box", (0.02, 0.02, -FLOOR / 2 - 0.01))
    x_min, x_max, y_min, y_max = scene.table
    return [
        Part(
            vertices=leg + np.array([x, y, FLOOR / 2 - 0.01]),
            faces=faces,
            colour=(0.25, 0.25, 0.27),
            label=Label.BACKGROUND,
            link=0,
            fixed=True,
        )
        for x, y in itertools.product((x_min + 0.05, x_max - 0.05), (y_min + 0.05, y_max - 0.05))
    ]


def _has_room(look: Look) -> bool:
    return not look.surround_photo and (look.background != "plain" or look.background_photo is not None)


def _plan(scene: Scene) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """[2] m each: the floor's lowest corner, and its size."""
    low, high = np.reshape(scene.table, (2, 2)).T
    return low - CLEAR_FLOOR, high - low + 2 * CLEAR_FLOOR
