# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201
"""Filtered reads from mip maps, in lanes, with four bytes of colour packed in an integer."""

from foldline.sim1.render.lanes import any_lane, full, gather, least, logarithm, magnitude, most, truncated
from foldline.sim1.render.textures import FINEST, LEVELS, STRIP
from foldline.sim1.runtime import ti


@ti.func
def blend(a, b, share):
    """Mix two packed colours, `share` 256ths of the way to `b`. Two bytes share each multiplication."""
    even = ((a & 0xFF00FF) * (256 - share) + (b & 0xFF00FF) * share + 0x800080) >> 8
    odd = ((a >> 8) & 0xFF00FF) * (256 - share) + ((b >> 8) & 0xFF00FF) * share + 0x800080
    return (even & 0xFF00FF) | (odd & ~0xFF00FF)


@ti.func
def bilinear(texels: ti.template(), first, stride, across, down):
    """Between the four texels from `first` on. The low bytes of `across` and `down` say where."""
    below = stride & 0xFFFF
    four = gather(texels, first, (0, 1, below, below + 1))
    right, lower = across & 255, down & 255
    both, even, odd = (right * lower + 128) >> 8, full(0x800080), full(0x800080)
    weights = [256 - right - lower + both, right - both, lower - both, both]
    for k in ti.static(range(4)):
        even += (four[k] & 0xFF00FF) * weights[k]
        odd += ((four[k] >> 8) & 0xFF00FF) * weights[k]
    return ((even >> 8) & 0xFF00FF) | (odd & ~0xFF00FF)


@ti.func
def unpacked(colour):
    """Red, green and blue, from 0 to 255."""
    return [1.0 * ((colour >> shift) & 255) for shift in ti.static((0, 8, 16))]


@ti.func
def mip_level(footprint_squared, finest):
    """In 256ths, the level at which a texel is as large as a pixel's footprint, given in finest texels."""
    octaves = logarithm(footprint_squared) >> 16
    # Blending only midway between levels keeps textures sharp.
    level = (octaves & -256) + ti.min(ti.max(3 * (octaves & 255) - 256, 0), 256)
    return ti.min(ti.max(level, finest << 8), (LEVELS - 1) * 256 - 1)


@ti.func
def sample(textures: ti.template(), first, repeats, uv: ti.template(), level):
    """One `level` of the texture that starts at `first`, at `uv` in the finest texels. See `mip_maps`."""
    width = FINEST >> level
    free = [(truncated(256 * x) >> level) - 128 for x in ti.static(uv)]
    across, down = [ti.select(repeats, x, ti.min(ti.max(x, 0), (width - 1) << 8)) for x in ti.static(free)]
    column, row = (across >> 8) & (width - 1), (down >> 8) & (width - 1)
    line = ((column >> 3) << (LEVELS - 1 - level)) + (column >> 3) + row
    start = first + ((width + 16) << (LEVELS - 1 - level))
    return bilinear(textures, start + line * (STRIP + 1) + (column & 7), STRIP + 1, across, down)


@ti.func
def footprint(rates: ti.template(), finest, most_taps):
    """A pixel's `mip_level`, how many samples go along its footprint, and the step from each to the next.

    `rates` are the changes of u and v with column, and then with row.
    """
    across, down = rates[0] ** 2 + rates[1] ** 2, rates[2] ** 2 + rates[3] ** 2
    total, area = across + down, magnitude(rates[0] * rates[3] - rates[1] * rates[2]) + 1e-12
    level, count, spread = mip_level(0.45 * total, finest), full(1), [full(0.0), full(0.0)]
    long = (total >= 2.6 * area) & (most_taps > 1)
    if any_lane(long):
        taps = least(most(ti.floor(total / area - 0.6), 2.0), most_taps)
        each = 1 / taps
        # Several samples hide the step from one level to the next.
        whole = ti.min((mip_level(0.9 * total * each * each, finest) + 128) & -256, (LEVELS - 2) << 8)
        level = ti.select(long, whole, level)
        long &= most(across, down) * (1 - each) ** 2 > 1.0 * (1 << 2 * finest)
        count = ti.select(long, truncated(taps), 1)
        for k in ti.static(range(2)):
            spread[k] = ti.select(long, ti.select(across > down, rates[k], rates[2 + k]) * each, 0.0)
    return level, count, spread


@ti.func
def filtered(textures: ti.template(), first, repeats, uv: ti.template(), spread: ti.template(), level, taps):
    """The colour over a `footprint`. One that has a single tap may take another from the next level."""
    at = [uv[k] - 0.5 * (taps - 1) * spread[k] for k in ti.static(range(2))]
    paint, tap = sample(textures, first, repeats, at, level >> 8), 1
    count, between = ti.select(level & 255 != 0, 2, taps), ti.min(level & 255, 1)
    while any_lane(tap < count):
        further = [at[k] + tap * spread[k] for k in ti.static(range(2))]
        colour = sample(textures, first, repeats, further, (level >> 8) + between)
        share = ti.select(between != 0, level & 255, ti.i32(256.0 / (tap + 1)))
        paint, tap = blend(paint, colour, ti.select(tap < count, share, 0)), tap + 1
    return paint
