import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from foldline.errors import BadInput
from foldline.sim1.objects.mesh_files import read_cloth
from tests.sim1.objects.meshes import assert_fit_for_solver, joined, openings, patch, write_obj, write_ply

SPACING = 0.05
SIDE = 13
SCRAP = np.array([(0, 0, 0), (0.01, 0, 0.02), (0, 0.01, 0.02)]), [(0, 1, 2)]


def duplicates(points, faces):
    return points, np.vstack([faces, faces[:4], faces[4:6, ::-1]])


def no_area(points, faces):
    return points, np.vstack([faces, (20, 20, 21), (30, 31, 32)])


def needle(points, faces):
    """A T-junction closed by a face with no area."""
    a, b, c = faces[100]
    new = len(points)
    halves = [(a, new, c), (new, b, c), (a, b, new)]
    return np.vstack([points, (points[a] + points[b]) / 2]), np.vstack([faces[:100], halves, faces[101:]])


def unused(points, faces):
    return np.vstack([points, (50, 50, 50)]), faces


def miswound(points, faces):
    return points, np.where(np.arange(len(faces))[:, None] % 5 == 0, faces[:, ::-1], faces)


def island(points, faces):
    return joined((points, faces), (SCRAP[0] + 20, SCRAP[1]))


def dangling(points, faces):
    return joined((points, faces), (SCRAP[0] + points[70], SCRAP[1]))


def fin(points, faces):
    return np.vstack([points, points[42] + (0, 0, 0.02)]), np.vstack([faces, (42, 43, len(points))])


def nan(points, faces):
    return np.where(np.arange(len(points))[:, None] == 127, np.nan, points), faces


def unwelded(points, faces):
    return points[faces.ravel()], np.arange(faces.size).reshape(-1, 3)


FAULTS = {
    needle: "Removed 1 face with no area",
    duplicates: "Removed 6 duplicate faces",
    no_area: "Removed 2 faces with no area",
    miswound: "Turned 58 faces over",
    island: "Removed 1 stray piece",
    dangling: "Removed 1 stray piece",
    fin: "Removed 1 small flap",
    nan: "Removed 4 faces with NaN",
    unwelded: f"Welded {6 * (SIDE - 1) ** 2 - SIDE**2} vertices",
    unused: "Ignored 1 vertex",
}


def assert_is_the_rectangle(mesh):
    assert_fit_for_solver(mesh, SPACING)
    assert openings(mesh) == 1
    assert mesh.areas.sum() == pytest.approx(0.12, rel=1e-4)
    assert mesh.shape.max(axis=0) == pytest.approx((0.4, 0.3, 0), abs=1e-5)


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_is_repaired_and_named(tmp_path, fault):
    mesh, notes = read_cloth(write_ply(tmp_path / "cloth.ply", *fault(*patch(SIDE, SIDE))), SPACING)
    assert_is_the_rectangle(mesh)
    assert [note for note in notes if note.startswith(FAULTS[fault])]


@settings(max_examples=25)
@given(
    faults=st.sets(st.integers(0, len(FAULTS) - 1)),
    scale=st.sampled_from([1, 100, 1000]),
    y_up=st.booleans(),
    writer=st.sampled_from([write_obj, write_ply]),
)
def test_any_mix_of_faults_units_and_axes_gives_the_same_cloth(tmp_path_factory, faults, scale, y_up, writer):
    points, faces = patch(SIDE, SIDE)
    for number in sorted(faults):
        points, faces = list(FAULTS)[number](points, faces)
    points = scale * (points[:, [0, 2, 1]] * (1, 1, -1) if y_up else points)
    path = tmp_path_factory.mktemp("faults") / f"cloth.{writer.__name__[-3:]}"
    mesh, notes = read_cloth(writer(path, points, faces), SPACING)
    assert_is_the_rectangle(mesh)
    assert any("units to be" in note for note in notes) == (scale != 1)
    assert any("y to be up" in note for note in notes) == y_up


def test_holes_that_touch_at_a_vertex_are_parted_there(tmp_path):
    points, faces = patch(SIDE, SIDE)
    offsets = points[faces].mean(axis=1)[:, :2] - (0.2, 0.15)
    holes = (offsets.prod(axis=1) > 0) & (np.abs(offsets) < (0.1, 0.075)).all(axis=1)
    mesh, notes = read_cloth(write_ply(tmp_path / "cloth.ply", points, faces[~holes]), 0.025)
    assert "Split 1 non-manifold vertex." in notes
    assert_fit_for_solver(mesh, 0.025)
    assert mesh.areas.sum() == pytest.approx(0.12 - 2 * 0.1 * 0.075, rel=1e-4)


def moebius(u, v):
    radius = 0.2 + 0.1 * (v - 0.5) * np.cos(np.pi * u)
    return radius * np.cos(2 * np.pi * u), radius * np.sin(2 * np.pi * u), 0.1 * (v - 0.5) * np.sin(np.pi * u)


def unusable():
    points, faces = patch(5, 5)
    slab = trimesh.creation.box((0.4, 0.3, 0.002))
    wall = patch(5, 5, lambda u, v: (0.2 + 0 * u, 0.3 * v, 0.2 * u))
    return {
        "no geometry": (points[:0], faces[:0]),
        "point cloud": (points, faces[:0]),
        "none of its faces has any area": (points * (1, 0, 0), faces),
        "NaN or infinite": (np.where(points > 0.2, np.inf, points), faces),
        "beyond the 25": (points, faces + 1),
        "2 separate pieces": joined((points, faces), (points + 1, faces)),
        "non-manifold.* 4 of its edges": joined((points, faces), wall),
        "thickened sheet about 2 mm thick": (slab.vertices, slab.faces),
        "only one side": patch(25, 3, moebius),
        "units are unclear.* 2 m if cm, 0.2 m if mm": (points * 500, faces),
        "units are unclear.* 0.0004 m if m": (points / 1000, faces),
    }


@pytest.mark.parametrize("cause", unusable())
def test_what_cannot_be_repaired_is_refused_by_name(tmp_path, cause):
    with pytest.raises(BadInput, match=rf"bad\.obj: .*{cause}"):
        read_cloth(write_obj(tmp_path / "bad.obj", *unusable()[cause]), SPACING)


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("absent.obj", {"spacing": 0.05}, "no such file"),
        ("cloth.fbx", {"spacing": 0.05}, "unknown mesh format"),
        ("cloth.obj", {}, "one of `spacing` and `vertices`"),
        ("cloth.obj", {"spacing": float("nan")}, "positive length"),
        ("cloth.obj", {"spacing": 12}, "does not suit"),
        ("cloth.obj", {"spacing": 1e-5}, "does not suit"),
        ("cloth.obj", {"vertices": 1}, "3 or more"),
        ("cloth.obj", {"spacing": 0.05, "units": "inch"}, "Did you mean 'in'"),
        ("cloth.obj", {"spacing": 0.05, "units": "mm"}, "0.0004 m long"),
        ("cloth.obj", {"spacing": 0.05, "up": "w"}, "unknown up axis"),
    ],
)
def test_wrong_options_are_refused(tmp_path, name, options, cause):
    write_obj(tmp_path / "cloth.obj", *patch(2, 2))
    with pytest.raises(BadInput, match=cause):
        read_cloth(tmp_path / name, **options)


def test_stated_units_axis_and_vertex_count_are_obeyed(tmp_path):
    points, faces = patch(2, 2)
    mesh, _ = read_cloth(
        write_obj(tmp_path / "a.obj", points / 0.0254, faces), vertices=9, units="in", up="y"
    )
    assert_fit_for_solver(mesh, 0.4 / 8)
    assert mesh.shape.max(axis=0) == pytest.approx((0.4, 0, 0.3))
    assert mesh.rest.max(axis=0) == pytest.approx((0.4, 0.3))


def test_a_tilted_scan_is_levelled(tmp_path):
    points, faces = patch(5, 5)
    tilted = Rotation.from_rotvec(np.radians(20) * np.array([0.6, 0.8, 0])).apply(points)
    mesh, notes = read_cloth(write_obj(tmp_path / "scan.obj", tilted, faces), SPACING)
    assert_is_the_rectangle(mesh)
    assert "tilt of 20.0 degrees" in notes[-1]
