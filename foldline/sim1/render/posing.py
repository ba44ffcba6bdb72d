# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN201
"""Kernels that put the surfaces where they are in one frame."""

from foldline.sim1.runtime import ti

Array = ti.types.ndarray
mat3, mat4, vec3, vec4, ivec4 = ti.math.mat3, ti.math.mat4, ti.math.vec3, ti.math.vec4, ti.math.ivec4


@ti.kernel
def pose_points(
    link_in_world: Array(mat4, 1), link: Array(ti.i32, 1), in_link: Array(vec3, 1), points: Array(vec4, 1)
):
    """Move every point with its link."""
    for _ in range(1):
        for i in range(points.shape[0]):
            points[i] = link_in_world[link[i]] @ vec4(in_link[i], 1)


@ti.kernel
def smooth_cloth(
    points: Array(vec4, 1), faces: Array(ivec4, 1), sums: Array(vec3, 1), normals: Array(mat3, 1)
):
    """Find the normals at the corners of the cloth's faces. `sums` is scratch space, a row for each point."""
    for _ in range(1):
        for face in range(faces.shape[0]):
            for k in ti.static(range(3)):
                sums[faces[face][k]] = vec3(0.0)
        for face in range(faces.shape[0]):
            a, b, c = [points[faces[face][k]].xyz for k in ti.static(range(3))]
            flat = (b - a).cross(c - a)
            normals[face][0, :] = flat
            for k in ti.static(range(3)):
                sums[faces[face][k]] = sums[faces[face][k]] + flat
        for face in range(faces.shape[0]):
            flat = normals[face][0, :].normalized(1e-20)
            for k in ti.static(range(3)):
                # In a fold tighter than the mesh the layers' normals cancel, and their sum points anywhere.
                normal = sums[faces[face][k]].normalized(1e-20)
                normals[face][k, :] = ti.math.mix(
                    flat, normal, ti.math.smoothstep(-0.1, 0.6, normal.dot(flat))
                )
