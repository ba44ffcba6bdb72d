import json

import pytest

from foldline.datasets import open_dataset
from foldline.evaluation.comparing.conditions import COMPARISONS
from foldline.evaluation.learning.image_policy import ImagePolicy
from foldline.jobs.runs.run import Run
from tests.commands import foldline

pytestmark = pytest.mark.slow

CAMERA = "cameras={top = {mount = 'overhead', height = 240, width = 320}}"
SMALL = "--quick", "--episodes", 6, "--rollouts", 1, "--steps", 10, "--seed", 101, "--set", CAMERA


def test_every_condition_learns_from_its_own_pictures_and_those_that_are_done_are_kept(tmp_path, command):
    evaluate = "evaluate", "examples/evidence_towel.toml", "--policy", "pictures", *SMALL, "--out", tmp_path
    first = foldline(*evaluate, "--only", "demos")
    assert first.returncode == 0 and not (tmp_path / "runs").exists(), first.stderr
    trained = (weights := tmp_path / "policies/demos-0/weights.safetensors").stat().st_mtime_ns
    result = foldline(*evaluate)
    assert result.returncode == 0 and weights.stat().st_mtime_ns == trained, result.stderr

    found, comparison = json.loads((tmp_path / "evaluation.json").read_text()), COMPARISONS["pictures"]
    assert (list(found["success"]), list(found["gains"])) == (list(comparison.titles), list(comparison.gains))
    assert found["solvers"] == {"generator": "mpm", "target": "mesh"}
    for episode in open_dataset(tmp_path / "demonstrations").episodes:
        assert not episode.side and episode.provenance == {"simulated": True}
    recipes = {path.name: Run(path).recipe() for path in (tmp_path / "runs").iterdir()}
    usual = recipes["defaults"]
    assert usual.reference.twin and not recipes["randomised"].reference.path
    assert usual.scene.width == pytest.approx(found["world"]["scene.width"], abs=0.02)
    for name, section in {"no_physics": "cloth", "no_sensors": "sensors"}.items():
        assert [key for key, value in recipes[name] if value != getattr(usual, key) and key != "craft"] == [
            section
        ]
    policies = [
        ImagePolicy.load(tmp_path / f"policies/{name}-0") for name in ("demos", "no_recovery", *recipes)
    ]
    assert len({policy.controller.layers[-1].weight.sum().item() for policy in policies}) == len(policies)

    run, policy = tmp_path / "runs/randomised", tmp_path.with_name("policy")
    assert command("policy", "train", run, "--pictures", "--steps", 2, "--out", policy).status == 0
    play = "policy", "play", policy, run, "--episodes", 1, "--seconds", 0.5
    assert command(*play).out.startswith("0 of 1 simulated episodes")
    assert "no such camera" in command(*play, "--set", "sensors={}", "--set", "cameras={}").err


def test_lerobots_act_is_trained_on_the_demonstrations_and_tried(tmp_path, lerobot_python):
    tiny = (
        "policy.dim_model=32",
        "policy.n_heads=2",
        "policy.dim_feedforward=32",
        "batch_size=2",
        "num_workers=0",
    )
    act = "--policy", "act", "--python", lerobot_python, *(word for flag in tiny for word in ("--act", flag))
    camera = "--set", "cameras={top = {mount = 'overhead', height = 48, width = 64}}"
    result = foldline(
        "evaluate",
        "examples/evidence_towel.toml",
        *act,
        *SMALL,
        *camera,
        "--only",
        "demos",
        "--out",
        tmp_path,
    )
    assert result.returncode == 0, result.stderr
    assert [path.name for path in (tmp_path / "policies").iterdir()] == ["demos-0"]
    trained = json.loads((tmp_path / "policies/demos-0/train_config.json").read_text())
    assert (trained["steps"], trained["policy"]["dim_model"], trained["policy"]["chunk_size"]) == (10, 32, 20)
    rates = json.loads((tmp_path / "evaluation.json").read_text())["rates"]
    assert (rates["demos"]["inside"]["tried"], rates["demos"]["inside"]["succeeded"]) == (1, 0)
