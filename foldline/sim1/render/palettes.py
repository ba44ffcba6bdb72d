"""Colours and lists of choices: how a recipe writes them, and drawing from them."""

import colorsys
import re
from collections.abc import Sequence
from typing import Annotated, TypeVar

import numpy as np
from pydantic import AfterValidator

from foldline.settings import Several, draw

Colour = tuple[float, float, float]
"""sRGB, each from 0 to 1."""

T = TypeVar("T")


def _hex_colour(text: str) -> str:
    if not re.fullmatch(r"#[0-9a-fA-F]{6}", text):
        raise ValueError(f"'{text}' is not a colour: write six hex digits, such as '#c03020'")
    return text


HexColour = Annotated[str, AfterValidator(_hex_colour)]
Palette = Several[HexColour]
"""Hex colours to choose from. A single one fixes the colour."""


def choose(rng: np.random.Generator, choices: Sequence[T]) -> T:
    """One of `choices`. It takes one number from `rng`, however many there are."""
    return choices[int(rng.random() * len(choices))]


def rgb(text: str) -> Colour:
    """The colour that six hex digits after a # stand for."""
    red, green, blue = bytes.fromhex(text[1:])
    return red / 255, green / 255, blue / 255


def from_palette(rng: np.random.Generator, palette: Sequence[str]) -> Colour | None:
    """One of `palette`, or None if it is empty."""
    colours: list[Colour | None] = [rgb(text) for text in palette]
    return choose(rng, colours or [None])


def draw_colour(rng: np.random.Generator, palette: Sequence[str], *hsv: tuple[float, float]) -> Colour:
    """One of `palette` or, if that is empty, a colour within ranges of hue, saturation and value."""
    free = colorsys.hsv_to_rgb(*(draw(rng, bounds) for bounds in hsv))
    return from_palette(rng, palette) or free
