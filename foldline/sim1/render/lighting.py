# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202
"""The light on a surface, in lanes. A `setting` is a picture's `uniforms`."""

from foldline.sim1.render.lanes import any_lane, dot, least, magnitude, most, root, truncated
from foldline.sim1.render.surfaces import REVERSE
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
def diffuse(setting: ti.template(), normal: ti.template(), ray: ti.template()):
    """For a unit `normal` and `ray`: the cosines to the light and the camera, and the shadowless light."""
    cosine, head_on = dot(normal, setting[LIGHT]), 0 - dot(normal, ray)
    ambient, filled = _ambient(setting, normal), most(dot(normal, setting[FILL_LIGHT]), 0.0)
    frontal = _HEAD_ON * 1.15 * magnitude(head_on)
    around = [
        (1 - _HEAD_ON) * ambient[c] + frontal * setting[AHEAD + c][2] + filled * setting[FILL][c]
        for c in ti.static(range(3))
    ]
    return cosine, head_on, around


@ti.func
def illuminated(
    setting: ti.template(),
    kind,
    paint: ti.template(),
    normal: ti.template(),
    ray: ti.template(),
    light: ti.template(),
    lit,
    open_,
):
    """The colour of `paint`, under `diffuse`'s `light`. It adds up linearly, and a root stands in for sRGB.

    `lit` and `open_` are the shares of the direct and of the ambient light that reach it.
    """
    cosine, head_on, around = ti.static(light)
    cloth, grazing = kind & 3 == CLOTH, most(1 - magnitude(head_on), 1e-3) ** 3
    # Thin cloth lets some light through.
    struck = cosine * ti.select(cosine > 0, lit, ti.select(cloth, -0.25, 0.0))
    # Fibres glow where they are seen from the side.
    faded = ti.select(kind & 7 == CLOTH + REVERSE, setting[BACK][0], 0.0)
    sheen = ti.select(cloth, setting[SURFACES][0] * grazing, 0.0)
    albedo = [x + faded * (220 - x) for x in ti.static(paint)]
    linear = [
        (albedo[c] * (albedo[c] + 50 * sheen) + 1000 * sheen)
        * (open_ * around[c] + struck * setting[DIRECT][c])
        for c in ti.static(range(3))
    ]
    gloss = ti.select(kind & 3 == TABLE, setting[SURFACES][1], 0.0)
    gloss = ti.select(kind & 3 == PLASTIC, ((kind >> TEXTURE_BIT) & 7) * (1 / 7), gloss)
    if any_lane(gloss > 0):
        mirrored = [ray[k] + 2 * head_on * normal[k] for k in ti.static(range(3))]
        broad, strength = most(dot(mirrored, setting[LIGHT]), 0.5) ** 8, 255**2 * gloss
        highlight = (
            (0.1 * (broad - 0.5**8) + 1.5 * gloss * broad**8) * lit * least(most(4 * cosine, 0.0), 1.0)
        )
        fresnel, sky = (0.012 + 0.2 * grazing) * open_, _ambient(setting, mirrored)  # Schlick's term
        for c in ti.static(range(3)):
            linear[c] += strength * (highlight * setting[DIRECT][c] + fresnel * sky[c])
    return [root(x) for x in ti.static(linear)]


@ti.func
def photo_shade(setting: ti.template(), light: ti.template(), lit, open_):
    """What a background keeps of its levels. It has the room's light in it, and only takes shadows."""
    cosine, _head_on, around = ti.static(light)
    direct, ambient = most(cosine, 0.0) * dot(setting[DIRECT], [1, 1, 1]), dot(around, [1, 1, 1])
    return root((open_ * ambient + lit * direct + 1e-6) / (ambient + direct + 1e-6))


@ti.func
def with_backdrop(setting: ti.template(), kind, colour: ti.template(), ray: ti.template()):
    """Where there is nothing, a darker floor fades into the backdrop towards the horizon."""
    down = least(most(-0.2 - 4 * ray[2], 0.0), 1.0)
    level = 255 - 76.5 * down * down * (3 - 2 * down)
    return [
        ti.select(kind & 3 == NOTHING, setting[BACKDROP][c] * level, colour[c]) for c in ti.static(range(3))
    ]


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
