"""Motion taken from episodes that were exported, and so hold no object."""

import numpy as np
import pytest

from foldline.errors import BadInput
from foldline.jobs.attempts.simulate import run_attempts
from foldline.jobs.init import write_starter
from foldline.jobs.recipes.reader import read_recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.run import Run
from foldline.jobs.runs.summary import SummaryWriter
from foldline.real2sim.reference import Reference
from scripts.check_tasks import demonstrations, job_for, replays_alike

pytestmark = pytest.mark.usefixtures("solver")
QUICK = ("fps=15", "cloth.vertices=15")


@pytest.fixture(scope="module")
def folds(tmp_path_factory):
    return demonstrations("fold_towel", 2, tmp_path_factory.mktemp("demos") / "folds", *QUICK)


def verdicts(job, count):
    return [run_attempts(job, [index])[0][1] for index in range(count)]


@pytest.mark.parametrize(("warp", "expected"), [("nonrigid", True), ("rigid", False)])
def test_a_smaller_towel_elsewhere_needs_the_nonrigid_warp(folds, warp, expected):
    scene = ("scene.width=0.2", "scene.length=0.2", "scene.yaw_deg=25")
    job = job_for("fold_towel", *QUICK, *folds, *scene, f"motion.demos.warp={warp}")
    assert verdicts(job, 2).count(None) == 2 * expected


def test_a_rope_of_another_shape_is_taken_by_its_ends(tmp_path):
    job = job_for(
        "straighten_rope", "fps=15", *demonstrations("straighten_rope", 1, tmp_path / "d", "fps=15")
    )
    assert verdicts(job, 4) == [None] * 4


def test_a_second_fold_is_tied_to_the_shape_that_the_first_left(tmp_path):
    job = job_for(
        "fold_towel_twice", "fps=15", *demonstrations("fold_towel_twice", 1, tmp_path / "d", "fps=15")
    )
    assert len(job.library.sources[0].segments) == 2
    assert any(run_attempts(job, [index])[0][1] is None for index in range(3))


def test_episodes_are_retargeted_to_another_rig(folds):
    job = job_for("fold_towel", *QUICK, *folds, "rig=so101", "motion.demos.rig=aloha")
    assert len(job.schema.action_names) == 12
    assert None in verdicts(job, 2)


def test_attempts_take_the_sources_in_turn_and_their_exported_actions_replay_alike(folds, tmp_path):
    job = job_for("fold_towel", *QUICK, *folds)
    first, second, again = (run_attempts(job, [index])[0] for index in (0, 1, 0))
    assert (first[0].source, second[0].source) == ("0", "1")
    np.testing.assert_array_equal(first[2].action, again[2].action)
    assert first[1] is None and replays_alike(job, first, tmp_path / "replay")


def test_a_run_is_tied_to_its_demonstrations(folds, tmp_path):
    job, run = job_for("fold_towel", *QUICK, *folds), Run(tmp_path)
    with run.held_for(job.recipe, None, job.inputs):
        run.attempts.mkdir()
    with (
        pytest.raises(BadInput, match=r"motion\.demos\.path names has changed"),
        run.held_for(job.recipe, None, {"motion.demos.path": "other"}),
    ):
        pass


def test_yield_is_counted_by_source_and_by_reason(tmp_path):
    summary_writer = SummaryWriter(tmp_path / "summary.json")
    summary_writer.count({0: None, 1: "crossed", 2: None, 3: None}, dict(enumerate("abab")))
    assert SummaryWriter(tmp_path / "summary.json").summary.model_dump()["sources"] == {
        "a": {"attempted": 2, "accepted": 2, "rejected": {}},
        "b": {"attempted": 2, "accepted": 1, "rejected": {"crossed": 1}},
    }


@pytest.mark.parametrize(
    ("task", "said"), [("fold_towel", "there are none"), ("flatten_towel", "first taken")]
)
def test_demonstrations_that_cannot_be_had_are_refused(task, said):
    with pytest.raises(BadInput, match=said):
        job_for(task, "motion.source=demos")


@pytest.mark.usefixtures("no_camera_fitted")
def test_with_no_camera_init_sets_real_recordings_up_from_their_fitting_parts_grasps(shared, tmp_path):
    guesses = write_starter(tmp_path / "r.toml", "fold_towel", None, str(shared("data/so101_cloth_fold")))
    recipe = read_recipe(tmp_path / "r.toml")
    reference = Reference.open(recipe.reference.path, recipe.reference)
    job, _ = resolve(recipe, reference)

    assert recipe.motion.source == "demos"
    assert {source.name for source in job.library.sources} == set(reference.split.fitting)
    assert any("mm from the table" in note for note in guesses.checks)
    # The hands draw back by 8 to 12 cm as they lay the cloth down, and that is half its length.
    assert 0.16 < np.mean(recipe.scene.length) < 0.24
    assert any(run_attempts(job, [index])[0][1] is None for index in range(8))
    for source in job.library.sources:
        assert all(abs(source.poses[hold.grasp, hold.arm, 2]) < 0.03 for hold in source.segments[0].holds)
