# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202
"""What the light and the sky cannot reach.

The shadow map slides each point along the light onto the table's plane and stores its height, so that a level
surface has one value all over. It is fixed to the table, so that still shadows do not shimmer.

It gives sharp shadows, which are kept near what casts them. For the rest, casters are sorted into bands of
height, and each band is blurred in proportion to its height: a little for the light, and much for the sky.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.sim1.arrays import Floats
from foldline.sim1.render.buffers import Array, Buffer, launcher, sizes_of
from foldline.sim1.render.lanes import (
    IN_A_ROW,
    Lanes,
    full,
    gather,
    in_parallel,
    lane_count,
    least,
    load,
    logarithm,
    magnitude,
    most,
    store,
    stretch,
    truncated,
)
from foldline.sim1.render.raster import Canvases
from foldline.sim1.render.sampling import bilinear
from foldline.sim1.render.scene import Scene
from foldline.sim1.runtime import ti

vec8 = ti.types.vector(8, ti.f32)

BIAS = 0.0012  # m by which something must lie above a surface to begin to shade it,
_RAMP = 0.002  # and m more to shade it fully.
BANDS = 4
CELL = 4
"""Texels along each side of the bands' cells."""
BAND_HEIGHTS = 0.006 * 2 ** (1.5 * np.arange(1, BANDS + 1))
"""m."""
SKY_BLUR = 0.5  # Of a caster's height
SKY_TAKEN = 0.65  # Of the ambient light, by a caster that hides all the sky. The rest comes from the sides.

_TEXEL = 0.0035  # m. A sharp shadow's edge is about three texels wide.
_MARGIN = 0.15  # m beyond the table, for parts whose shadows fall on each other but miss it.
_MOST_TEXELS = 1024
_LEAST_SIGMA = 0.5  # Cells


@ti.func
def band_of(height):
    """About 1 at the first of `BAND_HEIGHTS`, 2 at the next, and so on."""
    return logarithm(height * (1 / 0.006)) * (1 / (1.5 * 2**23))


@ti.func
def _most_of(four: ti.template()):
    return most(most(four[0], four[1]), most(four[2], four[3]))


@ti.kernel
def find_tops(sizes: Array(ti.i32, 1), heights: Array(ti.f32, 1), tops: Lanes(ti.f32)):
    """The greatest height among the 4x4 texels that start at each."""
    frames, height, _width, stride = sizes_of(sizes)
    in_parallel()
    for frame, cell, part in ti.ndrange(frames, height // CELL, stride // stretch(stride)):
        for block in range(stretch(stride) // ti.static(lane_count())):
            at = (frame * height + CELL * cell) * stride + part + block * ti.static(lane_count())
            rows = [
                _most_of([load(heights, at + i * stride + j, IN_A_ROW) for j in ti.static(range(4))])
                for i in ti.static(range(CELL + 3))
            ]
            for i in ti.static(range(CELL)):
                store(tops, at + i * stride, _most_of(rows[i : i + 4]))


@ti.func
def _blur(source: ti.template(), target: ti.template(), first, step, count, filters: ti.template()):
    """One line of cells, by two sweeps of a damped oscillator. See `_gaussian_filters`."""
    pole_real, pole_imaginary, gain_real, gain_imaginary = [filters[k] for k in ti.static(range(4))]
    for back in ti.static(range(2)):
        real, imaginary = vec8(0.0), vec8(0.0)
        for k in range(count):
            at = first + step * (count - 1 - k if ti.static(back) else k)
            value = source[at]
            real, imaginary = (
                real * pole_real + (value + 1e-15 - imaginary * pole_imaginary),  # Denormals would be slow.
                real * pole_imaginary + imaginary * pole_real,
            )
            blurred = gain_real * real + gain_imaginary * imaginary
            if ti.static(back):
                blurred += target[at] - gain_real * value
            target[at] = blurred


@ti.kernel
def blur_bands(
    sizes: Array(ti.i32, 1),
    heights: Array(ti.f32, 1),
    tops: Array(ti.f32, 1),
    filters: Array(vec8, 1),
    cover: Array(vec8, 1),
    scratch: Array(vec8, 1),
    soft: Array(ti.i32, 1),
):
    """For each band, fill `soft` with bytes of what it and those above take of the light and of the sky.

    Two more bytes are for those above alone. A cell's `cover` is each band's share of it, twice.
    """
    frames, height, width, stride = sizes_of(sizes)
    rows, columns = height // CELL, width // CELL
    cells = rows * columns
    in_parallel()
    for line, column in ti.ndrange(frames * rows, columns):
        corner, shares = CELL * (line * stride + column), vec8(0.0)
        if tops[corner] > 0.006:
            for k in range(CELL * CELL):
                band = least(band_of(most(heights[corner + (k >> 2) * stride + (k & 3)], 1e-3)), BANDS)
                shares += most(1 - magnitude(band - vec8(1, 1, 2, 2, 3, 3, 4, 4)), 0.0)
        cover[line * columns + column] = shares * (255 / CELL**2)
    in_parallel()
    for line in range(frames * rows):
        _blur(cover, scratch, line * columns, 1, columns, filters)
    in_parallel()
    for frame, column in ti.ndrange(frames, columns):
        _blur(scratch, cover, frame * cells + column, columns, rows, filters)
    in_parallel()
    for frame, cell in ti.ndrange(frames, cells):
        own, light, sky, both = truncated(most(cover[frame * cells + cell], 0.0) + 0.5), 0, 0, 0
        for band in ti.static(list(reversed(range(BANDS)))):
            light, sky = ti.min(light + own[2 * band], 255), ti.min(sky + own[2 * band + 1], 255)
            both = light | sky << 8 | both << 16
            soft[(frame * BANDS + band) * cells + cell] = both


def _gaussian_filters(sigmas: Floats) -> Floats:
    """[4, N] a complex pole and two gains for each blur, whose cost then does not grow with it.

    A Gaussian's half is nearly a damped wave (Deriche 1993).
    """
    pole = np.exp((-1.26 + 0.8448j) / np.maximum(sigmas, _LEAST_SIGMA))
    gain = 0.9629 - 1.942j
    gain /= (gain * (1 + pole) / (1 - pole)).real
    return np.array([pole.real, pole.imag, gain.real, -gain.imag])


def spread(cover: NDArray[np.float32], sigma: float) -> NDArray[np.float32]:
    """Blurred by `sigma` cells, about as a band is, for fitting a light without drawing."""
    if sigma < 2:
        return np.asarray(cv2.GaussianBlur(cover, (0, 0), max(sigma, _LEAST_SIGMA)), np.float32)
    side = 2 * round(np.sqrt(6 * sigma**2 + 1) / 2 - 0.5) + 1
    once = cv2.blur(cover, (side, side), borderType=cv2.BORDER_CONSTANT)
    return np.asarray(cv2.blur(once, (side, side), borderType=cv2.BORDER_CONSTANT), np.float32)


def penumbra(heights: NDArray[np.floating], elevation_deg: float, softness_deg: float) -> NDArray[np.float64]:
    """m: the standard deviation of the blur of shadows that are cast on the table from these `heights`."""
    return np.asarray(heights / np.sin(np.radians(elevation_deg)) * np.tan(np.radians(softness_deg)) / 2)


class ShadowMap:
    """Of the `casters` [F, 4], for each frame of their `points` [frames, N, 4]."""

    def __init__(self, scene: Scene, casters: NDArray[np.int32], points: Buffer) -> None:
        x_min, x_max, y_min, y_max = np.add(scene.table, _MARGIN * np.array([-1, 1, -1, 1]))
        texel, look = max(_TEXEL, max(x_max - x_min, y_max - y_min) / _MOST_TEXELS), scene.look
        (x, y, z), frames = look.towards_light, len(points.host)
        matrix = [[1, 0, -x / z, -x_min], [0, -1, y / z, y_max], [0, 0, texel, 0], [0, 0, 0, texel]]
        self.view = np.array(matrix) / texel
        """[4, 4] from the world to (column, row, height, 1)."""
        rows, columns = int((y_max - y_min) / texel / CELL), int((x_max - x_min) / texel / CELL)
        canvases = Canvases((CELL * rows, CELL * columns), casters, points, np.ones((1, len(casters)), bool))
        canvases.aim(np.tile(self.view, (frames, 1, 1)))
        sharp = canvases.grid.sizes, canvases.nearness, canvases.grid.buffer(np.float32)
        soft = Buffer((frames * BANDS * rows * columns,), np.int32)
        self.buffers = *sharp, soft
        """Its sizes, its heights, their `find_tops`, and what `blur_bands` makes."""
        self._stages = [canvases.draw, launcher(find_tops, *sharp)]
        if look.quality == "fine":
            lit = penumbra(BAND_HEIGHTS, look.light_elevation_deg, look.light_softness_deg)
            sigmas = np.column_stack([lit, SKY_BLUR * BAND_HEIGHTS]).ravel() / (CELL * texel)
            filters = Buffer.of(_gaussian_filters(sigmas), vectors=True)
            cells = (Buffer((frames * rows * columns, 8), vectors=True) for _ in range(2))
            self._stages.append(launcher(blur_bands, *sharp, filters, *cells, soft))

    def cast(self) -> None:
        """From where the points now are."""
        for stage in self._stages:
            stage()


@ti.func
def placed(sizes, at: ti.template(), shadowed):
    """In lanes, a point's column, row and height, made safe to read. Beyond the map nothing is above it."""
    column, row = truncated(at[0]), truncated(at[1])
    inside = (column >= CELL) & (column < sizes.z - CELL) & (row >= CELL) & (row < sizes.y - CELL) & shadowed
    edge = ti.static(float(CELL))
    return [
        ti.select(inside, at[0], edge),
        ti.select(inside, at[1], edge),
        ti.select(inside, at[2] + BIAS, 1e9),
    ]


@ti.func
def _spline(t):
    """The cubic B-spline's weights on four texels, `t` of the way from the second to the third."""
    first, last = (1 - t) ** 3 * (1 / 6), t**3 * (1 / 6)
    second = 3 * last - t * t + 2 / 3
    return [first, second, 1 - first - second - last, last]


@ti.func
def _corner(sizes, frame, at: ti.template()):
    """The first of the 4x4 texels that a `placed` point reads."""
    return (frame * sizes.y + truncated(at[1]) - 1) * sizes.w + truncated(at[0]) - 1


@ti.func
def top_at(tops: ti.template(), sizes, frame, at: ti.template()):
    """The greatest height round a `placed` point."""
    return gather(tops, _corner(sizes, frame, at), (0,))[0]


@ti.func
def is_beneath(height, top, softness):
    """Whether it may be in a sharp shadow. The bands have whatever is several times as high as it is."""
    return (top > height) & ((softness == 0) | (top < 8 * most(height, 0.002)))


@ti.func
def unshadowed(heights: ti.template(), sizes, frame, softness, at: ti.template(), top, slope: ti.template()):
    """The share of the light that sharp shadows leave to a `placed` point, by percentage-closer filtering.

    `softness` is the tangent of the light's radius, or 0 if there are no others. A texel is compared with the
    surface's own plane, which rises by `slope` m a texel, so the bias can stay below the gap between layers.
    """
    x, y, height, corner = at[0] - ti.floor(at[0]), at[1] - ti.floor(at[1]), at[2], _corner(sizes, frame, at)
    across, down, dark = _spline(x), _spline(y), full(0.0)
    plane = height - (1 + x) * slope[0] - (1 + y) * slope[1]
    for j in ti.static(range(4)):
        first, row = j * (sizes.w & 0xFFFF), full(0.0)
        texels = gather(heights, corner, (first, first + 1, first + 2, first + 3))
        for i in ti.static(range(4)):
            row += across[i] * least(most(texels[i] - (plane + i * slope[0] + j * slope[1]), 0.0), _RAMP)
        dark += down[j] * row
    if softness > 0:
        dark *= least((8 - top / most(height, 0.002)) * (1 / 5), 1.0) / (1 + (top - height) * softness * 50)
    return 1 - ti.select(is_beneath(height, top, softness), dark * (1 / _RAMP), 0.0)


@ti.func
def softly_taken(soft: ti.template(), sizes, frame, at: ti.template()):
    """The shares of the light and of the sky that what is well above a `placed` point takes from it."""
    rows, columns = sizes.y >> 2, sizes.z >> 2
    across, down = [truncated((at[k] - (CELL - 1) / 2) * (256 / CELL)) for k in ti.static(range(2))]
    band = least(band_of(most(at[2], 0.00213)) + 1, BANDS - 1e-3)
    lower = truncated(band)
    corner = ((frame * BANDS + lower) * rows + (down >> 8)) * columns + (across >> 8)
    both = bilinear(soft, corner, columns, across, down)
    taken = [((both >> shift) & 255) * (1 / 255) for shift in ti.static((0, 8, 16, 24))]
    return [taken[k] + (band - lower) * (taken[k + 2] - taken[k]) for k in ti.static(range(2))]
