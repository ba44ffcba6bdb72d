import numpy as np
import pytest

from foldline.sim1.mpm.solver import Finger
from foldline.sim1.mpm.state import Status
from foldline.sim1.objects.material import Fabric
from foldline.sim1.objects.mesh import towel
from scripts.physics.bench import TABLE, pin_at
from scripts.physics.folding import fold_and_peel

MESH = towel(0.2, 0.2, 11, 11)
VACUUM = Fabric(air_drag=0)


@pytest.fixture(autouse=True)
def _second_world_is_left_stopped(solver):
    yield
    solver.load(1, MESH, VACUUM, MESH.laid_flat((5, 5), 0, -1), table=TABLE)


def test_folded_layers_lie_close_and_part_freely(solver):
    fold = fold_and_peel(solver)
    assert 0.0015 < fold.gap <= 0.0065
    assert fold.crossings == 0
    assert fold.drag <= 0.010


def test_cloth_falls_at_g_in_a_vacuum(solver):
    solver.load(0, MESH, VACUUM, MESH.laid_flat((0, 0), 0.3, 1.0), table=TABLE)
    solver.advance(0.3)
    x, v = solver.vertices(0)
    assert v[:, 2] == pytest.approx(-9.81 * 0.3, rel=1e-3)
    assert x[:, 2] == pytest.approx(1 - 9.81 * 0.3**2 / 2, abs=2e-3)


def test_level_cloth_falls_at_a_flat_plates_terminal_speed(solver):
    fabric = Fabric(density=0.1, air_drag=1.2)
    solver.load(0, MESH, fabric, MESH.laid_flat((0, 0), 0, 1.0), table=TABLE)
    solver.advance(0.45)
    terminal = np.sqrt(2 * 0.1 * 9.81 / (1.2 * 1.2))
    assert -solver.vertices(0)[1][:, 2].mean() == pytest.approx(terminal, rel=0.03)


def test_dropped_cloth_comes_to_rest_on_the_table(solver):
    solver.load(0, MESH, Fabric(), MESH.laid_flat((0, 0), 0, 0.05), table=TABLE)
    solver.advance(1.0)
    x, v = solver.vertices(0)
    assert x[:, 2].min() > 0 and x[:, 2].max() < 0.005
    assert np.abs(v).max() < 0.005


def test_a_pin_holds_a_hanging_cloth(solver):
    start = MESH.laid_flat((0, 0), 0, 0.5)
    solver.load(0, MESH, Fabric(), start, table=TABLE)
    solver.set_pins(0, [pin_at(MESH, 0, start[0], np.zeros(3))])
    solver.advance(1.5)
    x, _ = solver.vertices(0)
    assert np.linalg.norm(x[0] - start[0]) < 0.001
    assert x[:, 2].min() < 0.5 - 0.2


def test_a_finger_pushes_cloth_aside(solver):
    hanging = MESH.laid_flat((0, 0), 0, 0)[:, [0, 2, 1]] + (0, 0, 0.3)
    solver.load(0, MESH, Fabric(), hanging, table=TABLE)
    solver.set_pins(0, [pin_at(MESH, v, hanging[v], np.zeros(3)) for v in (110, 120)])
    ends = np.array([[-0.05, -0.03, 0.3], [0.05, -0.03, 0.3]])
    solver.set_fingers(0, [Finger(ends=ends, velocities=np.array([[0, 0.2, 0]] * 2), radius=0.004)])
    solver.advance(0.35)
    assert solver.vertices(0)[0][:, 1].max() > 0.04


def test_a_blow_up_stops_its_own_world_and_changes_no_other(solver):
    start = MESH.laid_flat((0, 0), 0.2, 0.05)
    solver.load(0, MESH, Fabric(), start, table=TABLE)
    solver.advance(0.2)
    alone = solver.vertices(0)[0]

    for world in range(2):
        solver.load(world, MESH, Fabric(), start, table=TABLE)
    solver.set_pins(1, [pin_at(MESH, 0, start[0], np.array([np.nan, 0, 0]))])
    solver.advance(0.2)
    assert [solver.status(world) for world in range(2)] == [Status.RUNNING, Status.UNSTABLE]
    assert np.array_equal(solver.vertices(0)[0], alone)
    assert np.isfinite(solver.vertices(1)[0]).all()


def test_cloth_beyond_the_edge_falls_off(solver):
    solver.load(0, MESH, VACUUM, MESH.laid_flat((1.08, 0), 0, 0.002), table=TABLE)
    solver.advance(1.5)
    assert solver.status(0) is Status.FELL


def test_crossings_are_counted(solver):
    strip = towel(0.02, 0.4, 2, 41)
    turn = (strip.rest[:, 1] / 0.4 - 0.5) * 2 * np.pi
    sideways = strip.rest[:, 0] + 0.003 * turn
    for reach, crosses in (
        (0.02, True),
        (0.08, False),
    ):  # A trochoid loops if it advances less than it turns.
        curve = [sideways, reach * turn - 0.05 * np.sin(turn), 0.2 + 0.05 * np.cos(turn)]
        solver.load(0, strip, Fabric(), np.column_stack(curve), table=TABLE)
        assert (solver.crossings(0) > 0) == crosses
