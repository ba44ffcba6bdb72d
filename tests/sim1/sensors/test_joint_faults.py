import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.datasets import Episode
from foldline.real2sim.joints.units import find_step
from foldline.real2sim.sensors.arms import find_drive, find_scatter, noise_beyond
from foldline.real2sim.sensors.findings import encoder_findings
from foldline.sim1.rigs import Rig
from foldline.sim1.sensors import Encoders, Sensors, SensorSettings, draw_sensors
from foldline.sim1.sensors.faults import per_degree
from scripts.physics.arms import followed


def test_encoders_read_alike_a_row_at_a_time_and_on_their_grid():
    sensors, true = (
        Sensors(encoder_step=(0.01, 0.5), encoder_noise=(0.1, 0.01), seed=3),
        np.full((2000, 2), 0.6),
    )
    together, encoders = Encoders(sensors).read(true), Encoders(sensors)

    np.testing.assert_array_equal([encoders.read(row) for row in true], together)
    assert (together[:, 0].mean(), together[:, 0].std()) == pytest.approx((0.6, 0.1), abs=0.006)
    assert (together[:, 1] == 0.5).all()


def test_a_degree_of_a_gripper_is_a_share_of_its_servos_travel():
    np.testing.assert_allclose(per_degree(Rig("so101"))[4:6], [np.pi / 180, 1 / 110], rtol=1e-4)
    assert per_degree(Rig("aloha"))[6] == pytest.approx(1 / 90)


def wander(seed, frames=300):
    """Degrees: a joint that rests, and then swings."""
    rng, time = np.random.default_rng(seed), np.maximum(np.arange(frames) / 30 - 4, 0)
    return (rng.uniform(5, 15, 3) * (1 - np.cos(np.outer(time, rng.uniform(0.5, 3, 3))))).sum(axis=1)


@settings(max_examples=60)
@given(seed=st.integers(0, 1000), step=st.floats(0.02, 0.5), zero=st.floats(-100, 100))
def test_a_step_is_found_wherever_zero_is_and_none_without_one(seed, step, zero):
    path = wander(seed)
    assert find_step((np.round(path / step) * step + zero).astype(np.float32)) == pytest.approx(
        step, rel=1e-3
    )
    assert np.isnan(find_step((path + zero).astype(np.float32)))


def test_a_step_is_found_in_values_saved_with_two_decimals():
    ticks = np.round(wander(1) / 0.0879) * 0.0879
    assert find_step(ticks.round(2).astype(np.float32)) == pytest.approx(0.0879, rel=1e-3)


@pytest.mark.parametrize(("noise", "step"), [(0.0, 0.1), (0.05, 1e-4), (0.08, 0.1), (0.3, 0.1)])
def test_noise_is_told_from_motion_and_from_rounding(noise, step):
    paths = np.column_stack([wander(seed) for seed in range(10)])
    readings = Encoders(Sensors(encoder_step=(step,), encoder_noise=(noise,))).read(paths + 0.123)
    scatter = np.median([find_scatter(column) for column in readings.T])
    assert noise_beyond(scatter, step) == pytest.approx(noise, rel=0.15)


@pytest.mark.parametrize("noise", [0, 0.05])
def test_an_uneven_clock_is_not_taken_for_noise_and_noise_is_not_taken_for_it(noise):
    rig, rng = Rig("franka"), np.random.default_rng(0)
    clock = np.cumsum(np.append([0, 1e-4], rng.uniform(0.01, 0.05, 58) if not noise else [0.03] * 58))
    state = rig.start + np.outer(clock, np.linspace(0.2, 0.5, 8)) + np.radians(rng.normal(0, noise, (60, 8)))
    episode = Episode(name="", task="", time=np.arange(60) / 15, state=state.astype("f4"), action=state)
    assert encoder_findings(rig, [episode])[1].bounds == pytest.approx((noise, noise), rel=0.25, abs=0.01)


def test_brisk_motion_at_a_low_frame_rate_is_not_taken_for_noise():
    degrees = 30 * np.sin(2 * np.pi * 0.4 * np.arange(100) / 10)
    assert find_scatter(degrees.astype(np.float32)) < 0.001


@pytest.mark.parametrize(
    ("name", "delay", "backlash"), [("so101", 0, 0), ("so101", 0.21, 2), ("aloha", 0.07, 1)]
)
def test_delay_and_backlash_are_found_beyond_the_servos_own_lag(solver, name, delay, backlash):
    rig, time = Rig(name), np.arange(180) / 30
    actions = rig.start + 0.15 * np.sin(np.outer(time, np.linspace(1.5, 3, len(rig.joints))))
    sensors = Sensors(command_delay=delay, backlash=tuple(backlash * per_degree(rig)))
    states = followed(rig, solver, actions, 30, sensors)
    found = find_drive(rig, Episode(name="", task="", time=time, state=np.array(states), action=actions))

    assert found.delay == pytest.approx(delay, abs=0.011)
    assert np.nanmedian(found.backlash_deg) == pytest.approx(backlash, abs=0.3)
    backwards = Episode(name="", task="", time=time, state=-np.array(states), action=actions)
    assert np.isnan(find_drive(rig, backwards).delay)


def test_a_zero_that_is_off_shifts_an_arm_joints_state_and_action_alike():
    rig = Rig("so101")
    sensors = draw_sensors(
        SensorSettings(encoder_offset_deg=(1, 3)), lambda: rig, (), np.random.default_rng(0)
    )
    true = np.tile(rig.start, (4, 1))
    state, action = Encoders(sensors).read(true), Encoders(sensors).from_zero(true)
    off = np.degrees(state - true)[0]
    assert np.array_equal(state, action) and np.allclose(off[list(rig.grippers)], 0, atol=1e-4)
    arms = np.delete(off, rig.grippers)
    assert ((arms > 1) & (arms < 3)).all() and len(np.unique(arms.round(4))) == 10
