"""The light of a look: its lamps, and what the ceiling, the walls and the table send back."""

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.sim1.arrays import Floats
from foldline.sim1.render.look import Look, direction
from foldline.sim1.render.room import surround_directions

_AXES = np.repeat(np.eye(3), 2, axis=0) * np.tile([1, -1], 3)[:, None]
_CEILING_SINE = (
    0.55  # Above this, light comes from lamps and windows, which no photo of the room does justice.
)
_WHITEST = 0.35  # Of the light that a surface sends back, the share that has met others on the way


def lamps(look: Look) -> Floats:
    """[5, 3] the way to the light, its colour and the backdrop's, and the fill's way and colour."""
    direct, ambient = _strengths(look)
    towards_fill = direction(look.fill.azimuth_deg, look.fill.elevation_deg) if look.fill else (0, 0, 1)
    fill = look.fill.strength * np.square(look.fill.colour) if look.fill else np.zeros(3)
    backdrop = look.background_colour * np.sqrt(ambient + 0.8 * direct + 0.3 * fill)
    return np.array([look.towards_light, direct, backdrop, towards_fill, fill])


def ambient_cube(look: Look, table_colour: NDArray[np.floating]) -> Floats:
    """[6, 3] the environment's light on surfaces that face +x, -x, +y, -y, +z and -z.

    The one that faces up gets `look.ambient`. `table_colour` is sRGB, from 0 to 1.
    """
    direct, ambient = _strengths(look)
    ways = surround_directions(np.linspace(0, 1, 33)[1::2], np.linspace(0, 1, 17)[1::2]).reshape(-1, 3)
    walls = np.broadcast_to(look.background_colour, ways.shape)
    if look.surround_photo:
        walls = cv2.resize(look.surround_photo.pixels()[::-1], (16, 8), interpolation=cv2.INTER_AREA) / 255
    colours = np.where(ways[:, 2:] < 0, table_colour, walls.reshape(-1, 3)) ** 2
    colours += _WHITEST * (0.45 - colours)
    # A photo has its light in it, and is shown as it is on a level surface. Drawn walls are lit from the
    # side.
    sides = 1 if look.surround_photo else 0.5
    lit = colours * (ambient + direct * look.towards_light[2] * np.where(ways[:, 2:] < 0, 1, sides))
    weights = (_AXES @ ways.T).clip(0) * np.hypot(ways[:, 0], ways[:, 1])
    weights /= weights.sum(axis=1, keepdims=True)
    ceiling = ways[:, 2] > _CEILING_SINE
    bounced, overhead = weights[:, ~ceiling] @ lit[~ceiling], weights[:, ceiling].sum(axis=1, keepdims=True)
    cube = bounced + overhead / overhead[4] * np.maximum(ambient - bounced[4], 0)
    cube[4] = ambient
    return np.asarray(cube)


def _strengths(look: Look) -> tuple[Floats, Floats]:
    tint = 1 + look.light_warmth * np.array([0.2, 0, -0.35])
    return look.light_strength * tint, look.ambient * np.sqrt(tint)
