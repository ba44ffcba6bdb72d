import numpy as np
import pytest
from scipy.spatial import Delaunay

from foldline.sim1.objects.bending import bending_forms, hinge_angles
from foldline.sim1.objects.body import Cloth
from foldline.sim1.objects.garments import t_shirt
from foldline.sim1.objects.material import Fabric
from foldline.sim1.objects.measures import stretch
from foldline.sim1.objects.mesh import ClothMesh, towel
from foldline.sim1.objects.remeshing.isotropic import remesh
from tests.sim1.objects.meshes import bending_energy, patch

DIRECTIONS = [0, 30, 45, 90, 120, 150]


@pytest.fixture(scope="module")
def remeshed():
    surface, _ = remesh(*patch(2, 2, lambda u, v: (u, v, 0 * u)), 1 / 40)
    return ClothMesh(rest=surface.points[:, :2], faces=surface.faces, shape=surface.points)


@pytest.fixture(scope="module")
def jittered():
    points = towel(1, 1, 51, 51).rest
    inside = ((points > 0) & (points < 1)).all(axis=1, keepdims=True)
    points = points + inside * np.random.default_rng(1).uniform(-0.006, 0.006, points.shape)
    return ClothMesh(rest=points, faces=Delaunay(points).simplices)


@pytest.fixture(scope="module")
def shirt():
    return t_shirt(0.5, 0.42, 0.03)


def along(mesh, degrees):
    return mesh.rest @ [np.cos(np.radians(degrees)), np.sin(np.radians(degrees))]


def test_a_towel_folded_like_a_fan_has_the_flat_towels_faces_and_stiffness():
    flat = towel(0.3, 0.2, 7, 5)
    x, y = flat.rest.T
    shape = np.column_stack([0.6 * x, y, 0.04 * (np.rint(x / 0.05) % 2)])  # Pleats of 3, 4, 5
    pleated = ClothMesh(rest=flat.rest, faces=flat.faces, shape=shape)
    assert pleated.spans == pytest.approx(flat.spans)
    assert pleated.edge_lengths == pytest.approx(flat.edge_lengths)
    assert bending_forms(pleated) == pytest.approx(bending_forms(flat), abs=1e-6)


def test_spans_are_measured_along_the_given_weft():
    points, faces = patch(2, 2)
    mesh = ClothMesh(rest=points[:, :2], faces=faces, shape=points, weft=np.array([[0, 1, 0], [0, 0, 0.0]]))
    assert mesh.spans[0] == pytest.approx(np.array([[0, 0.3], [-0.4, -0.4]]))
    assert mesh.spans[1] == pytest.approx(np.array([[0.4, 0], [0.3, 0.3]]))


def test_a_face_that_looks_along_the_warp_axis_still_has_its_true_shape():
    points, faces = patch(2, 2, lambda u, v: (0.4 * u, 0 * u, 0.3 * v))
    mesh = ClothMesh(rest=points[:, ::2], faces=faces, shape=points)
    assert mesh.spans == pytest.approx(towel(0.4, 0.3, 2, 2).spans)


def test_laying_a_garment_down_moves_it_rigidly(shirt):
    placed = shirt.laid_flat((1, 2), np.pi / 2, 0.01)
    assert placed.min(axis=0) == pytest.approx((1 - 0.21, 2 - 0.25, 0.01))
    assert placed.max(axis=0) == pytest.approx((1 + 0.21, 2 + 0.25, 0.015))
    assert stretch(Cloth(mesh=shirt, material=Fabric()), placed) == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("name", ["remeshed", "jittered"])
def test_an_irregular_mesh_on_a_cylinder_has_a_plates_energy_in_every_direction(name, request):
    mesh, radius = request.getfixturevalue(name), 0.5
    for degrees in DIRECTIONS:
        angle = along(mesh, degrees) / radius
        rolled = np.column_stack([radius * np.sin(angle), along(mesh, degrees + 90), radius * np.cos(angle)])
        assert bending_energy(mesh, rolled) == pytest.approx(1 / radius**2, rel=0.08)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_remeshed_plate_on_two_supports_sags_as_a_beam_does(remeshed, axis):
    free = np.flatnonzero(np.abs(remeshed.rest[:, axis] - 0.5) < 0.5 - 1e-9)
    load = np.bincount(remeshed.faces.ravel(), np.repeat(remeshed.areas, 3)) / 3
    nudges = 1e-7 * np.eye(len(load))[free, :, None] * (0, 0, 1)
    slopes = np.array([hinge_angles(remeshed, remeshed.laid_flat((0, 0), 0, 0) + up) for up in nudges]) / 1e-7
    moments = np.einsum("fij,vfj->vfi", bending_forms(remeshed), slopes)
    sag = np.linalg.solve(slopes.reshape(len(free), -1) @ moments.reshape(len(free), -1).T, load[free])
    assert sag.max() == pytest.approx(5 / 384, rel=0.1)


def test_no_bend_of_a_garment_gives_energy_back(shirt):
    forms = bending_forms(shirt)
    assert forms == pytest.approx(forms.transpose(0, 2, 1), abs=1e-9)
    assert np.linalg.eigvalsh(forms).min() > -1e-8
