"""Units, zeros and grippers' ranges. Recordings are made from known ticks by LeRobot's own formulas."""

import json
from dataclasses import replace

import numpy as np
import pytest

from foldline import api
from foldline.datasets import JointMap, open_dataset, write_lerobot
from foldline.errors import BadInput
from foldline.jobs.describing.sources import describe_source
from foldline.jobs.recipes.reader import build_recipe, read_recipe
from foldline.real2sim.joints.comparison import refuse_other_scales
from foldline.real2sim.joints.guess import columns_for, joint_map_for
from foldline.real2sim.joints.units import UnknownUnits
from foldline.sim1.rigs import Rig
from tests.factories import make_episode, make_schema

SO101, ALOHA = Rig("so101"), Rig("aloha")
MOTORS = (*SO101.description.joints, "gripper")
POS = [f"{joint}.pos" for joint in SO101.joints]
TICK = 2 * np.pi / 4096
LOW = np.array([760, 880, 900, 850, 0, 2000, 700, 910, 870, 820, 0, 1950])
HIGH = np.array([3460, 3190, 3110, 3170, 4095, 3450, 3330, 3240, 3130, 3200, 4095, 3380])
MIDDLE, ANGLES, GRIPPERS = (LOW + HIGH) / 2, SO101.arm_joints, list(SO101.grippers)


def motion(rig, rest, number):
    """[200, J] in the rig's units. The grippers open to about a third."""
    rng, time = np.random.default_rng(number), np.linspace(0, 1, 200)
    opening = np.interp(time, [0, 0.25, 0.3, 0.7, 0.75, 1], [1, 1, 0, 0, 1, 1]) * (0.33 - 0.03 * number)
    swings = [np.outer(np.sin(np.pi * time) ** 2, rng.uniform(0.2, 0.5, len(rest))) for _ in rig.grippers]
    return np.column_stack([part for swing in swings for part in (rest + swing, opening)])


def so_motion(rest=(0, -1.2, 0.6, 0.5, -1.2)):
    return np.array([motion(SO101, np.array(rest), number) for number in range(4)])


def ticks(truth, whole=True):
    values = MIDDLE + truth / TICK
    values[..., GRIPPERS] = (LOW + truth * (HIGH - LOW))[..., GRIPPERS]
    return np.round(values) if whole else values


def normalised(raw):
    values = 200 * (raw - LOW) / (HIGH - LOW) - 100
    values[..., GRIPPERS] = values[..., GRIPPERS] / 2 + 50
    return values


def degrees(raw):
    values = normalised(raw)
    values[..., ANGLES] = ((raw - MIDDLE) * 360 / 4095)[..., ANGLES]
    return values


def old_degrees(truth, whole=True):
    values = np.degrees(truth)
    values[..., [1, 7]], values[..., [2, 8]] = 90 - values[..., [1, 7]], values[..., [2, 8]] + 90
    values = np.round(values * 4096 / 360) * 360 / 4096 if whole else values
    values[..., GRIPPERS] = 100 * truth[..., GRIPPERS]
    return values


def record(folder, values, names=POS, files=None):
    schema = make_schema(fps=30, joints=names, cameras={})
    rows = np.float32(values)
    episodes = [make_episode(n, length=len(v), schema=schema, state=v, action=v) for n, v in enumerate(rows)]
    write_lerobot(folder / "data", schema, episodes)
    for path, fields in (files or {}).items():
        (folder / "data" / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / "data" / path).write_text(json.dumps(fields))
    return folder / "data"


def read(path, rig=SO101, units=None):
    dataset = open_dataset(path)
    joint_map = JointMap.build(columns_for(dataset, rig, units)[0], dataset.schema, rig.joints)
    episodes = list(map(joint_map.to_rig, dataset.episodes))
    np.testing.assert_allclose([e.action for e in episodes], [e.state for e in episodes], atol=1e-4)
    return np.array([episode.state for episode in episodes])


def calibration(arm, prefix=""):
    return {
        prefix + name: {"id": n + 1, "drive_mode": 0, "homing_offset": 77}
        | {"range_min": int(LOW[6 * arm + n]), "range_max": int(HIGH[6 * arm + n])}
        for n, name in enumerate(MOTORS)
    }


def old_calibration(offsets=(0,) * 6, modes=(0,) * 6):
    kinds = ["DEGREE"] * 5 + ["LINEAR"]
    return {"homing_offset": offsets, "drive_mode": modes, "calib_mode": kinds, "motor_names": MOTORS}


@pytest.mark.parametrize("convert", [normalised, degrees])
def test_the_spacing_of_the_values_gives_the_units_and_each_joints_range(tmp_path, convert):
    values = convert(ticks(truth := so_motion()))
    assert np.abs(values).max() < 100
    np.testing.assert_allclose(read(record(tmp_path, values)), truth, atol=TICK)


@pytest.mark.parametrize(
    "files",
    [
        {"calibration/left.json": calibration(0), "calibration/right.json": calibration(1)},
        {"meta/calibration.json": {"right_arm": calibration(1), "left_arm": calibration(0)}},
        {"robot.json": calibration(1, "right_") | calibration(0, "left_")},
        {
            ".cache/calibration/robots/so101_follower/pair_left.json": calibration(0),
            ".cache/calibration/robots/so101_follower/pair_right.json": calibration(1),
            ".cache/calibration/teleoperators/so101_leader/pair_left.json": calibration(1),
            ".cache/calibration/camera.json": {"fx": 500},
        },
    ],
)
def test_calibration_files_give_the_ranges_and_zeros(tmp_path, files):
    raw = ticks(truth := so_motion(), whole=False)
    found = read(record(tmp_path / "a", normalised(raw), files=files), units="normalised")
    np.testing.assert_allclose(found, truth, atol=1e-4)
    found = read(record(tmp_path / "b", raw, files=files))
    np.testing.assert_allclose(found[..., ANGLES], truth[..., ANGLES], atol=1e-4)


def test_a_faulty_calibration_file_is_named(tmp_path):
    faulty = calibration(0)
    faulty["elbow_flex"]["range_max"] = 0
    with pytest.raises(BadInput, match=r"left\.json.*range_max must be above"):
        read(record(tmp_path, ticks(so_motion()), files={"calibration/left.json": faulty}))


def test_values_that_stop_at_100_are_normalised_over_the_rigs_limits(tmp_path):
    values = normalised(ticks(so_motion((0, -1.2, 1.5, 0.5, -1.2)), whole=False)).clip(-100, 100)
    found = read(record(tmp_path, values))
    assert found[..., 2].max() == pytest.approx(SO101.limits[1, 2])
    assert found[0, 0, 4] == pytest.approx(-1.2, abs=0.001)


NEAR_BOTH_ZEROS = (0, 0.1, -0.6, 0.5, -1.2)


@pytest.mark.parametrize(
    ("rest", "whole", "files", "units"),
    [
        ((0, -1.6, 1.1, 0.5, -1.2), False, {}, None),
        (NEAR_BOTH_ZEROS, True, {}, None),
        (NEAR_BOTH_ZEROS, False, {".cache/calibration/so100/main_follower.json": old_calibration()}, None),
        (NEAR_BOTH_ZEROS, False, {}, "old_degrees"),
    ],
    ids=["limits", "spacing", "files", "stated"],
)
def test_the_zero_from_before_pr_777_is_converted(tmp_path, rest, whole, files, units):
    path = record(tmp_path, old_degrees(truth := so_motion(rest), whole), SO101.joints, files)
    np.testing.assert_allclose(read(path, units=units), truth, atol=TICK)


def test_ticks_are_read_through_a_calibration_of_the_old_format(tmp_path):
    truth, signs, offsets = so_motion(), np.array([1, -1, 1, -1, 1, 1]), [-2000, 3100, -1000, 2100, -2500, 0]
    raw = (old_degrees(truth, whole=False) * 4096 / 360 - offsets * 2) * np.tile(signs, 2)
    raw[..., GRIPPERS] = ticks(truth)[..., GRIPPERS]
    fields = old_calibration(offsets, (signs < 0).astype(int).tolist())
    path = record(
        tmp_path, raw, files={f"calibration/{side}_follower.json": fields for side in ("left", "right")}
    )
    np.testing.assert_allclose(read(path)[..., ANGLES], truth[..., ANGLES], atol=1e-4)


@pytest.mark.parametrize("decimals", [1, 6])
def test_units_that_nothing_shows_are_asked_for(tmp_path, command, decimals):
    path = record(tmp_path, normalised(ticks(so_motion(), whole=False)).round(decimals))
    init = ("init", tmp_path / "r.toml", "--task", "fold_towel", "--reference", path)
    asked = command(*init)
    assert asked.status == 2 and str(path) in asked.err and "--units" in asked.err
    assert not (tmp_path / "r.toml").exists()

    recipe = build_recipe({"task": "fold_towel", "rig": "so101"}, [], "test")
    with pytest.raises(UnknownUnits):
        describe_source(str(path), recipe)
    described = describe_source(str(path), api.read_recipe(recipe, "reference.units=degrees"))
    assert described.joints[4].scale == pytest.approx(180 / np.pi)

    assert command(*init, "--units", "radians").status == 2
    api.init(tmp_path / "r.toml", "fold_towel", reference=path, units="normalised")
    assert read_recipe(tmp_path / "r.toml").reference.joints[4].scale == pytest.approx(100 / np.pi)


def test_values_in_no_known_unit_are_refused(tmp_path):
    with pytest.raises(UnknownUnits, match="not radians, degrees or servo ticks"):
        read(record(tmp_path, 57296 * so_motion()))


def test_episodes_made_for_a_normalised_reference_are_not_taken_for_the_rigs_degrees(tmp_path):
    values = normalised(ticks(so_motion(), whole=False))
    dataset = open_dataset(record(tmp_path, values, files={"meta/foldline.json": {"reference": "real"}}))
    made = [replace(episode, provenance={"simulated": True}) for episode in dataset.episodes]
    with pytest.raises(UnknownUnits):
        columns_for(replace(dataset, episodes=made), SO101)


def test_normalised_recordings_cannot_be_mixed_into_a_run_in_degrees(tmp_path):
    raw = ticks(so_motion())
    refuse_other_scales(open_dataset(record(tmp_path / "a", degrees(raw))), (), SO101, None, "mine")
    with pytest.raises(BadInput, match=r"mine: its units.*left_wrist_roll\.pos' has 31\.8"):
        refuse_other_scales(open_dataset(record(tmp_path / "b", normalised(raw))), (), SO101, None, "mine")


JAW, GAP = 1.74533 + 0.17453, 2 * 0.0293  # From the published models


@pytest.mark.parametrize(
    ("rig", "per_radian", "zero", "full", "closed"),
    [
        (SO101, 180 / np.pi, 0, 100, 0),
        (SO101, 1 / TICK, 2048, JAW / TICK, 1500),
        (SO101, 1 / TICK, 2048, -JAW / TICK, 3000),
        (SO101, 1, 0, JAW, -0.17453),
        (ALOHA, 1, 0, 1, 0),
        (ALOHA, 1, 0, -1, 1),
        (ALOHA, 1, 0, GAP, 0),
        (ALOHA, 180 / np.pi, 0, 1000 * GAP, 0),
    ],
)
def test_a_partly_opened_gripper_is_not_taken_as_fully_open(tmp_path, rig, per_radian, zero, full, closed):
    rest = np.array([0, -1.2, 0.6, 0.5, -1.9, 0][: len(rig.description.joints)])
    truth, grippers = np.array([motion(rig, rest, number) for number in range(4)]), list(rig.grippers)
    values = truth * per_radian + zero
    values[..., grippers] = truth[..., grippers] * full + closed
    found = read(record(tmp_path, values, rig.joints), rig)
    np.testing.assert_allclose(found[..., grippers], truth[..., grippers], atol=0.005)


def test_real_normalised_recordings_are_read_by_their_spacing(shared):
    dataset = open_dataset(shared("data/so101_pair_fixed_cameras"), videos=False)
    scales = np.array([entry.scale for entry in columns_for(dataset, SO101)[0]]).reshape(2, 6)
    # Arms are calibrated from stop to stop, and the published model's limits are those stops.
    usual = np.ptp(SO101.limits, axis=0)[1:5]
    np.testing.assert_allclose(200 / scales[:, 1:5], [usual] * 2, rtol=0.15)
    assert scales[:, 5].tolist() == [100, 100]


@pytest.mark.parametrize("later", ["degrees", "old_degrees", "radians", "ticks"])
def test_sessions_in_different_units_are_refused_even_with_a_joint_map(tmp_path, later):
    truth = so_motion()
    others = {
        "degrees": degrees(ticks(truth)),
        "old_degrees": old_degrees(truth),
        "radians": truth,
        "ticks": ticks(truth),
    }
    given, _ = columns_for(open_dataset(record(tmp_path / "first", normalised(ticks(truth)))), SO101)
    grown = open_dataset(record(tmp_path, np.concatenate([normalised(ticks(truth)), others[later][:2]])))
    for joints in ((), given):
        with pytest.raises(BadInput, match=r"not all in the same units: 4 from episode 0 .*2 from episode 4"):
            joint_map_for(grown, joints, SO101)
