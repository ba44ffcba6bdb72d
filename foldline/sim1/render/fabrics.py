"""The cloth's textures: a pattern or a photo, a weave, and an edge."""

import numpy as np

from foldline.sim1.render.look import Look, Stream
from foldline.sim1.render.textures import SIZE, Extent, Image, centres, noise, paint, photo_texture, to_line

_HEM, _BORDER = 0.008, 0.02  # m


def fabric_texture(look: Look, extent: Extent) -> Image:
    """[SIZE, SIZE, 3] sRGB, over a cloth that measures `extent` m along u (columns) and v (rows)."""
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
    """Likewise for a plain back, which has the front's weave and edge."""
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
