import json
import shutil

import numpy as np
import pytest
from PIL import Image

from foldline.datasets import open_dataset
from foldline.evaluation.comparing.keypoints import aligned_to
from foldline.evaluation.comparing.record import Evaluation, Protocol
from foldline.evaluation.comparing.worker import stripped
from foldline.evaluation.learning.policy import Policy
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.runs.run import Run
from foldline.reporter import Reporter

pytestmark = [pytest.mark.xdist_group("evaluated"), pytest.mark.slow]

CONDITIONS = ["demos", "unaligned", "aligned", "aligned_sensors", "aligned_state", "aligned_stacked", "mixed"]


def test_the_quick_version_gives_every_figure_and_calls_it_sim_to_sim(evaluated):
    found = json.loads((evaluated.folder / "evaluation.json").read_text())
    assert list(found["success"]) == CONDITIONS and found["format_version"] == 1
    for name, shares in found["success"].items():
        assert shares == {side: found["rates"][name][side]["succeeded"] for side in ("inside", "outside")}
    assert found["rates"]["operator"]["inside"]["value"] == 1
    assert [size["episodes"] for size in found["sizes"]] == [1, 3, 20]
    assert sum(side["tried"] for side in map(found["envelope"].get, ("inside", "outside")) if side) == 3
    assert found["solvers"] == {"generator": "mpm", "target": "mesh"}
    assert "Sim-to-sim" in found["label"] and evaluated.result.stdout.startswith("Sim-to-sim")
    assert np.asarray(Image.open(evaluated.folder / "evaluation.png").convert("L")).std() > 10


def test_each_condition_has_its_own_data(evaluated):
    unaligned, aligned, sensed = (
        Run(evaluated.folder / "runs" / name).recipe() for name in ("unaligned", "aligned", "aligned_sensors")
    )
    assert (unaligned.motion.source, aligned.motion.source, unaligned.reference.path) == (
        "script",
        "demos",
        "",
    )
    assert aligned.sensors == unaligned.sensors and aligned.scene == sensed.scene
    assert (aligned.motion.undershoot, unaligned.motion.undershoot) == ((0, 0), (0, 0.03))
    assert aligned.scene.x[0] <= unaligned.scene.x[0] and aligned.scene.x[1] >= unaligned.scene.x[1]
    world = json.loads((evaluated.folder / "evaluation.json").read_text())["world"]
    assert np.mean(sensed.sensors.command_delay) == pytest.approx(
        np.mean(world["sensors.command_delay"]), abs=0.03
    )
    assert np.mean(sensed.sensors.keypoints.noise) == pytest.approx(
        np.mean(world["sensors.keypoints.noise"]), rel=0.3
    )
    policies = {name: Policy.load(evaluated.folder / "policies" / f"{name}-0") for name in CONDITIONS}
    assert [name for name, policy in policies.items() if policy.encoder] == ["aligned_state"]
    assert len({policy.layers[-1].weight.sum().item() for policy in policies.values()}) == len(CONDITIONS)


def test_only_the_demonstrations_reach_the_generator(evaluated, pool, tmp_path):
    shown = shutil.copytree(evaluated.folder / "demonstrations", tmp_path / "shown")
    dataset = open_dataset(shown)
    assert {(*episode.side, *episode.provenance) for episode in dataset.episodes} == {
        ("object.points", "simulated")
    }
    assert {path.suffix for path in shown.rglob("[!.]*") if path.is_file()} == {".json", ".parquet", ".npz"}

    # From a copy of them, with no target world anywhere near, the same recipe comes about.
    recipe = stripped(read_recipe(Run(evaluated.folder / "runs/unaligned").recipe_file))
    again = aligned_to(shown, recipe, tmp_path / "steered", Protocol.quick(), pool, Reporter())
    first = Run(evaluated.folder / "runs/aligned_sensors").recipe()
    assert (again.scene, again.sensors, again.motion) == (first.scene, first.sensors, first.motion)


def test_it_resumes_with_only_what_is_missing(evaluated, pool, command, tmp_path):
    folder = shutil.copytree(evaluated.folder, tmp_path / "moved")
    before = Evaluation.model_validate_json((folder / "evaluation.json").read_text())
    weights = (folder / "policies/mixed-0/weights.safetensors").read_bytes()
    shutil.rmtree(folder / "policies/mixed-0")
    (folder / "trials/demos-0-inside.json").write_text("{")
    result = command("evaluate", *evaluated.arguments, "--out", folder)
    assert result.status == 0 and [call[0] for call in pool.calls] == ["train", "roll_out_policy"]
    assert Evaluation.model_validate_json((folder / "evaluation.json").read_text()) == before
    assert (folder / "policies/mixed-0/weights.safetensors").read_bytes() == weights


@pytest.mark.parametrize(
    ("more", "named"), [(("--seed", 4), "seed was 3"), (("--steps", 61), "--steps was 60")]
)
def test_other_settings_are_refused_and_change_nothing(evaluated, command, more, named):
    before = (evaluated.folder / "protocol.json").read_bytes()
    result = command("evaluate", *evaluated.arguments, *more, "--out", evaluated.folder)
    assert result.status == 2 and named in result.err
    assert (evaluated.folder / "protocol.json").read_bytes() == before


def test_a_condition_of_the_image_policy_names_the_option_that_it_needs(command, tmp_path):
    result = command("evaluate", "examples/evidence_rope.toml", "--only", "defaults", "--out", tmp_path)
    assert result.status == 2 and "--policy pictures" in result.err


def test_a_folder_of_other_things_or_of_a_later_release_is_refused(command, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    result = command("evaluate", "examples/evidence_rope.toml", "--out", tmp_path)
    assert result.status == 2 and "something other" in result.err and len(list(tmp_path.iterdir())) == 1
    (tmp_path / "protocol.json").write_text('{"format_version": 2}')
    assert "Upgrade" in command("evaluate", "examples/evidence_rope.toml", "--out", tmp_path).err
