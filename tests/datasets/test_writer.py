import json
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

from foldline.datasets import CameraFormat, VideoArray, open_dataset, writable, write_lerobot
from foldline.datasets.lerobot.writing import v3
from foldline.errors import BadInput
from tests.factories import CAMERA, barcodes, make_dataset, make_episode, make_schema, make_v2_dataset
from tests.folders import contents


def test_everything_in_an_episode_comes_back(tmp_path):
    schema, reported = make_schema(), []
    provenance = {"simulated": True, "attempt": np.int64(3), "seed": 2**64 - 1, "style": "plain", "size": 0.3}
    side = {"depth/top": np.arange(12, dtype=np.float16).reshape(3, 4), "file": np.array([True])}
    episodes = [make_episode(0), make_episode(1, task="plié", group="g", provenance=provenance, side=side)]
    write_lerobot(tmp_path / "out", schema, episodes, lambda *done: reported.append(done))
    dataset = open_dataset(tmp_path / "out")
    assert (dataset.version, dataset.schema, dataset.warnings) == ("v3.0", schema, ())
    assert reported == [(1, 2), (2, 2)]
    assert {path.name for path in (tmp_path / "out").iterdir()} == {
        ".foldline.sha256",
        "data",
        "meta",
        "side",
        "videos",
    }
    for got, expected in zip(dataset.episodes, episodes, strict=True):
        assert (got.task, got.group, got.provenance) == (expected.task, expected.group, expected.provenance)
        np.testing.assert_array_equal(got.state, expected.state)
        np.testing.assert_array_equal(got.action, expected.action)
        np.testing.assert_equal(dict(got.side), expected.side)
    assert dataset.episodes[1].provenance["simulated"] is True


def test_a_long_export_rolls_over_into_more_files_and_chunks(tmp_path, monkeypatch):
    for name, value in (("DATA_FILE_MB", 0.0005), ("FILES_IN_A_CHUNK", 2), ("ROWS_IN_A_BATCH", 2)):
        monkeypatch.setattr(v3, name, value)
    episodes = [make_episode(n, length=5, group="late" if n == 5 else None) for n in range(6)]
    write_lerobot(tmp_path / "out", make_schema(), iter(episodes))
    files = sorted((tmp_path / "out/data").glob("*/*.parquet"))
    assert [path.parent.name for path in files] == ["chunk-000", "chunk-000", "chunk-001"]
    assert [index for path in files for index in pq.read_table(path)["index"].to_pylist()] == list(range(30))
    dataset = open_dataset(tmp_path / "out")
    assert not dataset.warnings and dataset.episodes[5].group == "late"
    np.testing.assert_array_equal([e.state for e in dataset.episodes], [e.state for e in episodes])


def test_statistics_are_those_of_all_frames_together(tmp_path):
    rng = np.random.default_rng(0)
    episodes = [
        make_episode(
            n, length=length, videos={CAMERA: VideoArray(barcodes(rng.integers(9999, size=length)) // n)}
        )
        for n, length in ((1, 30), (2, 5), (3, 11))
    ]
    write_lerobot(tmp_path / "out", make_schema(), episodes)
    stats = json.loads((tmp_path / "out/meta/stats.json").read_text())
    pixels = np.concatenate([e.videos[CAMERA].read() for e in open_dataset(tmp_path / "out").episodes])
    actions = np.concatenate([episode.action for episode in episodes]).astype(float)
    for key, values, slack in (("action", actions, 1e-12), (CAMERA, pixels.reshape(-1, 3) / 255, 1 / 255)):
        assert stats[key]["count"] == [46]
        for name in ("min", "max", "mean", "std"):
            np.testing.assert_allclose(np.ravel(stats[key][name]), getattr(values, name)(axis=0))
        for percent in (1, 10, 50, 90, 99):
            expected = np.percentile(values, percent, axis=0)
            np.testing.assert_allclose(np.ravel(stats[key][f"q{percent:02d}"]), expected, atol=slack)


def test_a_constant_column_is_named_and_one_tick_in_it_stays_a_small_input(tmp_path):
    episode = make_episode()
    episode.state[:, 1] = 2048
    write_lerobot(tmp_path / "out", make_schema(), [episode])
    stats = json.loads((tmp_path / "out/meta/stats.json").read_text())["observation.state"]
    stats = {name: values[1] for name, values in stats.items() if name != "count"}
    for spread in (stats["std"], stats["max"] - stats["min"], stats["q99"] - stats["q01"]):
        assert 0.5 < spread < 3
    assert "observation.state never changes in elbow" in open_dataset(tmp_path / "out").warnings[0]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"action": np.full((9, 3), [0, np.nan, 0], np.float32)}, "action column 'elbow' is not finite"),
        ({"state": np.zeros((9, 4), np.float32)}, r"shape \(9, 4\)"),
        ({"videos": {}}, "0 frames for 9 rows"),
        ({"videos": {CAMERA: VideoArray(barcodes(range(9), width=32))}}, "is 32x32"),
    ],
)
def test_a_bad_episode_leaves_the_earlier_export_as_it_was(tmp_path, fields, message):
    make_dataset(tmp_path / "out")
    before = contents(tmp_path)
    with pytest.raises(BadInput, match=f"pisode 1 .*{message}"):
        write_lerobot(tmp_path / "out", make_schema(), [make_episode(0), make_episode(1, **fields)])
    assert contents(tmp_path) == before


def test_an_export_replaces_an_export_but_nothing_else(tmp_path):
    make_dataset(tmp_path / "ours")
    make_dataset(tmp_path / "ours", lengths=(4,))
    assert open_dataset(tmp_path / "ours").lengths == (4,)
    make_v2_dataset(tmp_path / "theirs")
    with pytest.raises(BadInput, match="something other"):
        make_dataset(tmp_path / "theirs")
    with pytest.raises(BadInput, match="no episodes"):
        make_dataset(tmp_path / "ours", lengths=())


def test_an_export_goes_through_a_link_to_another_disk(tmp_path):
    (tmp_path / "disk").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "disk")
    make_dataset(tmp_path / "link", lengths=(4,))
    assert (tmp_path / "link").is_symlink()
    assert open_dataset(tmp_path / "disk").lengths == (4,)


def test_writable_repairs_only_what_cannot_be_written(tmp_path):
    formats = {"a": (64, 64, "mp4v"), "b": (65, 64, "av1"), "c": (64, 64, "av1"), "d": (33, 65, "h264")}
    cameras = {
        f"{CAMERA}_{key}": CameraFormat(height=h, width=w, codec=codec)
        for key, (h, w, codec) in formats.items()
    }
    original = make_schema(fps=29.97, cameras=cameras)
    schema, repairs = writable(original)
    assert [camera.codec for camera in schema.cameras.values()] == ["h264", "h264", "av1", "h264"]
    assert schema.fps == 30
    assert all(part in repair for part, repair in zip(["29.97", "mp4v", "even"], repairs, strict=True))
    make_dataset(tmp_path / "out", schema=schema)
    assert open_dataset(tmp_path / "out").schema == schema
    with pytest.raises(ValueError, match="writable"):
        make_dataset(tmp_path / "out", schema=original)
    with pytest.raises(BadInput, match="cannot name a folder"):
        writable(replace(schema, cameras={"../a": cameras[f"{CAMERA}_a"]}))
