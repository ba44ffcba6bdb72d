# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201
"""Ambient occlusion in folds and at contacts, from a picture's depth, at every second pixel each way."""

from foldline.sim1.render.buffers import Array, sizes_of
from foldline.sim1.render.lanes import (
    BLOCK,
    IN_A_ROW,
    Lanes,
    any_lane,
    counting,
    full,
    in_parallel,
    lane_count,
    least,
    load,
    most,
    store,
    stretch,
)
from foldline.sim1.render.uniforms import LENS
from foldline.sim1.runtime import ti

_REACH = 0.04  # m in front of a surface, beyond which nothing darkens its crevices
# Opposite neighbours, in 120ths of the picture's height: down, across, and the distance
_PAIRS = ((1, 0, 1), (0, 1, 1), (2, 2, 2.83), (2, -2, 2.83), (6, 0, 6), (0, 6, 6))
_DEEPEST = 400 / 255 / len(_PAIRS)
_EVERY_SECOND = range(0, 2 * BLOCK, 2)
_HALVED = [[(k + shift) // 2 for k in IN_A_ROW] for shift in range(2)]


def halved(height: int, width: int) -> tuple[int, int]:
    """The size of a picture's crevices. Its last columns stay 0, and part each row from the next."""
    return max(height // 2 + 1, 3), width // 2 + 2


@ti.kernel
def find_crevices(
    sizes: Array(ti.i32, 1),
    halves: Array(ti.i32, 1),
    uniforms: Array(ti.f32, 3),
    nearness: Array(ti.f32, 1),
    depths: Lanes(ti.f32),
):
    """How hollow the surface is, from 0 to 1.

    Nearness is linear across a plane, so the mean of two opposite neighbours exceeds a pixel's own only in a
    fold or at a contact.
    """
    pictures, height, width, stride = sizes_of(sizes)
    _pictures, rows, _width, columns = sizes_of(halves)
    in_parallel()
    for picture, row, part in ti.ndrange(pictures, (height + 1) >> 1, columns // stretch(columns)):
        step = ti.max(height // 120, 1)
        focal = uniforms[picture, LENS, 2] / (2 * step)
        for block in range(stretch(columns) // ti.static(lane_count())):
            column, total = part + block * ti.static(lane_count()), full(0.0)
            at, places = (picture * height + 2 * row) * stride + 2 * column, 2 * counting(column)
            here, room = load(nearness, at, _EVERY_SECOND), ti.min(places, width - 1 - places)
            for down, across, distance in ti.static(_PAIRS):
                reach, offset = step * ti.static(max(down, across)), step * (down * stride + across)
                if reach < 2 * row < height - reach:
                    a, b = (
                        load(nearness, at + offset, _EVERY_SECOND),
                        load(nearness, at - offset, _EVERY_SECOND),
                    )
                    hollow = (a + b > 2.0002 * here) & (here > 0) & (room >= reach)
                    if any_lane(hollow):
                        rise, nearer = (a + b - 2 * here) * (focal / distance), most(a, b)
                        within = most(1 - (nearer - here) / (here * nearer * _REACH), 0.0)
                        total += ti.select(hollow, rise / (here + rise) * within, 0.0)
            store(depths, (picture * rows + row) * columns + column, least(total * _DEEPEST, 1.0))


@ti.kernel
def blur_crevices(halves: Array(ti.i32, 1), depths: Array(ti.f32, 1), crevices: Lanes(ti.f32)):
    """Over three by three."""
    pictures, rows, _width, stride = sizes_of(halves)
    in_parallel()
    for picture, row, part in ti.ndrange(pictures, rows, stride // stretch(stride)):
        above = (picture * rows + ti.min(ti.max(row - 1, 0), rows - 3)) * stride
        for block in range(stretch(stride) // ti.static(lane_count())):
            column, total = part + block * ti.static(lane_count()), full(0.0)
            for i, j in ti.static(ti.ndrange(3, (-1, 2))):
                total += load(depths, ti.max(above + i * stride + column + j, 0), IN_A_ROW)
            store(crevices, (picture * rows + row) * stride + column, total * (1 / 9))


@ti.func
def crevice_at(crevices: ti.template(), halves, picture, row, column):
    """In lanes, from a pixel of the whole picture on."""
    total = full(0.0)
    for i, j in ti.static(ti.ndrange(2, 2)):
        at = (picture * halves.y + ((row + i) >> 1)) * halves.w + ((column + j) >> 1)
        total += load(crevices, at, _HALVED[j])
    return total * 0.25
