from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from foldline.datasets import VideoArray, open_dataset, write_lerobot
from foldline.datasets.identity import Signatures, recording_checksum, signature
from tests.factories import CAMERA, barcodes, make_episode, make_schema

BARE = make_schema(joints="abcdef", cameras={})


@given(st.integers(0, 99), st.integers(0, 100), st.integers(200, 300), st.integers(1, 2))
def test_a_trimmed_or_thinned_copy_is_known_and_no_other_episode_is(number, start, stop, stride):
    episodes = [make_episode(n, length=300, schema=BARE) for n in (number, number + 1)]
    copy = replace(episodes[0], name="other", state=episodes[0].state[start:stop:stride])
    trimmed = replace(copy, state=episodes[0].state[start:stop])
    assert Signatures(map(signature, episodes)).matches(trimmed) == [0]
    assert Signatures([signature(copy)]).matches(episodes[0]) == [0]
    assert episodes[1] not in Signatures([signature(copy)])


def test_scripted_episodes_with_one_timing_are_told_apart():
    path = np.interp(np.arange(80), [0, 10, 15, 25, 30, 50, 55, 79], [0, 1, 1, 0, 0, 1, 1, 0])
    states = [np.outer(path, np.random.default_rng(n).uniform(0.2, 1, 6)).astype(np.float32) for n in (0, 1)]
    first, second = (make_episode(length=80, schema=BARE, state=state) for state in states)
    assert second not in Signatures([signature(first)])


def test_real_episodes_that_rest_in_one_pose_are_told_apart(shared):
    episodes = list(open_dataset(shared("data/so101_cloth_fold"), videos=False).episodes)
    known = Signatures(map(signature, episodes))
    for number, episode in enumerate(episodes):
        copies = (
            episode,
            replace(episode, state=episode.state[40:-40]),
            *(replace(episode, state=episode.state[1::stride]) for stride in range(2, 7)),
            replace(episode, state=episode.state + np.eye(12, dtype=np.float32)[5] * 5),
            replace(episode, state=(2048 - episode.state[20:]) * np.float32(np.pi / 2048)),
        )
        assert [known.matches(copy) for copy in copies] == [[number]] * 9


@pytest.mark.parametrize(
    "edit",
    [
        {"time": np.arange(9) / 5},
        {"task": "hang the towel"},
        {"videos": {CAMERA: VideoArray(barcodes(range(1, 10)))}},
        {"videos": {}},
        {"extras": {"observation.effort": np.ones(9)}},
    ],
)
def test_any_edit_changes_a_recordings_checksum(edit):
    assert recording_checksum([make_episode(**edit)]) != recording_checksum([make_episode()])


def test_a_video_files_checksum_is_of_each_episodes_own_pictures(tmp_path):
    episodes = [make_episode(number) for number in range(3)]
    write_lerobot(tmp_path / "first", make_schema(), episodes)
    write_lerobot(
        tmp_path / "moved", make_schema(), open_dataset(tmp_path / "first").episodes, version="v2.1"
    )
    write_lerobot(
        tmp_path / "edited", make_schema(), [*episodes[:2], replace(episodes[2], videos=episodes[0].videos)]
    )
    first, moved, edited = (open_dataset(tmp_path / name).episodes for name in ("first", "moved", "edited"))
    assert recording_checksum(first) == recording_checksum(moved) != recording_checksum(edited)
