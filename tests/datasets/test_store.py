import json
import pickle

import numpy as np
import pytest

from foldline.datasets import VideoArray, load_episode, save_episode, write_video
from foldline.datasets.video import read_header
from foldline.errors import BadInput
from tests.factories import CAMERA, barcodes, make_episode, read_barcode
from tests.folders import flat_contents


def test_an_episode_survives_being_sent_as_named_bytes(tmp_path):
    side = {"cloth": np.arange(18, dtype=np.float32).reshape(9, 2), "mask/top": np.eye(3, dtype=np.uint8)}
    provenance = {"simulated": True, "attempt": np.int64(1), "size": 2.0, "style": "7"}
    episode = make_episode(2, time=np.arange(9) ** 1.1, side=side, group="g", provenance=provenance)
    save_episode(tmp_path / "worker", episode, 10)
    (tmp_path / "driver").mkdir()
    for name, data in flat_contents(tmp_path / "worker").items():
        (tmp_path / "driver" / name).write_bytes(data)
    loaded = pickle.loads(pickle.dumps(load_episode(tmp_path / "driver")))
    assert (loaded.name, loaded.task, loaded.group, loaded.provenance) == ("2", episode.task, "g", provenance)
    assert [type(value) for value in loaded.provenance.values()] == [bool, int, float, str]
    for name in ("time", "state", "action"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(episode, name), strict=True)
    np.testing.assert_equal(dict(loaded.side), side)
    assert loaded.side.get("absent") is None
    assert [read_barcode(frame) for frame in loaded.videos[CAMERA].frames()] == list(range(2000, 2009))


def test_saving_a_loaded_episode_over_itself_changes_no_byte(tmp_path):
    video = write_video(tmp_path / "own.mp4", np.zeros((9, 64, 64, 3), np.uint8), 10, "av1")
    save_episode(tmp_path / "e", make_episode(videos={CAMERA: video}, side={"x": np.ones(3)}), 10)
    before = flat_contents(tmp_path / "e")
    save_episode(tmp_path / "e", load_episode(tmp_path / "e"), 10)
    assert flat_contents(tmp_path / "e") == before
    assert read_header(tmp_path / "e/camera-0.mp4").codec == "av1"


def test_a_failed_save_leaves_no_folder(tmp_path):
    video = write_video(tmp_path / "gone.mp4", barcodes(range(9)), 10)
    video.path.unlink()
    with pytest.raises(BadInput, match=r"gone\.mp4"):
        save_episode(tmp_path / "e", make_episode(videos={CAMERA: video}), 10)
    with pytest.raises(ValueError, match="9 rows"):
        save_episode(tmp_path / "e", make_episode(videos={CAMERA: VideoArray(barcodes([0]))}), 10)
    assert not list(tmp_path.iterdir())


def test_side_arrays_are_read_only_when_used_and_never_unpickled(tmp_path):
    save_episode(tmp_path / "e", make_episode(), 10)
    np.savez(tmp_path / "e/side.npz", objects=np.array([{}]), numbers=np.ones(2))
    side = load_episode(tmp_path / "e").side
    assert side["numbers"].tolist() == [1, 1]
    with pytest.raises(BadInput, match=r"side\.npz"):
        side["objects"]


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "episode.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(BadInput, match=r"episode\.json.*format 2.*Upgrade"):
        load_episode(tmp_path)
