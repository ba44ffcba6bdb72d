"""An episode's task is its author's own instruction, wherever the format keeps it."""

import json

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foldline.datasets import open_dataset, task_counts
from tests.aloha_files import write_recording
from tests.datasets.edits import DATA, edit_table, make_v3_rows
from tests.datasets.test_inspect import run

ANNOTATION = "annotation.human.action.task_description"
TABLE = ("fold the towel", "wipe the table", "valid")


def write_lines(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def list_tasks(root, listed, table=TABLE):
    write_lines(root / "meta/tasks.jsonl", ({"task_index": n, "task": t} for n, t in enumerate(table)))
    rows = ({"episode_index": n, "length": length} | listed for n, length in enumerate((9, 6, 7)))
    write_lines(root / "meta/episodes.jsonl", rows)


@pytest.mark.parametrize(
    ("listed", "columns", "expected"),
    [
        ({"tasks": [TABLE[0]]}, {"task_index": [1] * 6}, TABLE[1]),
        ({"tasks": ["plié"]}, {"task_index": None}, "plié"),
        ({"tasks": [1]}, {"task_index": None}, TABLE[1]),
        ({"task": "plié"}, {"task_index": [7] * 6}, "plié"),
        ({"tasks": [TABLE[2], TABLE[1]]}, {"task_index": [2] * 6, ANNOTATION: [1] * 6}, TABLE[1]),
        ({"tasks": [TABLE[0]]}, {ANNOTATION: [1] * 6}, TABLE[0]),  # A merge has left the annotation stale.
        ({}, {"task_index": None, "annotation.human.validity": [2] * 6}, ""),
        ({"tasks": [" "]}, {"task_index": None, "language_instruction": ["", *["plié"] * 5]}, "plié"),
        ({}, {"task_index": None, "task_name": ["t1"] * 6, "observation.prompt": [["plié"]] * 6}, "plié"),
        ({}, {"task_index": None, ANNOTATION: [b"fold"] * 6}, "fold"),
        ({}, {"task_index": None, "operator": ["Ann"] * 6, "language": [1.0] * 6}, ""),
    ],
)
@pytest.mark.parametrize("survey", [True, False])
def test_each_place_that_lerobot_keeps_an_instruction_is_read(root, listed, columns, expected, survey):
    list_tasks(root, listed)
    edit_table(root / DATA, **columns)
    assert open_dataset(root, survey=survey, videos=False).episodes[1].task == expected


@settings(max_examples=20)
@given(indices=st.lists(st.integers(0, 2), min_size=7, max_size=7), group=st.integers(1, 8))
def test_an_episode_whose_task_changes_has_that_of_most_rows(tmp_path_factory, indices, group):
    make_v3_rows(root := tmp_path_factory.mktemp("tasks"), (2, 7), group)
    edit_table(root / "data/chunk-000/file-000.parquet", row_group_size=group, task_index=[2, 2, *indices])
    pq.write_table(pa.table({"__index_level_0__": TABLE}), root / "meta/tasks.parquet")
    dataset = open_dataset(root)
    assert dataset.tasks == (TABLE[2], TABLE[max(indices, key=indices.count)])
    assert any("midway" in warning for warning in dataset.warnings) == (len(set(indices)) > 1)


def test_inspect_lists_each_task_with_its_episodes(root):
    list_tasks(root, {})
    edit_table(root / DATA, task_index=[1] * 6)
    expected = [{"task": TABLE[0], "episodes": 2}, {"task": TABLE[1], "episodes": 1}]
    assert json.loads(run(root, "--json"))["tasks"] == expected
    assert "fold the towel  (2 episodes)\ntask        wipe the table  (1 episode)" in run(root)


@pytest.mark.parametrize(
    "store",
    [
        lambda file: file.attrs.update(task_name="t1", language_instruction="plié"),
        lambda file: file.attrs.update(instructions=["plié", "tendu"]),
        lambda file: file["observations"].attrs.update(prompt=np.bytes_("plié".encode())),
        lambda file: file.update(instruction="plié"),
        lambda file: file.update(language_raw=["plié"]),
        lambda file: file.update({"observations/task": np.array([b"", *["plié".encode()] * 8])}),
    ],
)
def test_each_place_that_hdf5_keeps_an_instruction_is_read(tmp_path, store):
    for number in range(2):
        write_recording(tmp_path / f"episode_{number}.hdf5", cameras=())
    with h5py.File(tmp_path / "episode_0.hdf5", "a") as file:
        store(file)
    assert [episode.task for episode in open_dataset(tmp_path).episodes] == ["plié", ""]


def test_instruction_files_give_the_wording_that_most_episodes_share(tmp_path):
    (tmp_path / "instructions").mkdir()
    for number, seen in enumerate((["crease it", "fold it"], ["fold it", "halve it"], ["wipe it"], None)):
        write_recording(tmp_path / f"data/episode{number}.hdf5", cameras=())
        if seen:
            write_lines(tmp_path / f"instructions/episode{number}.json", [{"unseen": ["x"], "seen": seen}])
    write_lines(tmp_path / "data/instructions.json", [{"instructions": ["tidy up"]}])
    assert task_counts(open_dataset(tmp_path / "data")) == {"fold it": 2, "wipe it": 1, "tidy up": 1}
