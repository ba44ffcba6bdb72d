# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201
"""The numbers that are the same all over a picture, as rows of three."""

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.arrays import Floats
from foldline.sim1.render import environment
from foldline.sim1.render.camera import Camera
from foldline.sim1.render.look import Look
from foldline.sim1.render.response import Response
from foldline.sim1.runtime import ti

LIGHT, DIRECT, BACKDROP, FILL_LIGHT, FILL = range(5)
AHEAD = 5  # A row for each colour: the environment's light on surfaces that face +x, +y and +z
BEHIND = 8  # Likewise for -x, -y and -z
BACK = 11  # How much the cloth's back is faded
SURFACES = 12  # The cloth's sheen, the table's gloss, and the most samples that a slanted texture gets
SOFT = 13  # The tangent of the light's radius, the strength of ambient occlusion, and whether either is drawn
WRINKLES = (
    14  # From the cloth's u and v to theirs. Then a quarter of their first texel, and their finest level
)
TABLE_FACES = 16  # The numbers of the table's first face and of the first after it, and how many there are
TO_MAP = 17  # Three rows: from a direction to the shadow map's column, row and height
GAIN, LIFT = 20, 21  # The camera's response
LENS = 22  # Its saturation, its vignette, and its focal length in rows
PHOTO = 23  # Whether it has one for a background, and whether it has a response
TO_RAY = 24  # Three rows: from (column, row, 1) to the world, at unit depth
EYE = 27  # In the shadow map
STILL = (
    28  # For how many draws the camera has stood where it is, up to 2, and the first face that never moves
)
ROWS = 29

_FADED = 0.28  # Of the way from the front's colours to off-white
_MOST_TAPS = 4


def look_uniforms(look: Look, table_colour: NDArray[np.floating], has_back: bool) -> Floats:
    """[ROWS, 3] with those up to `SOFT` filled in. The cloth `has_back` if that has a texture of its own."""
    rows, fine = np.zeros((ROWS, 3)), look.quality == "fine"
    cube = environment.ambient_cube(look, table_colour)
    rows[:BACK] = [*environment.lamps(look), *cube[::2].T, *cube[1::2].T]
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
