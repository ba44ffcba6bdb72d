# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202
"""Smoothing outlines after shading, at a small part of the cost of supersampling.

A pixel's `rgba` has its label in place of alpha.
"""

from foldline.sim1.render.lanes import IN_A_ROW, any_lane, least, load, magnitude, most
from foldline.sim1.render.records import fetch, place_of
from foldline.sim1.render.sampling import blend
from foldline.sim1.render.surfaces import SIZE, WEIGHTS
from foldline.sim1.runtime import ti

_NOTICED = 20  # Levels, summed over the colours, from which an edge is smoothed
_COLOUR = 0xFFFFFF


@ti.func
def _hides(nearness, rgba, other_nearness, other_rgba):
    """Whether one pixel shows something else than the other does, and nearer."""
    return (nearness * ti.select((rgba ^ other_rgba) >> 24 != 0, 1.05, 0.985) > other_nearness) & (
        nearness > 0
    )


@ti.func
def has_outline(nearness: ti.template(), rgba: ti.template(), at, step):
    """In lanes, whether an outline that would be noticed lies between the pixel `at` and that `step` on."""
    a, b = load(rgba, at, IN_A_ROW), load(rgba, at + step, IN_A_ROW)
    one, other = load(nearness, at, IN_A_ROW), load(nearness, at + step, IN_A_ROW)
    red, green, blue = [magnitude(((a >> k) & 255) - ((b >> k) & 255)) for k in ti.static((0, 8, 16))]
    return (red + green + blue > _NOTICED) & _hides(most(one, other), a, least(one, other), b)


@ti.func
def blend_outline(
    sizes,
    records: ti.template(),
    nearness: ti.template(),
    nearest: ti.template(),
    rgba: ti.template(),
    pixel,
):
    """Blend a `pixel` (picture, row, column, axis) and the next, by where the nearer triangle ends.

    A triangle that is hardly wider than a pixel says nothing of that. The outline's steps are rounded
    instead.
    """
    picture, row, column, axis = pixel
    front, way = (picture * sizes.y + row) * sizes.w + column, 1.0
    behind, along = front + ti.select(axis, 1, sizes.w), ti.select(axis, sizes.w, 1)
    if nearness[behind] > nearness[front]:
        front, behind, way, row, column = behind, front, -1.0, row + 1 - axis, column + axis
    record = picture * (records.shape[0] // (SIZE * sizes.x)) + nearest[front]
    planes = fetch(records, place_of(record, SIZE), WEIGHTS)
    across, down, weights = [
        ti.Vector([planes[k] - planes[3 + k] - planes[6 + k], planes[3 + k], planes[6 + k], 0])
        for k in ti.static(range(3))
    ]
    weights += ti.f32(column) * across + ti.f32(row) * down
    if axis == 0:
        across, down = down, across
    rate, aside = way * across, magnitude(down)
    a, b, to_front, to_behind = rgba[front], rgba[behind], 0, 0
    if (magnitude(rate) + aside).max() < 0.5 * weights.sum():
        ends = ti.select(rate < 0, weights / most(0 - rate, 1e-20), 1e9)
        end = ends.min()
        # An edge is blended once, along whichever axis crosses it more squarely.
        if any_lane((ends == end) & (rate < 0) & (rate + aside <= 0)):
            share = ti.i32(256 * (least(most(end, 0.0), 1.0) - 0.5))
            to_front, to_behind = most(-share, 0), most(share, 0)
    else:
        for side in ti.static((-1, 1)):
            i, j = front + side * along, behind + side * along
            to_front += ti.select(_hides(nearness[front], a, nearness[i], rgba[i]), 40, 0)
            to_behind += ti.select(_hides(nearness[j], rgba[j], nearness[behind], b), 40, 0)
    rgba[front] = (blend(a, b, to_front) & _COLOUR) | (a & ~_COLOUR)
    rgba[behind] = (blend(b, a, to_behind) & _COLOUR) | (b & ~_COLOUR)
