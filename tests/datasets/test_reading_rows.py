"""Rows wherever a writer has put them, the features beside them, and files that are damaged."""

import json
import shutil

import av
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from foldline.datasets import open_dataset, write_video
from foldline.errors import BadInput
from foldline.real2sim.reference import subset
from tests.datasets.edits import DATA, VIDEO, codes, edit_info, edit_table, make_image_dataset, make_v3_rows
from tests.factories import CAMERA, barcodes, make_dataset, make_v2_dataset


@pytest.fixture(scope="module")
def pristine(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pristine") / "v2"
    return folder, make_v2_dataset(folder)


@settings(max_examples=40)
@given(
    lengths=st.lists(st.integers(1, 7), min_size=1, max_size=5),
    group=st.integers(1, 40),
    seed=st.none() | st.integers(0, 9),
    survey=st.booleans(),
)
def test_any_order_of_rows_and_size_of_row_group(tmp_path_factory, lengths, group, seed, survey):
    root = tmp_path_factory.mktemp("rows")
    make_v3_rows(root, lengths, group, None if seed is None else np.random.default_rng(seed))
    dataset = open_dataset(root, survey=survey)
    assert dataset.lengths == tuple(lengths)
    for number in reversed(range(len(lengths))):
        episode = dataset.episodes[number]
        assert episode.state.tolist() == [[number, frame] for frame in range(lengths[number])]
        assert episode.extras["next.reward"].tolist() == list(range(lengths[number]))


@pytest.mark.parametrize("group", [4, 10**6])
def test_the_rows_that_are_read_grow_in_proportion_to_the_episodes(tmp_path, monkeypatch, group):
    make_v3_rows(tmp_path, [4] * 510, group)
    read, counts = pq.ParquetFile.read_row_group, []

    def counted(*arguments, **options):
        counts.append((table := read(*arguments, **options)).num_rows)
        return table

    monkeypatch.setattr(pq.ParquetFile, "read_row_group", counted)
    part = subset(open_dataset(tmp_path), [str(number) for number in range(5, 510)])
    assert sum(counts) <= 3 * 2040 + 510  # To find, to check and to load them; and the list of episodes
    assert not isinstance(part.episodes, list) and part.episodes[-1].state[0, 0] == 509


def test_every_feature_is_there_as_it_was_declared_and_stored(pristine, tmp_path):
    root = shutil.copytree(pristine[0], tmp_path / "d")
    extras = {
        "next.done": np.arange(6) == 5,
        "observation.pose": np.arange(24, dtype=np.int16).reshape(6, 2, 2),
    }
    declared = {
        key: {"dtype": str(v.dtype), "shape": v.shape[1:] or [1], "fps": 10} for key, v in extras.items()
    }
    edit_info(root, lambda info: info["features"].update(declared))
    poses = pa.array(extras["observation.pose"].tolist(), pa.list_(pa.list_(pa.int16())))
    edit_table(root / DATA, row_group_size=4, **extras | {"observation.pose": poses})
    dataset = open_dataset(root)
    stated = json.loads((root / "meta/info.json").read_text())["features"]
    assert list(dataset.features.items()) == list(stated.items())
    assert dataset.extras == () and not dataset.episodes[0].extras
    for key, values in extras.items():
        np.testing.assert_array_equal(dataset.episodes[1].extras[key], values, strict=True)


def test_embedded_images_are_believed_over_their_declared_size(tmp_path):
    make_image_dataset(tmp_path / "d")
    edit_info(tmp_path / "d", lambda info: info["features"][CAMERA].update(shape=[3, 480, 640]))
    dataset = open_dataset(tmp_path / "d")
    assert dataset.schema.cameras[CAMERA].width == 64 and "declared as 640x480" in dataset.warnings[0]
    assert codes(dataset.episodes[2].videos[CAMERA].read([6, 1])) == [2006, 2001]


def test_a_shared_video_cut_after_its_index_loses_only_the_episodes_past_the_cut(tmp_path):
    make_dataset(root := tmp_path / "v3", lengths=(9, 6, 7))
    write_video(tmp_path / "whole.mp4", barcodes(range(22)), 10)
    path = root / f"videos/{CAMERA}/chunk-000/file-000.mp4"
    with (
        av.open(str(tmp_path / "whole.mp4")) as old,
        av.open(str(path), "w", options={"movflags": "faststart"}) as new,
    ):
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in filter(lambda packet: packet.size, old.demux()):
            packet.stream = stream
            new.mux(packet)
    path.write_bytes(path.read_bytes()[:-100])
    places = {f"videos/{CAMERA}/file_index": [0] * 3, f"videos/{CAMERA}/from_timestamp": [0, 0.9, 1.5]}
    edit_table(root / "meta/episodes/chunk-000/file-000.parquet", **places)
    dataset = open_dataset(root)
    assert codes(dataset.episodes[1].videos[CAMERA].read()) == list(range(9, 15))
    assert not dataset.episodes[2].videos
    assert all(part in dataset.warnings[0] for part in ("truncated", "(episode 2)", "file-000.mp4"))


def test_a_video_that_is_cut_after_opening_names_its_episode(pristine, tmp_path):
    root = shutil.copytree(pristine[0], tmp_path / "d")
    video = open_dataset(root).episodes[1].videos[CAMERA]
    (root / VIDEO).write_bytes((root / VIDEO).read_bytes()[:900])
    for read in (video.read, lambda: list(video.frames())):
        with pytest.raises(BadInput, match=r"episode_000001\.mp4.*truncated.* It holds episode 1\.$"):
            read()


@settings(max_examples=80)
@given(
    name=st.sampled_from([DATA, VIDEO]),
    at=st.floats(0, 0.999),
    junk=st.none() | st.binary(min_size=1, max_size=4),
)
@example(name=DATA, at=0, junk=b"PAR1")
def test_any_cut_or_damage_gives_an_episode_or_names_the_file_and_the_episode(pristine, name, at, junk):
    root = shutil.copytree(pristine[0], pristine[0].with_name("damaged"), dirs_exist_ok=True)
    whole = (root / name).read_bytes()
    cut = int(at * len(whole))
    (root / name).write_bytes(whole[:cut] + (junk + whole[cut + len(junk) :] if junk else b""))
    try:
        dataset = open_dataset(root)
        episode = next((episode for episode in dataset.episodes if episode.name == "1"), None)
        told = " ".join(dataset.warnings)
        if episode and episode.videos:
            assert len(episode.videos[CAMERA].read()) == len(episode) and np.isfinite(episode.state).all()
            assert junk or codes(episode.videos[CAMERA].read()) == list(range(1000, 1006))
            return
    except BadInput as error:
        told = str(error)
    assert (root / name).read_bytes() != whole
    assert "episode 1" in told and ("episode_000001" in told or "no rows" in told)
