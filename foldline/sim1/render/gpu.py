# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202, RUF005
"""The stages that a GPU takes in an order of its own, with a thread for each pixel of every picture.

No thread writes where another does. So there are no atomics, and the nearest face does not depend on timing.
"""

from collections.abc import Callable

import numpy as np

from foldline.sim1.render import antialiasing, coverage
from foldline.sim1.render.buffers import Array, Buffer, Grid, launcher, sizes_of
from foldline.sim1.runtime import ti

vec4, ivec2, ivec4 = ti.math.vec4, ti.math.ivec2, ti.math.ivec4

TILE = 16
"""Pixels along each side."""
GROUP = 32
"""Faces whose bits share a word."""

_NOWHERE = [1e9, 1e9, -1.0, -1.0]  # The box of a face that is not drawn
_Face = ti.types.vector(13, ti.f32)  # Its greatest nearness, its plane of nearness, and its edges


@ti.func
def _reaches(box, row, column):
    corner = TILE * ivec2(column, row)
    return (box.xy < corner + TILE).all() and (box.zw >= corner).all()


@ti.kernel
def sort_into_tiles(
    sizes: Array(ti.i32, 1),
    corners: Array(ti.i32, 1),
    sides: Array(ti.i32, 1),
    points: Array(vec4, 2),
    views: Array(ti.f32, 3),
    drawn: Array(ti.i32, 2),
    boxes: Array(vec4, 2),
    faces: Array(_Face, 2),
    group_boxes: Array(vec4, 2),
    tiles: Array(ivec2, 4),
):
    """Set up each face, and find those whose boxes reach into each tile.

    A tile lists the groups that have any, each with a bit for each of them. No bits end the list.
    """
    pictures, height, width, _stride = sizes_of(sizes)
    for picture, number in boxes:
        each = pictures // points.shape[0]
        seen = coverage.corners_of(
            corners, points, coverage.view_of(views, picture), picture // each, number
        )[2]
        box = coverage.bounds(seen, width, height)
        weights, determinant = coverage.barycentric(seen)
        shown = coverage.is_drawn(box, determinant, sides[picture % each * boxes.shape[1] + number])
        drawn[picture, number], boxes[picture, number] = 0, vec4(_NOWHERE)
        if shown:
            drawn[picture, number], boxes[picture, number] = 1, vec4(box[:4])
            plane = coverage.plane_of(weights, seen[0][3], seen[1][3], seen[2][3])
            faces[picture, number] = ti.Vector([box[4]] + plane + coverage.edges(seen, determinant, width))
    for picture, group in group_boxes:
        whole = vec4(_NOWHERE)
        for number in range(GROUP * group, ti.min(GROUP * (group + 1), boxes.shape[1])):
            box = boxes[picture, number]
            whole = vec4(ti.min(whole.xy, box.xy), ti.max(whole.zw, box.zw))
        group_boxes[picture, group] = whole
    for picture, group, row, column in ti.ndrange(pictures, tiles.shape[3], tiles.shape[1], tiles.shape[2]):
        bits = 0
        if _reaches(group_boxes[picture, group], row, column):
            for bit in range(ti.min(boxes.shape[1] - GROUP * group, GROUP)):
                bits |= ti.select(_reaches(boxes[picture, GROUP * group + bit], row, column), 1 << bit, 0)
        tiles[picture, row, column, group] = ivec2(group, bits)
    for picture, row, column in ti.ndrange(tiles.shape[0], tiles.shape[1], tiles.shape[2]):
        kept = 0
        for group in range(tiles.shape[3]):
            entry = tiles[picture, row, column, group]
            tiles[picture, row, column, kept] = entry
            kept += ti.select(entry.y, 1, 0)


@ti.kernel
def rasterise(
    sizes: Array(ti.i32, 1),
    boxes: Array(vec4, 2),
    faces: Array(_Face, 2),
    tiles: Array(ivec2, 4),
    nearness: Array(ti.f32, 1),
    nearest: Array(ti.i32, 1),
):
    """Try each of a tile's faces at each of its pixels. Neighbouring threads share a tile."""
    _pictures, height, _width, stride = sizes_of(sizes)
    for picture, down, across, k in ti.ndrange(tiles.shape[0], tiles.shape[1], tiles.shape[2], TILE * TILE):
        column, row = TILE * ivec2(across, down) + ivec2(k % TILE, k // TILE)
        place, best, found = 0, coverage.FAR, -1
        group, bits = tiles[picture, down, across, place]
        while bits != 0:
            number = GROUP * group + ti.math.popcnt((bits & -bits) - 1)
            box = boxes[picture, number]
            if box.x <= column <= box.z and box.y <= row <= box.w:
                face = [faces[picture, number][n] for n in ti.static(range(_Face.n))]
                left, right = coverage.span(box, face[4:], ti.f32(row))
                here = (row * face[2] + face[3]) + column * face[1]
                if left <= column <= right and best < here <= face[0]:
                    best, found = here, number
            bits &= bits - 1
            if bits == 0:
                place += 1
                group, bits = tiles[picture, down, across, place]
        if column < stride and row < height:
            at = (picture * height + row) * stride + column
            nearness[at], nearest[at] = best, found


def rasteriser(grid: Grid, *buffers: Buffer) -> Callable[[], None]:
    """It takes the buffers of `cpu.rasterise`."""
    *scene, drawn, nearness, nearest = buffers
    (pictures, height, width), count = grid.shape, drawn.host.shape[1]
    boxes, faces = (Buffer((pictures, count, size), vectors=True) for size in (4, _Face.n))
    groups = -(-count // GROUP) + 1
    group_boxes = Buffer((pictures, groups, 4), vectors=True)
    tiles = Buffer((pictures, -(-height // TILE), -(-width // TILE), groups, 2), np.int32, vectors=True)
    return _in_turn(
        launcher(sort_into_tiles, grid.sizes, *scene, drawn, boxes, faces, group_boxes, tiles),
        launcher(rasterise, grid.sizes, boxes, faces, tiles, nearness, nearest),
    )


@ti.kernel
def smooth_edges(
    sizes: Array(ti.i32, 1),
    records: Array(ti.f32, 1),
    nearness: Array(ti.f32, 1),
    nearest: Array(ti.i32, 1),
    rgba: Array(ti.i32, 1),
    phase: Array(ti.i32, 1),
):
    """Blend outlines along the axis `phase[0]`, from its even or its odd pixels, so that no pairs overlap."""
    pictures, height, width, stride = sizes_of(sizes)
    for picture, row, column in ti.ndrange(pictures, (1, height - 1), (1, width - 1)):
        axis = phase[0]
        at, step = (picture * height + row) * stride + column, ti.select(axis, 1, stride)
        unlike = ti.select(axis, column, row) & 1 == phase[1] and nearest[at] != nearest[at + step]
        if unlike and antialiasing.has_outline(nearness, rgba, at, step):
            grid, pixel = ivec4(pictures, height, width, stride), ivec4(picture, row, column, axis)
            antialiasing.blend_outline(grid, records, nearness, nearest, rgba, pixel)


def edge_smoother(grid: Grid, *buffers: Buffer) -> Callable[[], None]:
    """It takes the buffers of `cpu.smooth_edges`."""
    return _in_turn(*(launcher(smooth_edges, grid.sizes, *buffers, Buffer.of(p)) for p in np.ndindex(2, 2)))


def _in_turn(*launches: Callable[[], None]) -> Callable[[], None]:
    def launch_all() -> None:
        for launch in launches:
            launch()

    return launch_all
