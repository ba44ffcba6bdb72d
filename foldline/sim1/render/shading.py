# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202
"""Colouring each pixel once, after the rasteriser has found its triangle. `strip.py` says why in passes."""

from foldline.sim1.render import lighting, sampling
from foldline.sim1.render.lighting import BACK, MAP_SIZE, SETTING_ROWS, TO_RAY
from foldline.sim1.render.strip import CLOTH, NOTHING, PLASTIC, REVERSE, STRIP, TABLE
from foldline.sim1.render.triangles import TEXTURE_BIT
from foldline.sim1.runtime import ti

Array = ti.types.ndarray
mat3, mat4, vec2, vec3, vec4 = ti.math.mat3, ti.math.mat4, ti.math.vec2, ti.math.vec3, ti.math.vec4
ivec4, ivec8 = ti.math.ivec4, ti.types.vector(8, ti.i32)

_LONGEST_RUN = 32  # Pixels that share a mip level


@ti.func
def _weights(seen: ti.template(), face, column, row):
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
def _level(corners, weights, across, down):
    depth = 1 / ti.max(weights.sum(), 1e-9)
    offsets = corners - vec3(1.0).outer_product(weights @ corners * depth)
    return sampling.mip_level(
        0.45 * depth * depth * ((across @ offsets).norm_sqr() + (down @ offsets).norm_sqr())
    )


@ti.func
def _texture(strip: ti.template(), count, textures: ti.template(), coarser):
    """Paint the textured pixels from their mip level, or blend in the one that is `coarser`."""
    for k in range(count):
        kind, at = strip[k].kind & 3, ti.cast(strip[k].uv * (256 / strip[k].nearness), ti.i32)
        level, number = (strip[k].kind >> 16) + coarser, (strip[k].kind >> TEXTURE_BIT) & 7
        strip[k].texels, strip[k].shares = sampling.texels_around(number, kind == TABLE, at, level)
    for k in range(count):
        strip[k].texels = ivec4([textures[strip[k].texels[n]] for n in ti.static(range(4))])
    for k in range(count):
        kind, woven = strip[k].kind, sampling.bilinear(strip[k].texels, strip[k].shares)
        share = ti.select(kind & 3 < PLASTIC, ti.select(coarser, (kind >> 8) & 255, 256), 0)
        strip[k].paint = sampling.blend(strip[k].paint, woven, share)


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
    textures: Array(ti.i32, 1),
    shadow: Array(ti.f32, 2),
    settings: Array(ti.types.matrix(SETTING_ROWS, 3, ti.f32), 0),
    strip: ti.template(),
    rgba: Array(ivec8, 2),
):
    """Fill `rgba`, whose rows are padded to eight pixels. See `sampling.unshadowed` for `shadow`."""
    for _ in range(1):
        strip[0].lit = 0.0  # Taichi finds a field where it is first used. In a loop, that stops vectorising.
        setting, width = settings[None], nearest.shape[1]
        back = ti.i32(setting[BACK, 1]) << TEXTURE_BIT
        for row, part in ti.ndrange(nearest.shape[0], (width + STRIP - 1) // STRIP):
            left, count, end, levels = part * STRIP, ti.min(width - part * STRIP, STRIP) & 255, 0, 0
            while end < count:  # A run of pixels that see one triangle
                begin, number = end, nearest[row, left + end]
                while end < ti.min(begin + _LONGEST_RUN, count) and nearest[row, left + end] == number:
                    end += 1
                kind, paint, facing = NOTHING, 0xFFFFFF, vec3(0, 0, 1)
                at, at_step, normal, normal_step = facing, vec3(0.0), facing, vec3(0.0)
                if number >= 0:
                    face, kind, paint = faces[number], finish[number] >> 24, finish[number]
                    here, across, down, reverse = _weights(seen, face, left + begin, row)
                    a, b, c = [points[face[n]].xyz for n in ti.static(range(3))]
                    side = ti.select(reverse, -1.0, 1.0)
                    turn, facing = link_in_world[link[face[0]]][:3, :3], side * (b - a).cross(c - a)
                    normal = turn @ ((side * here) @ normals[number])
                    normal_step = turn @ ((side * across) @ normals[number])
                    at.z, at_step.z = here.sum(), across.sum()
                    if kind & 3 < PLASTIC:
                        corners = ti.Matrix.rows([uv[face[n]] for n in ti.static(range(3))])
                        at.xy, at_step.xy = here @ corners, across @ corners
                        level = _level(corners, here + across * ((end - begin - 1) / 2), across, down)
                        kind, levels = kind | level << 8, ti.max(levels, ti.select(level & 255, 2, 1))
                    kind |= ti.select(reverse, REVERSE | ti.select(kind & 3 == CLOTH, back, 0), 0)
                for k in range(begin & 255, end & 255):
                    value = at + (k - begin) * at_step
                    strip[k].uv, strip[k].nearness = value.xy, value.z
                    strip[k].normal, strip[k].facing = normal + (k - begin) * normal_step, facing
                    strip[k].kind, strip[k].paint = kind, paint

            for coarser in range(levels):
                _texture(strip, count, textures, coarser)
            start = vec3(left, row, 1) @ setting[TO_RAY:, :]
            for k in range(count):
                lighting.place_in_shadow_map(strip, k, setting, start + k * setting[TO_RAY, :])
            for k in range(count):
                strip[k].lit = sampling.unshadowed(shadow, ti.i32(setting[MAP_SIZE, 0]), strip, k)
            for k in range(count):
                lighting.illuminate(strip, k, setting, (start + k * setting[TO_RAY, :]).normalized())
            for k in range((count + 7) >> 3):
                rgba[row, (left >> 3) + k] = ivec8([strip[8 * k + n].paint for n in ti.static(range(8))])
