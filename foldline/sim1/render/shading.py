# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202
"""Colouring each pixel once, after the rasteriser has found its triangle.

A row is taken in runs of pixels that see one triangle. Textures and shadows are read at every pixel; light,
which changes slowly, is worked out at the ends of a run.
"""

from foldline.sim1.render.sampling import mip_level, trilinear, unshadowed
from foldline.sim1.render.triangles import Material
from foldline.sim1.runtime import ti

Array = ti.types.ndarray
mat3, vec2, vec3 = ti.math.mat3, ti.math.vec2, ti.math.vec3

_LONGEST_RUN = 16
_CLOTH, _TABLE, _PLASTIC = int(Material.CLOTH), int(Material.TABLE), int(Material.PLASTIC)


@ti.func
def _illumination(lighting, kind, normal, ray):
    """Rows: the gain on a surface's colour in shadow, what full light adds to it, and the highlight.

    Light adds up linearly, and a square root stands in for sRGB's curve.
    """
    light, direct, ambient = lighting[0, :], lighting[1, :], lighting[2, :]
    cosine, head_on = normal.dot(light), -normal.dot(ray)
    # More ambient light comes from above and from the camera's side, which gives shape in shadow.
    fill = ambient * (0.62 + 0.22 * normal.z + 0.2 * ti.abs(head_on))
    gloss = ti.select(kind == _PLASTIC, 45.0, 10.0)
    if kind == _CLOTH:
        gloss = 0.0
        fill = fill + direct * (0.25 * ti.max(-cosine, 0))  # Thin cloth lets some light through.
    mirror = ti.max(ray.dot(light) + 2 * cosine * head_on, 0)
    dark, bright = ti.sqrt(fill), ti.sqrt(fill + direct * ti.max(cosine, 0))
    highlight = direct * (gloss * ti.math.clamp(4 * cosine, 0, 1) * mirror**8)
    return ti.Matrix.rows([dark, bright - dark, highlight])


@ti.func
def _in_shadow_map(corner, facing, light, view):
    """A triangle's corners as (column, row, height), and its rise in m a texel."""
    texel = 1 / view[0, 0]
    tilt = vec2(-facing.x, facing.y) * (light.z / ti.max(facing.dot(light), 0.25))
    # A surface that the light grazes is lifted clear of its own shadow. Level cloth needs no lift.
    lift = facing * (1.2 * texel * ti.min(tilt.norm(), 1))
    return corner @ view[:, :3].transpose() + vec3(1).outer_product(
        view[:, :3] @ lift + view[:, 3]
    ), tilt * texel


@ti.kernel
def shade(
    nearest: Array(ti.i32, 2),
    edges: Array(mat3, 1),
    corners: Array(mat3, 1),
    normals: Array(mat3, 1),
    paint: Array(mat3, 1),
    material: Array(ti.u8, 1),
    textures: Array(ti.u32, 1),
    shadow: Array(ti.f32, 3),
    setting: Array(ti.types.matrix(11, 3, ti.f32), 0),
    rgb: Array(ti.types.vector(3, ti.u8), 2),
):
    """Fill `rgb`.

    The rows of `setting` are: the direction to the light; direct, ambient and backdrop colours; four rows
    that take (x, y, z, 1) into the shadow map; and three that take (column, row, 1) to a ray.
    """
    ti.loop_config(serialize=True)
    for row in range(nearest.shape[0]):
        packed = setting[None]
        lighting, backdrop = packed[:3, :], packed[3, :] * 255
        light_view, to_ray = packed[4:8, :].transpose(), packed[8:, :]
        last = -1
        while last + 1 < nearest.shape[1]:
            first = last + 1
            face, last = nearest[row, first], first
            while (
                last + 1 < ti.min(first + _LONGEST_RUN, nearest.shape[1]) and nearest[row, last + 1] == face
            ):
                last = last + 1

            if face < 0:
                for column in range(first, last + 1):
                    # A darker floor fades into the backdrop towards the horizon.
                    down = -(vec3(column, row, 1) @ to_ray).normalized().z
                    colour = backdrop * (1 - 0.3 * ti.math.smoothstep(0.05, 0.3, down))
                    rgb[row, column] = ti.cast(ti.min(colour + 0.5, 255), ti.u8)
                continue

            edge, corner, kind, painted = edges[face], corners[face], ti.i32(material[face]), paint[face]
            facing = (corner[1, :] - corner[0, :]).cross(corner[2, :] - corner[0, :]).normalized(1e-20)
            side = ti.select(facing.dot(vec3(first, row, 1) @ to_ray) > 0, -1.0, 1.0)
            paleness = ti.select((side < 0) & (kind == _CLOTH), 0.28, 0.0)
            in_map, slope = _in_shadow_map(corner, side * facing, lighting[0, :], light_view)

            light, change = mat3(0), mat3(0)
            is_short = last - first < 3
            for end in range(ti.select(is_short, 1, 2)):
                x = ti.select(is_short, (first + last) / 2, ti.select(end == 0, last, first))
                normal = side * (ti.max(edge @ vec3(x, row, 1), 1e-9) @ normals[face]).normalized(1e-20)
                here = _illumination(lighting, kind, normal, (vec3(x, row, 1) @ to_ray).normalized())
                light, change = here, (light - here) * (end / ti.max(last - first, 1))

            # What is wanted at a pixel, divided by depth, is linear along the row.
            values = ti.Matrix.cols(
                [painted[:, 0], painted[:, 1], in_map[:, 0], in_map[:, 1], in_map[:, 2], vec3(1)]
            )
            over_depth, step = (edge @ vec3(first, row, 1)) @ values, edge[:, 0] @ values
            level = 0
            if kind != _PLASTIC:
                middle = over_depth + step * ((last - first) / 2)
                depth = 1 / ti.max(middle[5], 1e-9)
                offsets = painted[:, :2] - vec3(1).outer_product(middle[:2] * depth)
                level = mip_level(0.45 * (edge[:, :2].transpose() @ offsets * depth).norm_sqr())

            for column in range(first, last + 1):
                at = over_depth[:5] * (1 / over_depth[5])
                albedo = painted[0, :] * 255
                if kind == _TABLE:
                    albedo = trilinear(textures, _TABLE, True, at[:2], level)
                elif kind == _CLOTH:
                    albedo = trilinear(textures, _CLOTH, False, at[:2], level)
                    albedo = albedo + paleness * (220 - albedo)
                lit = unshadowed(shadow, at[2:], slope)
                colour = albedo * (light[0, :] + lit * light[1, :]) + lit * light[2, :]
                rgb[row, column] = ti.cast(ti.min(ti.cast(colour + 0.5, ti.i32), 255), ti.u8)
                light, over_depth = light + change, over_depth + step
