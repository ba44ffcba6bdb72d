"""What a proposed joint map decides from the episodes. Names and units are in test_joint_map.py."""

from dataclasses import replace

import numpy as np
import pytest

from foldline.datasets import CameraFormat, Dataset, JointMap, VideoArray, open_dataset
from foldline.datasets.cameras import camera_name
from foldline.real2sim.camera_motion import camera_motion
from foldline.real2sim.joints.guess import propose_joint_map
from tests.factories import make_episode, make_schema

JOINTS = ("left_waist", "left_gripper", "right_waist", "right_gripper")
TIME = np.linspace(0, 1, 100)
ONE_GRASP, PARKED_CLOSED, NEVER_LETS_GO = [1, 0, 1], [0, 1, 0, 0.5, 0], [0, 1, 0]


def demonstration(number, stays):
    """Rig values. Each gripper goes through `stays`, and opens by a different amount in each episode."""
    rng = np.random.default_rng(number)
    left, right = (np.cumsum(rng.random(100) ** 3) / 25 for _ in range(2))
    gripper = np.take(stays, (0.999 * TIME * len(stays)).astype(int)) * (1 - 0.08 * number)
    return np.float32(np.column_stack([left, gripper, right, gripper]))


def panning(angle):
    """What a camera on a turning arm sees of a striped wall."""
    stripes = 127 + 120 * np.sin(np.arange(32) / 5 + 6 * angle[:, None])
    return VideoArray(np.broadcast_to(stripes[:, None, :, None], (len(angle), 8, 32, 3)).astype(np.uint8))


def propose(states, names=JOINTS, actions=None, cameras=None):
    """`cameras` gives the column whose arm carries each."""
    keys = {f"observation.images.{name}": column for name, column in (cameras or {}).items()}
    schema = make_schema(joints=names, cameras=dict.fromkeys(keys, CameraFormat(height=8, width=32)))
    episodes = [
        make_episode(
            number,
            length=100,
            schema=replace(schema, cameras={}),
            state=state,
            action=action,
            videos={key: panning(state[:, column]) for key, column in keys.items()},
        )
        for number, (state, action) in enumerate(zip(states, actions or states, strict=True))
    ]
    dataset = Dataset(version="v3.0", schema=schema, episodes=episodes, lengths=(100,) * len(states))
    columns, notes = propose_joint_map(dataset, JOINTS)
    return JointMap.build(columns, schema, JOINTS).to_rig(episodes[0]), " ".join(notes)


@pytest.mark.parametrize("stays", [ONE_GRASP, PARKED_CLOSED])
def test_each_grippers_closed_end_is_found_whichever_way_it_counts(stays):
    truth = [demonstration(number, stays) for number in range(6)]
    rig, notes = propose([values * [1, -40, 1, 40] + [0, 50, 0, 5] for values in truth])

    np.testing.assert_allclose(rig.state, truth[0], atol=1e-5)
    np.testing.assert_allclose(rig.action, truth[0], atol=1e-5)
    assert "left_gripper is taken as closed at 50" in notes and "cannot be decided" not in notes


def test_a_squeeze_shows_the_closed_end_of_a_gripper_that_always_opens_fully():
    commands = [demonstration(0, ONE_GRASP) * [1, -1, 1, -1]] * 4
    states = [np.minimum(values, [9, -0.15, 9, -0.15]) for values in commands]
    rig, notes = propose(states, actions=commands)

    assert (rig.state[[0, 50], 1].tolist(), "commanded past" in notes) == (pytest.approx([1, 0]), True)
    assert "Which end is closed cannot be decided" in propose(states)[1]


@pytest.mark.parametrize(
    ("stays", "episodes", "why"), [(NEVER_LETS_GO, 6, "disagree"), (ONE_GRASP, 2, "fewer than 3")]
)
def test_an_undecided_gripper_keeps_the_usual_sense_and_is_named(stays, episodes, why):
    truth = [demonstration(number, stays) for number in range(episodes)]
    rig, notes = propose(truth)

    np.testing.assert_allclose(rig.state, truth[0], atol=1e-5)
    assert why in notes and "set offset to 1 and scale to -1" in notes


@pytest.mark.parametrize(
    ("names", "cameras", "left", "said"),
    [
        ("abcd", {"left_wrist": 0}, 0, "The arm of a is the left one"),
        ("abcd", {"left_wrist": 2, "right_wrist": 0}, 2, "The arm of c is the left one"),
        ("abcd", {"left_wrist": 2, "right_wrist": 2}, 0, "video does not show it"),
        ("abcd", {"cam0": 2}, 0, "no wrist camera is named for a side"),
        (JOINTS[2:] + JOINTS[:2], {"cam_left_wrist": 0}, 0, "whatever its name says"),
        (JOINTS[2:] + JOINTS[:2], {}, 2, "name the right arm first"),
        (JOINTS, {"left_wrist": 2}, 0, "disagree on which arm"),
    ],
)
def test_wrist_cameras_show_which_arm_is_the_left_one(names, cameras, left, said):
    states = [demonstration(number, ONE_GRASP) for number in range(3)]
    rig, notes = propose(states, names, cameras=cameras)

    np.testing.assert_allclose(rig.state[:, 0], states[0][:, left])
    np.testing.assert_allclose(rig.action[:, 0], states[0][:, left])
    assert said in notes


def test_arms_that_move_as_one_cannot_be_told_apart():
    states = [demonstration(number, ONE_GRASP)[:, [0, 1, 0, 1]] for number in range(3)]
    assert "left one cannot be decided" in propose(states, "abcd", cameras={"left_wrist": 2})[1]


def test_real_grippers_and_wrist_cameras_are_worked_out(shared):
    dataset = open_dataset(shared("data/so101_cloth_fold"))
    joints = [f"{side}_{joint}" for side in ("left", "right") for joint in (*"abcde", "gripper")]
    columns, notes = propose_joint_map(dataset, joints)

    assert [columns[k].offset for k in (5, 11)] == pytest.approx([2020, 1500], abs=60)
    assert sum("That end is the closed one" in note for note in notes) == 2
    # The fingers in each picture open with these arms' gripper columns: see examples/real_fold.toml.
    arms = [range(5), range(6, 11)]
    seen = [camera_motion(dataset.episodes, key, arms) for key in dataset.schema.cameras]
    assert [(camera.moves, camera.arm, camera.clear) for camera in seen] == [(True, 1, True), (True, 0, True)]


@pytest.mark.parametrize(
    ("name", "joints", "moving"),
    [("so100_fixed_camera", 5, ["main"]), ("franka_towel_fold", 7, ["wrist"])],
)
def test_real_video_shows_which_cameras_are_fixed(shared, name, joints, moving):
    dataset = open_dataset(shared(f"data/{name}"))
    episodes, arms = [dataset.episodes[1]], [range(joints)] * 2
    seen = {camera_name(key): camera_motion(episodes, key, arms).moves for key in dataset.schema.cameras}
    assert seen == {camera: camera in moving for camera in seen}
