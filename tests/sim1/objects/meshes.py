"""Surfaces with known geometry, files that hold them, and what makes a mesh fit for the solver."""

import struct

import numpy as np
import pytest
import trimesh

from foldline.sim1.objects.bending import bending_forms, hinge_angles
from foldline.sim1.objects.mesh import towel


def patch(columns, rows, surface=lambda u, v: (0.4 * u, 0.3 * v, 0 * u)):
    """Points and faces of a surface over the unit square: by default a rectangle of 0.4 by 0.3 m."""
    grid = towel(1, 1, columns, rows)
    return np.column_stack(surface(*grid.rest.T)), grid.faces.astype(np.int64)


def joined(*parts):
    starts = np.cumsum([0] + [len(points) for points, _ in parts])
    faces = [np.add(faces, start) for (_, faces), start in zip(parts, starts, strict=False)]
    return np.vstack([points for points, _ in parts]), np.vstack(faces)


def write_obj(path, points, polygons, uv=None):
    lines = ["mtllib absent.mtl", "o Cloth"] + [f"v {x:.6f} {y:.6f} {z:.6f}" for x, y, z in points]
    lines += [f"vt {u:.6f} {v:.6f}" for u, v in ([] if uv is None else uv)]
    corner = "{0}//1" if uv is None else "{0}/{0}/1"
    lines += ["vn 0 0 1", "s 0"] + ["f " + " ".join(corner.format(i + 1) for i in p) for p in polygons]
    path.write_text("\n".join(lines) + "\n")
    return path


def write_ply(path, points, polygons, form="binary_little_endian"):
    header = f"ply\nformat {form} 1.0\ncomment Created in a test\nelement vertex {len(points)}\n"
    header += "property float x\nproperty float y\nproperty float z\nproperty uchar red\n"
    header += f"element face {len(polygons)}\nproperty list uchar uint vertex_indices\nend_header\n"
    rows = [("fffB", [*point, 255]) for point in points] + [
        ("B" + "I" * len(p), [len(p), *p]) for p in polygons
    ]
    if form == "ascii":
        body = "".join(" ".join(map(str, values)) + "\n" for _, values in rows).encode()
    else:
        body = b"".join(struct.pack("<>"["big" in form] + types, *values) for types, values in rows)
    path.write_bytes(header.encode() + body)
    return path


def write(path, points, faces, uv=None):
    """In the format of the path's suffix, by trimesh's exporters."""
    visual = None if uv is None else trimesh.visual.TextureVisuals(uv=uv)
    trimesh.Trimesh(points, faces, visual=visual, process=False).export(path)
    return path


def openings(mesh):
    """The number of boundary loops of a surface with no handles, from Euler's formula."""
    return 2 - (len(mesh.rest) - len(mesh.edges) + len(mesh.faces))


def assert_fit_for_solver(mesh, spacing):
    directed = mesh.faces[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
    assert len(np.unique(directed, axis=0)) == len(directed), "not manifold, or not consistently wound"
    on_boundary = np.bincount(mesh.face_edges.ravel()) == 1
    assert set(np.bincount(mesh.edges[on_boundary].ravel())) <= {0, 2}, "pinched at a vertex"
    assert len(np.unique(mesh.faces)) == len(mesh.rest) == len(mesh.shape)
    assert mesh.shape[:, 2].min() == 0
    assert mesh.spacing == pytest.approx(spacing, rel=0.15)
    assert mesh.altitudes.min() >= 0.45 * spacing


def bending_energy(mesh, vertices, ratio=1.0):
    """Twice the energy of a gentle bend, for a rigidity of 1."""
    angles = hinge_angles(mesh, vertices)
    return np.einsum("fi,fij,fj->", angles, bending_forms(mesh, ratio), angles)
