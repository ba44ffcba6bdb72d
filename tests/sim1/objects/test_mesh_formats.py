import json

import numpy as np
import pytest
import trimesh
from hypothesis import example, given, settings
from hypothesis import strategies as st
from trimesh.transformations import rotation_matrix, translation_matrix

from foldline.errors import BadInput
from foldline.sim1.objects.mesh_files import read_cloth
from tests.sim1.objects.meshes import assert_fit_for_solver, openings, patch, write, write_obj, write_ply

SPACING = 0.05

# Concave polygons and triangles that make a square of 0.3 m, less a notch of 0.1 by 0.15 m.
OUTLINE = [(0, 0), (3, 0), (3, 3), (2, 3), (2, 1), (1, 1), (1, 3), (0, 3), (2, 1.5), (1, 1.5), (1.5, 1.2)]
POLYGON_POINTS = np.pad(0.1 * np.array(OUTLINE), ((0, 0), (0, 1)))
POLYGONS = [(0, 1, 2, 3, 8, 4, 5, 9, 6, 7), (4, 10, 9, 5), (4, 8, 10), (8, 9, 10)]


def write_gltf(folder, uri="cloth data.bin"):
    """A rectangle whose geometry is in a second file, which is where `uri` says."""
    files = trimesh.exchange.gltf.export_gltf(trimesh.Trimesh(*patch(3, 3)), merge_buffers=True)
    tree = json.loads(files["model.gltf"])
    (folder / uri).write_bytes(files[tree["buffers"][0]["uri"]])
    tree["buffers"][0]["uri"] = uri.replace(" ", "%20")
    (folder / "cloth.gltf").write_text(json.dumps(tree))
    return folder / "cloth.gltf"


@pytest.fixture(scope="module")
def whole_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")
    return [
        write_obj(folder / "cloth.obj", *patch(4, 4)),
        write_ply(folder / "text.ply", *patch(4, 4), "ascii"),
        write_ply(folder / "binary.ply", *patch(4, 4)),
        write(folder / "cloth.glb", *patch(4, 4)),
        write_gltf(folder),
    ]


def test_every_format_gives_the_cloth_alike_each_time_and_is_left_as_it_was(whole_files):
    for path in whole_files:
        before = path.read_bytes()
        (mesh, _), (again, _) = read_cloth(path, SPACING), read_cloth(path, SPACING)
        assert_fit_for_solver(mesh, SPACING)
        assert mesh.shape.max(axis=0) == pytest.approx((0.4, 0.3, 0))
        assert np.array_equal(mesh.shape, again.shape) and np.array_equal(mesh.faces, again.faces)
        assert path.read_bytes() == before


@pytest.mark.parametrize("form", ["obj", "ascii"])
def test_concave_polygons_of_mixed_sizes_cover_only_their_own_area(tmp_path, form):
    if form == "obj":
        path = write_obj(tmp_path / "u.obj", POLYGON_POINTS, POLYGONS)
    else:
        path = write_ply(tmp_path / "u.ply", POLYGON_POINTS, POLYGONS, form)
    mesh, notes = read_cloth(path, 0.04)
    assert mesh.areas.sum() == pytest.approx(0.09 - 0.015, rel=1e-5)
    assert len(notes) == 1


@pytest.mark.parametrize("form", ["binary_little_endian", "binary_big_endian"])
def test_a_binary_ply_may_have_concave_faces_but_only_of_one_size(tmp_path, form):
    mesh, _ = read_cloth(write_ply(tmp_path / "u.ply", POLYGON_POINTS[:8], [tuple(range(8))], form), 0.04)
    assert mesh.areas.sum() == pytest.approx(0.09 - 0.02, rel=1e-5)
    with pytest.raises(BadInput, match="with triangles only, or as text"):
        read_cloth(write_ply(tmp_path / "u.ply", POLYGON_POINTS, POLYGONS, form), 0.04)


def test_obj_that_counts_backwards_in_several_objects_is_refused(tmp_path):
    (tmp_path / "a.obj").write_text("v 0 0 0\nv 1 0 0\nv 1 1 0\nf -3 -2 -1\nv 0 1 0\nf -4 -2 -1\n")
    with pytest.raises(BadInput, match="absolute indices"):
        read_cloth(tmp_path / "a.obj", SPACING)


def test_obj_may_count_backwards_and_have_colours_comments_and_windows_line_ends(tmp_path):
    text = (
        "v 0 0 0 1 1 1\r\nv .4 0 0 1 1 1\r\nv .4 .3 0 1 1 1\r\nv\t0 .3 0 1 1 1\r\nf -4 -3 \\\r\n-2 -1 # quad"
    )
    (tmp_path / "a.OBJ").write_bytes(text.encode())
    assert read_cloth(tmp_path / "a.OBJ", SPACING)[0].areas.sum() == pytest.approx(0.12)


def test_gltf_nodes_are_placed_by_their_parents_and_welded_with_y_up(tmp_path):
    half, scene = trimesh.Trimesh(*patch(3, 3, lambda u, v: (200 * u, 300 * v, 0 * u))), trimesh.Scene()
    scene.graph.update("root", matrix=rotation_matrix(-np.pi / 2, (1, 0, 0)) @ np.diag([1e-3] * 3 + [1]))
    scene.add_geometry(half, parent_node_name="root", transform=translation_matrix((50, 0, 0)))
    mirror = translation_matrix((50, 0, 0)) @ np.diag([-1, 1, 1, 1])
    scene.add_geometry(half.copy(), parent_node_name="root", transform=mirror)
    scene.export(tmp_path / "halves.glb")
    mesh, notes = read_cloth(tmp_path / "halves.glb", SPACING)
    assert mesh.shape.max(axis=0) == pytest.approx((0.4, 0.3, 0), abs=1e-6)
    assert openings(mesh) == 1
    assert [note.split()[:2] for note in notes] == [["Welded", "3"], ["Took", "the"], ["Took", "y"]]


@pytest.mark.parametrize("suffix", [".obj", ".ply", ".glb"])
def test_the_weft_follows_the_u_of_the_texture(tmp_path, suffix):
    points, faces = patch(4, 4)
    to_weave = np.array([[0.8, 0.6], [-0.6, 0.8]])
    mesh, notes = read_cloth(
        write(tmp_path / f"bias{suffix}", points, faces, points[:, :2] @ to_weave.T), 0.05
    )
    sides = (mesh.rest[mesh.faces[:, 1:]] - mesh.rest[mesh.faces[:, :1]]).transpose(0, 2, 1)
    assert mesh.spans == pytest.approx(to_weave @ sides, abs=1e-5)
    assert notes == []


def test_a_scanners_atlas_is_not_taken_for_the_weave(tmp_path):
    points, faces = patch(8, 8)
    uv = np.random.default_rng(0).random((faces.size, 2))
    path = write_obj(tmp_path / "scan.obj", points[faces.ravel()], np.arange(faces.size).reshape(-1, 3), uv)
    assert "not laid out as panels" in read_cloth(path, SPACING)[1][-1]


def test_gltf_geometry_outside_the_files_folder_is_not_followed(tmp_path):
    (tmp_path / "model").mkdir()
    with pytest.raises(BadInput, match="outside its own folder"):
        read_cloth(write_gltf(tmp_path / "model", "../cloth.bin"), SPACING)
    path = write_gltf(tmp_path / "model", "link.bin")
    (path.parent / "link.bin").unlink()
    with pytest.raises(BadInput, match=r"'link\.bin', which is missing"):
        read_cloth(path, SPACING)
    (path.parent / "link.bin").symlink_to(tmp_path / "cloth.bin")
    with pytest.raises(BadInput, match="outside its own folder"):
        read_cloth(path, SPACING)


def test_compressed_gltf_is_refused(tmp_path):
    path = write_gltf(tmp_path)
    path.write_text(path.read_text()[:-1] + ', "extensionsRequired": ["KHR_draco_mesh_compression"]}')
    with pytest.raises(BadInput, match="without compression"):
        read_cloth(path, SPACING)


def test_a_file_that_is_cut_short_is_refused_as_such(whole_files):
    for whole in whole_files:
        path = whole.with_stem("cut")
        path.write_bytes(whole.read_bytes()[: int(0.8 * whole.stat().st_size)].rstrip())
        with pytest.raises(BadInput, match=rf"cut\{path.suffix}: it is cut short"):
            read_cloth(path, SPACING)


@settings(max_examples=60)
@given(which=st.integers(0, 4), place=st.integers(0, 999), insert=st.binary(max_size=3), cut=st.booleans())
@example(which=0, place=0, insert=b"", cut=False)
def test_a_damaged_file_is_read_or_refused_by_name(whole_files, which, place, insert, cut):
    data, path = whole_files[which].read_bytes(), whole_files[which].with_stem("damaged")
    at = place * len(data) // 1000
    path.write_bytes(data[:at] + insert + (b"" if cut else data[at + len(insert) :]))
    try:
        mesh, _ = read_cloth(path, vertices=7)
    except BadInput as error:
        assert str(error).startswith(f"{path}: ")
        assert path.read_bytes() != data
    else:
        assert mesh.areas.min() > 0
