import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.errors import BadInput
from foldline.sim1.objects.garments import shorts, t_shirt
from tests.sim1.objects.meshes import assert_fit_for_solver, openings


@pytest.mark.parametrize(("make", "holes"), [(t_shirt, 4), (shorts, 3)])
@settings(max_examples=8)
@given(width=st.floats(0.2, 0.9), aspect=st.floats(0.7, 1.4), cells=st.floats(13, 26))
def test_a_garment_is_two_panels_of_its_stated_size_sewn_round_its_openings(
    make, holes, width, aspect, cells
):
    spacing = width * max(1, aspect) / cells
    mesh = make(width, width * aspect, spacing)
    assert_fit_for_solver(mesh, spacing)
    assert openings(mesh) == holes
    assert mesh.shape.min(axis=0) == pytest.approx((0, 0, 0))
    assert mesh.shape.max(axis=0) == pytest.approx((width, width * aspect, 0.005))

    # Only a seam's own edges join two seam vertices: each has one face in front and one behind.
    level = np.sign(mesh.shape[:, 2] - 0.0025)
    panel = np.sign(level[mesh.faces].sum(axis=1))
    assert panel.all()
    seam = (level[mesh.edges] == 0).all(axis=1)
    assert not np.bincount(mesh.face_edges.ravel(), np.repeat(panel, 3))[seam].any()
    normals = trimesh.Trimesh(mesh.shape, mesh.faces, process=False).face_normals
    assert np.array_equal(np.sign(normals[:, 2]), panel)


@pytest.mark.parametrize("make", [t_shirt, shorts])
def test_vertices_off_the_seams_are_clear_of_the_other_panel(make):
    mesh = make(0.15, 0.15, 0.008)
    back = mesh.shape[mesh.faces[mesh.shape[mesh.faces, 2].max(axis=1) < 0.004]]
    front = mesh.shape[mesh.shape[:, 2] > 0.004]
    points = np.repeat(front, len(back), axis=0)
    nearest = trimesh.triangles.closest_point(np.tile(back, (len(front), 1, 1)) * 1000, points * 1000)
    assert np.linalg.norm(nearest - points * 1000, axis=1).min() >= 2.5


@pytest.mark.parametrize(("make", "top", "bottom"), [(t_shirt, "shoulder", "hem"), (shorts, "waist", "leg")])
def test_landmarks_lie_on_the_garment_in_mirrored_pairs(make, top, bottom):
    mesh = make(0.5, 0.45, 0.025)
    for name, (x, y) in mesh.landmarks.items():
        assert np.linalg.norm(mesh.rest - (x, y), axis=1).min() < 0.8 * mesh.spacing
        if name.endswith("_left"):
            assert x < 0.25
            assert mesh.landmarks[name.replace("left", "right")] == pytest.approx((0.5 - x, y))
    assert mesh.landmarks[f"{top}_left"][1] - mesh.landmarks[f"{bottom}_left"][1] > 0.4


@pytest.mark.parametrize(
    ("size", "cause"),
    [((0.5, 0.4, 0.1), "too coarse"), ((0.5, 0, 0.02), "positive"), ((500, 400, 0.02), "in metres")],
)
def test_a_garment_that_cannot_be_made_is_refused(size, cause):
    with pytest.raises(BadInput, match=cause):
        t_shirt(*size)
