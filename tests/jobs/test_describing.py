"""Describing datasets: users' own descriptors, joined tables, embeddings and the cache."""

import errno
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from foldline.alignment.descriptors.cache import Cache, cache_folder
from foldline.datasets import Dataset, VideoArray, VideoFile, open_dataset, write_lerobot, write_video
from foldline.errors import BadInput
from foldline.jobs.describing import (
    Extras,
    describe_dataset,
    describe_dataset_with,
    describe_source,
    sources,
    without_code,
)
from foldline.jobs.describing import cache as memory
from foldline.jobs.recipes.reader import read_recipe
from foldline.real2sim.joints.guess import own_columns
from foldline.real2sim.reference import subset
from foldline.sim1.rigs import Rig, Setup
from tests.factories import CAMERA, barcodes, make_dataset, make_episode, make_schema

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FOLDLINE_DESCRIPTOR_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("described") / "data"
    make_dataset(folder)
    return str(folder)


@pytest.fixture
def measured(monkeypatch):
    """The names of the episodes that were measured, and not recalled."""
    names, measure = [], sources.measure_episode

    def counting(episode, *rest):
        names.append(episode.name)
        return measure(episode, *rest)

    monkeypatch.setattr(sources, "measure_episode", counting)
    return names


def in_memory(episodes, schema=None):
    lengths = tuple(map(len, episodes))
    return Dataset(version="", schema=schema or make_schema(), episodes=episodes, lengths=lengths)


def on_aloha():
    rig = Rig("aloha", Setup())
    joints = own_columns(rig)
    schema = make_schema(joints=[entry.column for entry in joints], cameras={})
    return in_memory([make_episode(n, length=30, schema=schema) for n in range(2)], schema), rig, joints


def same(first, second):
    return first.columns == second.columns and np.array_equal(first.values, second.values, equal_nan=True)


def written(path, text):
    path.write_text(text)
    return path


def test_a_second_look_decodes_nothing_even_at_a_copy(data, tmp_path, measured, monkeypatch):
    fresh = describe_source(data, extras=Extras(cache=False)).descriptors
    assert not (tmp_path / "cache").exists()
    describe_source(data)
    measured.clear()
    monkeypatch.delattr(VideoFile, "read")
    assert same(describe_source(str(shutil.copytree(data, tmp_path / "copy"))).descriptors, fresh)
    monkeypatch.delattr(memory, "_scan")
    assert same(describe_source(data).descriptors, fresh)
    assert measured == []


def test_only_the_new_episodes_of_an_extended_dataset_are_measured(tmp_path, measured):
    episodes = [make_episode(number) for number in range(5)]
    write_lerobot(tmp_path / "data", make_schema(), episodes[:3])
    describe_source(str(tmp_path / "data"))
    shutil.rmtree(tmp_path / "data")
    write_lerobot(tmp_path / "data", make_schema(), episodes)
    extended = describe_source(str(tmp_path / "data")).descriptors
    assert measured == ["0", "1", "2", "3", "4"]
    assert same(extended, describe_source(str(tmp_path / "data"), extras=Extras(cache=False)).descriptors)


def test_any_change_to_an_episode_or_to_the_code_is_measured_again(tmp_path, measured, monkeypatch):
    video = write_video(tmp_path / "top.mp4", barcodes(range(9)), 10)
    episode = make_episode(videos={CAMERA: video})
    points = np.random.default_rng(0).uniform(size=(9, 5, 3))
    changes = [
        {},
        {"time": 2 * episode.time},
        {"state": episode.state + 1},
        {"action": episode.action + 1},
        {"side": {"object.points": points}},
        {"side": {"object.points": points + 1}},
        {"videos": {"observation.images.side": video}},
        {"videos": {CAMERA: VideoArray(barcodes(range(9)))}},
        {"videos": {CAMERA: VideoArray(barcodes(range(1, 10)))}},
    ]
    for change in 2 * changes:
        describe_dataset(in_memory([replace(episode, **change)]))
    assert len(measured) == len(changes)

    before = video.path.stat()
    write_video(video.path, barcodes(range(9)) // 2, 10)
    os.utime(video.path, ns=(before.st_atime_ns, before.st_mtime_ns))
    describe_dataset(in_memory([episode]))
    monkeypatch.setattr("foldline.jobs.describing.cache.code_digest", lambda: "another release")
    describe_dataset(in_memory([episode]))
    assert len(measured) == len(changes) + 2


def test_the_rig_and_the_joint_map_are_part_of_the_key_and_paths_are_kept(measured):
    dataset, rig, joints = on_aloha()
    cold = describe_dataset_with(dataset, rig, joints)
    warm = describe_dataset_with(dataset, rig, cold.joints).descriptors
    assert len(measured) == 2
    for name in ("time", "tips", "phases"):
        assert np.array_equal(getattr(warm.paths["1"], name), getattr(cold.descriptors.paths["1"], name))
    describe_dataset_with(dataset, rig, [joints[0].model_copy(update={"offset": 0.1}), *joints[1:]])
    moved = Setup(left_base={"x": -0.5, "y": 0, "z": 0, "yaw_deg": 0})
    describe_dataset_with(dataset, Rig("aloha", moved), joints)
    assert len(measured) == 6


@pytest.mark.parametrize(
    "spoil",
    [
        lambda raw: b"",
        lambda raw: raw[: len(raw) // 2],
        lambda raw: raw.replace(b"0.", b"9."),
        bytes.swapcase,
    ],
)
def test_damaged_records_are_measured_again_and_replaced(data, cache, measured, spoil):
    sound = describe_source(data).descriptors
    for path in cache.glob("*/*"):
        path.write_bytes(spoil(path.read_bytes()))
    assert same(describe_source(data).descriptors, sound)
    assert same(describe_source(data).descriptors, sound)
    assert len(measured) == 6


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_full_or_read_only_disk_costs_one_note(data, cache, monkeypatch, code):
    def refuse(path, raw):
        path.touch()
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(Path, "write_bytes", refuse)
    described = describe_source(data)
    assert described.descriptors.column("duration") == pytest.approx([0.8, 0.5, 0.6])
    assert [os.strerror(code) in note for note in described.notes if "cached" in note] == [True]
    assert not list(cache.glob("*/*"))


def test_writers_at_once_never_show_half_a_record(cache):
    def work(number):
        store, found = Cache(cache), []
        for _ in range(30):
            store.put("key", [number] * 5000)
            found.append(store.get("key"))
        return store.close() == [] and all(len(r) == 5000 and len(set(r)) == 1 for r in found)

    with ThreadPoolExecutor(3) as pool:
        assert all(pool.map(work, range(3)))


def test_the_records_unused_for_longest_make_room(cache):
    store = Cache(cache, most_bytes=2 * 4096)
    for key in "abc":
        store.put(key, key)
    for path in cache.glob("*/*"):
        os.utime(path, (0, 0))
    (cache / "ab").mkdir(exist_ok=True)
    mine = written(cache / "ab" / "notes.txt", "not the cache's")
    assert (store.get("a"), store.get("c")) == ("a", "c")
    store.close()
    assert [store.get(key) for key in "abc"] == ["a", None, "c"]
    assert mine.exists()


def test_the_cache_is_beside_the_kernels_and_never_in_the_input(data, monkeypatch):
    monkeypatch.delenv("FOLDLINE_DESCRIPTOR_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", f"{data}/.cache")
    assert cache_folder() == Path(data, ".cache", "foldline", "descriptors")
    describe_source(data)
    assert not Path(data, ".cache").exists()


def test_a_recipe_names_a_file_of_descriptors_beside_it(tmp_path):
    shutil.copy(EXAMPLES / "my_descriptors.py", tmp_path)
    text = 'task = "fold_towel"\nalignment.descriptors = "my_descriptors.py"'
    recipe = read_recipe(written(tmp_path / "recipe.toml", text))
    dataset, rig, joints = on_aloha()
    recipe = recipe.model_copy(update={"reference": recipe.reference.model_copy(update={"joints": joints})})
    table = describe_dataset(dataset, recipe).descriptors
    highest = [rig.tip_positions(episode.state)[..., 2].max() for episode in dataset.episodes]
    assert table.column("highest_tip") == pytest.approx(highest)
    assert table.columns[-1].header == "safety:closest_approach [m]"
    assert (
        "highest_tip" not in describe_dataset(dataset, recipe, None, Extras(descriptors="")).descriptors.names
    )
    safe, (note,) = without_code(recipe)
    assert "highest_tip" not in describe_dataset(dataset, safe).descriptors.names
    assert "--descriptors" in note


def test_an_edited_file_takes_effect_and_its_prints_stay_off_stdout(data, tmp_path, capsys):
    for factor in (1, 2):
        text = f"def describe(e):\n print('hi')\n return {{'n': {factor} * len(e) if len(e) > 6 else None}}"
        table = describe_source(
            data, extras=Extras(descriptors=written(tmp_path / "own.py", text))
        ).descriptors
        assert table.column("n") == pytest.approx([9 * factor, np.nan, 7 * factor], nan_ok=True)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("def describe(e:", "line 1: SyntaxError"),
        ("x = 1", r"must define describe\(episode\)"),
        ("def describe(): pass", r"must define describe\(episode\)"),
        ("def describe(e):\n return {'a': 1 / (len(e) - 6)}", "line 2: ZeroDivisionError.*episode 1"),
        ("def describe(e): return 3", "returned int for episode 0"),
        ("def describe(e): return {'a': e.state[0]}", "'a' of episode 0 .* not one number"),
        ("def describe(e): return {'a': '3'}", "not one number"),
        ("def describe(e): return {'group': 3}", "cannot name"),
        ("def describe(e): return {'timing:duration [s]': 3}", "duration is the name of another"),
        ("def describe(e): return {'a [m]': 3, 'a [cm]': 300}", "a is the name of another"),
    ],
)
def test_a_mistake_in_the_file_is_named(data, tmp_path, text, message):
    with pytest.raises(BadInput, match=f"own.py.*{message}"):
        describe_source(data, extras=Extras(descriptors=written(tmp_path / "own.py", text)))


@pytest.mark.parametrize(
    "text",
    [
        "episode,object:error [cm]\n2,7.5\n0,1.5\n9,3\n",
        "\ufeffEpisode;object:error [cm]\r\nepisode_000002;7,5\r\n000;1,5\r\n9;3\r\n",
        "episode_index,object:error [cm]\n2,7.5\n0,1.5\n9,3\n",
    ],
)
def test_a_table_is_joined_by_episode_and_not_by_row(data, tmp_path, text):
    table = describe_source(data, extras=Extras(table=written(tmp_path / "more.csv", text))).descriptors
    assert table.column("error") == pytest.approx([1.5, np.nan, 7.5], nan_ok=True)
    assert (table.columns[-1].header, "episode_index" in table.names) == ("object:error [cm]", False)
    assert "no row for episode 1" in table.warnings[-2]
    assert "no episode 9" in table.warnings[-1]


def test_a_table_names_sittings_but_cannot_part_copies(tmp_path):
    episodes = [make_episode(n, group=group) for n, group in enumerate(["r", "r", None, None, None])]
    more = written(tmp_path / "more.csv", "episode,group,a\n0,mon,1\n1,,1\n2,mon,1\n3,,1\n4,,1\n")
    groups = describe_dataset(in_memory(episodes), extras=Extras(table=more)).descriptors.groups
    assert [groups.index(group) for group in groups] == [0, 0, 0, 3, 4]


def test_rows_for_the_fitting_episodes_are_no_fault(tmp_path):
    make_dataset(data := tmp_path / "data", lengths=(9, 6, 7, 8))
    scoring = subset(open_dataset(data), ["0", "2", "3"])
    more = written(tmp_path / "more.csv", "a\n5\n6\n7\n8\n")
    table = describe_source(str(data), None, scoring, extras=Extras(table=more), set_aside=["1"]).descriptors
    assert table.column("a").tolist() == [5, 7, 8]
    assert not [warning for warning in table.warnings if "more.csv" in warning]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("episode,a\nx,1\n", "none of its episodes"),
        ("episode,duration\n0,1\n", "already a descriptor named duration"),
        ("episode,a\n0,1\n00,2\n", "more than one row is for episode 0"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(data, tmp_path, text, message):
    with pytest.raises(BadInput, match=f"more.csv: .*{message}"):
        describe_source(data, extras=Extras(table=written(tmp_path / "more.csv", text)))


def test_embeddings_depend_on_the_episode_and_the_model_alone(tmp_path):
    from tests.alignment.test_embeddings import tiny_dinov2

    episodes = [make_episode(number) for number in range(3)]
    names = [f"top_embedding_{number}" for number in range(1, 9)]

    def embedded(episodes, seed, cache=True):
        tiny_dinov2(tmp_path / str(seed), seed)
        extras = Extras(embeddings=tmp_path / str(seed), cache=cache)
        table = describe_dataset(in_memory(episodes), extras=extras).descriptors
        assert [column.name for column in table.columns if column.family == "embeddings"] == names
        return np.column_stack([table.column(name) for name in names])

    together = embedded(episodes, 0)
    assert len(np.unique(together, axis=0)) == 3
    assert np.array_equal(embedded(episodes[2:], 0, cache=False), together[2:])
    assert np.array_equal(embedded(episodes, 0), together)
    assert not np.allclose(embedded(episodes, 1), together, atol=0.01)


def test_without_a_named_model_nothing_heavy_is_loaded(data):
    code = (
        "import sys; from foldline.jobs.describing import describe_source; "
        "print(describe_source(sys.argv[1]).descriptors.family_reasons['embeddings']); "
        "assert not {'torch', 'transformers', 'taichi', 'ray'} & set(sys.modules)"
    )
    result = subprocess.run([sys.executable, "-c", code, data], capture_output=True, text=True, check=True)
    assert "--embeddings" in result.stdout


def test_each_real_fold_has_one_grasp_an_arm_low_down_and_lifts_between(shared):
    recipe = read_recipe(EXAMPLES / "real_fold.toml")
    table = describe_dataset(open_dataset(shared("data/so101_cloth_fold"), videos=False), recipe).descriptors
    assert table.column("grasp_count").tolist() == [2] * 17
    for arm in ("left", "right"):
        assert np.abs(table.column(f"{arm}_grasp_height")).max() < 0.03
        assert table.column(f"{arm}_lift_height").min() > 0.15
    assert table.column("encoder_step") == pytest.approx(360 / 4096, abs=0.005)
    assert np.isnan(table.column("tracking_error")).all()  # Its actions are copies of its states.
