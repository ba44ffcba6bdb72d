"""Procedural fabrics and table tops, and their mip maps."""

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.sim1.render.look import Look
from foldline.sim1.render.palettes import Colour

LEVELS = 10
SIZE = 2 ** (LEVELS - 1)
"""Texels along each side of every texture."""
TABLE_TILE = 0.7
"""m after which the table's texture repeats."""

_HEM = 0.008  # m

Image = NDArray[np.floating]


def fabric_texture(look: Look, extent: tuple[float, float]) -> Image:
    """[SIZE, SIZE, 3] sRGB, over a cloth that measures `extent` m along u (columns) and v (rows)."""
    rng = np.random.default_rng([look.texture_seed, 0])
    centres = (np.arange(SIZE, dtype=np.float32) + 0.5) / SIZE
    u, v = centres[None, :] * float(extent[0]), centres[:, None] * float(extent[1])
    texel = float(max(extent)) / SIZE
    image = np.tile(np.array(look.fabric_colour, np.float32), (SIZE, SIZE, 1))
    for ink, colour in zip(_pattern(look, u, v, extent, rng), look.pattern_colours, strict=False):
        _paint(image, np.clip(ink / texel + 0.5, 0, 1) * (0.55 if look.fabric == "checks" else 1), colour)

    from_edge = np.minimum(np.minimum(u, u[:, ::-1]), np.minimum(v, v[::-1]))
    seam = np.clip(1 - np.abs(from_edge - _HEM) / 0.0012, 0, 1)
    hem = 0.16 * seam + 0.05 * (from_edge < _HEM) + 0.2 * np.clip(1 - from_edge / 0.002, 0, 1)
    weave = 0.014 * (_noise(rng, SIZE, 96) + _noise(rng, 96, SIZE)) + 0.008 * _noise(rng, 24, 24)
    return image * (1 + weave - hem).astype(np.float32)[..., None]


def _pattern(
    look: Look, u: Image, v: Image, extent: tuple[float, float], rng: np.random.Generator
) -> list[Image]:
    """For each ink, how far (m) every texel lies inside what it covers."""
    period = look.pattern_size
    across, along = u - float(extent[0]) / 2, v - float(extent[1]) / 2
    if rng.random() < 0.5:
        across, along = along, across

    def to_line(x: Image, phase: float = 0) -> Image:
        return np.abs((x / period + phase + 0.5) % 1 - 0.5) * period

    match look.fabric:
        case "stripes":
            return [period * rng.uniform(0.12, 0.25) - to_line(across), period * 0.04 - to_line(across, 0.5)]
        case "checks":
            return [period / 4 - to_line(across), period / 4 - to_line(along)]
        case "dots":
            radius = period * rng.uniform(0.14, 0.22)
            return [radius - np.hypot(to_line(across, phase), to_line(along, phase)) for phase in (0, 0.5)]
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


def table_texture(look: Look) -> Image:
    """[SIZE, SIZE, 3] sRGB, a tile of `TABLE_TILE` m that joins up with itself. Grain runs along x."""
    rng = np.random.default_rng([look.texture_seed, 1])
    match look.table:
        case "wood":
            y = np.arange(SIZE, dtype=np.float32)[:, None] / SIZE
            rings = (36 * y + 0.8 * _noise(rng, 10, 3) + 0.06 * _noise(rng, 64, 12)) % 1
            tone = (
                -1.1 * (rings**4 * (1 - rings) - 1 / 30)
                + 0.02 * _noise(rng, 256, 12)
                + 0.03 * _noise(rng, 14, 2)
            )
            tint = (0.85, 1.1, 1.4)  # Late wood is redder as well as darker.
        case "laminate":
            tone = 0.008 * _noise(rng, 256, 256) + 0.008 * _noise(rng, 5, 5)
            tint = (1, 1, 1)
        case "stone":
            tone = 0.05 * _noise(rng, 256, 256) + 0.025 * _noise(rng, 48, 48) + 0.025 * _noise(rng, 8, 8)
            tint = (1, 1, 1)
    return np.stack([c * (1 + t * tone) for c, t in zip(look.table_colour, tint, strict=True)], axis=-1)


def mip_map(image: Image) -> NDArray[np.uint32]:
    """[2 * SIZE * SIZE] texels with red in the low byte. The level that is n texels wide starts at n * n."""
    texels = np.zeros((2 * SIZE * SIZE, 4), np.uint8)
    level = cv2.cvtColor(cv2.convertScaleAbs(np.maximum(image, 0), alpha=255), cv2.COLOR_RGB2RGBA)
    for width in SIZE >> np.arange(LEVELS):
        level = cv2.resize(level, (width, width), interpolation=cv2.INTER_AREA)
        texels[width * width : 2 * width * width] = level.reshape(-1, 4)
    return texels.view("<u4")[:, 0]


def _paint(image: Image, cover: Image, colour: Colour) -> None:
    for channel, value in enumerate(colour):
        image[..., channel] += cover * (value - image[..., channel])


def _noise(rng: np.random.Generator, rows: int, columns: int) -> Image:
    """[SIZE, SIZE] of about unit variance, smooth between the nodes of a grid that wraps round."""
    nodes = rng.standard_normal((rows, columns), np.float32)
    x, y = (np.arange(SIZE, dtype=np.float32) * (count / SIZE) for count in (columns, rows))
    return _resample(_resample(nodes.T, y).T, x)


def _resample(nodes: Image, at: Image) -> Image:
    """Each row of `nodes` at the positions `at`, by a periodic B-spline scaled to keep the variance."""
    t, index = at % 1, at.astype(int)
    weights = 0.67 * (1 - t) ** 2, 0.67 + 1.34 * t * (1 - t), 0.67 * t**2
    return np.sum([w * nodes.take(index + k, axis=1, mode="wrap") for k, w in enumerate(weights)], axis=0)
