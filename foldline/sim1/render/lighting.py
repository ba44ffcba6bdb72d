# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202
"""The light on one pixel of a strip. Nothing here branches."""

from foldline.sim1.render import shadows
from foldline.sim1.render.sampling import bilinear, unpacked
from foldline.sim1.render.strip import CLOTH, NOTHING, PHOTO, PLASTIC, REVERSE, TABLE
from foldline.sim1.render.triangles import TEXTURE_BIT, UNSHADOWED
from foldline.sim1.runtime import ti

vec2, vec3, vec4, ivec4 = ti.math.vec2, ti.math.vec3, ti.math.vec4, ti.math.ivec4

# The rows of a `setting`.
LIGHT, DIRECT, BACKDROP, FILL_LIGHT, FILL = range(5)
AMBIENT = 5  # Six rows, for surfaces that face +x, -x, +y, -y, +z and -z
EYE, MAP_SIZE = 11, 12
BACK = 13  # How much the cloth's back is faded, and the number of its texture
SURFACES = 14  # The cloth's sheen, the table's gloss, and the most samples that a slanted texture gets
SOFT = 15  # The tangent of the light's radius, the strength of ambient occlusion, and whether either is drawn
GAIN, LIFT = 16, 17  # The camera's response
LENS = 18  # Its saturation and its vignette, and whether it has a photo for a background
TO_MAP, TO_RAY, SETTING_ROWS = 19, 23, 26  # From (x, y, z, 1) into the shadow map; from (column, row, 1)

_HEAD_ON = 0.2  # Of the ambient light, which comes from the camera's side and gives shape in shadow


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
    cell, size, edge = ti.floor(at.xy), setting[MAP_SIZE, :], shadows.CELL
    mapped = (cell.x >= edge) & (cell.x < size.x - edge) & (cell.y >= edge) & (cell.y < size.y - edge)
    mapped &= (strip[k].kind & 3 != NOTHING) & (strip[k].kind & UNSHADOWED == 0)
    strip[k].cell = ti.i32(ti.select(mapped, (cell.y - 1) * size.x + cell.x - 1, 0.0))
    strip[k].height = ti.select(mapped, at.z + shadows.BIAS, 1e9)
    strip[k].within, strip[k].slope = at.xy - cell, tilt * texel
    strip[k].uv = ti.select(mapped, at.xy, edge)


@ti.func
def place_in_bands(strip: ti.template(), k, setting: ti.template()):
    """Point pixel k's `texels` at the soft shadows of what is well above it."""
    columns, rows = ti.cast(setting[MAP_SIZE, :].xy * (1 / shadows.CELL), ti.i32)
    at = ti.cast((strip[k].uv - (shadows.CELL - 1) / 2) * (256 / shadows.CELL), ti.i32)
    band = _at_most(shadows.band_of(_at_least(strip[k].height, 0.00213)) + 1, shadows.BANDS - 1e-3)
    first = (ti.i32(band) * rows + (at.y >> 8)) * columns + (at.x >> 8)
    strip[k].texels, strip[k].shares = first + ivec4(0, 1, columns, columns + 1), at & 255
    strip[k].height = band - ti.i32(band)


@ti.func
def soften(strip: ti.template(), k, setting: ti.template()):
    """Take the bands' shadows, now in `texels`, and the crevice, now in `open`, off pixel k's light."""
    both, kind = bilinear(strip[k].texels, strip[k].shares), strip[k].kind
    lower, upper = vec2(both & 255, (both >> 8) & 255), vec2((both >> 16) & 255, (both >> 24) & 255)
    taken = (lower + strip[k].height * (upper - lower)) * (1 / 255)
    hollow = ti.select(kind & UNSHADOWED, 0.0, strip[k].open * setting[SOFT, 1] * (1 / 255))
    strip[k].lit = _at_most(strip[k].lit, 1 - taken.x) * (1 - 0.7 * hollow)
    strip[k].open = (1 - shadows.SKY_TAKEN * setting[SOFT, 1] * taken.y) * (1 - hollow)


@ti.func
def _ambient(setting: ti.template(), way):
    """The environment's light on a surface that faces this unit `way` (Mitchell et al. 2006)."""
    total = vec3(0.0)
    for axis in ti.static(range(3)):
        ahead, behind = setting[AMBIENT + 2 * axis, :], setting[AMBIENT + 2 * axis + 1, :]
        total += way[axis] * way[axis] * ti.select(way[axis] > 0, ahead, behind)
    return total


@ti.func
def illuminate(strip: ti.template(), k, setting: ti.template(), ray, off_centre):
    """Turn pixel k's paint into its colour. Light adds up linearly, and a square root stands in for sRGB.

    `off_centre` is the squared distance from the picture's middle, and 1 in its corners.
    """
    bits, normal, lit, open_ = strip[k].kind, strip[k].normal.normalized(1e-20), strip[k].lit, strip[k].open
    kind, light, direct, overhead = bits & 3, setting[LIGHT, :], setting[DIRECT, :], setting[AMBIENT + 4, :]
    cosine, head_on = normal.dot(light), -normal.dot(ray)
    ambient = (1 - _HEAD_ON) * _ambient(setting, normal) + _HEAD_ON * 1.15 * ti.abs(head_on) * overhead
    around = ambient + _at_least(normal.dot(setting[FILL_LIGHT, :]), 0.0) * setting[FILL, :]
    # Thin cloth lets some light through.
    struck = cosine * ti.select(cosine > 0, lit, ti.select(kind == CLOTH, -0.25, 0.0))
    arriving = open_ * around + struck * direct

    albedo = unpacked(strip[k].paint)
    albedo += ti.select(bits & 7 == CLOTH + REVERSE, setting[BACK, 0], 0.0) * (220 - albedo)
    gloss = ti.select(kind == TABLE, setting[SURFACES, 1], 0.0)
    gloss = ti.select(kind == PLASTIC, ((bits >> TEXTURE_BIT) & 7) * (1 / 7), gloss)
    mirrored, grazing = ray + 2 * head_on * normal, _at_least(1 - ti.abs(head_on), 1e-3) ** 3
    broad = _at_least(mirrored.dot(light), 0.5) ** 8
    highlight = (
        (0.1 * (broad - 0.5**8) + 1.5 * gloss * broad**8) * lit * _at_most(_at_least(4 * cosine, 0.0), 1.0)
    )
    # Schlick's Fresnel term for what is smooth, and the glow of fibres that are seen from the side.
    reflected = gloss * (highlight * direct + (0.012 + 0.2 * grazing) * open_ * _ambient(setting, mirrored))
    sheen = ti.select(kind == CLOTH, setting[SURFACES, 0] * grazing, 0.0) * (25 * albedo + 500)
    colour = ti.sqrt((albedo * albedo + 2 * sheen) * arriving + 255**2 * reflected)

    # A darker floor fades into the backdrop towards the horizon.
    down = _at_most(_at_least((-ray.z - 0.05) * 4, 0.0), 1.0)
    backdrop = setting[BACKDROP, :] * (255 - 76.5 * down * down * (3 - 2 * down))
    colour = ti.select(kind == NOTHING, backdrop, colour) * (1 - setting[LENS, 1] * off_centre)
    grey = colour.dot(vec3(0.299, 0.587, 0.114))
    colour = (grey + setting[LENS, 0] * (colour - grey)) * setting[GAIN, :] + setting[LIFT, :]
    # A photo has been through the camera and has the room's light in it. It only takes shadows.
    kept = (arriving.sum() + 1e-6) / ((around + _at_least(cosine, 0.0) * direct).sum() + 1e-6)
    colour = ti.select(bits & PHOTO, albedo * ti.sqrt(kept), colour)
    red, green, blue = ti.cast(_at_most(_at_least(colour, 0.0) + 0.5, 255.0), ti.i32)
    strip[k].paint = red | (green << 8) | (blue << 16)
