# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202
"""Smoothing outlines after shading, at a small part of the cost of supersampling."""

from foldline.sim1.render.sampling import blend, unpacked
from foldline.sim1.render.shading import barycentric
from foldline.sim1.runtime import ti

Array = ti.types.ndarray
vec4, ivec2, ivec4 = ti.math.vec4, ti.math.ivec2, ti.math.ivec4

_NOTICED = 20  # Levels, summed over the colours, from which an edge is smoothed


@ti.func
def _in_front(nearest: ti.template(), nearness: ti.template(), labels: ti.template(), one, other):
    """Whether the pixel `one` shows something else than `other` does, and nearer."""
    number, behind = nearest[one], nearest[other]
    unlike = labels[ti.max(number, 0)] != labels[ti.select(behind < 0, labels.shape[0] - 1, behind)]
    return nearness[one] * ti.select(unlike, 1.05, 0.985) > nearness[other] and number >= 0


@ti.kernel
def smooth_edges(
    nearest: Array(ti.i32, 2),
    nearness: Array(ti.f32, 2),
    faces: Array(ivec4, 1),
    seen: Array(vec4, 1),
    labels: Array(ti.u8, 1),
    rgba: Array(ti.i32, 2),
):
    """Blend the two pixels on either side of an outline, by where the nearer triangle ends between them.

    A triangle that is hardly wider than a pixel says nothing of that. The outline's steps are rounded
    instead.
    """
    for _ in range(1):
        for row in range(1, nearest.shape[0] - 1):
            for column in range(1, nearest.shape[1] - 1):
                here = nearest[row, column]
                if (nearest[row + 1, column] != here) | (nearest[row, column + 1] != here):
                    for axis in range(2):
                        front, behind, way = ivec2(row, column), ivec2(row + 1 - axis, column + axis), 1.0
                        if nearness[behind] > nearness[front]:
                            front, behind, way = behind, front, -1.0
                        a, b = rgba[front], rgba[behind]
                        noticed = ti.abs(unpacked(a) - unpacked(b)).sum() > _NOTICED
                        if noticed and _in_front(nearest, nearness, labels, front, behind):
                            weights, across, down, _back = barycentric(
                                seen, faces[nearest[front]], front.y, front.x
                            )
                            rate, aside = way * ti.select(axis, across, down), ti.select(axis, down, across)
                            to_front, to_behind = 0, 0
                            if (ti.abs(rate) + ti.abs(aside)).max() < 0.5 * weights.sum():
                                ends = ti.select(rate < 0, -weights / ti.min(rate, -1e-20), 1e9)
                                # An edge is blended once, along whichever axis crosses it more squarely.
                                if ((ends == ends.min()) & (-rate >= ti.abs(aside))).any():
                                    share = ti.i32(256 * (ti.math.clamp(ends.min(), 0, 1) - 0.5))
                                    to_front, to_behind = ti.max(-share, 0), ti.max(share, 0)
                            else:
                                for side in ti.static((-1, 1)):
                                    step = side * ivec2(axis, 1 - axis)
                                    to_front += 40 * (
                                        _in_front(nearest, nearness, labels, front, front + step) != 0
                                    )
                                    to_behind += 40 * (
                                        _in_front(nearest, nearness, labels, behind + step, behind) != 0
                                    )
                            rgba[front], rgba[behind] = blend(a, b, to_front), blend(b, a, to_behind)
