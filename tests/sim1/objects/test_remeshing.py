import numpy as np
import pytest

from foldline.sim1.objects.garments import t_shirt
from foldline.sim1.objects.mesh_files import read_cloth
from foldline.sim1.objects.triangles import count_crossings
from tests.sim1.objects.meshes import assert_fit_for_solver, joined, openings, patch, write, write_obj


@pytest.fixture
def remeshed(tmp_path):
    def run(points, faces, spacing, **options):
        mesh, notes = read_cloth(write(tmp_path / "cloth.ply", points, faces), spacing, **options)
        assert_fit_for_solver(mesh, spacing)
        assert not [note for note in notes if note.startswith(("It passes", "Lost"))]
        return mesh

    return run


@pytest.mark.parametrize("side", [2, 15, 80])
def test_coarse_and_fine_rectangles_keep_their_outline(remeshed, side):
    mesh = remeshed(*patch(side, side), 0.025)
    assert mesh.areas.sum() == pytest.approx(0.4 * 0.3, rel=1e-6)
    for corner in [(0, 0), (0.4, 0), (0, 0.3), (0.4, 0.3)]:
        assert np.linalg.norm(mesh.rest - corner, axis=1).min() < 1e-6


def test_a_disc_of_slivers_stays_round(tmp_path):
    angles = np.linspace(0, 2 * np.pi, 120, endpoint=False)
    points = 0.2 * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    mesh, _ = read_cloth(write_obj(tmp_path / "disc.obj", points, [range(120)]), 0.025)
    assert_fit_for_solver(mesh, 0.025)
    assert mesh.areas.sum() == pytest.approx(np.pi * 0.2**2, rel=0.01)


def test_a_curved_sheet_stays_on_its_cylinder_with_the_warp_along_it(remeshed):
    arch = patch(
        73, 3, lambda u, v: (0.08 * np.cos(1.5 * np.pi * u), 0.3 * v, 0.08 * np.sin(1.5 * np.pi * u))
    )
    mesh = remeshed(*arch, 0.02, up="z")
    across = mesh.shape[:, ::2]
    assert np.linalg.norm(across - across.max(axis=0) / 2, axis=1) == pytest.approx(0.08, abs=1e-3)
    assert openings(mesh) == 1
    rise = mesh.shape[mesh.faces[:, 1:], 1] - mesh.shape[mesh.faces[:, :1], 1]
    assert mesh.spans[:, 1] == pytest.approx(rise, abs=5e-4)


def test_a_noisy_scan_keeps_its_large_hole_and_loses_its_pinholes(remeshed):
    rng = np.random.default_rng(2)
    points, faces = patch(90, 90, lambda u, v: (0.4 * u, 0.4 * v, 0.02 * np.sin(9 * u) * np.cos(7 * v)))
    radius = np.linalg.norm(points[faces, :2].mean(axis=1) - 0.2, axis=1)
    kept = (radius > 0.06) & (radius < 0.19) & (rng.random(len(faces)) > 0.005)
    mesh = remeshed(points + rng.normal(0, 4e-4, points.shape), faces[kept], 0.025)
    assert openings(mesh) == 2
    plan = mesh.rest[mesh.faces]
    assert np.linalg.det(plan[:, 1:] - plan[:, :1]).sum() / 2 == pytest.approx(np.pi * 0.0325, rel=0.03)


def test_a_shirt_from_a_file_keeps_its_seams_and_its_two_layers(remeshed):
    shirt = t_shirt(0.5, 0.42, 0.012)
    mesh = remeshed(shirt.shape, shirt.faces, 0.025)
    assert openings(mesh) == 4
    assert mesh.areas.sum() == pytest.approx(shirt.areas.sum(), rel=0.015)
    assert np.mean(mesh.shape[:, 2] > 0.004) == pytest.approx(np.mean(mesh.shape[:, 2] < 0.001), abs=0.05)


def test_a_fold_tighter_than_the_spacing_is_not_eaten_away(remeshed):
    def folded(u, v, radius=0.003):
        angle = np.clip((u - 0.5) * 20, -1, 1) * np.pi / 2
        reach = np.maximum(np.abs(u - 0.5) - 0.05, 0) / 0.45 * 0.15
        return reach - radius * np.cos(angle), 0.3 * v, radius * np.sin(angle)

    mesh = remeshed(*patch(101, 20, folded), 0.02)
    assert mesh.areas.sum() == pytest.approx(0.3 * (0.3 + np.pi * 0.003), rel=0.025)


def test_a_point_too_sharp_for_wide_faces_is_kept_and_reported(tmp_path):
    wedge = [(0, 0, 0), (0.5, 0, 0), (0.5, 0.08, 0)]
    mesh, notes = read_cloth(write_obj(tmp_path / "wedge.obj", wedge, [(0, 1, 2)]), 0.02)
    assert mesh.areas.sum() == pytest.approx(0.02)
    assert "shortens the time step" in notes[-1]


def test_crossings_count_the_edges_that_pierce_a_face():
    level = (np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0.0)]), [(0, 1, 2)])
    upright = np.array([(0.2, 0.2, -0.1), (0.3, 0.2, 0.5), (0.2, 0.3, 0.5)])
    assert count_crossings(*joined(level, (upright, [(0, 1, 2)]))) == 2
    assert count_crossings(*joined(level, (upright + np.array([0, 0, 0.2]), [(0, 1, 2)]))) == 0


def test_vertices_do_not_jump_a_narrow_notch(tmp_path):
    outline = [(0, 0), (0.18, 0), (0.2, 0.25), (0.22, 0), (0.4, 0), (0.4, 0.35), (0, 0.35)]
    path = write_obj(tmp_path / "notch.obj", np.pad(outline, ((0, 0), (0, 1))), [range(7)])
    for spacing in (0.025, 0.035, 0.05, 0.06):
        assert read_cloth(path, spacing)[0].areas.sum() == pytest.approx(0.4 * 0.35 - 0.02 * 0.25)
