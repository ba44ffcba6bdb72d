# mypy: disable-error-code="valid-type, index, attr-defined"
# ruff: noqa: ANN001, ANN201, ANN202
"""Colouring each pixel once, after the rasteriser has found its triangle."""

from foldline.sim1.render.textures import LEVELS, SIZE
from foldline.sim1.render.triangles import Material
from foldline.sim1.runtime import ti

Array = ti.types.ndarray
mat3, mat4, vec2, vec3, vec4 = ti.math.mat3, ti.math.mat4, ti.math.vec2, ti.math.vec3, ti.math.vec4

TOWARDS_LIGHT, DIRECT, AMBIENT, BACKDROP = range(4)
"""The rows of `lighting`."""
SHADOW_BIAS = 0.0012
"""m by which something must lie above a surface to begin to shade it."""

_CLOTH, _TABLE, _PLASTIC = int(Material.CLOTH), int(Material.TABLE), int(Material.PLASTIC)


@ti.func
def _blend(a, b, share):
    """Mix two packed colours, `share` 256ths of the way to `b`. Red and blue share one multiplication."""
    pair, green, rest = ti.u32(0xFF00FF), ti.u32(0xFF00), ti.u32(256) - share
    outer = ((a & pair) * rest + (b & pair) * share + ti.u32(0x800080)) >> 8
    inner = ((a & green) * rest + (b & green) * share + ti.u32(0x8000)) >> 8
    return (outer & pair) | (inner & green)


@ti.func
def _bilinear(textures: ti.template(), number, at, level):
    width = SIZE >> level
    fixed = ti.cast(at * (width * 256 / SIZE) + (width * 256 - 128), ti.i32)
    low, share = fixed >> 8, ti.cast(fixed & 255, ti.u32)
    high = (low + 1) & (width - 1)
    if number == _CLOTH:  # The table's texture repeats, but a cloth's edge must not blend with the far one.
        high = ti.min(low + 1 - width, width - 1)
        low = ti.max(low, width)
    low = low & (width - 1)
    start = number * (2 * SIZE * SIZE) + width * width
    top, bottom = start + low.y * width, start + high.y * width
    upper = _blend(textures[top + low.x], textures[top + high.x], share.x)
    lower = _blend(textures[bottom + low.x], textures[bottom + high.x], share.x)
    return _blend(upper, lower, share.y)


@ti.func
def _sample(textures: ti.template(), number, at, footprint_squared):
    """A trilinear sample (Williams, 1983). A float's bits are its logarithm, near enough to pick a level."""
    octaves = (ti.bit_cast(footprint_squared, ti.i32) - (127 << 23)) >> 16
    level = ti.min(ti.max(octaves, 0), (LEVELS - 1) * 256 - 1)
    inside = ti.max(at, 0)
    texel = _bilinear(textures, number, inside, level >> 8)
    if level > 0:
        texel = _blend(texel, _bilinear(textures, number, inside, (level >> 8) + 1), ti.u32(level & 255))
    return vec3(texel & 255, (texel >> 8) & 255, (texel >> 16) & 255) * (1 / 255)


@ti.func
def _spline(t):
    """The cubic B-spline's weights on four texels, for a point `t` of the way from the second to the third."""
    s = 1 - t
    return vec4(s * s * s, 4 + t * t * (3 * t - 6), 4 + s * s * (3 * s - 6), t * t * t) * (1 / 6)


@ti.func
def _unshadowed(heights: ti.template(), ceiling: ti.template(), view, point, facing, light):
    """The share of the light that reaches `point`, by percentage-closer filtering (Reeves et al., 1987)."""
    # Each texel is compared with the surface's own plane, and a point is lifted off a surface that the light
    # grazes. Level cloth needs neither, so its bias can stay below the gap between two layers.
    texel = 1 / view[0, 0]
    slope = vec2(-facing.x, facing.y) * (texel * light.z / ti.max(facing.dot(light), 0.2))
    lifted = point + facing * (1.2 * texel * ti.min(slope.norm() / texel, 1))
    at = view[:2, :3] @ lifted + view[:2, 3]
    cell = ti.cast(at, ti.i32)
    lit = 1.0
    if 1 <= cell.x < heights.shape[1] - 2 and 1 <= cell.y < heights.shape[0] - 2:  # noqa: SIM102
        if ceiling[cell.y, cell.x] > lifted.z + SHADOW_BIAS:
            within = at - cell
            across, down = _spline(within.x), _spline(within.y)
            plane = lifted.z + SHADOW_BIAS + ti.max((vec4(-1, 0, 1, 2) - within.x) * slope.x, -texel)
            for j in ti.static(range(4)):
                casters = vec4([heights[cell.y + j - 1, cell.x + i - 1] for i in ti.static(range(4))])
                above = casters - plane - ti.max((j - 1 - within.y) * slope.y, -texel)
                lit = lit - down[j] * across.dot(ti.math.clamp(above * (1 / 0.002), 0, 1))
    return lit


@ti.func
def _surroundings(ray, backdrop):
    """A plain backdrop, and a darker floor that fades into it towards the horizon."""
    return backdrop * (1 - 0.35 * ti.math.smoothstep(0.05, 0.3, -ray.z))


@ti.kernel
def shade(
    nearest: Array(ti.i32, 2),
    edges: Array(mat3, 1),
    corners: Array(mat3, 1),
    normals: Array(mat3, 1),
    paint: Array(mat3, 1),
    material: Array(ti.u8, 1),
    textures: Array(ti.u32, 1),
    heights: Array(ti.f32, 2),
    ceiling: Array(ti.f32, 2),
    light_view: Array(mat4, 0),
    lighting: Array(vec3, 1),
    pixel_to_ray: Array(mat3, 0),
    rgb: Array(ti.types.vector(3, ti.u8), 2),
):
    """Fill `rgb`. `heights` is the shadow map, and `ceiling` its maximum over the texels that one point reads."""
    ti.loop_config(serialize=True)
    for row in range(nearest.shape[0]):
        light, direct, ambient = lighting[TOWARDS_LIGHT], lighting[DIRECT], lighting[AMBIENT]
        to_ray, view = pixel_to_ray[None], light_view[None]
        for column in range(nearest.shape[1]):
            pixel = vec3(column, row, 1)
            ray = (to_ray @ pixel).normalized()
            face = nearest[row, column]
            colour = vec3(0)
            if face < 0:
                colour = _surroundings(ray, lighting[BACKDROP])
            else:
                edge, corner, kind = edges[face], corners[face], ti.i32(material[face])
                over_depth = ti.max(edge @ pixel, 1e-9)
                depth = 1 / over_depth.sum()
                weights = over_depth * depth
                albedo = weights @ paint[face]
                if kind != _PLASTIC:
                    at = albedo.xy
                    offsets = paint[face][:, :2] - vec3(1).outer_product(at)
                    across, down = (edge[:, 0] @ offsets).norm_sqr(), (edge[:, 1] @ offsets).norm_sqr()
                    # A little under the longer side of the pixel's footprint, or slanted surfaces blur.
                    albedo = _sample(textures, kind, at, 0.4 * (across + down) * depth * depth)

                normal, facing, gloss = vec3(0, 0, 1), vec3(0, 0, 1), 0.06
                if kind == _TABLE:
                    normal = normals[face][0, :]
                    facing = normal
                else:
                    normal = (weights @ normals[face]).normalized(1e-20)
                    facing = (
                        (corner[1, :] - corner[0, :]).cross(corner[2, :] - corner[0, :]).normalized(1e-20)
                    )
                    gloss = ti.select(kind == _PLASTIC, 0.12, 0.0)
                    if facing.dot(ray) > 0:
                        normal, facing = -normal, -facing
                        if kind == _CLOTH:
                            albedo = ti.math.mix(albedo, vec3(0.86), 0.28)

                cosine = normal.dot(light)
                diffuse, highlight = 0.0, 0.0
                if cosine > 0:
                    lit = _unshadowed(heights, ceiling, view, weights @ corner, facing, light)
                    diffuse = lit * cosine
                    mirror = ti.max(ray.dot(light) - 2 * cosine * ray.dot(normal), 0)
                    highlight = lit * gloss * ti.min(4 * cosine, 1) * mirror**8
                elif kind == _CLOTH:
                    diffuse = -0.2 * cosine  # Thin cloth lets some light through.
                # More ambient light comes from above and from the camera's side, which gives shape in shadow.
                fill = 0.62 + 0.22 * normal.z + 0.2 * ti.abs(normal.dot(ray))
                # Light adds up linearly, and squaring stands in for sRGB's curve.
                colour = ti.sqrt(albedo * albedo * (ambient * fill + direct * diffuse) + direct * highlight)
            rgb[row, column] = ti.cast(ti.min(colour, 1) * 255 + 0.5, ti.u8)
