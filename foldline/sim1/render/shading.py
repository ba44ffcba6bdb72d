# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202, RUF005
"""Colouring each pixel once, after the rasteriser has found its triangle.

It takes several passes along a row. Each is short, so a CPU works on the next block while it waits for this
one's texels. On a GPU a pass is of one pixel. What no lane needs is skipped, which changes no pixel.
"""

from foldline.sim1.render import lighting, sampling, shadows, surfaces
from foldline.sim1.render.buffers import sizes_of
from foldline.sim1.render.cloth import ACROSS
from foldline.sim1.render.crevices import crevice_at
from foldline.sim1.render.lanes import (
    IN_A_ROW,
    Lanes,
    any_lane,
    counting,
    dot,
    full,
    in_parallel,
    lane_count,
    least,
    load,
    most,
    on_cpu,
    store,
    stretch,
    truncated,
    unit,
)
from foldline.sim1.render.records import fetch, place_of
from foldline.sim1.render.surfaces import FINEST_BIT, IN_PHOTO, LABEL_BIT, TEXTURED, WRINKLED
from foldline.sim1.render.triangles import NOTHING, TABLE, UNSHADOWED
from foldline.sim1.render.uniforms import EYE, PHOTO, SOFT, SURFACES, TO_MAP, TO_RAY, WRINKLES, setting_of
from foldline.sim1.runtime import ti

Array = ti.types.ndarray
ivec4 = ti.math.ivec4

# What passes hand on: integers, and then floats.
_PLACE, _KIND, _PAINT, _LEVEL, _TAPS = range(5)
_DEPTH, _POINT, _TOP, _TEXEL, _LIGHT, _NORMAL = 0, 1, 4, 5, 9, 11
KEPT = 14
"""The most of either sort, for each pixel of a row."""

_STEEPEST = 0.9 / 128  # The slope of the highest wrinkle, for a level of its texture
_ALONG_U, _ALONG_V = ACROSS.T.tolist()


@ti.func
def _keep(scratch: ti.template(), block, first: ti.template(), values: ti.template()):
    """For a later pass. `scratch` is an array with a row's values on a CPU, and variables on a GPU."""
    for k in ti.static(range(len(values))):
        if ti.static(on_cpu()):
            scratch[(block & 0xFFFF) * KEPT + first + k] = values[k]
        else:
            scratch[first + k] = values[k]


@ti.func
def _kept(scratch: ti.template(), block, first: ti.template(), count: ti.template()):
    if ti.static(on_cpu()):
        return [scratch[(block & 0xFFFF) * KEPT + first + k] for k in ti.static(range(count))]
    return scratch[first : first + count]


@ti.func
def _on(planes: ti.template(), pixel: ti.template()):
    """The values of a list of planes."""
    return [
        planes[k] * pixel[0] + (planes[k + 1] * pixel[1] + planes[k + 2])
        for k in ti.static(range(0, len(planes), 3))
    ]


@ti.func
def _texel(records: ti.template(), places, pixel: ti.template(), depth):
    """u and v, and a list of their changes with column and then with row."""
    planes = fetch(records, places, ti.static(range(surfaces.TEXEL[0], surfaces.WEIGHTS[2])))
    uv = [x * depth for x in ti.static(_on(planes[:6], pixel))]
    return uv, [(planes[3 * k + n] - uv[k] * planes[6 + n]) * depth for n, k in ti.static(ti.ndrange(2, 2))]


@ti.func
def _wrinkle_tilt(
    records: ti.template(),
    textures: ti.template(),
    setting: ti.template(),
    places,
    pixel: ti.template(),
    depth,
):
    """What the wrinkles add to the normal, over depth."""
    uv, rates = _texel(records, places, pixel, depth)
    scale, first, finest = (
        setting[WRINKLES],
        ti.i32(setting[WRINKLES + 1][0]),
        ti.i32(setting[WRINKLES + 1][1]),
    )
    size = (dot(rates, rates) + rates[3] ** 2) * (0.9 * most(scale[0], scale[1]) ** 2)
    level = (sampling.mip_level(size, finest) + 128) >> 8
    slopes = sampling.unpacked(
        sampling.sample(textures, 4 * first, True, [uv[0] * scale[0], uv[1] * scale[1]], level)
    )
    ridges = fetch(records, places, surfaces.RIDGES)
    heights = _on(ridges[:9], pixel)
    steep = [(slopes[k] - 127.5) * _STEEPEST * heights[k] for k in ti.static(range(3))]
    u, v = dot(steep, _ALONG_U), dot(steep, _ALONG_V)
    return [u * ridges[9 + k] + v * ridges[12 + k] for k in ti.static(range(3))]


@ti.kernel
def shade(
    sizes: Array(ti.i32, 1),
    uniforms: Array(ti.f32, 3),
    nearness: Array(ti.f32, 1),
    nearest: Array(ti.i32, 1),
    records: Array(ti.f32, 1),
    textures: Array(ti.i32, 1),
    map_sizes: Array(ti.i32, 1),
    heights: Array(ti.f32, 1),
    tops: Array(ti.f32, 1),
    soft: Array(ti.i32, 1),
    halves: Array(ti.i32, 1),
    crevices: Array(ti.f32, 1),
    photos: Array(ti.i32, 1),
    row_of_integers: Lanes(ti.i32),
    row_of_floats: Lanes(ti.f32),
    rgba: Lanes(ti.i32),
):
    """Fill `rgba` with each pixel's colour, and with its label in place of alpha.

    `photos` has a background for each view, which may show in place of the table and the room.
    """
    pictures, height, width, stride = sizes_of(sizes)
    in_parallel()
    for picture, row, part in ti.ndrange(pictures, height, stride // stretch(stride)):
        setting, shadow_map, half = (
            setting_of(uniforms, picture),
            ivec4(sizes_of(map_sizes)),
            ivec4(sizes_of(halves)),
        )
        views, faces, lanes = (
            pictures // shadow_map.x,
            records.shape[0] // surfaces.SIZE // pictures,
            ti.static(lane_count()),
        )
        frame, start, blocks = (
            picture // views,
            (picture * height + row) * stride + part,
            stretch(stride) // lanes,
        )
        own_integers, own_floats = (
            [full(0) for _ in ti.static(range(KEPT))],
            [full(0.0) for _ in ti.static(range(KEPT))],
        )
        integers, floats = ti.static(
            (row_of_integers, row_of_floats) if on_cpu() else (own_integers, own_floats)
        )
        softness, occlusion, is_soft = setting[SOFT]
        to_ray = setting[TO_RAY] + setting[TO_RAY + 1] + setting[TO_RAY + 2]
        to_map = [dot(setting[TO_MAP + i], to_ray[j::3]) for i, j in ti.static(ti.ndrange(3, 3))]

        for block in range(blocks):  # Its face, and its place in the shadow map
            pixel = [counting(ti.f32(part + block * lanes)), ti.f32(row)]
            numbers, depth = (
                load(nearest, start + block * lanes, IN_A_ROW),
                1 / load(nearness, start + block * lanes, IN_A_ROW),
            )
            places = place_of(picture * faces + ti.select(numbers < 0, faces - 1, numbers), surfaces.SIZE)
            face, way = fetch(records, places, ti.static(range(surfaces.LIFT.stop))), _on(to_map, pixel)
            kind = truncated(face[surfaces.KIND])
            point = [setting[EYE][k] + way[k] * depth + face[surfaces.LIFT[k]] for k in ti.static(range(3))]
            _keep(integers, block, _PLACE, [places, kind, truncated(face[surfaces.PAINT])])
            _keep(floats, block, _DEPTH, [depth] + shadows.placed(shadow_map, point, kind & UNSHADOWED == 0))

        for block in range(blocks):  # Its footprint in its texture
            places, kind = _kept(integers, block, _PLACE, 2)
            _keep(
                floats,
                block,
                _TOP,
                [shadows.top_at(tops, shadow_map, frame, _kept(floats, block, _POINT, 2))],
            )
            if any_lane(kind & TEXTURED != 0):
                pixel = [counting(ti.f32(part + block * lanes)), ti.f32(row)]
                uv, rates = _texel(records, places, pixel, _kept(floats, block, _DEPTH, 1)[0])
                level, taps, spread = sampling.footprint(
                    rates, (kind >> FINEST_BIT) & 15, setting[SURFACES][2]
                )
                _keep(integers, block, _LEVEL, [level, taps])
                _keep(floats, block, _TEXEL, uv + spread)

        for block in range(blocks):  # Its paint
            kind, paint, level, taps = _kept(integers, block, _KIND, 4)
            if any_lane(kind & TEXTURED != 0):
                first, texel = ti.select(kind & TEXTURED != 0, 4 * paint, 0), _kept(floats, block, _TEXEL, 4)
                woven = sampling.filtered(
                    textures, first, kind & 3 == TABLE, texel[:2], texel[2:], level, taps
                )
                _keep(integers, block, _PAINT, [ti.select(kind & TEXTURED != 0, woven, paint)])

        for block in range(blocks):  # The shares of the light and of the sky that reach it
            places, kind = _kept(integers, block, _PLACE, 2)
            point, lit, open_ = _kept(floats, block, _POINT, 4), full(1.0), full(1.0)
            if any_lane(shadows.is_beneath(point[2], point[3], softness)):
                slope = fetch(records, places, surfaces.SLOPE)
                lit = shadows.unshadowed(heights, shadow_map, frame, softness, point, point[3], slope)
            if is_soft > 0 and any_lane(kind & UNSHADOWED == 0):
                of_light, of_sky = shadows.softly_taken(soft, shadow_map, frame, point)
                hollow = occlusion * crevice_at(crevices, half, picture, row, part + block * lanes)
                hollow = ti.select(kind & UNSHADOWED != 0, 0.0, hollow)
                lit = least(lit, 1 - of_light) * (1 - 0.7 * hollow)
                open_ = (1 - shadows.SKY_TAKEN * occlusion * of_sky) * (1 - hollow)
            _keep(floats, block, _LIGHT, [lit, open_])

        for block in range(blocks):  # Its normal, and its ray in place of its texel
            places, kind = _kept(integers, block, _PLACE, 2)
            pixel = [counting(ti.f32(part + block * lanes)), ti.f32(row)]
            normal = _on(fetch(records, places, surfaces.NORMAL), pixel)
            if any_lane(kind & WRINKLED != 0):
                tilt = _wrinkle_tilt(
                    records, textures, setting, places, pixel, _kept(floats, block, _DEPTH, 1)[0]
                )
                for k in ti.static(range(3)):
                    normal[k] += ti.select(kind & WRINKLED != 0, tilt[k], 0.0)
            _keep(floats, block, _NORMAL, unit(normal))
            _keep(floats, block, _TEXEL, unit(_on(to_ray, pixel)))

        for block in range(blocks):  # Its colour
            kind, paint = _kept(integers, block, _KIND, 2)
            lit, open_ = _kept(floats, block, _LIGHT, 2)
            normal, ray = _kept(floats, block, _NORMAL, 3), _kept(floats, block, _TEXEL, 3)
            colour, shade_of_photo = [full(0.0) for _ in ti.static(range(3))], full(1.0)
            if any_lane(kind & 3 != NOTHING):
                light = lighting.diffuse(setting, normal, ray)
                if setting[PHOTO][0] > 0:
                    shade_of_photo = lighting.photo_shade(setting, light, lit, open_)
                _set(
                    colour,
                    lighting.illuminated(
                        setting, kind, sampling.unpacked(paint), normal, ray, light, lit, open_
                    ),
                )
            if any_lane(kind & 3 == NOTHING):
                _set(colour, lighting.with_backdrop(setting, kind, colour, ray))
            if setting[PHOTO][1] > 0:
                x, y = counting(part + block * lanes - (width - 1) / 2), row - (height - 1) / 2
                corner = ((width - 1) ** 2 + (height - 1) ** 2) / 4 + 1
                _set(colour, lighting.responded(setting, colour, (x * x + y * y) * (1 / corner)))
            if setting[PHOTO][0] > 0:  # It has been through the camera already.
                photo = sampling.unpacked(
                    load(photos, start - frame * views * height * stride + block * lanes, IN_A_ROW)
                )
                _set(
                    colour,
                    [
                        ti.select(kind & IN_PHOTO != 0, photo[c] * shade_of_photo, colour[c])
                        for c in ti.static(range(3))
                    ],
                )
            store(rgba, start + block * lanes, lighting.packed(colour) | (kind >> LABEL_BIT) << 24)


@ti.func
def _set(targets: ti.template(), values: ti.template()):
    for k in ti.static(range(len(targets))):
        targets[k] = values[k]
