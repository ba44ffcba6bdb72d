"""The room round the table, when a look's background is not a plain colour.

It is a box that is seen only from inside, so a camera beyond a wall looks through it.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldline.datasets.labels import Label
from foldline.sim1.render.look import Look, Stream
from foldline.sim1.render.look_settings import Surface
from foldline.sim1.render.palettes import choose, draw_colour
from foldline.sim1.render.primitives import primitive_mesh
from foldline.sim1.render.scene import Part, Scene
from foldline.sim1.render.surfaces import TABLE_TEXTURE, surface_texture
from foldline.sim1.render.textures import Extent, Image, photo_repeat, photo_texture
from foldline.sim1.render.walls import wall_texture

FLOOR = -0.75
"""m, the floor's z."""
CLEAR_FLOOR = 1.3
"""m from the table's edges to the walls."""

_HEIGHT = 2.5  # m
_FLOOR_TILE = 1.4  # m
_FLOORS: tuple[Surface, ...] = ("planks", "tiles", "stone")
_FLOOR_TEXTURE, _CEILING_TEXTURE, _WALL_TEXTURE = range(TABLE_TEXTURE + 1, TABLE_TEXTURE + 4)
_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])


@dataclass(frozen=True, kw_only=True, eq=False)
class Panel:
    """A wall, the floor or the ceiling."""

    corners: NDArray[np.float64]
    """[4, 3] m, anticlockwise seen from inside."""
    tiles: NDArray[np.float64]
    """[4, 2] each corner's place in the texture, which repeats every 1."""
    texture: int


def room_panels(scene: Scene) -> list[Panel]:
    """The room's six sides, or none."""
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
    return look.background != "plain" or look.background_photo is not None


def _plan(scene: Scene) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """[2] m each: the floor's lowest corner, and its size."""
    low, high = np.reshape(scene.table, (2, 2)).T
    return low - CLEAR_FLOOR, high - low + 2 * CLEAR_FLOOR
