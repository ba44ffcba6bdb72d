# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202
"""Filtered reads from the mip maps and the shadow map."""

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.render.textures import LEVELS, SIZE
from foldline.sim1.runtime import ti

vec3, vec4, ivec4 = ti.math.vec3, ti.math.vec4, ti.math.ivec4

SHADOW_BIAS = 0.0012  # m by which something must lie above a surface to begin to shade it,
_SHADOW_RAMP = 0.002  # and m more to shade it fully.


def shade_on_table(heights: NDArray[np.float32]) -> NDArray[np.float32]:
    """From 0 (lit) to 1, for each texel of a shadow map's `heights`."""
    return np.clip((heights - SHADOW_BIAS) / _SHADOW_RAMP, 0, 1)


@ti.func
def mip_level(footprint_squared):
    """In 256ths, the level at which a texel is as large as a pixel's footprint, given in finest texels."""
    # A float's bits are its logarithm, nearly. Blending only midway between levels keeps textures sharp.
    octaves = (ti.bit_cast(footprint_squared, ti.i32) - (127 << 23)) >> 16
    level = (octaves & -256) + ti.min(ti.max(3 * (octaves & 255) - 256, 0), 256)
    return ti.min(ti.max(level, 0), (LEVELS - 1) * 256 - 1)


@ti.func
def texels_around(number, repeats, at, level):
    """The four texels of texture `number` around `at`, in 256ths of the finest, and its place among them."""
    width, fixed = SIZE >> level, (at >> level) - 128
    fixed = ti.select(repeats, fixed, ti.min(ti.max(fixed, 0), (width - 1) << 8))
    low, high = (fixed >> 8) & (width - 1), ((fixed >> 8) + 1) & (width - 1)
    start = number * (2 * SIZE * SIZE) + (width << (LEVELS - 1 - level))
    top, bottom = start + (low.y << (LEVELS - 1 - level)), start + (high.y << (LEVELS - 1 - level))
    return ivec4(top + low.x, top + high.x, bottom + low.x, bottom + high.x), fixed & 255


@ti.func
def blend(a, b, share):
    """Mix two packed colours, `share` 256ths of the way to `b`. Red and blue share one multiplication."""
    outer = ((a & 0xFF00FF) * (256 - share) + (b & 0xFF00FF) * share + 0x800080) >> 8
    inner = ((a & 0xFF00) * (256 - share) + (b & 0xFF00) * share + 0x8000) >> 8
    return (outer & 0xFF00FF) | (inner & 0xFF00)


@ti.func
def bilinear(texels, shares):
    """A packed colour from what `texels_around` points to."""
    return blend(blend(texels[0], texels[1], shares.x), blend(texels[2], texels[3], shares.x), shares.y)


@ti.func
def _spline(t):
    """The cubic B-spline's weights on four texels, `t` of the way from the second to the third."""
    return (
        (vec4(-1, 3, -3, 1) * t + vec4(3, -6, 3, 0)) * t * t + vec4(-3, 0, 3, 0) * t + vec4(1, 4, 1, 0)
    ) * (1 / 6)


@ti.func
def unshadowed(shadow: ti.template(), stride, strip: ti.template(), k):
    """The share of the light that reaches pixel k, by percentage-closer filtering.

    The rows of `shadow` are the casters' heights, and then their most and their least over the 4x4 texels
    that start at each. A texel is compared with the surface's own plane, so the bias can stay below the gap
    between layers of cloth.
    """
    cell, height, lit = strip[k].cell, strip[k].height, 1.0
    if shadow[1, cell] > height:
        within, slope, lit = strip[k].within, strip[k].slope, 0.0
        if shadow[2, cell] < height + _SHADOW_RAMP + 2 * ti.abs(slope).sum():
            down, hidden = _spline(within.y), vec4(0.0)
            plane = height + (vec4(-1, 0, 1, 2) - within.x) * slope.x - (1 + within.y) * slope.y
            for j in range(4):
                above = vec4([shadow[0, cell + j * stride + i] for i in ti.static(range(4))]) - plane
                above = ti.select(above > 0, above, 0.0)
                hidden += down[j] * ti.select(above < _SHADOW_RAMP, above, _SHADOW_RAMP)
                plane += slope.y
            lit = 1 - hidden.dot(_spline(within.x)) * (1 / _SHADOW_RAMP)
    return lit
