# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202
"""What the light cannot reach: shadows, and ambient occlusion.

The shadow map slides each point along the light onto the table's plane and stores its height, so that a level
surface has one value all over. It is fixed to the table, so that still shadows do not shimmer.

It gives sharp shadows, which are kept near what casts them. For the rest, casters are sorted into bands of
height, and each band is blurred in proportion to its height: a little for the light, and much for the sky.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.sim1.kernels import bound
from foldline.sim1.render.raster import Canvas
from foldline.sim1.render.scene import Scene
from foldline.sim1.runtime import ti

Array = ti.types.ndarray
vec2, vec4, ivec2 = ti.math.vec2, ti.math.vec4, ti.math.ivec2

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
_FILTERED = np.ones((4, 4), np.uint8)  # The texels that one point reads
_REACH = 0.04  # m in front of a surface, beyond which nothing darkens its crevices
# Opposite neighbours, in 120ths of the picture's height: down, across, and the distance
_PAIRS = ((1, 0, 1), (0, 1, 1), (2, 2, 2.83), (2, -2, 2.83), (6, 0, 6), (0, 6, 6))
_DEEPEST = 400 / len(_PAIRS)


@ti.func
def band_of(height):
    """About 1 at the first of `BAND_HEIGHTS`, 2 at the next, and so on. A float's bits are its logarithm."""
    return ti.f32(ti.bit_cast(height * (1 / 0.006), ti.i32) - (127 << 23)) * (1 / (1.5 * 2**23))


@ti.kernel
def sort_into_bands(heights: Array(ti.f32, 2), most: Array(ti.f32, 2), cover: Array(ti.f32, 3)):
    """Fill `cover` [BANDS, rows, columns], which starts at 0, with each band's share of each cell."""
    for _ in range(1):
        for row in range(cover.shape[1]):
            for column in range(cover.shape[2]):
                if most[CELL * row, CELL * column] > 0.006:
                    shares = vec4(0.0)
                    for i, j in ti.static(ti.ndrange(CELL, CELL)):
                        band = band_of(ti.max(heights[CELL * row + i, CELL * column + j], 1e-3))
                        shares += ti.max(1 - ti.abs(ti.min(band, BANDS) - vec4(1, 2, 3, 4)), 0.0)
                    for k in ti.static(range(BANDS)):
                        cover[k, row, column] = shares[k] / CELL**2


def spread(cover: NDArray[np.float32], sigma: float) -> NDArray[np.float32]:
    """Blurred by `sigma` cells, at a cost that does not grow with it."""
    if sigma < 2:
        return np.asarray(cv2.GaussianBlur(cover, (0, 0), max(sigma, 0.5)), np.float32)
    side = 2 * round(np.sqrt(6 * sigma**2 + 1) / 2 - 0.5) + 1
    once = cv2.blur(cover, (side, side), borderType=cv2.BORDER_CONSTANT)
    return np.asarray(cv2.blur(once, (side, side), borderType=cv2.BORDER_CONSTANT), np.float32)


def penumbra(heights: NDArray[np.floating], elevation_deg: float, softness_deg: float) -> NDArray[np.float64]:
    """m: the standard deviation of the blur of shadows that are cast on the table from these `heights`."""
    return np.asarray(heights / np.sin(np.radians(elevation_deg)) * np.tan(np.radians(softness_deg)) / 2)


class ShadowMap:
    """Of the `casters` [F, 4], wherever their `points` [N, 4] are. Those from `moving` on never move."""

    def __init__(
        self, scene: Scene, casters: NDArray[np.int32], points: NDArray[np.float32], moving: int
    ) -> None:
        x_min, x_max, y_min, y_max = np.add(scene.table, _MARGIN * np.array([-1, 1, -1, 1]))
        texel, look = max(_TEXEL, max(x_max - x_min, y_max - y_min) / _MOST_TEXELS), scene.look
        x, y, z = look.towards_light
        rows = [[1, 0, -x / z, -x_min], [0, -1, y / z, y_max], [0, 0, texel, 0], [0, 0, 0, texel]]
        self.view = (np.array(rows) / texel).astype(np.float32)
        """[4, 4] from the world to (column, row, height, 1)."""
        cells = int((y_max - y_min) / texel / CELL), int((x_max - x_min) / texel / CELL)
        self.shape = CELL * cells[0], CELL * cells[1]
        self.sharp = np.empty((3, *self.shape), np.float32)
        """The casters' heights, and then their most and their least over the 4x4 texels that start at
        each."""
        self.soft = np.zeros((BANDS, *cells, 4), np.uint8)
        """For each band, what it and those above take of the light and of the sky. Then those above alone."""
        self._canvas, self._cover = (
            Canvas(self.shape, casters, points, moving),
            np.zeros((BANDS, *cells), np.float32),
        )
        self._sort = bound(sort_into_bands, self.sharp[0], self.sharp[1], self._cover)
        lit = penumbra(BAND_HEIGHTS, look.light_elevation_deg, look.light_softness_deg)
        self._sigmas = np.column_stack([lit, SKY_BLUR * BAND_HEIGHTS]) / (CELL * texel)
        self._fine = look.quality == "fine"

    def cast(self) -> None:
        """From where the points now are."""
        self._canvas.draw(self.view)
        heights, most, least = self.sharp
        heights[:] = self._canvas.nearness
        cv2.dilate(heights, _FILTERED, most, anchor=(0, 0))
        cv2.erode(heights, _FILTERED, least, anchor=(0, 0))
        if not self._fine:
            return
        self._cover[:] = 0
        self._sort()
        above = [np.zeros(self._cover.shape[1:], np.uint8)] * 2
        for band in reversed(range(BANDS)):
            own = [cv2.convertScaleAbs(spread(self._cover[band], s), alpha=255) for s in self._sigmas[band]]
            both = [np.asarray(cv2.add(one, other), np.uint8) for one, other in zip(own, above, strict=True)]
            cv2.merge([*both, *above], self.soft[band])
            above = both


@ti.func
def _spline(t):
    """The cubic B-spline's weights on four texels, `t` of the way from the second to the third."""
    return (
        (vec4(-1, 3, -3, 1) * t + vec4(3, -6, 3, 0)) * t * t + vec4(-3, 0, 3, 0) * t + vec4(1, 4, 1, 0)
    ) * (1 / 6)


@ti.func
def unshadowed(sharp: ti.template(), stride, softness, strip: ti.template(), k):
    """The share of the light that sharp shadows leave to pixel k, by percentage-closer filtering.

    `softness` is the tangent of the light's radius, or 0 if there are no others. A texel is compared with the
    surface's own plane, so the bias can stay below the gap between layers of cloth.
    """
    cell, height, lit = strip[k].cell, strip[k].height, 1.0
    top = sharp[1, cell]
    if top > height:
        share = 1.0
        if softness > 0:  # The bands have whatever is several times as high as the surface.
            share = (8 - top / ti.max(height, 0.002)) * (1 / 5)
            share = ti.min(share, 1.0) / (1 + (top - height) * softness * 50)
        if share > 0:
            within, slope, dark = strip[k].within, strip[k].slope, 1.0
            if sharp[2, cell] < height + _RAMP + 2 * ti.abs(slope).sum():
                down, hidden = _spline(within.y), vec4(0.0)
                plane = height + (vec4(-1, 0, 1, 2) - within.x) * slope.x - (1 + within.y) * slope.y
                for j in range(4):
                    above = vec4([sharp[0, cell + j * stride + i] for i in ti.static(range(4))]) - plane
                    above = ti.select(above > 0, above, 0.0)
                    hidden += down[j] * ti.select(above < _RAMP, above, _RAMP)
                    plane += slope.y
                dark = hidden.dot(_spline(within.x)) * (1 / _RAMP)
            lit = 1 - share * dark
    return lit


@ti.kernel
def find_crevices(nearness: Array(ti.f32, 2), focal: Array(ti.f32, 0), crevices: Array(ti.u8, 2)):
    """At every second pixel each way, how hollow the surface is, from 0 to 255.

    Nearness is linear across a plane, so the mean of two opposite neighbours exceeds a pixel's own only in a
    fold or at a contact.
    """
    for _ in range(1):
        last = ivec2(nearness.shape[0], nearness.shape[1]) - 1
        step = ti.max(nearness.shape[0] // 120, 1)
        for row in range(crevices.shape[0]):
            for column in range(crevices.shape[1]):
                at, total = 2 * ivec2(row, column), 0.0
                here, room = nearness[at], ti.min(at, last - at).min()
                for down, across, distance in ti.static(_PAIRS):
                    offset = ivec2(down, across) * step
                    if room >= offset.max():
                        a, b = nearness[at + offset], nearness[at - offset]
                        if (a + b > 2.0002 * here) & (here > 0):
                            slope = (a + b - 2 * here) * focal[None] / (2 * here * distance * step)
                            ahead = (ti.max(a, b) - here) / (here * ti.max(a, b))
                            total += slope / (1 + slope) * ti.max(1 - ahead * (1 / _REACH), 0.0)
                crevices[row, column] = ti.cast(ti.min(total * _DEEPEST, 255.0), ti.u8)
