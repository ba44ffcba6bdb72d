# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201
"""Filtered reads from mip maps, with four bytes of colour packed in an integer."""

from foldline.sim1.render.textures import FINEST, LEVELS
from foldline.sim1.runtime import ti

vec3, ivec4 = ti.math.vec3, ti.math.ivec4


@ti.func
def mip_level(footprint_squared, finest):
    """In 256ths, the level at which a texel is as large as a pixel's footprint, given in finest texels."""
    # A float's bits are its logarithm, nearly. Blending only midway between levels keeps textures sharp.
    octaves = (ti.bit_cast(footprint_squared, ti.i32) - (127 << 23)) >> 16
    level = (octaves & -256) + ti.min(ti.max(3 * (octaves & 255) - 256, 0), 256)
    return ti.min(ti.max(level, finest << 8), (LEVELS - 1) * 256 - 1)


@ti.func
def texels_around(first, repeats, at, level):
    """The four texels round `at`, in 256ths of the finest, and its place among them. See `mip_map`."""
    width, fixed = FINEST >> level, (at >> level) - 128
    fixed = ti.select(repeats, fixed, ti.min(ti.max(fixed, 0), (width - 1) << 8))
    low, high = (fixed >> 8) & (width - 1), ((fixed >> 8) + 1) & (width - 1)
    start = first + (width << (LEVELS - 1 - level))
    top, bottom = start + (low.y << (LEVELS - 1 - level)), start + (high.y << (LEVELS - 1 - level))
    return ivec4(top + low.x, top + high.x, bottom + low.x, bottom + high.x), fixed & 255


@ti.func
def blend(a, b, share):
    """Mix two packed colours, `share` 256ths of the way to `b`. Two bytes share each multiplication."""
    even = ((a & 0xFF00FF) * (256 - share) + (b & 0xFF00FF) * share + 0x800080) >> 8
    odd = ((a >> 8) & 0xFF00FF) * (256 - share) + ((b >> 8) & 0xFF00FF) * share + 0x800080
    return (even & 0xFF00FF) | (odd & ~0xFF00FF)


@ti.func
def bilinear(texels, shares):
    """A packed colour from what `texels_around` points to."""
    return blend(blend(texels[0], texels[1], shares.x), blend(texels[2], texels[3], shares.x), shares.y)


@ti.func
def unpacked(colour):
    """Red, green and blue, from 0 to 255."""
    return vec3(colour & 255, (colour >> 8) & 255, (colour >> 16) & 255)
