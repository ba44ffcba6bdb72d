# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202
"""Which pixels a triangle covers, and how near it is at each, in lanes. `cpu.py` and `gpu.py` do the drawing.

A view takes a point to (column * w, row * w, nearness * w, w). Working there, no triangle needs clipping
(Olano and Greer 1997). Two that share an edge find its crossing of each row by the same arithmetic, so no
crack opens.
"""

from foldline.sim1.render.camera import NEAR
from foldline.sim1.render.lanes import (
    any_lane,
    cross,
    dot,
    full,
    gather_vectors,
    least,
    magnitude,
    minus,
    most,
)
from foldline.sim1.render.records import read
from foldline.sim1.runtime import ti

FAR = -1e9
"""The nearness of a pixel that no triangle covers."""

_OVERLAP = 1e-6  # Of the picture's width. It closes the pinhole that rounding can leave at a vertex.
_SPARE = 0.01  # Pixels round a box


@ti.func
def view_of(views: ti.template(), picture):
    """A picture's matrix, as lists."""
    return [[views[picture, i, j] for j in ti.static(range(4))] for i in ti.static(range(4))]


@ti.func
def corners_of(corners: ti.template(), points: ti.template(), view: ti.template(), frame, first):
    """For the faces from `first` on, lists of each corner's number, place, and place under the `view`.

    That has w before nearness, so that its first three are a pixel's (column, row, 1) times w.
    """
    numbers = read(corners, 3, first)
    world = [gather_vectors(points, frame, number) for number in ti.static(numbers)]
    seen = [[dot(view[k], point) + view[k][3] for k in ti.static((0, 1, 3, 2))] for point in ti.static(world)]
    return numbers, world, seen


@ti.func
def barycentric(seen: ti.template()):
    """Planes over the picture of 1 / w, and of the second and third corners' weights over w.

    Also a determinant, which is negative for a face that is seen from the front.
    """
    second, third = minus(seen[1], seen[0]), minus(seen[2], seen[0])
    planes = [cross(second, third), cross(third, seen[0]), cross(seen[0], second)]
    determinant = dot(planes[0], seen[0])
    scale = 1 / ti.select(determinant == 0, 1.0, determinant)
    return [[x * scale for x in ti.static(plane)] for plane in ti.static(planes)], determinant


@ti.func
def plane_of(weights: ti.template(), a, b, c):
    """Of a value over w, from its corners and the `barycentric` planes: by column, by row, at (0, 0)."""
    return [
        a * weights[0][k] + (b - a) * weights[1][k] + (c - a) * weights[2][k] for k in ti.static(range(3))
    ]


@ti.func
def bounds(seen: ti.template(), width, height):
    """A list of the first column and row that a face may cover, the last ones, and its greatest nearness."""
    scales = [1 / most(corner[2], NEAR) for corner in ti.static(seen)]
    inside = [corner[2] >= NEAR for corner in ti.static(seen)]
    low, high = [full(1e9) for _ in ti.static(range(2))], [full(-1e9) for _ in ti.static(range(2))]
    for n, k in ti.static(ti.ndrange(3, 2)):
        low[k] = ti.select(inside[n] & (seen[n][k] * scales[n] < low[k]), seen[n][k] * scales[n], low[k])
        high[k] = ti.select(inside[n] & (seen[n][k] * scales[n] > high[k]), seen[n][k] * scales[n], high[k])
    if any_lane((inside[0] ^ inside[1]) | (inside[1] ^ inside[2])):
        for n, m in ti.static([(0, 1), (1, 2), (2, 0)]):
            crosses = inside[n] ^ inside[m]
            share = (NEAR - seen[n][2]) / ti.select(crosses, seen[m][2] - seen[n][2], 1.0)
            for k in ti.static(range(2)):
                cut = (seen[n][k] + share * (seen[m][k] - seen[n][k])) * (1 / NEAR)
                low[k] = ti.select(crosses, least(low[k], cut - 1), low[k])
                high[k] = ti.select(crosses, most(high[k], cut + 1), high[k])
    top = most(most(seen[0][3] * scales[0], seen[1][3] * scales[1]), seen[2][3] * scales[2])
    return [
        ti.ceil(most(low[0] - _SPARE, 0.0)),
        ti.ceil(most(low[1] - _SPARE, 0.0)),
        ti.floor(least(high[0] + _SPARE, width - 1.0)),
        ti.floor(least(high[1] + _SPARE, height - 1.0)),
        # A face that is seen edge on has no plane to speak of, and must not reach out along it.
        least(top + 1e-3 * magnitude(top) + 1e-5, 1 / NEAR),
    ]


@ti.func
def is_drawn(box: ti.template(), determinant, sides):
    """Whether a face with these `bounds` may cover a pixel. It can be seen from 0, 1 or 2 `sides`."""
    facing = ((determinant < 0) & (sides > 0)) | ((determinant > 0) & (sides > 1))
    return (box[0] <= box[2]) & (box[1] <= box[3]) & facing


@ti.func
def _edge(p: ti.template(), q: ti.template(), determinant, width):
    a, b, c = cross([p[0] + q[0], p[1] + q[1], p[2] + q[2]], minus(q, p))  # Exactly opposite from q to p
    a = ti.select(a == 0, 1e-12 * b + 1e-18 * c, a)
    side, scale = ti.select((a > 0) ^ (determinant > 0), 1.0, -1.0), -1 / a
    return [c * scale + side * (_OVERLAP * width), b * scale, side]


@ti.func
def edges(seen: ti.template(), determinant, width):
    """A list of nine: each edge's column at row 0, its slope, and -1 if it is on the left or else 1."""
    three = [_edge(seen[k], seen[(k + 1) % 3], determinant, width) for k in ti.static(range(3))]
    return [value for edge in ti.static(three) for value in ti.static(edge)]


@ti.func
def span(box: ti.template(), sides: ti.template(), row):
    """The columns between which a row lies inside a face with these `bounds` and `edges`."""
    left, right = full(box[0]), full(box[2])
    for k in ti.static(range(0, 9, 3)):
        column, side = sides[k] + row * sides[k + 1], full(sides[k + 2])
        left, right = (
            most(ti.select(side < 0, column, -1.0), left),
            least(ti.select(side < 0, 1e9, column), right),
        )
    return left, right
