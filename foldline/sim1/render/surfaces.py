"""Table tops: a photo, or a tile that is drawn to join up with itself."""

import numpy as np

from foldline.sim1.render.look import Look, Stream
from foldline.sim1.render.look_settings import Surface
from foldline.sim1.render.palettes import Colour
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

TABLE_TEXTURE = 1
"""Its number. The cloth's is 0, and the room's follow."""

_TILE = 0.7  # m after which a drawn table repeats
_WOOD_TINT = 0.85, 1.1, 1.4  # Late wood is redder as well as darker.

Bounds = tuple[float, float, float, float]


def table_tile(look: Look, table: Bounds) -> Extent:
    """m along x and y after which the texture of a table with these bounds repeats."""
    whole = table[1] - table[0], table[3] - table[2]
    return photo_repeat(look.table_photo, whole) if look.table_photo else (_TILE, _TILE)


def table_texture(look: Look, table: Bounds = (0, _TILE, 0, _TILE)) -> Image:
    """[SIZE, SIZE, 3] sRGB, over `table_tile`."""
    if look.table_photo:
        return photo_texture(look.table_photo, table_tile(look, table))
    return surface_texture(look.table, look.table_colour, look.random_numbers(Stream.TABLE))


def surface_texture(surface: Surface, colour: Colour, rng: np.random.Generator) -> Image:
    """[SIZE, SIZE, 3] sRGB. Grain runs along x."""
    x, y = centres((1, 1))
    match surface:
        case "wood":
            return tinted(colour, _grain(rng), _WOOD_TINT)
        case "planks":
            boards = [np.roll(board, rng.integers(SIZE), axis=1) for board in np.split(_grain(rng), 8)]
            shades = np.repeat(0.07 * rng.standard_normal(8, np.float32), SIZE // 8)[:, None]
            return tinted(colour, np.vstack(boards) + shades - 0.45 * _lines(y, 8, 1.2), _WOOD_TINT)
        case "laminate":
            tone = 0.008 * noise(rng, 256, 256) + 0.008 * noise(rng, 5, 5)
        case "stone":
            tone = 0.05 * noise(rng, 256, 256) + 0.025 * noise(rng, 48, 48) + 0.025 * noise(rng, 8, 8)
        case "marble":
            flow = (
                2 * x + y + 0.22 * noise(rng, 4, 4) + 0.06 * noise(rng, 14, 14) + 0.015 * noise(rng, 60, 60)
            )
            veins = np.exp(-to_line(flow, 0.5) / 0.02) * np.clip(0.6 + 0.5 * noise(rng, 5, 5), 0, 1)
            tone = 0.015 * noise(rng, 12, 12) - 0.4 * veins
        case "tiles":
            shades = np.kron(0.03 * rng.standard_normal((4, 4)), np.ones((SIZE // 4, SIZE // 4)))
            tone = shades + 0.012 * noise(rng, 40, 40) - 0.4 * np.maximum(_lines(x, 4, 2), _lines(y, 4, 2))
        case "mat":  # A cutting mat, ruled every 10 and 50 mm
            fine, bold = (np.maximum(_lines(x, count, 1), _lines(y, count, 1)) for count in (70, 14))
            return tinted(colour, 0.015 * noise(rng, 30, 30)) + np.maximum(0.1 * fine, 0.45 * bold)[..., None]
        case "steel":
            tone = 0.03 * noise(rng, SIZE, 6) + 0.015 * noise(rng, 128, 24) + 0.035 * noise(rng, 2, 5)
    return tinted(colour, tone)


def _grain(rng: np.random.Generator) -> Image:
    y = np.arange(SIZE, dtype=np.float32)[:, None] / SIZE
    rings = (36 * y + 0.8 * noise(rng, 10, 3) + 0.06 * noise(rng, 64, 12)) % 1
    return -1.1 * (rings**4 * (1 - rings) - 1 / 30) + 0.02 * noise(rng, 256, 12) + 0.03 * noise(rng, 14, 2)


def _lines(shares: Image, count: int, texels: float) -> Image:
    """How much of each texel is covered by `count` evenly spaced lines, each `texels` wide."""
    return np.clip(texels / 2 + 0.5 - SIZE * to_line(shares, 1 / count), 0, 1)
