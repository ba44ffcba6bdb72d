# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202
"""The light on a surface, in lanes. A `setting` is a picture's `uniforms`."""

from foldline.sim1.render.lanes import any_lane, assign, dot, least, magnitude, most, root, truncated
from foldline.sim1.render.surfaces import IN_PHOTO, REVERSE
from foldline.sim1.render.triangles import CLOTH, NOTHING, PLASTIC, TABLE, TEXTURE_BIT
from foldline.sim1.render.uniforms import (
    AHEAD,
    BACK,
    BACKDROP,
    BEHIND,
    DIRECT,
    FILL,
    FILL_LIGHT,
    GAIN,
    LENS,
    LIFT,
    LIGHT,
    PHOTO,
    SURFACES,
)
from foldline.sim1.runtime import ti

_HEAD_ON = 0.2  # Of the ambient light, which comes from the camera's side and gives shape in shadow


@ti.func
def _ambient(setting: ti.template(), way: ti.template()):
    """The environment's light on a surface that faces this unit `way` (Mitchell et al. 2006)."""
    ahead = [most(x, 0.0) ** 2 for x in ti.static(way)]
    behind = [least(x, 0.0) ** 2 for x in ti.static(way)]
    return [dot(ahead, setting[AHEAD + c]) + dot(behind, setting[BEHIND + c]) for c in ti.static(range(3))]


@ti.func
def _around(setting: ti.template(), normal: ti.template(), head_on):
    """The light on a surface that casts no shadows."""
    ambient, frontal = _ambient(setting, normal), _HEAD_ON * 1.15 * magnitude(head_on)
    around = [(1 - _HEAD_ON) * ambient[c] + frontal * setting[AHEAD + c][2] for c in ti.static(range(3))]
    if dot(setting[FILL], setting[FILL]) > 0:
        filled = most(dot(normal, setting[FILL_LIGHT]), 0.0)
        assign(around, [around[c] + filled * setting[FILL][c] for c in ti.static(range(3))])
    return around


@ti.func
def radiance(setting: ti.template(), kind, paint: ti.template(), normal: ti.template(), ray: ti.template()):
    """A list of six: what a surface sends along a unit `ray` of the ambient light, and of the direct light.

    They are levels squared, since a root stands in for sRGB. What comes through thin cloth is negative.
    """
    cosine, head_on = dot(normal, setting[LIGHT]), 0 - dot(normal, ray)
    around, grazing = _around(setting, normal, head_on), most(1 - magnitude(head_on), 1e-3) ** 3
    albedo, struck, cloth = [x * x for x in ti.static(paint)], most(cosine, 0.0), kind & 3 == CLOTH
    if any_lane(cloth):
        faded = ti.select(kind & 7 == CLOTH + REVERSE, setting[BACK][0], 0.0)
        sheen = ti.select(cloth, setting[SURFACES][0] * grazing, 0.0)  # Fibres glow when seen from the side.
        for c in ti.static(range(3)):
            level = paint[c] + faded * (220 - paint[c])
            albedo[c] = level * (level + 50 * sheen) + 1000 * sheen
        struck = ti.select(cloth & (cosine < 0), 0.25 * cosine, struck)
    ambient = [albedo[c] * around[c] for c in ti.static(range(3))]
    direct = [albedo[c] * struck * setting[DIRECT][c] for c in ti.static(range(3))]
    gloss = ti.select(kind & 3 == TABLE, setting[SURFACES][1], 0.0)
    gloss = ti.select(kind & 3 == PLASTIC, ((kind >> TEXTURE_BIT) & 7) * (1 / 7), gloss)
    if any_lane(gloss > 0):
        mirrored = [ray[k] + 2 * head_on * normal[k] for k in ti.static(range(3))]
        broad, strength = most(dot(mirrored, setting[LIGHT]), 0.5) ** 8, 255**2 * gloss
        highlight = (0.1 * (broad - 0.5**8) + 1.5 * gloss * broad**8) * least(4 * struck, 1.0) * strength
        fresnel, sky = (0.012 + 0.2 * grazing) * strength, _ambient(setting, mirrored)  # Schlick's term
        for c in ti.static(range(3)):
            ambient[c] += fresnel * sky[c]
            direct[c] += highlight * setting[DIRECT][c]
    if setting[PHOTO][0] > 0:  # It has the room's light in it, and only takes shadows.
        lamp = struck * dot(setting[DIRECT], [1, 1, 1])
        share, in_photo = lamp / (lamp + dot(around, [1, 1, 1]) + 1e-6), kind & IN_PHOTO != 0
        for c in ti.static(range(3)):
            ambient[c] = ti.select(in_photo, albedo[c] * (1 - share), ambient[c])
            direct[c] = ti.select(in_photo, albedo[c] * share, direct[c])
    return ambient + direct


@ti.func
def with_backdrop(setting: ti.template(), kind, light: ti.template(), ray: ti.template()):
    """`radiance`, and where there is nothing, a darker floor that fades into the backdrop at the horizon."""
    down, nothing = least(most(-0.2 - 4 * ray[2], 0.0), 1.0), kind & 3 == NOTHING
    level = 255 - 76.5 * down * down * (3 - 2 * down)
    backdrop = [(setting[BACKDROP][c] * level) ** 2 for c in ti.static(range(3))] + [0.0, 0.0, 0.0]
    return [ti.select(nothing, backdrop[k], light[k]) for k in ti.static(range(6))]


@ti.func
def shaded(light: ti.template(), lit, open_):
    """The levels of a `radiance`, where these shares of the direct and of the ambient light arrive."""
    return [root(open_ * light[c] + most(lit * light[3 + c], 0 - light[3 + c])) for c in ti.static(range(3))]


@ti.func
def responded(setting: ti.template(), colour: ti.template(), off_centre):
    """Through the camera. `off_centre` is the squared distance from the middle, and 1 in the corners."""
    kept, saturation = 1 - setting[LENS][1] * off_centre, setting[LENS][0]
    grey = dot(colour, [0.299, 0.587, 0.114]) * (1 - saturation)
    return [
        (grey + saturation * colour[c]) * kept * setting[GAIN][c] + setting[LIFT][c]
        for c in ti.static(range(3))
    ]


@ti.func
def packed(colour: ti.template()):
    """Rounded, with red in the low byte."""
    red, green, blue = [ti.min(ti.max(truncated(x + 0.5), 0), 255) for x in ti.static(colour)]
    return red | (green << 8) | (blue << 16)
