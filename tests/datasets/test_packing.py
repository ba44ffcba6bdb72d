"""What the writer does with video and statistics when there are many episodes."""

import json
from pathlib import Path

import av
import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.datasets import VideoFile, open_dataset, write_lerobot, write_video
from foldline.datasets.lerobot.features import plain_form
from foldline.datasets.lerobot.writer import lerobot_writer, modality
from foldline.datasets.lerobot.writing import statistics, v3
from foldline.datasets.video.mp4 import frame_times
from foldline.errors import BadInput
from tests.factories import CAMERA, barcodes, make_episode, make_schema, read_barcode


def packets(path):
    with av.open(str(path)) as container:
        return [bytes(packet) for packet in container.demux(video=0) if packet.size]


def shown(root):
    return [list(map(read_barcode, e.videos[CAMERA].frames())) for e in open_dataset(root).episodes]


def test_encoded_frames_are_moved_as_they_are_and_stamped_at_the_exports_rate(tmp_path):
    videos = [write_video(tmp_path / f"{n}.mp4", barcodes(range(9 * n, 9 * n + 9)), 29.97) for n in range(3)]
    write_lerobot(tmp_path / "out", make_schema(fps=30), [make_episode(videos={CAMERA: v}) for v in videos])
    (packed,) = (tmp_path / "out/videos").rglob("*.mp4")
    assert packets(packed) == [packet for video in videos for packet in packets(video.path)]
    np.testing.assert_allclose(frame_times(packed), np.arange(27) / 30, atol=1e-9)


def test_an_episode_that_starts_between_key_frames_is_encoded_again(tmp_path):
    path = write_video(tmp_path / "all.mp4", barcodes(range(30)), 10).path
    starts = (10, 3, 0, 21)  # Every second frame is a key frame.
    episodes = [make_episode(videos={CAMERA: VideoFile(path, 9, start)}) for start in starts]
    write_lerobot(tmp_path / "out", make_schema(), episodes)
    assert shown(tmp_path / "out") == [list(range(start, start + 9)) for start in starts]


def test_a_truncated_video_names_its_file_and_episode(tmp_path):
    path = write_video(tmp_path / "short.mp4", barcodes(range(5)), 10).path
    with pytest.raises(BadInput, match=r"Episode 4 .*short\.mp4: the video is truncated"):
        write_lerobot(tmp_path / "out", make_schema(), [make_episode(4, videos={CAMERA: VideoFile(path, 9)})])


@pytest.mark.parametrize(("limit", "value"), [("VIDEO_FILE_SECONDS", 2), ("VIDEO_FILE_MB", 0.004)])
def test_a_full_video_file_is_followed_by_another(tmp_path, monkeypatch, limit, value):
    monkeypatch.setattr(v3, limit, value)
    write_lerobot(tmp_path / "out", make_schema(), map(make_episode, range(7)))
    assert 1 < len(list((tmp_path / "out/videos").rglob("*.mp4"))) < 7
    assert shown(tmp_path / "out") == [list(range(1000 * n, 1000 * n + 9)) for n in range(7)]


@pytest.mark.parametrize("links", [True, False])
@pytest.mark.parametrize(("version", "files", "distinct"), [("v3.0", 4, 2), ("v2.1", 7, 3)])
def test_repeats_share_bytes_but_no_stretch_of_a_file(tmp_path, monkeypatch, version, files, distinct, links):
    def unsupported(*_):
        raise PermissionError

    if not links:
        monkeypatch.setattr(Path, "hardlink_to", unsupported)
    with lerobot_writer(tmp_path, plain_form(make_schema()), version, known_as=tmp_path) as writer:
        for number, copies in enumerate((1, 3, 3)):
            writer.add(make_episode(number, side={"depth": np.full(2, number)}), copies)
    videos, episodes = list(tmp_path.rglob("*.mp4")), open_dataset(tmp_path).episodes
    assert (len(videos), len({path.stat().st_ino for path in videos})) == (
        files,
        distinct if links else files,
    )
    assert len({(e.videos[CAMERA].path, e.videos[CAMERA].start) for e in episodes}) == 7
    numbers = [0, 1, 1, 1, 2, 2, 2]
    assert [codes[-1] for codes in shown(tmp_path)] == [1000 * n + 8 for n in numbers]
    assert [e.side["depth"][0] for e in episodes] == numbers
    assert [e.provenance.get("repeat", 0) for e in episodes] == [0, 0, 1, 2, 0, 1, 2]


@given(
    st.lists(st.floats(-1e30, 1e30) | st.sampled_from([0.0, -0.0, 1.0, 5e-324]), min_size=1, max_size=60),
    st.integers(1, 3),
)
def test_statistics_from_disk_are_numpys(tmp_path_factory, values, times):
    column = np.array(values)[:, None]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(statistics, "BLOCK_BYTES", 1)
        counted = statistics.Tally(tmp_path_factory.mktemp("tally"))
        counted.add({"x": column}, {}, times)
        counted.add({"x": -column[:5]}, {})
    stats, whole = counted.stats()["x"], np.r_[np.tile(values, times), -column[:5, 0]]
    assert (stats["count"], stats["min"], stats["max"]) == ([len(whole)], [whole.min()], [whole.max()])
    slack = 1e-12 * np.abs(whole).max() + 1e-300
    np.testing.assert_allclose(stats["mean"] + stats["std"], [whole.mean(), whole.std()], atol=slack)
    for percent in (1, 10, 50, 90, 99):
        low, high = (np.percentile(whole, percent, method=method) for method in ("lower", "higher"))
        slack = 1e-9 * max(abs(low), abs(high)) + 1e-300
        assert stats[f"q{percent:02d}"][0] == pytest.approx(np.percentile(whole, percent), abs=slack)


def test_v21_has_plain_files_and_a_spread_in_every_episodes_statistics(tmp_path):
    episodes = [make_episode(n) for n in range(2)]
    for number, episode in enumerate(episodes):
        episode.state[:, 0], episode.state[:, 1] = number, 2000
    for _ in range(2):  # The second replaces the first.
        write_lerobot(tmp_path / "out", make_schema(), episodes, version="v2.1")
    assert pq.read_schema(tmp_path / "out/data/chunk-000/episode_000001.parquet").metadata is None
    lines = (tmp_path / "out/meta/episodes_stats.jsonl").read_text().splitlines()
    assert [json.loads(line)["stats"]["observation.state"]["std"][:2] for line in lines] == [[0, 1], [0, 1]]


def test_gr00ts_arms_hold_no_column_that_is_not_a_joint():
    schema = make_schema(joints=["left_elbow.pos", "left_elbow.vel", "base_x"])
    slices = modality(schema, {"left_elbow.pos": "left_elbow"})["state"]
    assert slices == {"left_arm": {"start": 0, "end": 1}, "other": {"start": 1, "end": 3}}


def test_gr00ts_slices_follow_the_joint_map():
    joints = {
        "a": "right_elbow",
        "b": "right_gripper",
        "c": "right_wrist",
        "d": "left_elbow",
        "e": "left_wrist",
    }
    declared = modality(make_schema(joints=joints), joints)
    spans = {"right_arm": (0, 1), "right_gripper": (1, 2), "right_arm_2": (2, 3), "left_arm": (3, 5)}
    assert (
        declared["state"] == declared["action"] == {k: {"start": a, "end": b} for k, (a, b) in spans.items()}
    )
    assert declared["video"] == {"top": {"original_key": CAMERA}}
