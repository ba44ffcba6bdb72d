# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202
"""The stages that one CPU thread takes in an order of its own. `gpu.py` has the same two."""

from collections.abc import Callable

from foldline.sim1.render import antialiasing, coverage
from foldline.sim1.render.buffers import Array, Buffer, Grid, launcher, sizes_of
from foldline.sim1.render.lanes import BLOCK, IN_A_ROW, Lanes, any_lane, counting, full, load, truncated
from foldline.sim1.runtime import ti

vec4, ivec4 = ti.math.vec4, ti.math.ivec4


@ti.func
def _bits(condition):
    """One for each lane in which it holds."""
    return ti.select(condition, 1 << counting(0), 0).sum()


@ti.func
def _lowest(bits):
    return ti.math.popcnt((bits & -bits) - 1)


@ti.func
def _fill(number, face: ti.template(), base, blocks, nearness: ti.template(), nearest: ti.template()):
    """Draw a `face`, which is a list of its `bounds`, its plane of nearness and its `edges`."""
    box, plane, sides = ti.static(face[:5], face[5:8], face[8:])
    top = ti.i32(box[1])
    while top <= box[3]:
        rows = counting(ti.f32(top))
        left, right = coverage.span(box, sides, rows)
        covered, starts = _bits((ti.ceil(left) <= right) & (rows <= box[3])), rows * plane[1] + plane[2]
        begins, ends = truncated(ti.ceil(left)) >> 3, truncated(right) >> 3
        while covered:
            k = _lowest(covered)
            covered &= covered - 1
            block, last = base + (top + k) * blocks + begins[k], base + (top + k) * blocks + ends[k]
            columns, low, high, start = counting(ti.f32(BLOCK * begins[k])), left[k], right[k], starts[k]
            while True:  # LLVM would unroll a `for`, and most spans are of one block.
                here, before = start + columns * plane[0], nearness[block]
                nearer = (here > before) & (here <= box[4]) & (columns >= low) & (columns <= high)
                numbers = ti.select(nearer, number, nearest[block])
                nearness[block], nearest[block] = ti.select(nearer, here, before), numbers
                if block >= last:
                    break
                block, columns = block + 1, columns + BLOCK
        top += BLOCK


@ti.kernel
def rasterise(
    sizes: Array(ti.i32, 1),
    corners: Lanes(ti.i32),
    sides: Array(ti.i32, 1),
    points: Array(vec4, 2),
    views: Array(ti.f32, 3),
    drawn: Array(ti.i32, 2),
    nearness: Lanes(ti.f32),
    nearest: Lanes(ti.i32),
):
    """Set up a group of faces at a time, and draw each in blocks along its rows. See `Canvases`."""
    pictures, height, width, stride = sizes_of(sizes)
    blocks, groups, each = stride // BLOCK, drawn.shape[1], pictures // points.shape[0]
    ti.loop_config(serialize=True)
    for picture in range(pictures):
        base, view, frame = picture * height * blocks, coverage.view_of(views, picture), picture // each
        for block in range(base, base + height * blocks):
            nearness[block], nearest[block] = full(coverage.FAR), full(-1)
        for group in range(groups):
            seen = coverage.corners_of(corners, points, view, frame, BLOCK * group)[2]
            box = coverage.bounds(seen, width, height)
            weights, determinant = coverage.barycentric(seen)
            shown = load(sides, BLOCK * ((picture - frame * each) * groups + group), IN_A_ROW)
            left = _bits(coverage.is_drawn(box, determinant, shown))
            drawn[picture, group] = left
            if left:
                plane = coverage.plane_of(weights, seen[0][3], seen[1][3], seen[2][3])
                faces = box + plane + coverage.edges(seen, determinant, width)
                while left:
                    k = _lowest(left)
                    left &= left - 1
                    face = [value[k] for value in ti.static(faces)]
                    _fill(BLOCK * group + k, face, base, blocks, nearness, nearest)


def rasteriser(grid: Grid, *buffers: Buffer) -> Callable[[], None]:
    """It takes the buffers of `rasterise`."""
    return launcher(rasterise, grid.sizes, *buffers, exact=True)


@ti.kernel
def smooth_edges(
    sizes: Array(ti.i32, 1),
    records: Array(ti.f32, 1),
    nearness: Array(ti.f32, 1),
    nearest: Array(ti.i32, 1),
    rgba: Array(ti.i32, 1),
):
    """Look for outlines a block at a time, and blend the few pairs of pixels that have one."""
    pictures, height, width, stride = sizes_of(sizes)
    ti.loop_config(serialize=True)
    for picture, row in ti.ndrange(pictures, (1, height - 1)):
        for block in range(stride // BLOCK):
            at, columns = (picture * height + row) * stride + BLOCK * block, counting(BLOCK * block)
            here, below, beside = [load(nearest, at + step, IN_A_ROW) for step in ti.static([0, stride, 1])]
            if any_lane((below != here) | (beside != here)):
                pairs = 0  # A bit for each lane along each axis
                for axis, step, others in ti.static([(0, stride, below), (1, 1, beside)]):
                    found = antialiasing.has_outline(nearness, rgba, at, step) & (others != here)
                    found &= (columns > 0) & (columns < width - 1)
                    pairs |= ti.select(found, 1 << 2 * counting(0) + axis, 0).sum()
                while pairs:
                    bit = _lowest(pairs)
                    pairs &= pairs - 1
                    pixel = ivec4(picture, row, BLOCK * block + (bit >> 1), bit & 1)
                    antialiasing.blend_outline(
                        ivec4(pictures, height, width, stride), records, nearness, nearest, rgba, pixel
                    )


def edge_smoother(grid: Grid, *buffers: Buffer) -> Callable[[], None]:
    """It takes the buffers of `smooth_edges`."""
    return launcher(smooth_edges, grid.sizes, *buffers)
