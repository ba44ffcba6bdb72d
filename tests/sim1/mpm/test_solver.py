import numpy as np
import pytest

from foldline.sim1.mpm.controls import Colliders, Pins, Status, Surroundings
from foldline.sim1.mpm.time_step import choose_time_step
from foldline.sim1.objects.body import Cloth, Rope
from foldline.sim1.objects.garments import t_shirt
from foldline.sim1.objects.material import PRESETS, Fabric, RopeMaterial
from foldline.sim1.objects.measures import layer_heights, stretch
from foldline.sim1.objects.mesh import towel
from foldline.sim1.props import Prop
from scripts.physics.bench import MID_AIR, TABLE, square

CLOTH, VACUUM = square(0.2, 11), square(0.2, 11, Fabric(air_drag=0))


def level(height, centre=(0, 0)):
    return CLOTH.mesh.laid_flat(centre, 0.3, height)


def test_cloth_falls_at_g_in_a_vacuum(either):
    either.load(VACUUM, level(1.0))
    ahead = choose_time_step(
        VACUUM, either.method
    ).step  # Symplectic Euler moves at each step's final velocity.
    assert either.wait(0.3)[:, 2] == pytest.approx(1 - 9.81 * 0.3 * (0.3 + ahead) / 2, abs=3e-4)
    assert either.solver.vertices(0)[1][:, 2] == pytest.approx(-9.81 * 0.3, rel=1e-3)


def test_level_cloth_falls_at_a_flat_plates_terminal_speed(either):
    either.load(square(0.2, 11, Fabric(density=0.1, air_drag=1.2)), level(1.0))
    assert np.ptp(either.wait(0.8)[:, 2]) < 0.005
    terminal = np.sqrt(2 * 0.1 * 9.81 / (1.2 * 1.2))
    assert -either.solver.vertices(0)[1][:, 2].mean() == pytest.approx(terminal, rel=0.03)


def test_a_bedsheet_fits_the_grid(bench):
    sheet = square(2.0, 11)
    bench.load(sheet, sheet.mesh.laid_flat((0, 0), 0.7, 0), MID_AIR)
    bench.hold([0])
    assert min(bench.wait(0.25)[:, 2].min() for _ in range(12)) < -2


def test_a_coarse_cloth_that_hangs_undamped_is_stable_when_shaken(bench):
    cloth = square(0.3, 11)
    bench.load(cloth, cloth.mesh.laid_flat((0, 0), 0, 0)[:, [0, 2, 1]], MID_AIR)
    bench.carry([110, 120], lambda share: 0.04 * np.sin(16 * np.pi * share) * np.array([0.5, 1, 0.3]), 10.0)
    assert stretch(cloth, bench.x) < 0.2


def test_a_level_rope_falls_at_a_cylinders_terminal_speed(either):
    rope = Rope.even(0.3, 10, RopeMaterial(density=0.002, diameter=0.01, stretch=4, damping=0))
    either.load(rope, np.outer(rope.arc, (1, 0, 0)), MID_AIR)
    either.wait(1.0)
    terminal = np.sqrt(2 * 0.002 * 9.81 / (1.2 * 1.2 * 0.01))
    assert -either.solver.vertices(0)[1][:, 2].mean() == pytest.approx(terminal, rel=0.01)


@pytest.mark.parametrize(("axis", "stiffness"), [(0, 40), (1, 160)])
def test_hanging_cloth_stretches_by_the_stiffness_of_the_threads_that_carry_it(either, axis, stiffness):
    cloth = square(0.2, 11, Fabric(weft=40, warp=160, damping=40))
    either.load(
        cloth, cloth.mesh.laid_flat((0, 0), 0, 0), Surroundings(gravity=tuple(-9.81 * np.eye(3)[axis]))
    )
    either.hold(np.flatnonzero(cloth.rest[:, axis] > 0.199))
    bottom = either.wait(1.0)[cloth.rest[:, axis] == 0, axis].mean()
    assert -0.1 - bottom == pytest.approx(0.2 * 9.81 * 0.2**2 / (2 * stiffness), rel=0.08)


@pytest.mark.parametrize("name", [name for name, material in PRESETS.items() if material.kind == "cloth"])
def test_every_fabric_is_stable_at_its_own_time_step(either, name):
    cloth = square(0.2, 11, PRESETS[name])
    either.load(cloth, level(0.15))
    either.hold([0])
    assert stretch(cloth, either.wait(0.6)) < 0.3
    assert np.abs(either.solver.vertices(0)[1]).max() < 1.5


def test_a_shirt_lies_in_two_layers_and_is_lifted_without_crossing_itself(bench):
    shirt = Cloth(mesh=t_shirt(0.4, 0.35, 0.025), material=Fabric())
    bench.load(shirt, shirt.mesh.laid_flat((0, 0), 0, 1e-3))
    layers = layer_heights(shirt.mesh, bench.wait(0.5))
    assert np.mean(np.isfinite(layers).sum(axis=1) == 2) > 0.95
    assert 0.0013 < np.nanmedian(np.diff(layers)[:, 0]) < 0.0025

    bench.move([shirt.rest[:, 1].argmax()], (0, 0, 0.5), 1.0)
    assert bench.x[:, 2].min() > 0.01
    assert bench.crossings == 0


@pytest.mark.parametrize("shape", ["box", "peg", "bar"])
def test_dropped_cloth_drapes_over_a_prop(either, shape):
    prop = Prop(shape=shape, x=0, y=0, length=0.3 if shape == "bar" else 0.07, width=0.04, height=0.05)
    either.load(square(0.2, 17), square(0.2, 17).mesh.laid_flat((0, 0), 0.3, 0.06))
    either.solver.set_colliders(0, prop.collider(0.5))
    x = either.wait(1.0)
    assert 0.05 < x[17 * 17 // 2, 2] < 0.058  # It arches over a box, at any step.
    assert x[:, 2].min() < 0.005
    assert -1e-4 < prop.distance_to(x) < 0.001 + Fabric().thickness


def test_a_turning_paddle_carries_what_lies_on_it(bench):
    bench.load(CLOTH, level(0.011), MID_AIR)
    paddle = Colliders.one((0, 0, 0), (0.2, 0.2, 0.008), 0.002, friction=1.0)
    paddle.spin[0] = (0.5, 0, 0)
    bench.solver.set_colliders(0, paddle)
    x = bench.wait(1.0)
    assert np.polyfit(x[:, 1], x[:, 2], 1)[0] == pytest.approx(np.tan(0.5), rel=0.02)


def test_a_blow_up_stops_its_own_world_with_a_dump_and_changes_no_other(solver, bench):
    bench.load(CLOTH, level(0.05))
    alone = bench.wait(0.2)

    for world in range(2):
        solver.load(world, CLOTH, level(0.05), TABLE)
    solver.set_pins(1, Pins.on_vertices([0], level(0.05)[0], (np.nan, 0, 0)))
    solver.advance(0.2)
    assert [solver.status(world) for world in range(2)] == [Status.RUNNING, Status.UNSTABLE]
    assert np.array_equal(solver.vertices(0)[0], alone)
    dump = solver.dump(1)
    assert dump["status"] == "unstable"
    assert np.isfinite(dump["x"]).all() and np.isnan(dump["pins.v"][0, 0])

    solver.load(1, CLOTH, level(0.05), TABLE)
    solver.advance([0, 0.2])
    assert np.array_equal(solver.vertices(1)[0], alone)


@pytest.mark.parametrize(
    ("centre", "velocity", "status"), [((1.1, 0), 0, "FELL"), ((0, 0), (0, 0, 10), "LEFT")]
)
def test_leaving_the_workspace_stops_the_world(solver, bench, centre, velocity, status):
    bench.load(VACUUM, level(0.002, centre), v=velocity)
    solver.advance([1.5, 0])
    assert solver.status(0) is Status[status]


def test_crossings_are_counted(solver, bench):
    strip = Cloth(mesh=towel(0.02, 0.4, 2, 41), material=Fabric())
    turn = (strip.rest[:, 1] / 0.4 - 0.5) * 2 * np.pi
    # A trochoid loops if it advances less than it turns.
    for reach, crosses in ((0.02, True), (0.08, False)):
        curve = np.column_stack([0.003 * turn, reach * turn - 0.05 * np.sin(turn), 0.2 + 0.05 * np.cos(turn)])
        bench.load(strip, curve + np.outer(strip.rest[:, 0], (1, 0, 0)))
        assert (solver.crossings(0) > 0) == crosses
        bench.load(Rope.even(0.4, 40, RopeMaterial()), curve[::2] * (0, 1, 1))
        assert (solver.crossings(0) > 0) == crosses
