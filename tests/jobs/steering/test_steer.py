"""Steering with real physics, on a tiny scene, towards a stand-in that lifts higher."""

import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest

from foldline.alignment.steering_record import SteeringRecord
from foldline.errors import BadInput
from foldline.jobs.describing import describe_source
from foldline.jobs.describing.extras import Additions
from foldline.jobs.generation.stages import keep_steering
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.runs.access import job_of
from foldline.jobs.runs.run import Run
from foldline.jobs.steering import flow
from foldline.jobs.steering.controls import Controls
from foldline.jobs.steering.pilots import run_pilot
from foldline.real2sim.reference import Reference
from tests.jobs.restyling_doubles import InlinePool

RECIPE = """
task = "fold_towel"
fps = 10
cameras = {}
craft.backend = "none"
cloth.vertices = 13
scene = { width = 0.3, length = 0.25 }
motion.duration = 5
reference.score_share = 0.3
reference.stand_in = { episodes = 12, set = ["motion.lift=[0.5, 0.6]"] }
alignment.fixed = ["sensors", "scene", "motion.duration", "motion.sway", "motion.pitch_deg"]
"""
SMALL = ("--rounds", 1, "--rollouts", 20)


@pytest.fixture(scope="module")
def steered(tmp_path_factory, finished_run):
    """`finished_run` puts it in the process that has compiled this size of solver."""
    folder, pool = tmp_path_factory.mktemp("steering"), InlinePool()
    (recipe := folder / "recipe.toml").write_text(RECIPE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(flow, "worker_pool", lambda *_, **__: pool)
        record = flow.steer(read_recipe(recipe), folder / "out", rounds=1, rollouts=20)
        yield SimpleNamespace(recipe=recipe, out=folder / "out", record=record, pool=pool)


def test_a_pilot_measures_what_the_exported_episode_does_and_notes_its_draws(finished_run):
    job, first = job_of(Run(finished_run.folder)), min((finished_run.folder / "episodes").glob("*-plain"))
    index = int(first.name[:6])
    trial, exported = (
        run_pilot(job, job.recipe, index, Controls(job).ranges, Additions()),
        describe_source(str(finished_run.folder), job.recipe),
    )
    tabletop = json.loads((Run(finished_run.folder).attempt(index) / "attempt.json").read_text())["plan"][
        "tabletop"
    ]
    assert trial.draws["scene.x"] == (tabletop["x"],) and len(trial.draws["motion.pitch_deg"]) == 2
    row = dict(zip(exported.descriptors.columns, exported.descriptors.values[0], strict=True))
    assert len(trial.measured) > 60
    for column, value in row.items():
        if np.isfinite(value) and column.name not in ("cam_high_noise", "cam_high_sharpness"):
            seen = column.name.startswith("cam_high")  # The codec's key frames fall elsewhere.
            assert trial.measured[column.header] == pytest.approx(value, abs=seen or 1e-6), column.name


def test_the_steered_recipe_lifts_as_the_reference_does_and_says_so(steered):
    recipe = read_recipe(steered.out / "recipe.toml")
    assert recipe.motion.lift == pytest.approx((0.5, 0.6), abs=0.06)
    assert (recipe.motion.duration, recipe.reference.path) == ((5, 5), str(steered.out / "stand_in"))
    assert "# motion.lift: [0.3, 0.45] to [0." in (steered.out / "recipe.toml").read_text()
    assert SteeringRecord.load(steered.out) == steered.record
    paths = steered.record.scores["paths"]
    assert paths.after.distance < 0.5 * paths.before.distance


def test_the_same_command_resumes_without_simulating_and_kept_ranges_stay(steered, command, tmp_path):
    out, calls = shutil.copytree(steered.out, tmp_path / "out"), len(steered.pool.calls)
    again = command("steer", steered.recipe, "--out", out, *SMALL)
    assert (again.status, len(steered.pool.calls)) == (0, calls), again.err
    assert SteeringRecord.load(out) == steered.record
    assert "simulated stand-in" in again.out and "motion.lift" in again.out

    kept = command("steer", steered.recipe, "--out", out, *SMALL, "--set", "alignment.keep=[motion.lift]")
    assert "the rest is extrapolation" in kept.out and len(steered.pool.calls) == calls + 20
    fitted = read_recipe(steered.out / "recipe.toml").motion.lift
    assert read_recipe(out / "recipe.toml").motion.lift == (0.3, fitted[1])


def test_another_recipe_or_a_folder_with_something_else_is_refused_untouched(steered, command, tmp_path):
    before = (steered.out / "recipe.toml").read_bytes()
    other = command("steer", steered.recipe, "--out", steered.out, *SMALL, "--set", "scene.x=0")
    assert other.status == 2 and "another recipe" in other.err
    assert (steered.out / "recipe.toml").read_bytes() == before
    (tmp_path / "notes.txt").write_text("mine")
    assert command("steer", steered.recipe, "--out", tmp_path).status == 2
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


def test_a_run_keeps_the_record_unless_steering_saw_its_scoring_episodes(steered, tmp_path):
    recipe = read_recipe(steered.out / "recipe.toml")
    reference = Reference.open(recipe.reference.path, recipe.reference)
    swapped = reference.split.model_copy(update={"scoring": reference.split.fitting})
    with pytest.raises(BadInput, match="would now score it"):
        keep_steering(recipe, swapped, tmp_path / "kept")
    keep_steering(recipe, reference.split, tmp_path / "kept")
    assert SteeringRecord.load(tmp_path / "kept") == steered.record


def test_a_newer_record_is_refused_by_name(tmp_path):
    (tmp_path / "steering.json").write_text('{"format_version": 2}')
    with pytest.raises(BadInput, match="format 2"):
        SteeringRecord.load(tmp_path)
