"""Descriptors of motions and pictures whose values follow from their formulas."""

from dataclasses import replace

import numpy as np
import pytest

from foldline.alignment import Layout, describe
from foldline.datasets import Episode, VideoArray
from foldline.errors import BadInput
from tests.factories import CAMERA, make_episode, make_schema

LAYOUT = Layout(
    joints=("left_pan", "left_gripper", "right_pan", "right_gripper"),
    units=("deg", "%") * 2,
    grippers=(1, 3),
    arms=("left", "right"),
)


def fold(time):
    """Joints swing 30 degrees at 2 rad/s, 0.1 s late. Tips rest, rise 0.2 m, move 0.3 m, descend and rest."""

    def joints(t):
        left, right = (np.interp(t, np.add([1.8, 2, 8, 8.2], late), [80, 10, 10, 80]) for late in (0, 0.5))
        return np.column_stack([10 + 30 * np.sin(2 * t), left, 30 * np.cos(2 * t), right]).astype(np.float32)

    y, z = np.interp(time, [4.5, 5.5], [0.1, 0.4]), np.interp(time, [3, 4, 6, 7], [0.01, 0.21, 0.21, 0.01])
    tips = np.stack([np.column_stack([np.full_like(y, x), y, z]) for x in (-0.15, 0.15)], axis=1)
    state, action = joints(time), joints(time + 0.1)
    return Episode(name="0", task="fold", time=time, state=state, action=action, side={"tip_position": tips})


def measured(episode, layout=LAYOUT):
    table = describe([episode], layout)
    return dict(zip(table.names, table.values[0], strict=True))


@pytest.mark.parametrize(("fps", "jitter"), [(10, 0), (50, 0), (18.6, 0.3)])
def test_motion_is_measured_in_physical_units_at_any_frame_rate(fps, jitter):
    time = np.linspace(0, 4 * np.pi, round(4 * np.pi * fps))
    time[1:-1] += np.random.default_rng(0).uniform(-jitter, jitter, len(time) - 2) / fps
    expected = {
        "duration": (4 * np.pi, 0.001),
        "left_pan_mean": (10, 0.2),
        "left_pan_range": (60, 1.8),
        "peak_joint_speed": (60, 1.8),
        "jerkiness": (2, 0.15),
        "command_lag": (0.1, 0.005),
        "idle_share": (0, 0.1),
        "time_to_grasp": (2, 0.1),
        "hold_time": (6, 0.1),
        "delay_between_grasps": (0.5, 0.03),
        "grasp_separation": (0.3, 0.001),
        "peak_tip_speed": (0.3, 0.02),
        "arm_synchrony": (100, 0.1),
        "left_gripper_opening": (80, 0.1),
        "left_path_length": (0.7, 0.005),
        "left_lift_height": (0.2, 0.001),
        "left_grasp_x": (-0.15, 0.001),
        "right_grasp_y": (0.1, 0.001),
        "right_release_y": (0.4, 0.001),
        "right_release_height": (0.01, 0.001),
    }
    found = measured(fold(time))
    assert {name: found[name] for name in expected} == {
        name: pytest.approx(value, abs=error) for name, (value, error) in expected.items()
    }


def test_a_gripper_parked_closed_is_not_a_grasp():
    episode = fold(np.arange(0, 20, 0.05))
    episode.state[(episode.time < 0.8) | (episode.time > 10), 1::2] = 0
    assert measured(episode)["hold_time"] == pytest.approx(6, abs=0.1)


def test_what_did_not_happen_is_missing():
    still_holding = measured(fold(np.arange(0, 7, 0.05)))
    assert still_holding["left_grasp_y"] == pytest.approx(0.1)
    assert np.isnan(still_holding["left_release_y"])
    assert np.isnan(measured(fold(np.arange(0, 1, 0.05)))["time_to_grasp"])
    episode = fold(np.arange(0, 9, 0.05))
    assert np.isnan(measured(replace(episode, action=np.gradient(episode.state, axis=0)))["command_lag"])


def test_appearance_is_in_percent_of_full_scale():
    frames = np.full((9, 96, 96, 3), (255, 102, 51), np.uint8)
    frames[:, 48:] = 0
    found = measured(make_episode(videos={CAMERA: VideoArray(frames)}), Layout.from_schema(make_schema()))
    luma = 0.299 * 100 + 0.587 * 40 + 0.114 * 20
    assert found["top_brightness"] == found["top_contrast"] == pytest.approx(luma / 2, abs=0.1)
    assert found["top_warmth"] == found["top_colourfulness"] == pytest.approx(40, abs=0.1)


def test_a_black_camera_a_short_episode_and_no_rig_each_leave_blanks_and_a_warning():
    black = {CAMERA: VideoArray(np.zeros((9, 32, 64, 3), np.uint8))}
    episodes = [make_episode(0), make_episode(1, videos=black), make_episode(2, length=2)]
    table = describe(episodes, Layout.from_schema(make_schema()))
    assert np.isnan(table.column("top_brightness")).tolist() == [False, True, False]
    assert np.isnan(table.column("duration")).tolist() == [False, False, True]
    assert np.isnan(table.column("left_lift_height")).all()
    black_camera, short, no_rig = table.warnings
    assert black_camera.endswith("episode 1.")
    assert short.endswith("episode 2.")
    assert "rig" in no_rig


def test_another_robot_or_timestamps_in_milliseconds_are_refused():
    with pytest.raises(BadInput, match="3 state columns where 4"):
        describe([make_episode()], LAYOUT)
    with pytest.raises(BadInput, match="timestamps in seconds"):
        describe([fold(np.arange(0, 9000, 50.0))], LAYOUT)
