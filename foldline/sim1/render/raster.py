# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN001, ANN201, ANN202
"""Finding the nearest triangle at every pixel, for a camera or for the light.

Edge functions are set up in homogeneous coordinates, so a triangle that reaches behind the camera is never
cut up: the near plane is a fourth edge. Each row of a triangle is then one span.
"""

from foldline.sim1.runtime import ti

Array = ti.types.ndarray
mat3, mat4, vec2, vec3 = ti.math.mat3, ti.math.mat4, ti.math.vec2, ti.math.vec3

FAR = -1e9
"""The nearness of a pixel that no triangle covers."""
_SLACK = 1e-6  # Pixels by which spans overlap, so that rounding opens no crack along a shared edge.


@ti.func
def _bounds(points, near):
    """The lowest and highest (column, row) of the part of a triangle that lies beyond `near`."""
    low, high = vec2(1e9), vec2(-1e9)
    for k in ti.static(range(3)):
        a, b = points[k, :], points[(k + 1) % 3, :]
        if a.z >= near:
            low, high = ti.min(low, a.xy / a.z), ti.max(high, a.xy / a.z)
        if (a.z >= near) != (b.z >= near):
            cut = ti.math.mix(a.xy, b.xy, (near - a.z) / (b.z - a.z)) / near
            low, high = ti.min(low, cut - 1), ti.max(high, cut + 1)
    return low, high


@ti.kernel
def rasterise(
    corners: Array(mat3, 1),
    two_sided: Array(ti.u8, 1),
    begin: ti.i32,
    end: ti.i32,
    view: Array(mat4, 0),
    near: ti.f32,
    nearness: Array(ti.f32, 2),
    nearest: Array(ti.i32, 2),
    edges: Array(mat3, 1),
):
    """Draw the triangles from `begin` to `end` into `nearness` and `nearest`, which start at `FAR` and -1.

    `view` takes a world point to (column * w, row * w, w, nearness * w), and what has w < `near` is cut away.
    For each triangle drawn, `edges` @ (column, row, 1) becomes its barycentric coordinates over w.
    """
    ti.loop_config(serialize=True)
    for face in range(begin, end):
        matrix = view[None]
        projected = corners[face] @ matrix[:, :3].transpose() + vec3(1).outer_product(matrix[:, 3])
        low, high = _bounds(projected[:, :3], near)
        size = vec2(nearness.shape[1], nearness.shape[0])
        first = ti.ceil(ti.math.clamp(low - 1e-3, 0, size), ti.i32)
        last = ti.floor(ti.math.clamp(high + 1e-3, -1, size - 1), ti.i32)
        if first.x > last.x or first.y > last.y:
            continue

        points = ti.cast(projected, ti.f64)
        a, b, c = points[0, :3], points[1, :3], points[2, :3]
        adjugate = ti.Matrix.rows([b.cross(c), c.cross(a), a.cross(b)])
        determinant = a.dot(adjugate[0, :])  # Negative from the front, because rows run downwards.
        if ti.abs(determinant) < 1e-14 or (determinant > 0 and two_sided[face] == 0):
            continue
        edge = adjugate * (1 / determinant)
        edges[face] = ti.cast(edge, ti.f32)
        plane = edge.transpose() @ points[:, 3]
        beyond_near = vec3(0, 0, 1) - near * (edge[0, :] + edge[1, :] + edge[2, :])

        # A pixel is inside where all four limits, each linear in (column, row, 1), are positive.
        limits = ti.Matrix.rows([edge[0, :], edge[1, :], edge[2, :], beyond_near])
        across = ti.select(ti.abs(limits[:, 0]) < 1e-18, 1e-18, limits[:, 0])
        slope, intercept = -limits[:, 1] / across, -(limits[:, 2] + _SLACK * ti.abs(limits[:, 1])) / across
        for row in range(first.y, last.y + 1):
            crossing = intercept + slope * row
            left = ti.max(ti.select(across > 0, crossing - _SLACK, -1).max(), first.x)
            right = ti.min(ti.select(across > 0, 1e9, crossing + _SLACK).min(), last.x)
            if left <= right:
                start = ti.ceil(left, ti.i32)
                value, step = ti.f32(plane.x * start + plane.y * row + plane.z), ti.f32(plane.x)
                for column in range(start, ti.i32(right) + 1):
                    here = value + step * (column - start)
                    if here > nearness[row, column]:
                        nearness[row, column] = here
                        nearest[row, column] = face
