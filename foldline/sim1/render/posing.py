# mypy: disable-error-code="valid-type, index, attr-defined, no-untyped-def"
# ruff: noqa: ANN201
"""Kernels that put the triangles where they are in one frame. A `mat3` holds a triangle, a corner a row."""

from foldline.sim1.runtime import ti

Array = ti.types.ndarray
mat3, mat4, vec3, ivec3 = ti.math.mat3, ti.math.mat4, ti.math.vec3, ti.math.ivec3


@ti.kernel
def pose_parts(
    link_in_world: Array(mat4, 1),
    link: Array(ti.i32, 1),
    corners_in_link: Array(mat3, 1),
    normals_in_link: Array(mat3, 1),
    corners: Array(mat3, 1),
    normals: Array(mat3, 1),
):
    """Move every triangle that has a link."""
    ti.loop_config(serialize=True)
    for face in range(link.shape[0]):
        if link[face] >= 0:
            pose = link_in_world[link[face]]
            turn = pose[:3, :3].transpose()
            corners[face] = corners_in_link[face] @ turn + vec3(1).outer_product(pose[:3, 3])
            normals[face] = normals_in_link[face] @ turn


@ti.kernel
def pose_cloth(
    vertices: Array(vec3, 1),
    faces: Array(ivec3, 1),
    vertex_normals: Array(vec3, 1),
    corners: Array(mat3, 1),
    normals: Array(mat3, 1),
):
    """Fill in the cloth's triangles. `vertex_normals` is scratch space, and must start at zero."""
    ti.loop_config(serialize=True)
    for face in range(faces.shape[0]):
        index = faces[face]
        a, b, c = vertices[index[0]], vertices[index[1]], vertices[index[2]]
        corners[face] = ti.Matrix.rows([a, b, c])
        for k in ti.static(range(3)):
            vertex_normals[index[k]] = vertex_normals[index[k]] + (b - a).cross(c - a)
    ti.loop_config(serialize=True)
    for face in range(faces.shape[0]):
        corner = corners[face]
        flat = (corner[1, :] - corner[0, :]).cross(corner[2, :] - corner[0, :]).normalized(1e-20)
        smooth = mat3(0)
        for k in ti.static(range(3)):
            # In a fold tighter than the mesh the two layers' normals cancel, and their sum points anywhere.
            normal = vertex_normals[faces[face][k]].normalized(1e-20)
            smooth[k, :] = ti.math.mix(flat, normal, ti.math.smoothstep(-0.1, 0.6, normal.dot(flat)))
        normals[face] = smooth
