# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202
"""Rasterising triangles into a picture's buffers, with the nearest triangle at each pixel.

Two triangles that share an edge find its crossing of each row by the same arithmetic, so no crack opens.
"""

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.kernels import bound
from foldline.sim1.render.camera import NEAR
from foldline.sim1.runtime import ti

Array = ti.types.ndarray
mat3, mat4, vec2, vec3, vec4 = ti.math.mat3, ti.math.mat4, ti.math.vec2, ti.math.vec3, ti.math.vec4
ivec4 = ti.math.ivec4

FAR = -1e9
"""The nearness of a pixel that no triangle covers."""


_MOST_BACKDROPS = 12  # Enough that moving cameras do not push out the fixed ones' within a frame


@ti.kernel
def project(points: Array(vec4, 1), view: Array(mat4, 0), seen: Array(vec4, 1), screen: Array(vec4, 1)):
    """`view` takes a point to `seen`: (column * w, row * w, nearness * w, w). `screen` is over w."""
    for _ in range(1):
        matrix = view[None]
        for i in range(points.shape[0]):
            point = matrix @ points[i]
            seen[i], screen[i] = point, vec4(point.xyz * (1 / ti.max(point.w, NEAR)), point.w)


@ti.func
def _fill(a, b, c, face, two_sided, nearness: ti.template(), nearest: ti.template()):
    """Draw a triangle whose corners are (column, row, nearness)."""
    size = vec2(nearness.shape[1], nearness.shape[0])
    first = ti.ceil(_most(_least(_least(a.xy, b.xy), c.xy), vec2(0.0)))
    last = ti.floor(_least(_most(_most(a.xy, b.xy), c.xy), size - 1))
    origin = ti.cast(a, ti.f64)  # A corner on the near plane may be far off the screen.
    plane = (b - origin).cross(c - origin)  # Its z is negative from the front, because rows run downwards.
    if (first.x <= last.x) & (first.y <= last.y) & ((plane.z < 0) | ((plane.z > 0) & (two_sided != 0))):
        gain = plane.xy * (-1 / plane.z)
        top, middle, bottom = a.xy, b.xy, c.xy
        top, middle = _in_order(top, middle)
        middle, bottom = _in_order(middle, bottom)
        top, middle = _in_order(top, middle)
        long, upper, lower = _slope(top, bottom), _slope(top, middle), _slope(middle, bottom)
        for row in range(ti.i32(first.y), ti.i32(last.y) + 1):
            one = top.x + (row - top.y) * long
            other = ti.select(
                row < middle.y, top.x + (row - top.y) * upper, middle.x + (row - middle.y) * lower
            )
            left = ti.ceil(_least(_most(_least(one, other), first.x), size.x))
            right = ti.floor(_most(_least(_most(one, other), last.x), -1.0))
            start = ti.f32(origin.z + (left - origin.x) * gain.x + (row - origin.y) * gain.y)
            for k in range(ti.i32(right - left) + 1):
                column, here = ti.i32(left) + k, start + ti.f32(gain.x) * k
                before, seen = nearness[row, column], nearest[row, column]
                nearness[row, column] = _most(here, before)
                nearest[row, column] = ti.select(here > before, face, seen)


@ti.func
def _least(a, b):
    """One instruction, where `ti.min` takes three to deal with NaN."""
    return ti.select(a < b, a, b)


@ti.func
def _most(a, b):
    return ti.select(a > b, a, b)


@ti.func
def _in_order(a, b):
    return ti.select(a.y <= b.y, a, b), ti.select(a.y <= b.y, b, a)


@ti.func
def _slope(a, b):
    return (b.x - a.x) / _most(b.y - a.y, 1e-12)


@ti.func
def _cut(inside, outside):
    """Where an edge meets the near plane, on the screen."""
    return (inside.xyz + (NEAR - inside.w) / (outside.w - inside.w) * (outside - inside).xyz) * (1 / NEAR)


@ti.kernel
def rasterise(
    faces: Array(ivec4, 1),
    span: Array(ti.i32, 1),
    seen: Array(vec4, 1),
    screen: Array(vec4, 1),
    nearness: Array(ti.f32, 2),
    nearest: Array(ti.i32, 2),
):
    """Draw the faces from `span[0]` to `span[1]` over `nearness` and `nearest`, which start at `FAR` and -1.

    A face is its three corners, and then whether it has two sides.
    """
    for _ in range(1):
        for face in range(span[0], span[1]):
            i, j, k, two_sided = faces[face]
            a, b, c, d, pieces = screen[i].xyz, screen[j].xyz, screen[k].xyz, vec3(0.0), 1
            inside = ti.select(vec3(screen[i].w, screen[j].w, screen[k].w) >= NEAR, 1, 0)
            if inside.sum() < 3:
                pieces = inside.sum()
                # Turn the corners until the odd one out comes first.
                if inside[1] != inside[2]:
                    if inside[0] == inside[2]:
                        i, j, k = j, k, i
                    else:
                        i, j, k = k, i, j
                if pieces == 1:
                    a, b, c = screen[i].xyz, _cut(seen[i], seen[j]), _cut(seen[i], seen[k])
                elif pieces == 2:
                    a, b, c, d = _cut(seen[j], seen[i]), screen[j].xyz, screen[k].xyz, _cut(seen[k], seen[i])
            for _piece in range(pieces):
                _fill(a, b, c, face, two_sided, nearness, nearest)
                b, c = c, d


class Canvas:
    """Draws `faces` [F, 4] wherever their `points` [N, 4] then are. Those from `moving` on never move."""

    def __init__(
        self, shape: tuple[int, int], faces: NDArray[np.int32], points: NDArray[np.float32], moving: int
    ) -> None:
        self.nearness = np.empty(shape, np.float32)
        """[H, W] 1 / depth for a camera, and height above the table for the light."""
        self.nearest = np.empty(shape, np.int32)
        """[H, W] the face seen, or -1."""
        self.seen, screen = np.empty_like(points), np.empty_like(points)
        """[N, 4] the points under the last view."""
        self._view, self._span = np.zeros((4, 4), np.float32), np.zeros(2, np.int32)
        self._moving, self._count = moving, len(faces)
        self._project = bound(project, points, self._view, self.seen, screen)
        self._rasterise = bound(rasterise, faces, self._span, self.seen, screen, self.nearness, self.nearest)
        self._backdrops: dict[bytes, tuple[NDArray[np.float32], NDArray[np.int32]] | None] = {}

    def draw(self, view: NDArray[np.floating]) -> None:
        """See `raster.project` for `view`. What never moves is kept for a view that comes a second time."""
        self._view[:] = view
        self._project()
        key = self._view.tobytes()
        known, backdrop = key in self._backdrops, self._backdrops.pop(key, None)
        self.nearness[:], self.nearest[:] = backdrop or (FAR, -1)
        if not backdrop:
            self._span[:] = self._moving, self._count
            self._rasterise()
            backdrop = (self.nearness.copy(), self.nearest.copy()) if known else None
        self._backdrops[key] = backdrop
        if len(self._backdrops) > _MOST_BACKDROPS:
            del self._backdrops[next(iter(self._backdrops))]
        self._span[:] = 0, self._moving
        self._rasterise()
