import codecs
import shutil

import cv2
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from foldline.datasets import CameraFormat, open_dataset, write_video
from foldline.errors import BadInput
from tests.datasets.edits import DATA, VIDEO, codes, edit_info, edit_table
from tests.factories import CAMERA, barcodes, make_dataset, make_v2_dataset


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pristine") / "v2"
    return folder, make_v2_dataset(folder)


@pytest.fixture
def root(tmp_path, pristine):
    return shutil.copytree(pristine[0], tmp_path / "my données [1] {x}")


def only_warning(dataset):
    assert len(dataset.warnings) == 1, dataset.warnings
    return dataset.warnings[0]


def test_a_sound_v2_dataset_saved_by_windows_opens_without_warnings(root, pristine):
    for path in (root / "meta").iterdir():
        path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
    dataset = open_dataset(root)
    assert (dataset.version, dataset.lengths, dataset.warnings) == ("v2.1", (9, 6, 7), ())
    assert dataset.schema.cameras == {CAMERA: CameraFormat(height=32, width=64, codec="h264")}
    for got, expected in zip(dataset.episodes, pristine[1], strict=True):
        assert (got.name, got.task) == (expected.name, expected.task)
        np.testing.assert_array_equal(got.state, expected.state)
        np.testing.assert_array_equal(got.action, expected.action)
        assert codes(got.videos[CAMERA].frames()) == codes(expected.videos[CAMERA].frames())
    assert [episode.name for episode in dataset.episodes[-2:]] == ["1", "2"]


def test_v3_episodes_that_share_a_video_file_get_their_own_frames(tmp_path):
    root = tmp_path / "v3"
    make_dataset(root, lengths=(9, 6, 7))
    write_video(root / f"videos/{CAMERA}/chunk-000/file-000.mp4", barcodes(range(22)), 10)
    places = {f"videos/{CAMERA}/file_index": [0] * 3, f"videos/{CAMERA}/from_timestamp": [0, 0.9, 1.49999]}
    edit_table(root / "meta/episodes/chunk-000/file-000.parquet", **places)
    assert codes(open_dataset(root).episodes[2].videos[CAMERA].read()) == list(range(15, 22))


def test_embedded_images_are_read_as_rgb_across_row_groups(tmp_path):
    root = tmp_path / "v3"
    make_dataset(root, lengths=(9, 6, 7))
    shutil.rmtree(root / "videos")
    edit_info(root, lambda info: info["features"][CAMERA].update(dtype="image"))
    pictures = [cv2.imencode(".png", picture[..., ::-1])[1].tobytes() for picture in barcodes(range(22))]
    cells = [{"bytes": picture, "path": "frame.png"} for picture in pictures]
    edit_table(root / "data/chunk-000/file-000.parquet", row_group_size=4, **{CAMERA: cells})
    video = open_dataset(root).episodes[1].videos[CAMERA]
    np.testing.assert_array_equal(video.read([5, 0, -2]), barcodes([14, 9, 13]))
    assert codes(video.frames()) == list(range(9, 15))


@pytest.mark.parametrize("names", [[["a", "b", "c"]], {"motors": ["a", "b", "c"]}, {"c": 2, "a": 0, "b": 1}])
def test_names_are_read_in_each_spelling(root, names):
    edit_info(root, lambda info: info["features"]["action"].update(names=names))
    assert open_dataset(root).schema.action_names == ("a", "b", "c")


@pytest.mark.parametrize("names", [None, ["a", "b"], ["a", "a", "b"]])
def test_unusable_names_are_replaced(root, names):
    edit_info(root, lambda info: info["features"]["action"].update(names=names))
    dataset = open_dataset(root)
    assert dataset.schema.action_names == ("motor_0", "motor_1", "motor_2")
    assert "action does not give" in only_warning(dataset)


def test_time_is_as_recorded_and_a_wrong_rate_is_reported(root):
    for number, length in enumerate((9, 6, 7)):
        edit_table(root / f"data/chunk-000/episode_{number:06d}.parquet", timestamp=5 + np.arange(length) / 8)
    dataset = open_dataset(root)
    np.testing.assert_allclose(dataset.episodes[1].time, np.arange(6) / 8)
    assert "declares 10 fps, but its timestamps run at 8 fps" in only_warning(dataset)
    assert codes(dataset.episodes[1].videos[CAMERA].frames()) == list(range(1000, 1006))


@pytest.mark.parametrize(
    "stamps",
    [None, [0.0] * 6, [0, 0.1, 0.3, 0.2, 0.4, 0.5], [0, None, 0.2, 0.3, 0.4, 0.5], range(0, 600, 100)],
)
def test_unusable_timestamps_are_repaired(root, stamps):
    edit_table(root / DATA, timestamp=stamps)
    dataset = open_dataset(root)
    np.testing.assert_allclose(dataset.episodes[1].time, np.arange(6) / 10)
    assert "imestamps" in only_warning(dataset) and "(episode 1)" in only_warning(dataset)


def test_a_nan_is_named_and_interpolated(root):
    ramp = np.arange(18.0).reshape(6, 3)
    edit_table(root / DATA, action=np.where(ramp == 7, np.nan, ramp).tolist())
    dataset = open_dataset(root)
    np.testing.assert_allclose(dataset.episodes[1].action, ramp)
    assert "action column 'elbow' is NaN" in only_warning(dataset)
    assert "frame 2 of episode 1" in only_warning(dataset)


@pytest.mark.parametrize(
    ("action", "message"),
    [
        ([[0, np.nan, 0]] * 6, "'elbow' is NaN or infinite throughout episode 1"),
        ([[0.0] * 3] * 5 + [[0.0] * 2], "hold 2 or 3 values"),
        ([[0.0] * 4] * 6, "4 values in episode 1"),
        (["up"] * 6, "not numbers"),
        (None, "no 'action' column"),
    ],
)
def test_unusable_actions_are_refused(root, action, message):
    edit_table(root / DATA, action=action)
    with pytest.raises(BadInput, match=rf"episode_000001\.parquet.*{message}"):
        open_dataset(root)


def test_a_truncated_data_file_is_refused_and_a_missing_one_left_out(root):
    (root / DATA).write_bytes((root / DATA).read_bytes()[:500])
    with pytest.raises(BadInput, match=r"episode_000001\.parquet.*truncated.*episode 1"):
        open_dataset(root)
    (root / DATA).unlink()
    dataset = open_dataset(root)
    assert [episode.name for episode in dataset.episodes] == ["0", "2"]
    assert DATA in dataset.warnings[0] and "declares 3 episodes, but there are 2" in dataset.warnings[1]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.unlink(), "missing"),
        (lambda path: path.write_bytes(path.read_bytes()[:700]), "truncated"),
        (lambda path: write_video(path, barcodes(range(5)), 10), "too short"),
        (lambda path: write_video(path, barcodes(range(6), height=48), 10), "another size"),
    ],
)
def test_a_bad_video_is_left_out_of_its_episode_only(root, spoil, cause):
    spoil(root / VIDEO)
    dataset = open_dataset(root)
    assert [CAMERA in episode.videos for episode in dataset.episodes] == [True, False, True]
    assert all(part in only_warning(dataset) for part in (cause, "episode 1", "episode_000001.mp4"))
    blind = open_dataset(root, videos=False)
    assert not blind.warnings and not blind.episodes[0].videos and CAMERA in blind.schema.cameras


def test_the_video_is_believed_over_its_declaration(root):
    edit_info(root, lambda info: info["features"][CAMERA].update(shape=[3, 480, 640]))
    dataset = open_dataset(root)
    assert dataset.schema.cameras[CAMERA] == CameraFormat(height=32, width=64, codec="h264")
    assert "declared as 640x480" in only_warning(dataset)


@pytest.mark.parametrize("key", ["data_path", "video_path"])
@pytest.mark.parametrize("template", ["../other/x", "data/../../x", "/x/y", "..\\x", "C:\\x"])
def test_a_path_in_the_metadata_cannot_leave_the_folder(root, key, template):
    edit_info(root, lambda info: info.update({key: template}))
    with pytest.raises(BadInput, match=r"info\.json.*outside"):
        open_dataset(root)


def test_a_camera_name_cannot_leave_the_folder(root):
    edit_info(root, lambda info: info["features"].update({"../../../x": info["features"][CAMERA]}))
    with pytest.raises(BadInput, match="outside"):
        open_dataset(root)


def test_a_layout_of_the_datasets_own_is_followed(root):
    (root / "data/chunk-000").rename(root / "rows")
    edit_info(root, lambda info: info.update(data_path="rows\\episode_{episode_index:06d}.parquet"))
    dataset = open_dataset(root)
    assert (dataset.lengths, dataset.warnings) == ((9, 6, 7), ())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda info: info.update(codebase_version="v1.6"), "'v1.6', and Foldline reads v2.0"),
        (lambda info: info.update(fps=0), "'fps' is not valid"),
        (lambda info: info.pop("features"), "'features' is missing"),
    ],
)
def test_unusable_metadata_is_refused(root, change, message):
    edit_info(root, change)
    with pytest.raises(BadInput, match=rf"info\.json.*{message}"):
        open_dataset(root)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 99) | st.floats(-1, 1e6) | st.text("{}a0:/.d", max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab", max_size=2), inner, max_size=2),
    max_leaves=4,
)
KEYS = [(key,) for key in ("fps", "features", "chunks_size", "data_path", "video_path", "total_frames")]
KEYS += [("features", f, key) for f in ("action", CAMERA) for key in ("dtype", "shape", "names", "info")]


@settings(max_examples=150)
@given(keys=st.sampled_from(KEYS), value=JSON)
@example(keys=("total_frames",), value=7)
def test_any_value_in_the_metadata_gives_the_true_rows_or_a_message(pristine, keys, value):
    def change(info):
        for key in keys[:-1]:
            info = info[key]
        info[keys[-1]] = value

    folder, episodes = pristine
    root = shutil.copytree(folder, folder.with_name("edited"), dirs_exist_ok=True)
    edit_info(root, change)
    try:
        dataset = open_dataset(root)
    except BadInput as error:
        assert "info.json" in str(error)
        assert not (keys == ("total_frames",) and type(value) is int and value >= 0)  # The rows are counted.
    else:
        np.testing.assert_array_equal(dataset.episodes[0].action, episodes[0].action)
        assert len(set(dataset.schema.action_names)) == 3


def test_episodes_that_a_cut_short_list_leaves_out_are_found_by_their_files(tmp_path):
    make_v2_dataset(root := tmp_path / "v2")
    listing = root / "meta/episodes.jsonl"
    listing.write_text(listing.read_text().splitlines()[0] + "\n")
    dataset = open_dataset(root)
    assert dataset.lengths == (9, 6, 7) and len(dataset.warnings) == 1
    assert "episodes.jsonl does not list every episode" in dataset.warnings[0]
