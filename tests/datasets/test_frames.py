"""Each row shows its own frame, whichever rows were removed and whatever the video's rate."""

import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.datasets import load_episode, open_dataset, save_episode, write_lerobot, write_video
from foldline.datasets.lerobot.frames import RowTimes, Span, match_frames
from tests.datasets.edits import DATA, VIDEO, codes, edit_table
from tests.factories import CAMERA, barcodes, make_dataset, make_v2_dataset

SHARED_VIDEO = f"videos/{CAMERA}/chunk-000/file-000.mp4"
KEPT = {
    "trimmed at a key frame": [4, 5, 6, 7, 8, 9, 10, 11],
    "trimmed between key frames": [3, 4, 5, 6, 7],
    "cut in the middle": [0, 1, 2, 8, 9, 10],
    "thinned": [1, 3, 5, 7, 9, 11],
}


def keep_rows(path, rows, *, renumber):
    table = pq.read_table(path).take(rows)
    pq.write_table(table, path)
    if renumber:
        edit_table(path, frame_index=range(len(rows)))


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """90 frames at 30 fps."""
    return write_video(tmp_path_factory.mktemp("clip") / "a.mp4", barcodes(range(90)), 30).path


@settings(max_examples=60)
@given(kept=st.sets(st.integers(0, 29), min_size=1), episode=st.integers(0, 2), renumbered=st.booleans())
def test_any_choice_of_rows_finds_the_frames_at_their_timestamps(clip, kept, episode, renumbered):
    rows = np.array(sorted(kept))
    times = RowTimes(stamps=np.float32(rows / 30).astype(float), indices=None if renumbered else rows)
    following = episode + 1 if episode < 2 else np.inf
    for ends in (episode + 1, episode + len(rows) / 30):  # As it was, and as worked out from the new length
        match = match_frames(clip, Span(begins=episode, ends=ends, next_begins=following), times)
        assert match.numbers.tolist() == (30 * episode + rows).tolist()


@pytest.mark.parametrize("rate", [10, 15, 20, 25, 50, 60])
@pytest.mark.parametrize("first", [0, 7])
def test_rows_at_another_rate_than_the_video_get_the_nearest_frame(clip, rate, first):
    rows = np.arange(first, 3 * rate - 1)
    match = match_frames(clip, Span(), RowTimes(stamps=rows / rate, indices=rows if first else None))
    assert np.abs(match.numbers - 30 * rows / rate).max() <= 0.5 + 1e-9


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
@pytest.mark.parametrize("kept", KEPT.values(), ids=KEPT)
def test_an_export_of_edited_rows_has_their_own_pictures(tmp_path, version, kept):
    source = tmp_path / "source"
    if version == "v2.1":
        make_v2_dataset(source, lengths=(12, 12))
        keep_rows(source / DATA, kept, renumber=True)
    else:
        make_dataset(source, lengths=(12, 12))
        keep_rows(source / "data/chunk-000/file-000.parquet", [*range(12), *np.add(kept, 12)], renumber=False)
    dataset, expected = open_dataset(source), [1000 + row for row in kept]
    assert codes(dataset.episodes[1].videos[CAMERA].read([-1, 0])) == [expected[-1], expected[0]]
    assert any(f"{CAMERA} has more frames than rows" in warning for warning in dataset.warnings)
    assert codes(open_dataset(source.as_uri()).episodes[1].videos[CAMERA].frames()) == expected
    write_lerobot(tmp_path / "out", dataset.schema, dataset.episodes[::-1], version=version)
    exported = open_dataset(tmp_path / "out")
    assert [codes(e.videos[CAMERA].frames()) for e in exported.episodes] == [expected, list(range(12))]
    save_episode(tmp_path / "stored", dataset.episodes[1], 10)
    assert codes(load_episode(tmp_path / "stored").videos[CAMERA].frames()) == expected


def test_trimmed_rows_that_are_as_many_as_a_slower_videos_frames_go_by_time(clip):
    rows = np.arange(45, 135)
    match = match_frames(clip, Span(), RowTimes(stamps=rows / 45))
    assert np.abs(match.numbers - rows / 1.5).max() < 0.5


def test_a_slower_video_repeats_its_frames(root):
    write_video(root / VIDEO, barcodes(range(2)), 10 / 3)
    assert codes(open_dataset(root).episodes[1].videos[CAMERA].frames()) == [0, 0, 1, 1, 1, 1]


def test_rows_and_video_that_were_trimmed_together_stay_together(root):
    edit_table(root / DATA, timestamp=np.arange(2, 8) / 10, frame_index=range(2, 8))
    assert codes(open_dataset(root).episodes[1].videos[CAMERA].frames()) == list(range(1000, 1006))


@pytest.mark.parametrize("name", ["so101_cloth_fold", "lerobot_samples/v21_cr5"])
@pytest.mark.parametrize("renumber", [False, True])
@pytest.mark.parametrize("cut", [np.s_[:20], np.s_[-15:], np.s_[30:50], np.s_[-1:]], ids=str)
def test_recordings_stamped_by_the_wall_clock_keep_a_frame_for_each_row(
    shared, tmp_path, name, renumber, cut
):
    source, kept = shared(f"data/{name}"), []
    shutil.copytree(source / "meta", tmp_path / "meta")
    (tmp_path / "videos").symlink_to(source / "videos")
    (tmp_path / "data/chunk-000").mkdir(parents=True)
    for path in sorted(source.glob("data/chunk-000/*.parquet"))[:5]:
        kept.append(np.delete(np.arange(pq.read_metadata(path).num_rows), cut))
        keep_rows(shutil.copyfile(path, tmp_path / path.relative_to(source)), kept[-1], renumber=renumber)
    for episode, rows in zip(open_dataset(tmp_path).episodes, kept, strict=True):
        video = list(episode.videos.values())[-1]
        shown = (
            video.file.start + video.numbers
            if hasattr(video, "numbers")
            else video.start + np.arange(len(video))
        )
        np.testing.assert_array_equal(shown, rows)
