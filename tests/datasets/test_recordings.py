"""Datasets that other people recorded and published."""

from collections import Counter

import av
import numpy as np
import pyarrow.parquet as pq
import pytest

from foldline.datasets import open_dataset, writable
from foldline.errors import BadInput


@pytest.mark.parametrize(
    ("folder", "version", "episodes", "frames", "cameras", "warned"),
    [
        (
            "so101_cloth_fold",
            "v2.1",
            17,
            3814,
            2,
            ["data_path", "video_path", "declares 20 fps", "irregular"],
        ),
        ("lerobot_samples/v21_cr5", "v2.1", 5, 530, 1, ["irregular"]),
        ("lerobot_samples/v30_so101_no_video", "v3.0", 4, 1492, 0, ["images.front (all", "images.top (all"]),
        (
            "lerobot_samples/v20_gr00t_simulated",
            "v2.0",
            5,
            2096,
            1,
            [
                "data_path",
                "video_path",
                "missing for observation.images.egoview",
                "state never",
                "action never",
            ],
        ),
    ],
)
def test_it_opens_with_the_right_counts_and_faults(
    shared, folder, version, episodes, frames, cameras, warned
):
    dataset = open_dataset(shared(f"data/{folder}"))
    assert (dataset.version, len(dataset.episodes), sum(dataset.lengths)) == (version, episodes, frames)
    assert all(part in warning for part, warning in zip(warned, dataset.warnings, strict=True))
    for episode, length in zip(dataset.episodes, dataset.lengths, strict=True):
        assert episode.task and episode.time[0] == 0
        assert episode.state.shape == (length, len(dataset.schema.state_names))
        assert [len(video) for video in episode.videos.values()] == [length] * cameras
    for key, video in dataset.episodes[-1].videos.items():
        camera = dataset.schema.cameras[key]
        assert video.read([-1]).shape == (1, camera.height, camera.width, 3)


def test_a_dataset_without_joint_vectors_is_refused(shared):
    with pytest.raises(BadInput, match=r"no 'observation.state'.*joint_positions \(a single number\)"):
        open_dataset(shared("data/lerobot_samples/v30_droid_malformed"))


def test_the_real_fold_keeps_its_own_clock_and_frames(shared):
    dataset = open_dataset(shared("data/so101_cloth_fold"))
    episode = dataset.episodes[7]
    assert 18 < (len(episode) - 1) / episode.time[-1] < 19
    np.testing.assert_array_equal(episode.action[:-1], episode.state[1:])  # The arms were guided by hand.
    video = episode.videos["observation.images.cam1"]
    with av.open(str(video.path)) as container:
        in_order = np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)])
    np.testing.assert_array_equal(video.read([150, 3, 77]), in_order[[150, 3, 77]])
    schema, repairs = writable(dataset.schema)
    assert [camera.codec for camera in schema.cameras.values()] == ["h264", "h264"] and len(repairs) == 2


@pytest.mark.parametrize("folder", ["so101_cloth_fold", "lerobot_samples"])
def test_each_episodes_rows_and_frames_agree_with_a_count_of_the_raw_files(shared, folder):
    roots = [path.parents[1] for path in shared(f"data/{folder}").rglob("meta/info.json")]
    assert len(roots) == (4 if folder == "lerobot_samples" else 1)
    for root in (root for root in roots if root.name != "v30_droid_malformed"):
        files = [
            pq.read_table(path, columns=["episode_index"]) for path in sorted(root.glob("data/*/*.parquet"))
        ]
        rows = Counter(number for table in files for number in table["episode_index"].to_pylist())
        dataset = open_dataset(root)
        assert {int(episode.name): len(episode) for episode in dataset.episodes} == rows
        videos = {video.path: len(video) for episode in dataset.episodes for video in episode.videos.values()}
        assert set(videos) == set(root.rglob("*.mp4"))
        for path, length in videos.items():
            with av.open(str(path)) as container:
                assert sum(packet.size > 0 for packet in container.demux(video=0)) == length
