"""Users' garments: worn, turned, in any units and in pieces."""

import re
import sys

import numpy as np
import pytest
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from foldline.errors import BadInput
from foldline.sim1.objects.garments import garment
from foldline.sim1.objects.mesh_files import read_cloth
from foldline.sim1.objects.triangles import count_crossings
from scripts.check_tasks import job_for
from tests.sim1.objects.meshes import assert_fit_for_solver, joined, openings, patch, write_obj

SPACING = 0.045


def worn(flat):
    """Blown up to 0.2 m deep, and narrowed to keep about its girth."""
    away = KDTree(flat.rest[flat.shape[:, 2] == 0.0025]).query(flat.rest)[0]
    depth = np.sign(flat.shape[:, 2] - 0.0025) * 0.1 * np.sqrt(1 - (1 - np.minimum(away / 0.2, 1)) ** 2)
    return np.column_stack([flat.rest * (0.8, 1), depth]), flat.faces.astype(np.int64)


@pytest.fixture(scope="module")
def flat_shirt():
    return garment("adult_t_shirt", 0.86, 0.7, 0.03)


@pytest.fixture(scope="module")
def shirt(flat_shirt):
    return worn(flat_shirt)


def area(points, faces):
    return trimesh.Trimesh(points, faces, process=False).area


def assert_lies_flat(mesh, holes):
    assert_fit_for_solver(mesh, SPACING)
    assert openings(mesh) == holes
    assert mesh.shape[:, 2].max() < 0.006
    assert not count_crossings(mesh.shape, mesh.faces.astype(np.int64))


def assert_is_an_upright_top(mesh):
    at = {name: np.array(place) / mesh.rest.max(axis=0) for name, place in mesh.landmarks.items()}
    assert max(at["hem_left"][1], at["hem_right"][1]) < 0.08
    assert min(at["collar_left"][1], at["collar_right"][1]) > 0.9
    assert at["cuff_left"][0] < at["armpit_left"][0] < 0.5 < at["armpit_right"][0] < at["cuff_right"][0]


def test_a_tube_flattens_to_half_its_girth_with_its_weft_as_its_uvs_have_it(tmp_path):
    points, faces = patch(
        49, 9, lambda u, v: (0.15 * np.cos(2 * np.pi * u), 0.15 * np.sin(2 * np.pi * u), v / 2)
    )
    along = patch(49, 9, lambda u, v: (v, u))[0]
    mesh, notes = read_cloth(write_obj(tmp_path / "skirt.obj", points, faces, along), SPACING)
    assert_lies_flat(mesh, 2)
    assert mesh.rest.max(axis=0) == pytest.approx((0.15 * np.pi, 0.5), rel=0.005)
    assert np.abs(mesh.weft[:, 1]).min() > 0.99
    assert "nine tenths by under 0%" in notes[-1]


@pytest.mark.parametrize(
    ("scale", "turn_deg"),
    [(10, (90, 0, 0)), (100, (0, 180, 90)), (1 / 0.0254, (0, 0, 180)), (0.01, (25, 70, 130))],
)
def test_a_worn_shirt_in_any_units_and_pose_lies_front_up_with_its_hem_nearest(
    tmp_path, shirt, scale, turn_deg
):
    points = scale * Rotation.from_euler("xyz", turn_deg, degrees=True).apply(shirt[0])
    mesh, _ = read_cloth(write_obj(tmp_path / "a.obj", points, shirt[1]), SPACING)
    assert_lies_flat(mesh, 4)
    assert_is_an_upright_top(mesh)
    assert mesh.areas.sum() == pytest.approx(area(*shirt), rel=0.04)
    at_the_neck = mesh.shape[np.abs(mesh.rest[:, 0] - mesh.landmarks["neck"][0]) < SPACING]
    assert at_the_neck[at_the_neck[:, 1].argmax(), 2] == 0


def test_a_flat_shirt_that_lies_upside_down_is_only_turned(tmp_path, flat_shirt):
    mesh, notes = read_cloth(
        write_obj(tmp_path / "a.obj", flat_shirt.shape * (-10, -10, 10), flat_shirt.faces), SPACING
    )
    assert_is_an_upright_top(mesh)
    assert mesh.rest.max(axis=0) == pytest.approx((0.86, 0.7), rel=0.01)
    assert any(re.search(r"nine tenths by under [0-2]%", note) for note in notes)


def test_a_shirt_that_is_open_down_its_front_is_still_a_top(tmp_path, shirt):
    points, faces = shirt
    x, _, z = points[faces].mean(axis=1).T
    path = write_obj(tmp_path / "a.obj", points * (-1, -1, 1), faces[(np.abs(x - 0.344) > 0.03) | (z < 0)])
    mesh, _ = read_cloth(path, SPACING)
    assert_lies_flat(mesh, 3)
    assert_is_an_upright_top(mesh)


def test_a_tear_in_the_chest_is_not_taken_for_an_opening(tmp_path, shirt):
    points, faces = shirt
    torn = np.abs(points[faces].mean(axis=1) - (0.4, 0.3, 0.1)).max(axis=1) < 0.07
    mesh, _ = read_cloth(write_obj(tmp_path / "a.obj", points, faces[~torn]), SPACING)
    assert_lies_flat(mesh, 4)
    assert_is_an_upright_top(mesh)


def test_panels_with_unlike_vertices_are_sewn_and_a_pocket_is_left_off(tmp_path, shirt):
    points, faces = shirt
    ahead = points[faces, 2].mean(axis=1) > 0
    front = trimesh.remesh.subdivide(points + np.array([0, 0, 5e-4]), faces[ahead])
    pocket = patch(4, 4, lambda u, v: (0.25 + 0.2 * u, 0.1 + 0.2 * v, 0.11 + 0 * u))
    mesh, notes = read_cloth(
        write_obj(tmp_path / "a.obj", *joined(front, (points, faces[~ahead]), pocket)), SPACING
    )
    assert "Sewed 1 panel on, along edges that run together." in notes
    assert_lies_flat(mesh, 4)
    assert mesh.areas.sum() == pytest.approx(area(*shirt), rel=0.04)


def test_the_task_chooses_between_a_top_and_trousers_in_one_file(tmp_path, shirt):
    points, faces = worn(garment("trousers", 0.62, 1.05, 0.04))
    path = write_obj(tmp_path / "suit.obj", *joined(shirt, (points + np.array([0.1, -1.03, 0]), faces)))
    mesh, _ = read_cloth(path, SPACING)
    assert_lies_flat(mesh, 3)
    assert (
        mesh.landmarks["leg_left"][1] < 0.1 < 0.6 < mesh.landmarks["crotch"][1] < mesh.landmarks["waist"][1]
    )
    record = job_for("fold_shirt", f"cloth.mesh={path}", "cloth.vertices=18").own_mesh
    assert_is_an_upright_top(record.mesh(*record.size))
    with pytest.raises(BadInput, match=r"cloth\.mesh is trousers or shorts, and the task needs a top"):
        job_for("fold_shirt", f"cloth.mesh={path}", "cloth.piece=1", "cloth.vertices=22")
    with pytest.raises(BadInput, match=r"only 2: 1 \(bottoms, \d+%\), 2 \(top"):
        read_cloth(path, SPACING, piece=3)


@pytest.mark.parametrize(
    ("name", "kind", "worn_area"),
    [  # m², summed over the files' own faces
        ("female_casualsuit01.obj", "top", 0.463),
        ("female_casualsuit01.obj", "bottoms", 0.655),
        ("male_casualsuit02.obj", "top", 0.899),
        ("male_casualsuit04.obj", "bottoms", 0.895),
        ("unisex_shirt.usd", "top", 0.706),
    ],
)
def test_published_garments_lie_flat_and_keep_their_area(shared, name, kind, worn_area):
    mesh, _ = read_cloth(shared(f"data/garments/{name}"), SPACING, prefer=kind)
    assert_lies_flat(mesh, 4 if kind == "top" else 3)
    assert mesh.areas.sum() == pytest.approx(worn_area, rel=0.03)
    if kind == "top":
        assert_is_an_upright_top(mesh)


USD = """#usda 1.0
(
    metersPerUnit = 0.0254
)
def Xform "placed" {
    float3 xformOp:scale = (2, 1, 1)
    uniform token[] xformOpOrder = ["xformOp:scale"]
    def Mesh "towel" {
        point3f[] points.timeSamples = {1: [(0, 0, 0), (10, 0, 0), (10, 10, 0), (0, 10, 0)]}
        int[] faceVertexCounts = [4]
        int[] faceVertexIndices = [0, 1, 2, 3]
        texCoord2f[] primvars:st = [(0, 0), (0, 1), (1, 1), (1, 0)] (interpolation = "faceVarying")
    }
    def Mesh "hidden" {
        token visibility = "invisible"
        point3f[] points = [(0, 0, 9), (99, 0, 9), (0, 99, 9)]
        int[] faceVertexCounts = [3]
        int[] faceVertexIndices = [0, 1, 2]
    }
}
"""


def test_usd_is_read_in_its_stated_units_with_its_transforms_and_uvs(tmp_path):
    (tmp_path / "a.usda").write_text(USD)
    mesh, notes = read_cloth(tmp_path / "a.usda", SPACING)
    assert mesh.shape.max(axis=0) == pytest.approx((0.508, 0.254, 0))
    assert np.abs(mesh.weft[:, 1]) == pytest.approx(1)
    assert not notes


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (USD[:200], "cut short or not a valid"),
        (USD.replace("Counts = [4]", "Counts = [5]"), "/placed/towel do not match"),
        ('#usda 1.0\ndef "a" (references = @absent.usda@) {}\n', "part of it is missing.*absent"),
        ("#usda 1.0\n", "no geometry"),
    ],
    ids=range(4),
)
def test_damaged_usd_gets_one_error(tmp_path, capfd, text, cause):
    (tmp_path / "a.usda").write_text(text)
    with pytest.raises(BadInput, match=rf"a\.usda: .*{cause}"):
        read_cloth(tmp_path / "a.usda", SPACING)
    assert not capfd.readouterr().err


def test_usd_without_its_package_gives_the_install_command(tmp_path, monkeypatch):
    (tmp_path / "a.usda").write_text(USD)
    monkeypatch.setitem(sys.modules, "pxr", None)
    with pytest.raises(BadInput, match=r'pip install "foldline\[usd\]"'):
        read_cloth(tmp_path / "a.usda", SPACING)


def test_a_piece_of_no_file_is_refused():
    with pytest.raises(BadInput, match=r"`piece` chooses .* Give cloth\.mesh"):
        job_for("fold_shirt", "cloth.piece=2")


def test_an_up_axis_that_a_garment_has_no_use_for_is_noted(tmp_path, shirt):
    path = write_obj(tmp_path / "shirt.obj", *shirt)
    assert any("`up` is not used" in note for note in read_cloth(path, SPACING, up="y")[1])
