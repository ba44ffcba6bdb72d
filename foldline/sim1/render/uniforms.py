# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201
"""The numbers that are the same all over a picture, as rows of three."""

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.sim1.arrays import Floats
from foldline.sim1.render.camera import Camera
from foldline.sim1.render.look import Look, direction
from foldline.sim1.render.response import Response
from foldline.sim1.render.room import surround_directions
from foldline.sim1.runtime import ti

LIGHT, DIRECT, BACKDROP, FILL_LIGHT, FILL = range(5)
AHEAD = 5  # A row for each colour: the environment's light on surfaces that face +x, +y and +z
BEHIND = 8  # Likewise for -x, -y and -z
BACK = 11  # How much the cloth's back is faded
SURFACES = 12  # The cloth's sheen, the table's gloss, and the most samples that a slanted texture gets
SOFT = 13  # The tangent of the light's radius, the strength of ambient occlusion, and whether either is drawn
# From the cloth's u and v to theirs. Then a quarter of their first texel, and their finest level
WRINKLES = 14
TABLE_FACES = 16  # The numbers of the table's first face and of the first after it, and how many there are
TO_MAP = 17  # Three rows: from a direction to the shadow map's column, row and height
GAIN, LIFT = 20, 21  # The camera's response
LENS = 22  # Its saturation, its vignette, and its focal length in rows
PHOTO = 23  # Whether it has one for a background, and whether it has a response
TO_RAY = 24  # Three rows: from (column, row, 1) to the world, at unit depth
EYE = 27  # In the shadow map
# For how many draws the camera has stood where it is, up to 2, and the first face that never moves
STILL = 28
ROWS = 29

_FADED = 0.28  # Of the way from the front's colours to off-white
_MOST_TAPS = 4
_AXES = np.repeat(np.eye(3), 2, axis=0) * np.tile([1, -1], 3)[:, None]
# Above this, light comes from lamps and windows, which no photo of the room does justice.
_CEILING_SINE = 0.55
_WHITEST = 0.35  # Of the light that a surface sends back, the share that has met others on the way


def look_uniforms(look: Look, table_colour: NDArray[np.floating], has_back: bool) -> Floats:
    """[ROWS, 3] with those up to `SOFT` filled in. The cloth `has_back` if that has a texture of its own."""
    rows, fine = np.zeros((ROWS, 3)), look.quality == "fine"
    cube = _ambient_cube(look, table_colour)
    rows[:BACK] = [*_lamps(look), *cube[::2].T, *cube[1::2].T]
    rows[BACK] = _FADED * (look.fabric_back == "faded" and not has_back)
    rows[SURFACES] = look.sheen, look.table_gloss, _MOST_TAPS if fine else 1
    if fine:
        rows[SOFT] = np.tan(np.radians(look.light_softness_deg)), look.occlusion, 1
    return rows


def with_camera(scene_rows: Floats, camera: Camera, pinhole: Camera, has_photo: bool) -> Floats:
    """With those from `GAIN` to `PHOTO` too, for a `camera` whose picture is warped from the `pinhole`'s."""
    rows, response = scene_rows.copy(), camera.response
    wider = (pinhole.width**2 + pinhole.height**2) / (camera.width**2 + camera.height**2)
    rows[GAIN], rows[LIFT] = response.gain, response.lift
    rows[PHOTO, :2] = has_photo, response != Response(blur=response.blur)
    rows[LENS] = response.saturation, min(response.vignette * wider, 0.9), pinhole.focal
    return rows


@ti.func
def setting_of(uniforms: ti.template(), picture):
    """A picture's rows, as lists."""
    return [[uniforms[picture, i, j] for j in ti.static(range(3))] for i in ti.static(range(ROWS))]


def _lamps(look: Look) -> Floats:
    """[5, 3] the way to the light, its colour and the backdrop's, and the fill's way and colour."""
    direct, ambient = _strengths(look)
    towards_fill = direction(look.fill.azimuth_deg, look.fill.elevation_deg) if look.fill else (0, 0, 1)
    fill = look.fill.strength * np.square(look.fill.colour) if look.fill else np.zeros(3)
    backdrop = look.background_colour * np.sqrt(ambient + 0.8 * direct + 0.3 * fill)
    return np.array([look.towards_light, direct, backdrop, towards_fill, fill])


def _ambient_cube(look: Look, table_colour: NDArray[np.floating]) -> Floats:
    """[6, 3] the light that the ceiling, the walls and the table send back, on six surfaces.

    They face +x, -x, +y, -y, +z and -z. The one that faces up gets `look.ambient`. `table_colour` is sRGB,
    from 0 to 1.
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
