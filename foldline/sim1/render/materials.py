"""The textures of the cloth and of the table: photos, or patterns that are drawn."""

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
    paint,
    photo_repeat,
    photo_texture,
    tinted,
    to_line,
)

_HEM, _BORDER = 0.008, 0.02  # m


TABLE_TEXTURE = 1
"""Its number. The cloth's is 0, and the room's follow."""

_TILE = 0.7  # m after which a drawn table repeats
_WOOD_TINT = 0.85, 1.1, 1.4  # Late wood is redder as well as darker.

Bounds = tuple[float, float, float, float]


def fabric_texture(look: Look, extent: Extent) -> Image:
    """Over a cloth that measures `extent` m along u (columns) and v (rows)."""
    if look.fabric_photo:  # It has a weave of its own, and an edge if it is of the whole cloth.
        return photo_texture(look.fabric_photo, extent)
    rng, (u, v) = look.random_numbers(Stream.FABRIC), centres(extent)
    texel = float(max(extent)) / SIZE
    image = np.tile(np.array(look.fabric_colour, np.float32), (SIZE, SIZE, 1))
    for ink, colour in zip(_pattern(look, u, v, extent, rng), look.pattern_colours, strict=False):
        paint(image, np.clip(ink / texel + 0.5, 0, 1) * (0.55 if look.fabric == "checks" else 1), colour)

    from_end = np.minimum(v, v[::-1])
    from_edge = np.minimum(np.minimum(u, u[:, ::-1]), from_end)
    if look.fabric_edge == "border":
        paint(image, np.clip((_BORDER - from_edge) / texel + 0.5, 0, 1), look.pattern_colours[1])
    elif look.fabric_edge == "bands":
        bands = np.maximum(0.008 - np.abs(from_end - 0.032), 0.002 - np.abs(from_end - 0.048))
        paint(image, np.clip(bands / texel + 0.5, 0, 1), look.pattern_colours[1])
    hem = 0.0 if look.fabric_edge == "none" else _hem(from_edge)
    return image * (1 + _weave(look, u, v, rng) - hem).astype(np.float32)[..., None]


def back_texture(look: Look, extent: Extent) -> Image:
    """Likewise for its back. A plain one has the front's weave and edge."""
    if look.back_photo:
        return photo_texture(look.back_photo, extent)
    plain = {"fabric": "plain", "fabric_colour": look.back_colour or look.fabric_colour, "fabric_photo": None}
    return fabric_texture(look.model_copy(update=plain), extent)


def _hem(from_edge: Image) -> Image:
    seam = np.clip(1 - np.abs(from_edge - _HEM) / 0.0012, 0, 1)
    return 0.16 * seam + 0.05 * (from_edge < _HEM) + 0.2 * np.clip(1 - from_edge / 0.002, 0, 1)


def _weave(look: Look, u: Image, v: Image, rng: np.random.Generator) -> Image:
    """[SIZE, SIZE] the share by which each texel is lighter."""
    threads = 0.014 * (noise(rng, SIZE, 96) + noise(rng, 96, SIZE)) + 0.008 * noise(rng, 24, 24)
    finest = 4 * float(max(u[0, 1] - u[0, 0], v[1, 0] - v[0, 0]))  # Anything finer would alias.

    def ridges(x: Image, period: float) -> Image:
        return np.cos(2 * np.pi * x / max(period, finest))

    match look.weave:
        case "canvas":
            return 2.5 * threads + 0.09 * ridges(u, 0.004) * ridges(v, 0.004)
        case "twill":
            return 1.5 * threads + 0.08 * ridges(u + v, 0.005)
        case "terry":
            return 0.075 * noise(rng, 200, 200) + 0.03 * noise(rng, 70, 70) + 0.02 * noise(rng, 14, 14)
        case "waffle":
            return threads + 0.12 * (np.maximum(ridges(u, 0.011), ridges(v, 0.011)) - 0.4)
    return threads


def _pattern(look: Look, u: Image, v: Image, extent: Extent, rng: np.random.Generator) -> list[Image]:
    """For each ink, how far (m) every texel lies inside what it covers."""
    period = look.pattern_size
    across, along = u - float(extent[0]) / 2, v - float(extent[1]) / 2
    if rng.random() < 0.5:
        across, along = along, across

    def off(x: Image, phase: float = 0) -> Image:
        return to_line(x, period, phase)

    match look.fabric:
        case "stripes":
            return [period * rng.uniform(0.12, 0.25) - off(across), period * 0.04 - off(across, 0.5)]
        case "checks":
            return [period / 4 - off(across), period / 4 - off(along)]
        case "dots":
            radius = period * rng.uniform(0.14, 0.22)
            return [radius - np.hypot(off(across, phase), off(along, phase)) for phase in (0, 0.5)]
        case "print":
            return _flowers(across, along, 2 * period, rng)
    return []


def _flowers(x: Image, y: Image, period: float, rng: np.random.Generator) -> list[Image]:
    """A half-drop repeat of bold flowers: petals in the first ink, outlines and spots in the second."""
    column = np.floor(x / period + 0.5)
    dx, dy = x - column * period, ((y / period + column / 2 + 0.5) % 1 - 0.5) * period
    radius, turn = np.hypot(dx, dy), np.arctan2(dy, dx) + column * rng.uniform(0, 6)
    petals = period * (0.27 + 0.09 * np.cos(int(rng.integers(4, 7)) * turn)) - radius
    spots = period * 0.06 - np.hypot(np.abs(dx) - period / 3, np.abs(dy) - period / 2)
    return [petals, np.maximum(np.maximum(period * 0.02 - np.abs(petals), period * 0.08 - radius), spots)]


def table_tile(look: Look, table: Bounds) -> Extent:
    """m along x and y after which the texture of a table with these bounds repeats."""
    whole = table[1] - table[0], table[3] - table[2]
    return photo_repeat(look.table_photo, whole) if look.table_photo else (_TILE, _TILE)


def table_texture(look: Look, table: Bounds = (0, _TILE, 0, _TILE)) -> Image:
    """Over `table_tile`."""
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
