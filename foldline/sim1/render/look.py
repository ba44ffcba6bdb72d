"""The recipe's `[look]` section, and the one look that an attempt draws from it."""

import colorsys
import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field

from foldline.settings import Range, Settings, draw, within

Fabric = Literal["plain", "stripes", "checks", "dots", "print"]
Surface = Literal["wood", "laminate", "stone"]
Colour = tuple[float, float, float]
"""sRGB, each from 0 to 1."""

T = TypeVar("T")


def _hex_colour(text: str) -> str:
    if not re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        raise ValueError(f"'{text}' is not a colour: write six hex digits, such as '#c03020'")
    return text


def _listed(value: Any) -> Any:
    return (value,) if isinstance(value, str) else value


Palette = Annotated[tuple[Annotated[str, AfterValidator(_hex_colour)], ...], BeforeValidator(_listed)]
"""Hex colours to choose from. A single one fixes the colour."""


class LookSettings(Settings):
    """How the scene's appearance varies between attempts."""

    fabric: Annotated[tuple[Fabric, ...], BeforeValidator(_listed), Field(min_length=1)] = (
        "plain",
        "stripes",
        "checks",
        "dots",
        "print",
    )
    """Patterns to choose from."""
    fabric_colours: Palette = ()
    """The cloth's ground colour. Empty means any."""
    pattern_colours: Palette = ()
    """Each cloth takes two of these for its pattern. Empty means two that stand out from the ground."""
    pattern_size: Annotated[Range, within(0.005, 0.5, "m")] = (0.035, 0.07)
    """m from one stripe, check or dot to the next. A print's motifs are twice as far apart."""
    table: Annotated[tuple[Surface, ...], BeforeValidator(_listed), Field(min_length=1)] = (
        "wood",
        "laminate",
        "stone",
    )
    """Surfaces to choose from."""
    table_colours: Palette = ()
    """Empty means one that suits the surface."""
    background_colours: Palette = ()
    """The backdrop; the floor is a darker shade of it. Empty means a muted one."""
    arm_colours: Palette = ()
    """Empty keeps the rig's own."""
    finger_colours: Palette = ()
    """Empty keeps the rig's own."""
    light_azimuth_deg: Annotated[Range, within(-360, 360, "degrees")] = (-180, 180)
    """Where the light comes from, anticlockwise from the world's +x."""
    light_elevation_deg: Annotated[Range, within(20, 90, "degrees")] = (50, 75)
    """The light's height above the horizon."""
    light_strength: Annotated[Range, within(0, 2)] = (0.45, 0.7)
    """The light that casts shadows. Where it and `ambient` add up to 1, a surface shows its own colour."""
    ambient: Annotated[Range, within(0, 2)] = (0.35, 0.5)
    """The light that reaches into shadows."""
    light_warmth: Annotated[Range, within(-1, 1)] = (-0.3, 0.4)
    """From -1 (blue daylight) through 0 (white) to 1 (a filament lamp)."""


class Look(Settings):
    """One attempt's appearance, with the meanings of `LookSettings`. Its textures follow from it alone."""

    fabric: Fabric
    fabric_colour: Colour
    pattern_colours: tuple[Colour, Colour]
    pattern_size: float
    table: Surface
    table_colour: Colour
    background_colour: Colour
    arm_colour: Colour | None
    finger_colour: Colour | None
    light_azimuth_deg: float
    light_elevation_deg: float
    light_strength: float
    ambient: float
    light_warmth: float
    texture_seed: int

    @property
    def towards_light(self) -> tuple[float, float, float]:
        """The unit vector from the scene to the light, in the world frame."""
        azimuth, elevation = np.radians([self.light_azimuth_deg, self.light_elevation_deg])
        return np.cos(azimuth) * np.cos(elevation), np.sin(azimuth) * np.cos(elevation), np.sin(elevation)


_TABLE_HSV = {
    "wood": ((0.06, 0.1), (0.3, 0.55), (0.5, 0.85)),
    "laminate": ((0, 1), (0, 0.08), (0.55, 0.88)),
    "stone": ((0.05, 0.65), (0, 0.12), (0.3, 0.6)),
}


def draw_look(settings: LookSettings, rng: np.random.Generator) -> Look:
    """Draw one look. It always takes as many numbers from `rng`, so fixing one setting moves no other."""
    table = _choose(rng, settings.table)
    ground = _colour(rng, settings.fabric_colours, (0, 1), (0.1, 0.8), (0.45, 0.95))
    is_pale = np.dot(ground, (0.3, 0.59, 0.11)) > 0.55
    ink = ((0, 1), (0.5, 0.9), (0.25, 0.55)) if is_pale else ((0, 1), (0, 0.3), (0.85, 0.97))
    first = _colour(rng, settings.pattern_colours, *ink)
    others = [text for text in settings.pattern_colours if _rgb(text) != first] or settings.pattern_colours
    return Look(
        fabric=_choose(rng, settings.fabric),
        fabric_colour=ground,
        pattern_colours=(first, _colour(rng, others, *ink)),
        pattern_size=draw(rng, settings.pattern_size),
        table=table,
        table_colour=_colour(rng, settings.table_colours, *_TABLE_HSV[table]),
        background_colour=_colour(rng, settings.background_colours, (0, 1), (0, 0.15), (0.45, 0.85)),
        arm_colour=_from_palette(rng, settings.arm_colours),
        finger_colour=_from_palette(rng, settings.finger_colours),
        light_azimuth_deg=draw(rng, settings.light_azimuth_deg),
        light_elevation_deg=draw(rng, settings.light_elevation_deg),
        light_strength=draw(rng, settings.light_strength),
        ambient=draw(rng, settings.ambient),
        light_warmth=draw(rng, settings.light_warmth),
        texture_seed=int(rng.random() * 2**31),
    )


def _choose(rng: np.random.Generator, choices: Sequence[T]) -> T:
    return choices[int(rng.random() * len(choices))]


def _rgb(text: str) -> Colour:
    red, green, blue = bytes.fromhex(text[1:])
    return red / 255, green / 255, blue / 255


def _from_palette(rng: np.random.Generator, palette: Sequence[str]) -> Colour | None:
    colours: list[Colour | None] = [_rgb(text) for text in palette]
    return _choose(rng, colours or [None])


def _colour(rng: np.random.Generator, palette: Sequence[str], *hsv: tuple[float, float]) -> Colour:
    """One of `palette` or, if that is empty, a colour within ranges of hue, saturation and value."""
    free = colorsys.hsv_to_rgb(*(draw(rng, bounds) for bounds in hsv))
    return _from_palette(rng, palette) or free
