"""Datasets by Hub id, through the Hub's own client and a mock that logs what it sends."""

import json
import pickle

import huggingface_hub
import numpy as np
import pytest
from huggingface_hub import constants

from foldline.datasets import open_dataset, write_lerobot
from foldline.datasets.video.decoding import as_file
from foldline.errors import BadInput
from foldline.jobs.recipes.reader import build_recipe
from foldline.jobs.resolve import resolve
from foldline.real2sim.reference import Reference
from tests.aloha_files import write_recording
from tests.datasets.edits import DATA, VIDEO, codes, edit_info, make_image_dataset
from tests.factories import CAMERA, make_dataset, make_schema, make_v2_dataset
from tests.mock_hub import mock_hub

WRIST = "observation.images.wrist"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with mock_hub(monkeypatch, tmp_path / "cache") as hub:
        yield hub


@pytest.fixture
def towels(hub, tmp_path):
    schema = make_schema(cameras=dict.fromkeys((CAMERA, WRIST), make_schema().cameras[CAMERA]))
    hub.publish("ann/towels", tmp_path / "v2")
    return make_v2_dataset(tmp_path / "v2", schema=schema)


def test_inspect_fetches_only_metadata_until_asked_for_a_survey(hub, towels, command, tmp_path):
    (tmp_path / "v2" / VIDEO).unlink()
    facts = json.loads(command("inspect", "ann/towels", "--json").out)
    assert (facts["version"], facts["episodes"], facts["frames"]) == ("v2.1", 3, 22)
    assert any(f"Video is missing for {CAMERA} (episode 1)" in warning for warning in facts["warnings"])
    assert "--survey" in facts["lag_note"] and hub.downloads() == []
    assert command("inspect", "ann/towels", "--survey").status == 0
    assert hub.downloads() == [DATA.replace("1.", f"{number}.") for number in range(3)]


def test_only_the_episode_and_the_camera_that_are_read_are_fetched_and_only_once(hub, towels):
    for fetched_now in (True, False):
        episode = open_dataset("ann/towels", survey=False).episodes[1]
        np.testing.assert_array_equal(episode.action, towels[1].action)
        assert [len(video) for video in episode.videos.values()] == [6, 6]
        assert hub.downloads() == [DATA] * fetched_now
        assert codes(episode.videos[CAMERA].read([5, 0])) == [1005, 1000]
        assert hub.downloads() == [VIDEO] * fetched_now
    assert codes(as_file(episode.videos[CAMERA]).frames()) == list(range(1000, 1006))


def test_a_video_that_is_sent_to_another_process_fetches_itself_there(hub, towels):
    sent = pickle.dumps(open_dataset("ann/towels", survey=False).episodes[2])
    assert len(sent) < 5000 and codes(pickle.loads(sent).videos[WRIST].read([3])) == [2003]


def test_embedded_images_come_with_their_own_episode(hub, tmp_path):
    make_image_dataset(tmp_path / "images")
    hub.publish("ann/images", tmp_path / "images")
    assert codes(open_dataset("ann/images", survey=False).episodes[1].videos[CAMERA].read([2])) == [1002]
    assert hub.downloads() == [DATA]


def test_a_revision_picks_the_version(hub, tmp_path):
    make_dataset(tmp_path / "new", lengths=(5, 8))
    make_v2_dataset(tmp_path / "old")
    hub.publish("ann/towels", tmp_path / "new")
    hub.publish("ann/towels", tmp_path / "old", "v2.1")
    assert codes(open_dataset("ann/towels").episodes[1].videos[CAMERA].read([7])) == [1007]
    page = "https://huggingface.co/datasets/ann/towels/tree/v2.1"
    for source in ("ann/towels@v2.1", "hf://datasets/ann/towels@v2.1", page):
        assert (open_dataset(source).version, open_dataset(source).lengths) == ("v2.1", (9, 6, 7))
    with pytest.raises(BadInput, match=r"no revision 'v2\.0'\. Choose from: main, v2\.1"):
        open_dataset("ann/towels@v2.0")


def test_a_push_changes_a_dataset_only_when_it_is_opened_again(hub, towels, tmp_path):
    before = open_dataset("ann/towels", survey=False)
    make_v2_dataset(tmp_path / "pushed", lengths=(4, 4))
    hub.publish("ann/towels", tmp_path / "pushed")
    assert len(before.episodes[1]) == 6 and open_dataset("ann/towels").lengths == (4, 4)


def test_with_no_connection_the_cache_is_used_and_a_gap_in_it_is_named(hub, towels, monkeypatch):
    open_dataset("ann/towels").episodes[0].videos[CAMERA].read([0])
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    dataset = open_dataset("ann/towels")
    assert "cache is used" in dataset.warnings[0]
    assert codes(dataset.episodes[0].videos[CAMERA].read([4])) == [4]
    with pytest.raises(BadInput, match=rf"ann/towels/{VIDEO}.*could not be fetched.*episode 1"):
        dataset.episodes[1].videos[CAMERA].read([0])


def test_a_snapshot_in_the_hubs_cache_opens_through_its_links(hub, towels, tmp_path):
    for path in filter(lambda path: path.is_file(), (tmp_path / "v2").rglob("*")):
        name = path.relative_to(tmp_path / "v2").as_posix()
        fetched = huggingface_hub.hf_hub_download("ann/towels", name, repo_type="dataset")
    dataset = open_dataset(snapshot := fetched.removesuffix(name))
    assert (tmp_path / snapshot / VIDEO).is_symlink() and dataset.warnings == ()
    assert codes(dataset.episodes[1].videos[CAMERA].read([2])) == [1002]


def test_faults_in_fetched_files_name_them_as_the_hub_does(hub, towels, tmp_path):
    root = tmp_path / "v2"
    for name in (VIDEO, DATA.replace("1.", "2.")):
        (root / name).write_bytes((root / name).read_bytes()[:600])
    edit_info(root, lambda info: info["features"][WRIST].update(shape=[48, 64, 3]))
    episodes = open_dataset("ann/towels", survey=False).episodes
    with pytest.raises(BadInput, match=rf"^ann/towels/{VIDEO}: .*truncated.*episode 1\.$"):
        episodes[1].videos[CAMERA].read()
    with pytest.raises(BadInput, match=r"^ann/towels/data/.*000002\.parquet: .*truncated.*episode 2\.$"):
        episodes[2]
    with pytest.raises(BadInput, match="is 64x32, and is declared as 64x48"):
        episodes[0].videos[WRIST].read()


def test_an_unknown_dataset_gives_the_cause(hub):
    with pytest.raises(BadInput, match=r"ann/shirts.*Hub.*404.*hf auth login"):
        open_dataset("ann/shirts")


def test_hdf5_files_are_fetched_whole_only_for_their_pictures(hub, tmp_path):
    path = tmp_path / "raw/episode_0.hdf5"
    qpos = write_recording(path, length=20, size=(240, 320))
    hub.publish("ann/raw", path.parent)
    episode = open_dataset("ann/raw").episodes[0]
    np.testing.assert_array_equal(episode.state, qpos)
    assert sum(size for _, size in hub.sent) < path.stat().st_size / 10
    assert codes(episode.videos["observation.images.cam_high"].read([19])) == [19]


def test_hdf5_episodes_are_scored_against_an_export_of_others_on_the_hub(hub, tmp_path, command):
    for number in range(8):
        write_recording(tmp_path / f"raw/episode_{number}.hdf5", number, length=12, pictures="padded")
        write_recording(tmp_path / f"others/episode_{number}.hdf5", 8 + number, length=12, pictures="padded")
    recipe = build_recipe({"task": "fold_towel"}, ["reference.path=raw", "craft.backend=none"], "")
    reference = Reference.open(recipe.reference.path, recipe.reference)
    job = resolve(recipe, reference)[0]
    assert (job.schema.fps, job.schema.cameras["observation.images.cam_high"].codec) == (50, "h264")
    write_lerobot(tmp_path / "made", job.schema, open_dataset(tmp_path / "others").episodes)
    hub.publish("ann/made", tmp_path / "made")
    result = command("coverage", "ann/made", "--reference", "raw", "--out", "report")
    assert result.status == 0, result.err
    report = json.loads((tmp_path / "report/report.json").read_text())
    assert (report["n_real"], report["n_synthetic"], report["families"]["motion"]["differs"]) == (8, 8, False)
