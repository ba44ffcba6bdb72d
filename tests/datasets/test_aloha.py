import json

import h5py
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from foldline.datasets import CameraFormat, open_dataset, writable, write_lerobot
from foldline.errors import BadInput
from foldline.sim1.rigs import Rig
from tests.aloha_files import write_recording
from tests.datasets.edits import codes

HIGH, WRIST = "observation.images.cam_high", "observation.images.cam_left_wrist"
RED = (200, 60, 20)  # The band under a barcode


@pytest.fixture
def root(tmp_path):
    for number in range(2):
        write_recording(tmp_path / f"fold_towel/episode_{number}.hdf5", number)
    return tmp_path / "fold_towel"


def warned(dataset, *parts):
    return any(all(part in warning for part in parts) for warning in dataset.warnings)


def test_episodes_come_in_natural_order_with_alohas_rate_and_names(tmp_path):
    folder = tmp_path / "fold_towel"
    qpos = {n: write_recording(folder / f"episode_{n}.hdf5", n, length=5 + n) for n in (10, 2, 1)}
    (folder / "._episode_1.hdf5").write_bytes(b"left by macOS")
    dataset = open_dataset(folder)
    assert (dataset.version, dataset.lengths, dataset.schema.fps) == ("aloha", (6, 7, 15), 50)
    assert dataset.schema.state_names == dataset.schema.action_names == tuple(Rig("aloha").joints)
    assert dataset.schema.cameras == {HIGH: CameraFormat(height=32, width=64, codec="image")}
    assert len(dataset.warnings) == 1 and "50 fps is assumed" in dataset.warnings[0]
    for episode, number in zip(dataset.episodes, (1, 2, 10), strict=True):
        assert (episode.name, episode.task, episode.provenance) == (str(number), "", {})
        np.testing.assert_array_equal(episode.state, qpos[number])
        np.testing.assert_array_equal(episode.action[:-1], qpos[number][1:])
        np.testing.assert_allclose(np.diff(episode.time), 0.02)
    assert open_dataset(folder / "episode_2.hdf5").lengths == (7,)


@pytest.mark.parametrize("pictures", ["raw", "padded", "strings", "ragged"])
def test_each_kind_of_picture_is_rgb_and_on_its_own_row_and_camera(tmp_path, pictures):
    # HDF5 lists these the other way round, so compress_len's rows are not in its order.
    write_recording(tmp_path / "episode_0.hdf5", 3, pictures=pictures, cameras=("cam_left_wrist", "cam_high"))
    videos = open_dataset(tmp_path).episodes[0].videos
    assert codes(videos[WRIST].frames()) == list(range(3000, 3009))
    assert codes(videos[HIGH].read([8, 0, -1])) == [3108, 3100, 3108]
    np.testing.assert_allclose(videos[HIGH].read([0])[0, -1, 5], RED, atol=12)
    (tmp_path / "aloha.toml").write_text('colours = "bgr"')
    np.testing.assert_allclose(
        open_dataset(tmp_path).episodes[0].videos[HIGH].read([0])[0, -1, 5], RED[::-1], atol=12
    )


def test_what_the_files_leave_unsaid_can_be_stated_beside_them(tmp_path):
    write_recording(tmp_path / "episode_0.hdf5", qpos=np.eye(9, 2), action=np.eye(9, 4))
    assert warned(open_dataset(tmp_path), "2 columns and not ALOHA's 14")
    (tmp_path / "aloha.toml").write_text('\ufeffFPS = 30\r\ntask = "tie it"\r\nnames = ["a", "b"]\r\n')
    dataset = open_dataset(tmp_path)
    assert (dataset.schema.fps, dataset.episodes[0].task) == (30, "tie it") and not warned(dataset, "fps")
    assert dataset.schema.action_names == ("a", "b", "base_linear", "base_angular")
    (tmp_path / "aloha.toml").write_text('colors = "bgr"')
    with pytest.raises(BadInput, match=r"aloha\.toml.*Did you mean 'colours'"):
        open_dataset(tmp_path)


def test_a_mobile_base_is_kept_apart_from_the_arms_and_reported_if_driven(tmp_path):
    for number, speed in enumerate((0, 0.25)):
        write_recording(tmp_path / f"episode_{number}.hdf5", base_action=np.full((9, 2), speed))
    dataset = open_dataset(tmp_path)
    assert dataset.extras == ("observation.velocity", "base_action")
    assert dataset.episodes[1].action.shape == (9, 14) and warned(dataset, "base is driven", "(episode 1)")
    np.testing.assert_array_equal(dataset.episodes[1].extras["base_action"], np.full((9, 2), 0.25))


def test_simulated_and_mirrored_episodes_are_labelled(root):
    write_recording(root / "mirror_episode_1.hdf5")
    with h5py.File(root / "episode_0.hdf5", "a") as file:
        file.attrs.update(sim=True, fps=25)
    dataset = open_dataset(root)
    labels = [(e.name, e.group, e.provenance.get("simulated")) for e in dataset.episodes]
    assert labels == [("0", None, True), ("1", "1", None), ("mirror_1", "1", None)]
    assert dataset.schema.fps == 25


def test_plain_faults_are_read_through(root):
    ramp = np.arange(140.0).reshape(10, 14)
    write_recording(root / "episode_2.hdf5", qpos=np.where(ramp == 30, np.nan, ramp))
    write_recording(root / "episode_3.hdf5", cameras=())
    with h5py.File(root / "episode_0.hdf5", "a") as file, h5py.File(root / "features.hdf5", "w") as other:
        file["observations/images/cam_high_depth"] = other["embedding"] = np.zeros((9, 8, 8), np.uint16)
    dataset = open_dataset(root)
    assert dataset.lengths == (9,) * 4 and list(dataset.schema.cameras) == [HIGH]
    np.testing.assert_allclose(dataset.episodes[2].state, ramp[:9])
    assert warned(dataset, "left_elbow", "frame 2 of episode 2") and warned(
        dataset, "last state", "episode 2"
    )
    assert warned(dataset, "Video is missing", "episode 3") and warned(dataset, "cam_high_depth")
    assert warned(dataset, "features.hdf5", "It holds embedding")


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:30000]), "truncated"),
        (lambda path: path.write_text("version https://git-lfs.github.com/spec/v1"), "git lfs pull"),
        (lambda path: write_recording(path, action=np.zeros((4, 14))), "9 rows of qpos and 4 of action"),
        (lambda path: write_recording(path, qpos=np.zeros((9, 7))), "7 values"),
        (lambda path: write_recording(path, action=np.zeros(9)), r"shape \[9\]"),
    ],
)
def test_other_faults_name_the_file_the_cause_and_the_episode(root, spoil, cause):
    spoil(root / "episode_1.hdf5")
    with pytest.raises(BadInput, match=rf"episode_1\.hdf5.*{cause}.*episode 1"):
        open_dataset(root)


def test_a_jpeg_that_is_cut_short_is_not_passed_off_as_a_frame(tmp_path):
    write_recording(tmp_path / "episode_4.hdf5", pictures="padded")
    with h5py.File(tmp_path / "episode_4.hdf5", "a") as file:
        file["observations/images/cam_high"][5, int(file["compress_len"][0, 5]) - 60 :] = 0
    with pytest.raises(BadInput, match=r"episode_4\.hdf5: frame 5 .*truncated.*episode 4"):
        open_dataset(tmp_path).episodes[0].videos[HIGH].read()


@pytest.mark.parametrize("how", ["link", "group", "soft", "virtual", "raw"])
def test_a_file_cannot_draw_its_values_from_outside_the_folder(root, how):
    outside = root.parent / "private.hdf5"
    write_recording(outside)
    with h5py.File(root / "episode_1.hdf5", "a") as file:
        del file["observations" if how == "group" else "action"]
        if how == "link":
            file["action"] = h5py.ExternalLink(outside, "action")
        elif how == "group":
            file["observations"] = h5py.ExternalLink(outside, "observations")
        elif how == "soft":
            file["door"], file["action"] = h5py.ExternalLink(outside, "/"), h5py.SoftLink("/door/action")
        elif how == "virtual":
            layout = h5py.VirtualLayout((9, 14), "f4")
            layout[:] = h5py.VirtualSource(outside, "action", (9, 14))
            file.create_virtual_dataset("action", layout)
        else:
            file.create_dataset("action", (9, 14), "u1", external=[(outside, 0, 126)])
    with pytest.raises(BadInput, match=r"episode_1\.hdf5.*outside the dataset's folder"):
        open_dataset(root)


def test_a_link_within_a_file_is_followed_and_a_loop_is_not(root):
    for number, target in enumerate(("/observations/qpos", "/action")):
        with h5py.File(root / f"episode_{number}.hdf5", "a") as file:
            del file["action"]
            file["action"] = h5py.SoftLink(target)
    (episode,) = open_dataset(root).episodes
    np.testing.assert_array_equal(episode.action, episode.state)


def test_it_can_be_inspected_and_exported(root, tmp_path, command):
    facts = json.loads(command("inspect", root, "--json").out)
    assert [facts[key] for key in ("version", "episodes", "frames", "cameras")] == ["aloha", 2, 18, [HIGH]]
    assert json.loads(command("inspect", root / "episode_0.hdf5", "--json").out)["frames"] == 9
    assert f"Did you mean {root}?" in command("inspect", tmp_path).err
    dataset = open_dataset(root)
    write_lerobot(tmp_path / "out", writable(dataset.schema)[0], dataset.episodes)
    assert codes(open_dataset(tmp_path / "out").episodes[1].videos[HIGH].read()) == list(range(1000, 1009))


SHAPES = st.lists(st.sampled_from([0, 1, 3, 9, 10, 14]), max_size=4).map(tuple)
PATHS = [
    "action",
    "base_action",
    *(f"observations/{name}" for name in ("qpos", "qvel", "images", "images/cam_high")),
]


@settings(max_examples=60)
@given(path=st.sampled_from(PATHS), shape=SHAPES, dtype=st.sampled_from(["u1", ">f8", "i2", "S3", "?", "c8"]))
@example(path="action", shape=(9, 14), dtype=">f8")
@example(path="observations/qvel", shape=(9, 14), dtype="i2")
def test_any_array_anywhere_gives_consistent_episodes_or_a_message(tmp_path_factory, path, shape, dtype):
    folder = tmp_path_factory.mktemp("any")
    write_recording(folder / "episode_0.hdf5")
    with h5py.File(folder / "episode_0.hdf5", "a") as file:
        file.pop(path, None)
        file[path] = np.ones(shape, dtype)
    try:
        dataset = open_dataset(folder)
    except BadInput as error:
        assert str(folder) in str(error)
        assert not (path in ("action", "observations/qvel") and shape == (9, 14) and dtype in (">f8", "i2"))
        return
    episode = dataset.episodes[0]
    parts = [
        episode.state,
        episode.action,
        *episode.extras.values(),
        *(v.read() for v in episode.videos.values()),
    ]
    assert {len(part) for part in parts} == set(dataset.lengths)
    assert episode.action.shape[1] == len(dataset.schema.action_names)
