# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202
"""Colouring each pixel once, after the rasteriser has found its triangle. `strip.py` says why in passes."""

from foldline.sim1.render import lighting, sampling, shadows
from foldline.sim1.render.cloth import ACROSS
from foldline.sim1.render.lighting import BACK, LENS, MAP_SIZE, SETTING_ROWS, SOFT, SURFACES, TO_RAY
from foldline.sim1.render.strip import CLOTH, NOTHING, PHOTO, PLASTIC, REVERSE, STRIP, TABLE
from foldline.sim1.render.textures import LEVELS
from foldline.sim1.render.triangles import TEXTURE_BIT, UNSHADOWED, WRINKLE_TEXTURE
from foldline.sim1.runtime import ti

Array = ti.types.ndarray
mat3, mat4, vec2, vec3, vec4 = ti.math.mat3, ti.math.mat4, ti.math.vec2, ti.math.vec3, ti.math.vec4
ivec2, ivec4, ivec8 = ti.math.ivec2, ti.math.ivec4, ti.types.vector(8, ti.i32)

_LONGEST_RUN = 32  # Pixels that share a mip level
_STEEPEST = 0.9 / 128  # The slope of the highest wrinkle, for a level of its texture
_ACROSS = ti.Matrix(ACROSS.tolist())
_UNTEXTURED = (LEVELS - 2) << 24  # A level so coarse that reading it is safe


@ti.func
def barycentric(seen: ti.template(), face, column, row):
    """A face's barycentric coordinates over depth at a pixel, and their change with column and with row.

    Also whether it is seen from behind. Working from the pixel keeps the digits of a small triangle.
    """
    a, b, c = [
        vec3(seen[face[k]].xy - seen[face[k]].w * vec2(column, row), seen[face[k]].w)
        for k in ti.static(range(3))
    ]
    adjugate = ti.Matrix.cols([b.cross(c), c.cross(a), a.cross(b)])
    determinant = a.dot(adjugate[:, 0])
    adjugate *= 1 / ti.select(determinant == 0, 1.0, determinant)
    return adjugate[2, :], adjugate[0, :], adjugate[1, :], determinant > 0


@ti.func
def _footprint(corners, weights, across, down, most_taps):
    """How many samples cover a pixel's footprint, the line that they lie on, and each one's size squared."""
    depth = 1 / ti.max(weights.sum(), 1e-9)
    offsets = corners - vec3(1.0).outer_product(weights @ corners * depth)
    first, second = depth * (across @ offsets), depth * (down @ offsets)
    long = ti.select(first.norm_sqr() > second.norm_sqr(), first, second)
    total = first.norm_sqr() + second.norm_sqr()
    taps = ti.min(ti.max(ti.floor(total / (ti.abs(first.cross(second)) + 1e-12) - 0.6), 1.0), most_taps)
    size = ti.select(taps > 1, 0.9 * total / (taps * taps), 0.45 * total)
    return ti.i32(taps), long * (1 - 1 / taps), size


@ti.func
def _texture(strip: ti.template(), count, textures: ti.template(), coarser, tap, taps):
    """Blend one of `taps` samples into the textured pixels, from their mip level or the `coarser` one."""
    along = ti.select(taps > 1, tap / ti.max(taps - 1, 1) - 0.5, 0.0)
    for k in range(count):
        at = ti.cast(256 * (strip[k].uv * (1 / strip[k].nearness) + along * strip[k].spread), ti.i32)
        level, repeats = (strip[k].kind >> 24) + coarser, strip[k].kind & 3 == TABLE
        strip[k].texels, strip[k].shares = sampling.texels_around(strip[k].texture, repeats, at, level)
    for k in range(count):
        strip[k].texels = ivec4([textures[strip[k].texels[n]] for n in ti.static(range(4))])
    for k in range(count):
        kind, woven = strip[k].kind, sampling.bilinear(strip[k].texels, strip[k].shares)
        part = ti.select(coarser, ((kind >> 16) & 255) * (1 / 256), 1.0)
        share = ti.i32(256 * part / ((1 - part) * taps + part * (tap + 1)))
        strip[k].paint = sampling.blend(strip[k].paint, woven, ti.select(strip[k].texture >= 0, share, 0))


@ti.func
def _wrinkle(strip: ti.template(), k, textures: ti.template(), first, level, scale, heights, ways):
    """Tilt pixel k's normal by each set of ridges. `ways` has the direction across each, in the world."""
    at = ti.cast(strip[k].uv * scale * (256 / strip[k].nearness), ti.i32)
    texels, shares = sampling.texels_around(first, True, at, level)
    slopes = sampling.bilinear(ivec4([textures[texels[n]] for n in ti.static(range(4))]), shares)
    strip[k].normal += ((sampling.unpacked(slopes) - 127.5) * heights * _STEEPEST) @ ways


@ti.kernel
def shade(
    nearest: Array(ti.i32, 2),
    faces: Array(ivec4, 1),
    seen: Array(vec4, 1),
    points: Array(vec4, 1),
    link: Array(ti.i32, 1),
    link_in_world: Array(mat4, 1),
    normals: Array(mat3, 1),
    uv: Array(vec2, 1),
    finish: Array(ti.i32, 1),
    wrinkles: Array(vec3, 1),
    wrinkle_scale: Array(vec2, 0),
    textures: Array(ti.i32, 1),
    layout: Array(ivec2, 1),
    sharp: Array(ti.f32, 2),
    soft: Array(ti.i32, 1),
    crevices: Array(ti.u8, 2),
    photo: Array(ti.i32, 2),
    span: Array(ti.i32, 1),
    settings: Array(ti.types.matrix(SETTING_ROWS, 3, ti.f32), 0),
    strip: ti.template(),
    rgba: Array(ivec8, 2),
):
    """Fill `rgba`, whose rows are padded to eight pixels.

    `layout` has each texture's first texel and finest level. `sharp` and `soft` are the `ShadowMap`'s. A
    background's `photo` shows in place of the faces from `span[0]` on, and those from `span[1]` on are not
    the table's.
    """
    for _ in range(1):
        strip[0].lit = 0.0  # Taichi finds a field where it is first used. In a loop, that stops vectorising.
        setting, height, width = settings[None], nearest.shape[0], nearest.shape[1]
        back, middle = ti.i32(setting[BACK, 1]) << TEXTURE_BIT, vec2(width - 1, height - 1) / 2
        for row, part in ti.ndrange(height, (width + STRIP - 1) // STRIP):
            left, count, end = part * STRIP, ti.min(width - part * STRIP, STRIP) & 255, 0
            levels, most_taps = 0, 1
            while end < count:  # A run of pixels that see one triangle
                begin, number = end, nearest[row, left + end]
                while end < ti.min(begin + _LONGEST_RUN, count) and nearest[row, left + end] == number:
                    end += 1
                in_photo = (setting[LENS, 2] > 0) & ((number < 0) | (number >= span[0]))
                kind, paint, facing, texture, spread = NOTHING, 0xFFFFFF, vec3(0, 0, 1), -1, vec2(0.0)
                at, at_step, normal, normal_step = facing, vec3(0.0), facing, vec3(0.0)
                heights, heights_step, ways, size = vec3(0.0), vec3(0.0), mat3(0.0), -1.0
                if number >= 0:
                    face, kind, paint = faces[number], finish[number] >> 24, finish[number]
                    here, across, down, reverse = barycentric(seen, face, left + begin, row)
                    a, b, c = [points[face[n]].xyz for n in ti.static(range(3))]
                    side = ti.select(reverse, -1.0, 1.0)
                    turn, facing = link_in_world[link[face[0]]][:3, :3], side * (b - a).cross(c - a)
                    normal = turn @ ((side * here) @ normals[number])
                    normal_step = turn @ ((side * across) @ normals[number])
                    at.z, at_step.z = here.sum(), across.sum()
                    kind |= ti.select(reverse, REVERSE | ti.select(kind & 3 == CLOTH, back, 0), 0)
                    if (kind & 3 < PLASTIC) & (in_photo == 0):
                        corners = ti.Matrix.rows([uv[face[n]] for n in ti.static(range(3))])
                        at.xy, at_step.xy = here @ corners, across @ corners
                        centre = here + across * ((end - begin - 1) / 2)
                        taps, spread, squared = _footprint(
                            corners, centre, across, down, setting[SURFACES, 2]
                        )
                        texture, finest = layout[(kind >> TEXTURE_BIT) & 7]
                        level = sampling.mip_level(squared, finest)
                        if taps > 1:  # Its samples hide the step from one level to the next.
                            level = ti.min((level + 128) & -256, (LEVELS - 2) << 8)
                        kind, levels = kind | level << 16, ti.max(levels, ti.select(level & 255, 2, 1))
                        if spread.norm_sqr() > 1 << (2 * finest):
                            most_taps = ti.max(most_taps, taps)
                        if kind & 3 == CLOTH:
                            ridges = ti.Matrix.rows([wrinkles[face[n]] for n in ti.static(range(3))])
                            if ridges.max() > 0.02:
                                heights, heights_step = here @ ridges, across @ ridges
                                one, other = [
                                    (corners[n, :] - corners[0, :]) * wrinkle_scale[None]
                                    for n in ti.static((1, 2))
                                ]
                                along_u = (other.y * (b - a) - one.y * (c - a)).normalized(1e-20)
                                along_v = (one.x * (c - a) - other.x * (b - a)).normalized(1e-20)
                                ways = side * _ACROSS @ ti.Matrix.rows([along_u, along_v])
                                size = (2 * squared + spread.norm_sqr()) * wrinkle_scale[None].max() ** 2
                    if in_photo:
                        kind = TABLE | ti.select(number < span[1], 0, UNSHADOWED)
                kind |= ti.select(in_photo, PHOTO, 0) | ti.select(texture < 0, _UNTEXTURED, 0)
                for k in range(begin & 255, end & 255):
                    value = at + (k - begin) * at_step
                    strip[k].uv, strip[k].nearness = value.xy, value.z
                    strip[k].normal, strip[k].facing = normal + (k - begin) * normal_step, facing
                    strip[k].kind, strip[k].paint = kind, paint
                    strip[k].texture, strip[k].spread = texture, spread
                if in_photo:
                    for k in range(begin, end):
                        strip[k].paint = photo[row, left + k]
                if size >= 0:
                    first, finest = layout[WRINKLE_TEXTURE]
                    level = (sampling.mip_level(size, finest) + 128) >> 8
                    for k in range(begin, end):
                        own = heights + (k - begin) * heights_step
                        _wrinkle(strip, k, textures, first, level, wrinkle_scale[None], own, ways)

            for coarser in range(levels):
                taps = (most_taps + coarser) >> coarser
                for tap in range(taps):
                    _texture(strip, count, textures, coarser, tap, taps)
            start = vec3(left, row, 1) @ setting[TO_RAY:, :]
            for k in range(count):
                lighting.place_in_shadow_map(strip, k, setting, start + k * setting[TO_RAY, :])
            for k in range(count):
                stride = ti.i32(setting[MAP_SIZE, 0])
                strip[k].lit, strip[k].open = (
                    shadows.unshadowed(sharp, stride, setting[SOFT, 0], strip, k),
                    1.0,
                )
            if setting[SOFT, 2] > 0:
                for k in range(count):
                    lighting.place_in_bands(strip, k, setting)
                for k in range(count):
                    strip[k].texels = ivec4([soft[strip[k].texels[n]] for n in ti.static(range(4))])
                    strip[k].open = crevices[row, left + k]
                for k in range(count):
                    lighting.soften(strip, k, setting)
            for k in range(count):
                off_centre = (vec2(left + k, row) - middle).norm_sqr() * (1 / (middle.norm_sqr() + 1))
                lighting.illuminate(
                    strip, k, setting, (start + k * setting[TO_RAY, :]).normalized(), off_centre
                )
            for k in range((count + 7) >> 3):
                rgba[row, (left >> 3) + k] = ivec8([strip[8 * k + n].paint for n in ti.static(range(8))])
