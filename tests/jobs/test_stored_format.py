"""What was stored opens whole. The format-1 run is of scripts/clusters/tiny.toml.

It and the towel's run are from release 0.1.0. Never make them again.
"""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest
from safetensors.torch import load_file

from foldline.alignment.envelope.files import load_envelope
from foldline.alignment.steering_record import SteeringRecord
from foldline.craft.small.checkpoint import load_model
from foldline.datasets import load_episode, open_dataset
from foldline.evaluation.learning.policy import Policy
from foldline.jobs.exporting.record import load_record
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.access import mesh_as_first_read, open_run
from foldline.jobs.runs.attempt import load_attempt, load_rollout
from foldline.jobs.runs.run import Run
from foldline.jobs.runs.summary import SummaryWriter
from foldline.sim1.objects.material_file import open_material_file
from foldline.sim1.objects.settings import ClothSettings
from foldline.sim1.rigs import Rig
from foldline.sim1.tabletop import MeshRecord, Tabletop
from tests.folders import contents
from tests.jobs.released import generate
from tests.jobs.restyling_doubles import inline, work_inline  # noqa: F401

CAMERA = "observation.images.cam_high"


def test_a_format_1_run_opens_resumes_and_extends(tmp_path, command, inline):  # noqa: F811
    shutil.unpack_archive(Path(__file__).with_name("format_1_run.tar.xz"), tmp_path / "run", filter="data")
    run = open_run(tmp_path / "run")
    assert (run.record().format_version, run.recipe().task) == (1, "straighten_rope")
    stored = [(one.state, one.videos[CAMERA].read()) for one in open_dataset(run.folder).episodes]
    for index, (state, pictures) in enumerate(stored):
        np.testing.assert_allclose(load_rollout(run.attempt(index)).state, state, atol=1e-6)
        assert np.array_equal(load_episode(run.episode(index, "plain")).videos[CAMERA].read(), pictures)

    shutil.rmtree(run.episode(1, "plain"))  # As if its job had been killed before that
    recipe = shutil.copy(run.recipe_file, tmp_path)
    result = command("generate", recipe, "--out", run.folder, "--episodes", 3)

    assert result.status == 0, result.err
    assert [call[0] for call in inline.calls] == ["simulate", "render", "render"]
    first, second, _ = open_dataset(run.folder).episodes
    assert np.array_equal(first.videos[CAMERA].read(), stored[0][1])
    assert np.array_equal(second.state, stored[1][0])
    # The arms are drawn in other shapes now.
    assert np.median(np.abs(second.videos[CAMERA].read().astype(int) - stored[1][1])) <= 3
    assert json.loads(run.summary_file.read_text())["exported"] == 3


@pytest.mark.usefixtures("inline")
def test_a_released_towel_run_is_extended_with_its_own_cloth_and_says_which_physics(tmp_path, command):
    shutil.unpack_archive(Path(__file__).with_name("release_0_1_towel.tar.xz"), tmp_path, filter="data")
    run, before = (
        Run(tmp_path / "run"),
        contents(tmp_path / "run/attempts") | contents(tmp_path / "run/episodes"),
    )
    for count in (2, 3):
        result = command("generate", tmp_path / "towel.toml", "--out", run.folder, "--episodes", count)
        assert result.status == 0, result.err

    assert before.items() <= (contents(run.attempts) | contents(run.episodes)).items()
    assert [one.provenance["physics"] for one in open_dataset(run.folder).episodes] == [1, 2, 2]
    assert 2e-6 <= load_attempt(run.attempt(1)).plan.tabletop.material.bending <= 6e-6
    result = command("generate", tmp_path / "towel.toml", "--out", run.folder, "--set", "cloth.bending=1e-5")
    assert result.status == 2 and "cloth.bending was" in result.err


def test_a_released_run_keeps_the_garment_that_it_read(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("release_0_1_towel.tar.xz"), tmp_path, filter="data")
    run, mesh = Run(tmp_path / "run"), MeshRecord.of(Tabletop(shape="t_shirt", width=0.5, length=0.4).mesh)
    record = json.loads((path := run.attempt(0) / "attempt.json").read_text())
    assert mesh_as_first_read(run) is None
    record["plan"]["tabletop"] |= {"shape": "t_shirt", "own_mesh": mesh.model_dump()}
    path.write_text(json.dumps(record))
    recipe = run.recipe().model_copy(update={"task": "fold_shirt", "cloth": ClothSettings(mesh="moved.obj")})
    assert resolve(recipe, None, mesh=mesh_as_first_read(run))[0].own_mesh == mesh


def assert_within(stored, opened, key=""):
    """Every value in a stored file is in what was read from it."""
    if isinstance(stored, dict):
        for name, value in stored.items():
            if (key.rpartition(".")[2], name) != ("craft", "scenery"):  # Nothing is pasted, whatever it says.
                assert_within(value, opened[name], f"{key}.{name}")
    elif isinstance(stored, list):
        for value, other in zip(stored, opened, strict=True):
            assert_within(value, other, key)
    else:
        assert opened == stored or key.endswith((".path", ".steering")), key


def test_released_recipes_materials_rigs_and_records_open_whole(released):
    readers = {
        "recipe.toml": read_recipe,
        "run/recipe.toml": read_recipe,
        "steered/recipe.toml": read_recipe,
        "cable.toml": open_material_file,
        "run/run.json": lambda path: Run(path.parent).record(),
        "run/summary.json": lambda path: SummaryWriter(path).summary,
        "steered/steering.json": lambda path: SteeringRecord.load(path.parent),
        "mixed/meta/foldline.json": lambda path: load_record(path.parents[1]),
        "policy/model.json": lambda path: Policy.load(path.parent).card,
    }
    for name, read in readers.items():
        stored = (json.loads if name.endswith(".json") else tomllib.loads)((released / name).read_text())
        assert_within(stored, read(released / name).model_dump(mode="json"), name)
    assert Rig(str(released / "rig/stick.toml")).grippers == (5, 11)
    mixed, record = open_dataset(released / "mixed"), load_record(released / "mixed")
    assert sum(len(episode.videos[CAMERA].read()) for episode in mixed.episodes) == record.frames
    report = json.loads((released / "run/report/report.json").read_text())
    assert len(load_envelope(released / "run/report").sample.values) == report["n_synthetic"]


def test_a_released_model_opens_with_its_weights(released):
    model, folder = load_model(released / "run/model"), released / "run/model"
    stored, weights = load_file(folder / "weights.safetensors"), model.network.state_dict()
    assert stored.keys() == weights.keys() and all(stored[name].equal(weights[name]) for name in stored)
    tones = [one["tone"] for one in json.loads((folder / "model.json").read_text())["cameras"][CAMERA]]
    assert [list(example.tone) for example in model.card.cameras[CAMERA]] == tones


def test_a_released_run_is_extended_and_exported_in_place_with_nothing_lost(released, command, inline):  # noqa: F811
    with (released / "run/dataset/README.md").open("a") as card:
        card.write("My notes")
    before, first = contents(released), list(open_dataset(released / "run").episodes)
    result = generate(command, released, "--set", "craft.copies=2", episodes=7)
    assert result.status == 0, result.err
    result = command("export", released / "run", "--out", released / "mixed", "--real-share", 0.5)
    assert result.status == 0 and "1 restyled episodes may show cut-outs" in result.err, result.err

    after = contents(released)
    assert {name for name in before if before[name] not in after.values()} == {"run/run.json"}
    assert after["run/dataset.earlier/README.md"].endswith(b"My notes")
    states = {episode.state.tobytes() for episode in open_dataset(released / "run").episodes}
    assert len(states) == 7 and states > {episode.state.tobytes() for episode in first}
    # The run has a built-in task's sentences, and the recordings have their own.
    assert {one.task for one in open_dataset(released / "mixed").episodes} == {"Pull the cable straight."}


def test_released_steering_resumes_and_an_edit_to_its_recipe_is_then_kept(released, command, monkeypatch):
    work_inline(monkeypatch)
    arguments = ["steer", released / "recipe.toml", "--out", out := released / "steered"]
    arguments += ["--rounds", 1, "--rollouts", 10, "--set", "rope.vertices=12"]
    stored = SteeringRecord.load(out)
    result = command(*arguments)
    assert result.status == 0, result.err
    assert SteeringRecord.load(out).rounds[0] == stored.rounds[0]

    (out / "recipe.toml").write_text(
        edited := (out / "recipe.toml").read_text().replace("seed = 0", "seed = 1")
    )
    assert command(*arguments).status == 2 and (out / "recipe.toml").read_text() == edited


def test_a_run_that_took_a_depth_stream_for_a_camera_is_resumed(released, command, inline):  # noqa: F811
    record = json.loads((path := released / "run/run.json").read_text())
    (name, camera), *_ = record["recipe"]["cameras"].items()
    record["recipe"]["cameras"][f"{name}_depth"] = camera
    path.write_text(json.dumps(record))
    assert Run(released / "run").false_cameras() == [f"{name}_depth"]
    result = generate(command, released)
    assert result.status == 0, result.err
