# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202, RUF005
"""What shading needs to know of each face in each picture, as a table of `records`."""

import numpy as np
from numpy.typing import NDArray

from foldline.sim1.render import coverage
from foldline.sim1.render.buffers import Array, Buffer
from foldline.sim1.render.lanes import (
    Lanes,
    any_lane,
    counting,
    cross,
    dot,
    gather_vectors,
    in_parallel,
    lane_count,
    least,
    minus,
    most,
    root,
    stretch,
    truncated,
    unit,
)
from foldline.sim1.render.records import read, table, write
from foldline.sim1.render.textures import LEVELS
from foldline.sim1.render.triangles import (
    BACK_TEXTURE,
    CLOTH,
    NOTHING,
    PLASTIC,
    TABLE,
    TEXTURE_BIT,
    UNSHADOWED,
    Triangles,
)
from foldline.sim1.render.uniforms import LIGHT, PHOTO, TABLE_FACES, TO_MAP, setting_of
from foldline.sim1.runtime import ti

vec4 = ti.math.vec4

REVERSE, IN_PHOTO, TEXTURED, WRINKLED = 4, 128, 256, 512
"""Bits that a face's kind gains here. It may be seen from behind, and a background may show in its place."""
FINEST_BIT, LABEL_BIT = 10, 16
"""From these on, it has its texture's finest level, and its label."""

# A record's fields. A plane is three: its change with column and with row, and its value at (0, 0).
KIND, PAINT = 0, 1  # A packed colour, or a quarter of its texture's first texel. A float holds both exactly.
LIFT, SLOPE = range(2, 5), range(5, 7)  # In the shadow map: see `_shadow_plane`
FIRST = range(5)  # Those up to the lift
TEXEL = range(7, 13)  # Planes of u and v, over depth
WEIGHTS = range(13, 22)  # The `barycentric` ones
NORMAL = range(22, 31)  # Planes, over depth
RIDGES = range(31, 46)  # Planes of each set's height, over depth, and then the directions of u and of v
SIZE = 46

_GIVEN = 20  # Numbers in a record of `given_table`
_NO_LEVEL = (LEVELS - 2) << FINEST_BIT  # So coarse that reading any texture there is safe


def given_table(shapes: Triangles, layout: NDArray[np.int32], has_back: bool) -> Buffer:
    """Each face's kind and paint from the front and from behind, its link, normals, and u and v.

    `layout` is that of `mip_maps`.
    """
    columns, textured = [], shapes.kind & 3 < PLASTIC
    behind = shapes.kind | REVERSE | (shapes.kind & 3 == CLOTH) * has_back * BACK_TEXTURE << TEXTURE_BIT
    for kind in (shapes.kind, behind):
        first, finest = layout[kind >> TEXTURE_BIT & 7].T
        bits = np.where(textured, TEXTURED | finest << FINEST_BIT, _NO_LEVEL)
        columns += [
            kind | bits | shapes.label.astype(int) << LABEL_BIT,
            np.where(textured, first // 4, shapes.paint),
        ]
    corners = shapes.faces[:, :3]
    uv, normals = shapes.uv[corners].reshape(-1, 6), shapes.normals.reshape(-1, 9)
    return table(np.column_stack([*columns, shapes.link[corners[:, 0]], normals, uv]).astype(np.float32))


@ti.func
def _cloth_normals(bumpy: ti.template(), smooth: ti.template(), frame, numbers: ti.template()):
    """At each corner."""
    a, b, c = [gather_vectors(bumpy, frame, number) for number in ti.static(numbers)]
    flat = unit(cross(minus(b, a), minus(c, a)))
    normals = [gather_vectors(smooth, frame, number) for number in ti.static(numbers)]
    for n in ti.static(range(3)):
        # In a fold tighter than the mesh the layers' normals cancel, and their sum points anywhere.
        share = least(most((dot(normals[n], flat) + 0.1) * (1 / 0.7), 0.0), 1.0)
        for k in ti.static(range(3)):
            normals[n][k] = flat[k] + share * share * (3 - 2 * share) * (normals[n][k] - flat[k])
    return normals


@ti.func
def _shadow_plane(setting: ti.template(), facing: ti.template()):
    """In the shadow map, a list of a face's lift along each axis, and its rise in m a texel each way.

    A surface that the light grazes is lifted clear of its own shadow. Level cloth needs no lift.
    """
    texel, scale = 1 / setting[TO_MAP][0], setting[LIGHT][2] / most(dot(facing, setting[LIGHT]), 0.25)
    x, y = 0 - facing[0] * scale, facing[1] * scale
    lift = 1.2 * texel * least(root(x * x + y * y), 1.0)
    return [lift * dot(setting[TO_MAP + k], facing) for k in ti.static(range(3))] + [x * texel, y * texel]


@ti.kernel
def describe_faces(
    sizes: Array(ti.i32, 1),
    uniforms: Array(ti.f32, 3),
    views: Array(ti.f32, 3),
    drawn: Array(ti.i32, 2),
    corners: Lanes(ti.i32),
    given: Lanes(ti.f32),
    links: Array(vec4, 2),
    points: Array(vec4, 2),
    bumpy: Array(vec4, 2),
    smooth: Array(vec4, 2),
    ridges: Array(vec4, 2),
    records: Lanes(ti.f32),
):
    """Fill in the `records` of each group of faces that a picture has `drawn`, and that of no face."""
    pictures = sizes[0]
    in_parallel()
    for picture, part in ti.ndrange(pictures, drawn.shape[1] // stretch(drawn.shape[1])):
        setting, view = setting_of(uniforms, picture), coverage.view_of(views, picture)
        frame, groups = picture // (pictures // points.shape[0]), drawn.shape[1]
        for group in range(part, part + stretch(groups)):
            if drawn[picture, group] != 0 or group == groups - 1:
                first = group * ti.static(lane_count())
                record = picture * groups * ti.static(lane_count()) + first
                numbers, world, seen = coverage.corners_of(corners, points, view, frame, first)
                weights, determinant = coverage.barycentric(seen)
                own, side = read(given, _GIVEN, first), ti.select(determinant > 0, -1.0, 1.0)
                given_kind, paint = [ti.select(side < 0, own[2 + k], own[k]) for k in ti.static(range(2))]
                link, in_link, uv = truncated(own[4]), [own[5:8], own[8:11], own[11:14]], own[14:]
                none = counting(first) >= setting[TABLE_FACES][2]
                kind = ti.select(none, NOTHING | UNSHADOWED | _NO_LEVEL, truncated(given_kind))
                if setting[PHOTO][0] > 0:
                    shaded = ti.select(counting(first) < setting[TABLE_FACES][1], TABLE, TABLE | UNSHADOWED)
                    in_photo = (kind & -(1 << LABEL_BIT)) | shaded | IN_PHOTO | _NO_LEVEL
                    kind = ti.select(counting(first) >= setting[TABLE_FACES][0], in_photo, kind)

                axes = [gather_vectors(links, frame, 4 * link + k) for k in ti.static(range(3))]
                normals = [
                    [dot([axes[0][k], axes[1][k], axes[2][k]], normal) for k in ti.static(range(3))]
                    for normal in ti.static(in_link)
                ]
                second, third, cloth = minus(world[1], world[0]), minus(world[2], world[0]), kind & 3 == CLOTH
                if any_lane(cloth):
                    vertices = [ti.select(cloth, number, 0) for number in ti.static(numbers)]
                    found = _cloth_normals(bumpy, smooth, frame, vertices)
                    for n, k in ti.static(ti.ndrange(3, 3)):
                        normals[n][k] = ti.select(cloth, found[n][k], normals[n][k])
                    a, b, c = [gather_vectors(ridges, frame, vertex) for vertex in ti.static(vertices)]
                    highest = [most(most(a[k], b[k]), c[k]) for k in ti.static(range(3))]
                    wrinkled = cloth & (most(most(highest[0], highest[1]), highest[2]) > 0.02)
                    if any_lane(wrinkled):
                        kind |= ti.select(wrinkled, WRINKLED, 0)
                        u1, v1, u2, v2 = [uv[2 + k] - uv[k % 2] for k in ti.static(range(4))]
                        along_u = unit([side * (v2 * second[k] - v1 * third[k]) for k in ti.static(range(3))])
                        along_v = unit([side * (u1 * third[k] - u2 * second[k]) for k in ti.static(range(3))])
                        for k in ti.static(range(3)):
                            plane = coverage.plane_of(weights, a[k], b[k], c[k])
                            write(records, SIZE, record, RIDGES[3 * k], plane)
                        write(records, SIZE, record, RIDGES[9], along_u + along_v)

                facing = [side * x for x in ti.static(unit(cross(second, third)))]
                write(records, SIZE, record, KIND, [1.0 * kind, paint] + _shadow_plane(setting, facing))
                for k in ti.static(range(2)):
                    plane = coverage.plane_of(weights, uv[k], uv[2 + k], uv[4 + k])
                    write(records, SIZE, record, TEXEL[3 * k], plane)
                for k in ti.static(range(3)):
                    write(records, SIZE, record, WEIGHTS[3 * k], weights[k])
                    a, b, c = [side * normal[k] for normal in ti.static(normals)]
                    plane = coverage.plane_of(weights, a, b, c)
                    write(records, SIZE, record, NORMAL[3 * k], plane)
