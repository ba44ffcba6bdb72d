"""Descriptors of motions and pictures whose values follow from their formulas."""

from dataclasses import replace
from itertools import groupby

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter1d

from foldline.alignment import Descriptor
from foldline.alignment.descriptors.table import FAMILIES, UMBRELLAS
from foldline.alignment.descriptors.tip_paths import PHASES
from foldline.alignment.descriptors.trace import Layout
from foldline.datasets import Episode, VideoArray
from foldline.errors import BadInput
from foldline.jobs.describing.sources import Describer
from tests.factories import CAMERA, barcodes, make_episode, make_schema

LAYOUT = Layout(
    joints=("left_pan", "left_gripper", "right_pan", "right_gripper"),
    units=("deg", "%") * 2,
    grippers=(1, 3),
    arms=("left", "right"),
)


def describe(episodes, layout):
    return Describer(layout=layout).table(episodes)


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
    assert found["top_greenness"] == pytest.approx((40 - (100 + 20) / 2) / 2, abs=0.1)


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


def moving(time, **fields):
    """The fold, with some of its fields replaced."""
    return replace(fold(time), **fields)


def test_families_and_umbrellas_account_for_every_built_in_column():
    video = {CAMERA: VideoArray(barcodes(range(180)))}
    episode = fold(np.arange(0, 9, 0.05))
    side = {**episode.side, "object.points": np.tile(np.eye(3), (180, 1, 1))}
    table = describe([replace(episode, videos=video, side=side)], LAYOUT)
    assert {column.family for column in table.columns} == FAMILIES.keys() - {"embeddings", "motion", "other"}
    assert {family for members in UMBRELLAS.values() for family in members} <= FAMILIES.keys()


def test_two_folds_give_the_first_grasp_the_last_release_and_those_between():
    time = np.arange(0, 20, 0.05)
    episode = fold(time % 10)
    episode.side["tip_position"][time >= 10] += [0.05, 0, 0]
    episode.side["tip_position"][..., 2] += np.interp(time % 10, [0, 1.2, 8.9, 10], [0.2, 0, 0, 0.2])[:, None]
    table = describe([replace(episode, time=time)], LAYOUT)
    found = dict(zip(table.names, table.values[0], strict=True))
    expected = {"grasp_x": -0.15, "first_release_x": -0.15, "last_grasp_x": -0.1, "release_x": -0.1}
    assert {name: found[f"left_{name}"] for name in expected} == pytest.approx(expected)
    assert (found["grasp_count"], found["hold_time"]) == (4, pytest.approx(12, abs=0.2))
    assert [phase for phase, _ in groupby(table.paths["0"].phases[:, 0])] == 2 * list(range(len(PHASES)))
    assert "left_last_grasp_x" not in measured(fold(time[:200]))


def test_a_fumble_is_counted_but_is_not_the_grasp_and_narrowing_is_neither():
    episode = fold(np.arange(0, 10, 0.05))
    episode.state[(episode.time > 0.5) & (episode.time < 1.2), 1::2] = 10, 55
    found = measured(episode)
    assert (found["grasp_count"], found["time_to_grasp"]) == (3, pytest.approx(2, abs=0.1))


def test_a_task_for_one_arm_is_timed_and_says_why_the_other_is_blank():
    episode = fold(np.arange(0, 10, 0.05))
    episode.state[:, 1] = 80
    table = describe([episode], LAYOUT)
    assert table.column("time_to_grasp") == pytest.approx(2.5, abs=0.1)
    assert table.column("time_after_release") == pytest.approx(1.45, abs=0.1)
    assert np.isnan(table.column("left_grasp_x")).all()
    assert "left gripper" in table.reason_for(Descriptor(name="left_grasp_x"))
    assert not table.paths["0"].phases[:, 0].any()


def test_phases_follow_the_tips_and_the_two_arms_are_compared_while_both_hold():
    episode = fold(np.arange(0, 10, 0.05))
    episode.side["tip_position"][:, 1, 0] += np.interp(episode.time, [4, 5], [0, 0.04])
    episode.side["tip_position"][:, 1, 2] += 0.02
    table = describe([episode], LAYOUT)
    path = table.paths["0"]
    at = [np.abs(path.time - time).argmin() for time in (2.5, 5, 7.5)]
    assert [PHASES[phase] for phase in path.phases[at, 0]] == ["grasp", "carry", "release"]
    assert path.tips[at[1], 0, 2] == pytest.approx(0.21)
    expected = {"separation_range": 0.04, "height_mismatch": 0.02, "left_carry_distance": 0.3}
    assert {name: table.column(name)[0] for name in expected} == pytest.approx(expected, abs=0.001)


@pytest.mark.parametrize("fps", [10, 50])
def test_smoothness_counts_strokes_and_feels_a_tremor(fps):
    time = np.arange(0, 12, 1 / fps)
    state = fold(time).state
    state[:, ::2] = 30 * np.cos(np.pi * time / 3)[:, None]  # Four strokes, from rest to rest
    smooth = measured(moving(time, state=state))
    state[:, ::2] += 2 * np.sin(2 * np.pi * 1.5 * time)[:, None]
    shaky = measured(moving(time, state=state))
    assert smooth["speed_surges"] == pytest.approx(4, abs=0.2)
    # A Gaussian of s seconds passes exp(-(w s)² / 2) of a sinusoid.
    kept, swept = (np.exp(-((3 * np.pi * s) ** 2) / 2) for s in (0.1, 0.2))
    assert shaky["joint_wobble"] == pytest.approx(np.sqrt(2) * kept * (1 - swept) ** 2, rel=0.06)
    assert smooth["joint_wobble"] < 0.03


@pytest.mark.parametrize("fps", [10, 50])
def test_encoders_and_servos_are_measured_at_any_frame_rate(fps):
    time = np.arange(0, 40, 1 / fps)
    episode = fold(time)
    perfect = measured(episode)
    assert (perfect["encoder_step"], perfect["encoder_noise"]) == (0, pytest.approx(0, abs=0.011))
    noisy = episode.state + np.random.default_rng(0).normal(0, 0.3, episode.state.shape)
    found = measured(moving(time, state=(np.round(noisy / 0.09) * 0.09 + 0.031).astype(np.float32)))
    assert (found["encoder_step"], found["encoder_noise"]) == (0.09, pytest.approx(0.3, abs=0.05))
    assert found["left_pan_range"] == pytest.approx(perfect["left_pan_range"], abs=1)
    # It follows nine tenths of a 30 degree swing.
    soft = measured(moving(time, state=0.9 * episode.state))
    assert soft["tracking_error"] == pytest.approx(3 / np.sqrt(2), abs=0.15)


class Recorded(VideoArray):
    """A video that notes what it is asked for, and cannot be played through."""

    frames = None

    def __init__(self, frames):
        super().__init__(np.clip(np.round(frames), 0, 255).astype(np.uint8))
        self.asked = []

    def read(self, indices=None):
        self.asked.append(indices)
        return super().read(indices)


def test_a_cameras_noise_blur_and_repeats_come_from_one_read_of_few_frames():
    edge = np.where(np.arange(96) > 20 + np.arange(40)[:, None], 180.0, 60.0)  # It moves a pixel a frame.
    frames = np.broadcast_to(edge[:, None, :, None], (40, 96, 96, 3))

    def seen(frames):
        video = Recorded(frames)
        found = measured(make_episode(length=40, videos={CAMERA: video}), Layout.from_schema(make_schema()))
        assert [len(indices) <= 16 for indices in video.asked] == [True]
        return found

    def sharpness(blur):
        # Across an edge, the steps are the blur's own weights.
        norms = [np.linalg.norm(np.exp(-(np.arange(-30, 31) ** 2) / (2 * v)) / v**0.5, 4) for v in blur]
        return 100 * (1 - norms[1] / norms[0])

    clean = seen(frames)
    assert (clean["top_noise"], clean["top_repeated_frames"]) == (0, 0)
    grain = np.random.default_rng(0).normal(0, 0.03 * 255, (40, 96, 96, 1))
    assert seen(frames + grain)["top_noise"] == pytest.approx(3, rel=0.15)
    assert seen(frames[::2].repeat(2, axis=0))["top_repeated_frames"] == 50
    blurred = gaussian_filter1d(frames, 2, axis=2)
    assert seen(blurred)["top_sharpness"] == pytest.approx(sharpness([4, 5]), abs=1)


def with_object(points, name="object.vertices"):
    return measured(make_episode(length=len(points), side={name: points}), Layout.from_schema(make_schema()))


@pytest.mark.parametrize("count", [3, 21])
def test_a_folded_towel_reads_the_same_at_any_mesh_resolution(count):
    u, v = (grid.ravel() for grid in np.meshgrid(*[np.linspace(-1, 1, count)] * 2))
    turn = np.array([[np.cos(0.3), np.sin(0.3), 0], [-np.sin(0.3), np.cos(0.3), 0], [0, 0, 1]])
    flat, folded = ([0.2 * u, 0.15 * v, 0 * u], [0.2 * u, 0.15 * np.abs(v), 0.01 * (v < 0)])
    found = with_object(
        np.repeat(np.transpose([flat, folded], (0, 2, 1)) @ turn + [0.1, -0.2, 0], 10, axis=0)
    )
    names = ("x", "y", "angle", "length", "width", "area", "height")
    x, y = 0.1 - 0.075 * np.sin(0.3), -0.2 + 0.075 * np.cos(0.3)
    for moment, expected in (
        ("start", [0.1, -0.2, 17.2, 0.4, 0.3, 0.12, 0]),
        ("final", [x, y, 17.2, 0.4, 0.15, 0.06, 0.01]),
    ):
        assert [found[f"object_{moment}_{name}"] for name in names] == pytest.approx(expected, abs=1e-4)


def test_a_straight_rope_is_measured_from_markers_that_are_briefly_hidden():
    points = np.tile(np.linspace([0, 0, 0.005], [0.3, 0.4, 0.005], 6), (20, 1, 1))
    points[:3, 0] = points[10:, :3] = np.nan
    found = with_object(points, "object.points")
    assert [found[f"object_start_{name}"] for name in ("length", "width", "area")] == [0.5, 0, 0]
    assert np.isnan(found["object_final_length"])
    with pytest.raises(BadInput, match=r"object.points is float64 \[20, 6, 2\]"):
        with_object(points[..., :2], "object.points")


def test_whatever_a_side_lacks_has_its_own_reason():
    layout = Layout.from_schema(make_schema())
    blind, sighted = (describe([make_episode(**fields)], layout) for fields in ({"videos": {}}, {}))
    wrist = Descriptor(name="wrist_detail", family="appearance")
    assert blind.reason_for(wrist) == "the episodes have no video"
    assert sighted.reason_for(wrist).endswith("the working ones are top")
    assert "rig" in sighted.reason_for(Descriptor(name="left_grasp_x", family="grasps"))
    assert "do not record" in sighted.reason_for(Descriptor(name="object_final_x", family="object"))
