import zlib

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.errors import BadInput
from foldline.jobs.runs.plan import plan_attempt
from foldline.sim1.objects.cuts import STYLES
from foldline.sim1.objects.garments import garment, shorts, t_shirt
from foldline.sim1.objects.landmarks import find_landmarks
from foldline.sim1.objects.triangles import count_crossings
from scripts.check_tasks import job_for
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


@pytest.mark.parametrize("name", STYLES)
def test_an_adult_garment_has_its_drawn_size_and_its_openings_show_its_landmarks(name):
    style, rng = STYLES[name], np.random.default_rng(3)
    size = rng.uniform(*style.width), rng.uniform(*style.length)
    mesh = garment(name, *size, spacing := max(size) / 24, **style.cut.draw(rng).middle())
    assert_fit_for_solver(mesh, spacing)
    assert openings(mesh) == {"top": 4, "bottoms": 3}[style.kind]
    assert mesh.shape.max(axis=0) == pytest.approx((*size, 0.005), abs=1e-3)
    assert not count_crossings(mesh.shape, mesh.faces.astype(np.int64))
    places = np.sort(mesh.rest[mesh.faces].round(6) @ (1, 1j), axis=1)
    assert len(np.unique(places, axis=0)) < 0.56 * len(places), "the layers do not share their triangles"
    found = find_landmarks(mesh)
    assert found.keys() == mesh.landmarks.keys()
    assert max(np.hypot(*np.subtract(found[key], mesh.landmarks[key])) for key in found) < spacing


def test_a_cut_is_in_shares_of_the_chest_and_the_atlas_keeps_both_panels_apart():
    mesh = garment("adult_t_shirt", 0.8, 0.7, 0.05, sleeve=0.3, sleeve_angle_deg=0, neck=0.4, waist=1.1)
    at = {name: np.array(place) for name, place in mesh.landmarks.items()}
    for part, width in {"armpit": 0.5, "hem": 0.55, "collar": 0.2}.items():
        assert at[f"{part}_right"] - at[f"{part}_left"] == pytest.approx((width, 0))
    areas, front = (
        np.linalg.det(mesh.uv[:, 1:] - mesh.uv[:, :1]),
        mesh.shape[mesh.faces, 2].max(axis=1) > 0.004,
    )
    assert areas / areas.sum() == pytest.approx(mesh.areas / mesh.areas.sum(), rel=0.02)
    assert 0 <= mesh.uv.min() < mesh.uv[front, :, 0].max() < mesh.uv[~front, :, 0].min() < mesh.uv.max() <= 1


def test_a_recipe_draws_a_new_cut_for_each_attempt_and_scales_the_side_that_it_leaves_out():
    job = job_for("fold_shirt", "scene.garment=long_sleeve", "scene.length=0.35", "scene.cut.cuff=0.3")
    first, second = (plan_attempt(job, index).tabletop for index in range(2))
    assert first.shape == "long_sleeve"
    assert job.recipe.scene.width == pytest.approx(np.divide(STYLES["long_sleeve"].width, 2))
    assert first.cut.cuff == second.cut.cuff == (0.3, 0.3)
    assert first.cut.sleeve != second.cut.sleeve


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (["scene.garment=trousers"], "trousers or shorts, and the task needs a top"),
        (["scene.garment=long_sleeve", "scene.cut.rise=0.5"], "rise does not apply to long_sleeve"),
        (["scene.cut.neck=0.3"], "Set scene.garment"),
    ],
)
def test_a_garment_that_does_not_suit_the_recipe_is_refused(changes, cause):
    with pytest.raises(BadInput, match=cause):
        job_for("fold_shirt", *changes)


@pytest.mark.parametrize(
    ("make", "faces", "total"), [(t_shirt, 4163730891, 110.692387), (shorts, 1493623017, 144.809637)]
)
def test_a_childs_garment_has_the_mesh_to_which_the_states_of_release_0_1_belong(make, faces, total):
    mesh = make(0.5, 0.4, 0.5 / 15)
    assert zlib.crc32(mesh.faces.tobytes()) == faces
    assert mesh.rest.sum() == pytest.approx(total)
