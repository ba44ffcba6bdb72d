# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202
"""The light on one pixel of a strip. Nothing here branches."""

from foldline.sim1.render.sampling import SHADOW_BIAS
from foldline.sim1.render.strip import CLOTH, NOTHING, PLASTIC, REVERSE, TABLE
from foldline.sim1.render.triangles import UNSHADOWED
from foldline.sim1.runtime import ti

vec2, vec3, vec4 = ti.math.vec2, ti.math.vec3, ti.math.vec4

# The rows of a `setting`.
LIGHT, DIRECT, AMBIENT, BACKDROP, FILL_LIGHT, FILL, EYE, MAP_SIZE = range(8)
BACK = 8  # How much the cloth's back is faded, and the number of its texture
TO_MAP, TO_RAY, SETTING_ROWS = 9, 13, 16  # From (x, y, z, 1) into the shadow map; from (column, row, 1)


@ti.func
def _at_least(value, least):
    return ti.select(value > least, value, least)


@ti.func
def _at_most(value, most):
    return ti.select(value < most, value, most)


@ti.func
def place_in_shadow_map(strip: ti.template(), k, setting: ti.template(), ray):
    """Find pixel k's texel, its height, and its surface's rise in m a texel. `ray` has unit depth."""
    facing, light = strip[k].facing.normalized(1e-20), setting[LIGHT, :]
    texel = 1 / setting[TO_MAP, 0]
    tilt = vec2(-facing.x, facing.y) * (light.z / _at_least(facing.dot(light), 0.25))
    # A surface that the light grazes is lifted clear of its own shadow. Level cloth needs no lift.
    lift = facing * (1.2 * texel * _at_most(tilt.norm(), 1.0))
    point = setting[EYE, :] + ray * (1 / strip[k].nearness) + lift
    at = vec4(point, 1) @ setting[TO_MAP : TO_MAP + 4, :]
    cell, size = ti.floor(at.xy), setting[MAP_SIZE, :]
    mapped = (cell.x >= 1) & (cell.x < size.x - 2) & (cell.y >= 1) & (cell.y < size.y - 2)
    mapped &= (strip[k].kind != NOTHING) & (strip[k].kind & UNSHADOWED == 0)
    strip[k].cell = ti.i32(ti.select(mapped, (cell.y - 1) * size.x + cell.x - 1, 0.0))
    strip[k].height = ti.select(mapped, at.z + SHADOW_BIAS, 1e9)
    strip[k].within, strip[k].slope = at.xy - cell, tilt * texel


@ti.func
def illuminate(strip: ti.template(), k, setting: ti.template(), ray):
    """Turn pixel k's paint into its colour. Light adds up linearly, and a square root stands in for sRGB."""
    kind, normal, paint = strip[k].kind & 3, strip[k].normal.normalized(1e-20), strip[k].paint
    light, direct = setting[LIGHT, :], setting[DIRECT, :]
    cosine, head_on = normal.dot(light), -normal.dot(ray)
    # More ambient light comes from above and from the camera's side, which gives shape in shadow.
    sky = 0.62 + 0.22 * normal.z + 0.2 * ti.abs(head_on)
    # Thin cloth lets some light through.
    struck = cosine * ti.select(cosine > 0, strip[k].lit, ti.select(kind == CLOTH, -0.25, 0.0))
    gloss = ti.select(kind == PLASTIC, 45.0, ti.select(kind == TABLE, 10.0, 0.0))
    mirror = _at_least(ray.dot(light) + 2 * cosine * head_on, 1e-3)
    gleam = gloss * strip[k].lit * _at_most(_at_least(4 * cosine, 0.0), 1.0) * mirror**8

    albedo = vec3(paint & 255, (paint >> 8) & 255, (paint >> 16) & 255)
    albedo += ti.select(strip[k].kind & 7 == CLOTH + REVERSE, setting[BACK, 0], 0.0) * (220 - albedo)
    fill = _at_least(normal.dot(setting[FILL_LIGHT, :]), 0.0) * setting[FILL, :]
    colour = albedo * ti.sqrt(sky * setting[AMBIENT, :] + struck * direct + fill) + gleam * direct
    # A darker floor fades into the backdrop towards the horizon.
    down = _at_most(_at_least((-ray.z - 0.05) * 4, 0.0), 1.0)
    backdrop = setting[BACKDROP, :] * (255 - 76.5 * down * down * (3 - 2 * down))
    red, green, blue = ti.cast(_at_most(ti.select(kind == NOTHING, backdrop, colour) + 0.5, 255.0), ti.i32)
    strip[k].paint = red | (green << 8) | (blue << 16)
