# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202, RUF005
"""Colouring each pixel once, after the rasteriser has found its triangle.

It takes several passes along a strip of a row. Each is short, so a CPU works on the next block while it waits
for this one's texels. On a GPU a pass is of one pixel. What no lane needs is skipped, which changes no pixel.

Only the last two passes take shadows. So where a camera that stands still sees a face that never moves, a CPU
reuses what the others found for the picture before.
"""

import numpy as np

from foldline.sim1.render import lighting, sampling, shadows, surfaces
from foldline.sim1.render.buffers import Array, Buffer, Grid, sizes_of
from foldline.sim1.render.cloth import ACROSS
from foldline.sim1.render.crevices import crevice_at
from foldline.sim1.render.lanes import (
    IN_A_ROW,
    Lanes,
    any_lane,
    assign,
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
from foldline.sim1.render.uniforms import (
    EYE,
    PHOTO,
    SOFT,
    STILL,
    SURFACES,
    TO_MAP,
    TO_RAY,
    WRINKLES,
    setting_of,
)
from foldline.sim1.runtime import ti

ivec4 = ti.math.ivec4

# What passes hand on: integers, and then floats. A ray and a normal take the place of a texel.
_PLACE, _KIND, _PAINT, _LEVEL, _TAPS = range(5)
_DEPTH, _POINT, _TOP, _TEXEL, _RAY, _NORMAL = 0, 1, 4, 5, 5, 8
_KEPT, _RADIANCE = 11, 6  # For a pixel, the most of either sort, and the numbers in its radiance

_STRIP = 16  # Blocks of a row that a pass takes. What they hand on then stays in the first-level cache.
_KNOWN = 1 << 14  # In a pixel's kind: its radiance is what it was in the last picture
_STEEPEST = 0.9 / 128  # The slope of the highest wrinkle, for a level of its texture
_ALONG_U, _ALONG_V = ACROSS.T.tolist()


def shading_scratch(grid: Grid) -> list[Buffer]:
    """The four buffers that `shade` takes before `rgba`. A GPU does not use them."""
    strip, pixels = (
        _KEPT * _STRIP * lane_count(),
        grid.shape[0] * grid.shape[1] * grid.stride if on_cpu() else 1,
    )
    return [
        Buffer((strip,), np.int32),
        Buffer((strip,)),
        Buffer((pixels,), np.int32),
        Buffer((_RADIANCE * pixels,)),
    ]


@ti.func
def _scratch(size: ti.template(), zero):
    return [full(zero) for _ in ti.static(range(size))]


@ti.func
def _keep(scratch: ti.template(), block, first: ti.template(), values: ti.template()):
    """For a later pass. `scratch` is an array for a CPU, and a `_scratch` of as many variables for a GPU."""
    array, variables = ti.static(scratch)
    for k in ti.static(range(len(values))):
        if ti.static(on_cpu()):
            array[(block & 0xFFFFFF) * ti.static(len(variables)) + first + k] = values[k]
        else:
            variables[first + k] = values[k]


@ti.func
def _kept(scratch: ti.template(), block, first: ti.template(), count: ti.template()):
    array, variables = ti.static(scratch)
    if ti.static(on_cpu()):
        return [
            array[(block & 0xFFFFFF) * ti.static(len(variables)) + first + k] for k in ti.static(range(count))
        ]
    return variables[first : first + count]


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
    scale = setting[WRINKLES]
    first, finest = ti.i32(setting[WRINKLES + 1][0]), ti.i32(setting[WRINKLES + 1][1])
    size = (dot(rates, rates) + rates[3] ** 2) * (0.9 * most(scale[0], scale[1]) ** 2)
    level = (sampling.mip_level(size, finest) + 128) >> 8
    at = [uv[0] * scale[0], uv[1] * scale[1]]
    slopes = sampling.unpacked(sampling.sample(textures, 4 * first, True, at, level))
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
    strip_of_integers: Lanes(ti.i32),
    strip_of_floats: Lanes(ti.f32),
    last_nearest: Lanes(ti.i32),
    radiances: Lanes(ti.f32),
    rgba: Lanes(ti.i32),
):
    """Fill `rgba` with each pixel's colour, and with its label in place of alpha.

    `photos` has a background for each view, which may show in place of the table and the room.
    """
    pictures, height, width, stride = sizes_of(sizes)
    in_parallel()
    for picture, top, part in ti.ndrange(pictures, height // stretch(height), stride // stretch(stride)):
        setting, lanes = setting_of(uniforms, picture), ti.static(lane_count())
        shadow_map, half = ivec4(sizes_of(map_sizes)), ivec4(sizes_of(halves))
        views, faces = pictures // shadow_map.x, records.shape[0] // surfaces.SIZE // pictures
        frame, in_row, still = picture // views, stretch(stride) // lanes, setting[STILL][0]
        softness, occlusion, is_soft = setting[SOFT]
        to_ray = setting[TO_RAY] + setting[TO_RAY + 1] + setting[TO_RAY + 2]
        to_map = [dot(setting[TO_MAP + i], to_ray[j::3]) for i, j in ti.static(ti.ndrange(3, 3))]
        variables = _scratch(_KEPT, 0), _scratch(_KEPT, 0.0), _scratch(_RADIANCE, 0.0)
        integers, floats, lights = ti.static(
            list(zip((strip_of_integers, strip_of_floats, radiances), variables, strict=True))
        )
        for row, strip in ti.ndrange((top, top + stretch(height)), (in_row + _STRIP - 1) // _STRIP):
            left, blocks = part + strip * _STRIP * lanes, ti.min(in_row - strip * _STRIP, _STRIP)
            start = (picture * height + row) * stride + left
            # Its place in `radiances`. A camera that moves keeps using the same few.
            own = picture * height * in_row + ti.select(still > 0, row * in_row + strip * _STRIP, 0)

            for block in range(blocks):  # Its face, and its place in the shadow map
                at, pixel = start + block * lanes, [counting(ti.f32(left + block * lanes)), ti.f32(row)]
                numbers, depth = load(nearest, at, IN_A_ROW), 1 / load(nearness, at, IN_A_ROW)
                numbers = ti.select(numbers < 0, faces - 1, numbers)
                places = place_of(picture * faces + numbers, surfaces.SIZE)
                face, way = fetch(records, places, surfaces.FIRST), _on(to_map, pixel)
                kind = truncated(face[surfaces.KIND])
                if ti.static(on_cpu()):  # noqa: SIM102
                    if still > 0:
                        changed = (numbers != last_nearest[own + block]) | (numbers < setting[STILL][1])
                        if still > 1 and not any_lane(changed):
                            kind = (kind & ~TEXTURED) | _KNOWN
                        last_nearest[own + block] = numbers
                point = [
                    setting[EYE][k] + way[k] * depth + face[surfaces.LIFT[k]] for k in ti.static(range(3))
                ]
                point_in_map = shadows.placed(shadow_map, point, kind & UNSHADOWED == 0)
                _keep(integers, block, _PLACE, [places, kind, truncated(face[surfaces.PAINT])])
                _keep(floats, block, _DEPTH, [depth] + point_in_map)

            for block in range(blocks):  # Its footprint in its texture
                places, kind = _kept(integers, block, _PLACE, 2)
                found = _kept(floats, block, _DEPTH, 3)
                _keep(floats, block, _TOP, [shadows.top_at(tops, shadow_map, frame, found[1:])])
                if any_lane(kind & TEXTURED != 0):
                    pixel = [counting(ti.f32(left + block * lanes)), ti.f32(row)]
                    uv, rates = _texel(records, places, pixel, found[0])
                    finest = (kind >> FINEST_BIT) & 15
                    level, taps, spread = sampling.footprint(rates, finest, setting[SURFACES][2])
                    _keep(integers, block, _LEVEL, [level, taps])
                    _keep(floats, block, _TEXEL, uv + spread)

            for block in range(blocks):  # Its paint
                kind, paint, level, taps = _kept(integers, block, _KIND, 4)
                textured, repeats = kind & TEXTURED != 0, kind & 3 == TABLE
                if any_lane(textured):
                    first, texel = ti.select(textured, 4 * paint, 0), _kept(floats, block, _TEXEL, 4)
                    woven = sampling.filtered(textures, first, repeats, texel[:2], texel[2:], level, taps)
                    _keep(integers, block, _PAINT, [ti.select(textured, woven, paint)])

            for block in range(blocks):  # Its ray and its normal
                places, kind = _kept(integers, block, _PLACE, 2)
                if any_lane(kind & _KNOWN == 0):
                    pixel = [counting(ti.f32(left + block * lanes)), ti.f32(row)]
                    normal = _on(fetch(records, places, surfaces.NORMAL), pixel)
                    if any_lane(kind & WRINKLED != 0):
                        depth = _kept(floats, block, _DEPTH, 1)[0]
                        tilt = _wrinkle_tilt(records, textures, setting, places, pixel, depth)
                        for k in ti.static(range(3)):
                            normal[k] += ti.select(kind & WRINKLED != 0, tilt[k], 0.0)
                    _keep(floats, block, _RAY, unit(_on(to_ray, pixel)) + unit(normal))

            for block in range(blocks):  # Its radiance
                kind, paint = _kept(integers, block, _KIND, 2)
                if any_lane(kind & _KNOWN == 0):
                    ray, normal = _kept(floats, block, _RAY, 3), _kept(floats, block, _NORMAL, 3)
                    if setting[PHOTO][0] > 0:
                        at = start + block * lanes - frame * views * height * stride
                        paint = ti.select(kind & IN_PHOTO != 0, load(photos, at, IN_A_ROW), paint)
                    light = _scratch(_RADIANCE, 0.0)
                    if any_lane(kind & 3 != NOTHING):
                        assign(light, lighting.radiance(setting, kind, sampling.unpacked(paint), normal, ray))
                    if any_lane(kind & 3 == NOTHING):
                        assign(light, lighting.with_backdrop(setting, kind, light, ray))
                    _keep(lights, own + block, 0, light)

            for block in range(blocks):  # The shares of the light and of the sky that reach it
                places, kind = _kept(integers, block, _PLACE, 2)
                point, lit, open_ = _kept(floats, block, _POINT, 4), full(1.0), full(1.0)
                if any_lane(shadows.is_beneath(point[2], point[3], softness)):
                    slope = fetch(records, places, surfaces.SLOPE)
                    lit = shadows.unshadowed(heights, shadow_map, frame, softness, point, point[3], slope)
                if is_soft > 0 and any_lane(kind & UNSHADOWED == 0):
                    of_light, of_sky = shadows.softly_taken(soft, shadow_map, frame, point)
                    hollow = occlusion * crevice_at(crevices, half, picture, row, left + block * lanes)
                    hollow = ti.select(kind & UNSHADOWED != 0, 0.0, hollow)
                    lit = least(lit, 1 - of_light) * (1 - 0.7 * hollow)
                    open_ = (1 - shadows.SKY_TAKEN * occlusion * of_sky) * (1 - hollow)
                _keep(floats, block, _POINT, [lit, open_])

            for block in range(blocks):  # Its colour
                kind = _kept(integers, block, _KIND, 1)[0]
                lit, open_ = _kept(floats, block, _POINT, 2)
                colour = lighting.shaded(_kept(lights, own + block, 0, _RADIANCE), lit, open_)
                if setting[PHOTO][1] > 0:
                    x, y = counting(left + block * lanes - (width - 1) / 2), row - (height - 1) / 2
                    corner = ((width - 1) ** 2 + (height - 1) ** 2) / 4 + 1
                    taken = lighting.responded(setting, colour, (x * x + y * y) * (1 / corner))
                    for c in ti.static(range(3)):  # A photo has been through the camera already.
                        colour[c] = ti.select(kind & IN_PHOTO != 0, colour[c], taken[c])
                store(rgba, start + block * lanes, lighting.packed(colour) | (kind >> LABEL_BIT) << 24)
