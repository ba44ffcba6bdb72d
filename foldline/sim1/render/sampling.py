# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202
"""Filtered reads from the mip maps and the shadow map."""

from foldline.sim1.render.textures import LEVELS, SIZE
from foldline.sim1.runtime import ti

vec3, vec4 = ti.math.vec3, ti.math.vec4

_SHADOW_BIAS = 0.0012  # m by which something must lie above a surface to begin to shade it,
_SHADOW_RAMP = 0.002  # and m more to shade it fully.


@ti.func
def mip_level(footprint_squared):
    """In 256ths, the level at which a texel is as large as a pixel's footprint, given in finest texels."""
    # A float's bits are its logarithm, nearly. Blending only midway between levels saves most second reads.
    octaves = (ti.bit_cast(footprint_squared, ti.i32) - (127 << 23)) >> 16
    level = (octaves & -256) + ti.min(ti.max(3 * (octaves & 255) - 256, 0), 256)
    return ti.min(ti.max(level, 0), (LEVELS - 1) * 256)


@ti.func
def _blend(a, b, share):
    """Mix two packed colours, `share` 256ths of the way to `b`. Red and blue share one multiplication."""
    pair, green, rest = ti.u32(0xFF00FF), ti.u32(0xFF00), ti.u32(256) - share
    outer = ((a & pair) * rest + (b & pair) * share + ti.u32(0x800080)) >> 8
    inner = ((a & green) * rest + (b & green) * share + ti.u32(0x8000)) >> 8
    return (outer & pair) | (inner & green)


@ti.func
def _bilinear(textures: ti.template(), number, repeats: ti.template(), at, level):
    width = SIZE >> level
    fixed = (at >> level) - 128
    if ti.static(not repeats):
        fixed = ti.min(ti.max(fixed, 0), (width - 1) << 8)
    low, high = (fixed >> 8) & (width - 1), ((fixed >> 8) + 1) & (width - 1)
    share = ti.cast(fixed & 255, ti.u32)
    start = number * (2 * SIZE * SIZE) + width * width
    top, bottom = start + low.y * width, start + high.y * width
    upper = _blend(textures[top + low.x], textures[top + high.x], share.x)
    lower = _blend(textures[bottom + low.x], textures[bottom + high.x], share.x)
    return _blend(upper, lower, share.y)


@ti.func
def trilinear(textures: ti.template(), number, repeats: ti.template(), at, level):
    """sRGB from 0 to 255 at (column, row) `at` of texture `number`."""
    fixed = ti.cast(at * 256, ti.i32)
    texel = _bilinear(textures, number, repeats, fixed, level >> 8)
    if level & 255:
        coarser = _bilinear(textures, number, repeats, fixed, (level >> 8) + 1)
        texel = _blend(texel, coarser, ti.u32(level & 255))
    return vec3(ti.i32(texel & 255), ti.i32((texel >> 8) & 255), ti.i32((texel >> 16) & 255))


@ti.func
def _spline(t):
    """The cubic B-spline's weights on four texels, `t` of the way from the second to the third."""
    s = 1 - t
    return vec4(s * s * s, 4 + t * t * (3 * t - 6), 4 + s * s * (3 * s - 6), t * t * t) * (1 / 6)


@ti.func
def unshadowed(shadow: ti.template(), at, slope):
    """The share of the light that reaches a point, by percentage-closer filtering.

    `at` is its (column, row, height) in the shadow map. `shadow[0]` holds the casters' heights, and
    `shadow[1]` their maximum over the texels that one point reads. Each texel is compared with the surface's
    own plane, which rises by `slope` m a texel, so the bias can stay below the gap between layers of cloth.
    """
    cell = ti.cast(at.xy, ti.i32)
    lit = 1.0
    if (cell.x >= 1) & (cell.x < shadow.shape[2] - 2) & (cell.y >= 1) & (cell.y < shadow.shape[1] - 2):  # noqa: SIM102
        if shadow[1, cell.y, cell.x] > at.z + _SHADOW_BIAS:
            within = at.xy - cell
            across, down = _spline(within.x), _spline(within.y)
            plane = at.z + _SHADOW_BIAS + (vec4(-1, 0, 1, 2) - within.x) * slope.x
            for j in ti.static(range(4)):
                rise, hidden = (j - 1 - within.y) * slope.y, 0.0
                for i in ti.static(range(4)):
                    above = shadow[0, cell.y + j - 1, cell.x + i - 1] - plane[i] - rise
                    if above > 0:
                        hidden = hidden + across[i] * ti.min(above, _SHADOW_RAMP)
                lit = lit - hidden * down[j] * (1 / _SHADOW_RAMP)
    return lit
