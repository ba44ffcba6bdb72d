import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.sim1.objects.bending import hinge_angles
from foldline.sim1.objects.body import Cloth
from foldline.sim1.objects.material import Fabric
from foldline.sim1.objects.measures import PLUMB_SPACING, layer_heights, stretch
from foldline.sim1.objects.mesh import towel
from tests.sim1.objects.meshes import bending_energy


@given(st.floats(0.1, 1), st.floats(0.1, 1), st.integers(2, 12), st.integers(2, 12))
def test_a_towel_is_one_sheet_of_its_stated_area(width, length, columns, rows):
    mesh = towel(width, length, columns, rows)
    assert mesh.areas.min() > 0
    assert mesh.areas.sum() == pytest.approx(width * length)
    assert len(mesh.rest) - len(mesh.edges) + len(mesh.faces) == 1


@pytest.mark.parametrize("degrees", [0, 22, 45, 90])
def test_bending_energy_is_a_plates_in_every_direction(degrees):
    mesh, curvature = towel(1, 1, 61, 61), 0.01
    along = mesh.rest @ [np.cos(np.radians(degrees)), np.sin(np.radians(degrees))]
    height = curvature * along**2 / 2
    # The free edges carry no moment, which leaves out a band about one cell wide.
    assert bending_energy(mesh, np.column_stack([mesh.rest, height])) == pytest.approx(curvature**2, rel=0.06)


def test_a_flat_cloth_has_no_bending_force():
    mesh = towel(0.3, 0.2, 7, 5)
    assert np.abs(hinge_angles(mesh, mesh.laid_flat((1, 2), 0.7, 3))).max() < 1e-9


@pytest.mark.parametrize(("axis", "rigidity"), [(0, 0.5), (1, 2.0)])
def test_warp_and_weft_bend_each_with_its_own_rigidity(axis, rigidity):
    mesh, curvature = towel(1, 1, 61, 61), 0.01
    bent = np.column_stack([mesh.rest, curvature * mesh.rest[:, axis] ** 2 / 2])
    assert bending_energy(mesh, bent, ratio=4) == pytest.approx(rigidity * curvature**2, rel=0.06)


@given(st.floats(-3, 3))
def test_layers_of_an_ideal_fold(yaw):
    mesh = towel(0.3, 0.3, 11, 11)
    y = mesh.rest[:, 1]
    turn = np.array([[np.cos(yaw), np.sin(yaw)], [-np.sin(yaw), np.cos(yaw)]])
    folded = np.column_stack(
        [np.column_stack([mesh.rest[:, 0], np.abs(y - 0.15)]) @ turn, 0.005 * (y < 0.149)]
    )
    layers = layer_heights(mesh, folded)
    assert len(layers) * PLUMB_SPACING**2 == pytest.approx(0.3 * 0.15, rel=0.03)
    assert layers.shape[1] == 2
    assert np.nanmedian(np.diff(layers)) == pytest.approx(0.005)


def test_stretch_is_the_largest_strain():
    mesh = towel(0.3, 0.3, 5, 5)
    assert stretch(
        Cloth(mesh=mesh, material=Fabric()), mesh.laid_flat((0, 0), 0, 0) * (1.2, 0.9, 1)
    ) == pytest.approx(0.2)
