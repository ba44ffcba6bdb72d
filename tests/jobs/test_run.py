import json

import pytest

from foldline.errors import BadInput
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.runs.run import Run
from foldline.real2sim.reference import Split
from foldline.storage.packing import unpack

RECIPE = Recipe(task="fold_towel")


@pytest.fixture
def begun(tmp_path):
    run = Run(tmp_path / "run")
    with run.held_for(RECIPE, Split(fingerprint="a", fitting=("0",), scoring=("1",))):
        unpack({"attempt.json": b"{}"}, run.attempt(0))
    return run


def refused(run, message, *arguments):
    with pytest.raises(BadInput, match=message), run.held_for(*arguments or [RECIPE]):
        pytest.fail("it was claimed")


def test_a_folder_of_other_things_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    refused(Run(tmp_path), "something other than a run")
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_a_file_managers_clutter_does_not_count(tmp_path):
    (tmp_path / ".DS_Store").touch()
    with Run(tmp_path).held_for(RECIPE):
        assert Run(tmp_path).recipe() == RECIPE


def test_two_jobs_cannot_share_a_run(begun):
    with begun.held_for(RECIPE):
        refused(Run(begun.folder), "another job")


def test_only_the_number_of_episodes_may_change(begun):
    refused(begun, 'rig was "aloha"', RECIPE.model_copy(update={"rig": "so101"}))
    with begun.held_for(RECIPE.model_copy(update={"episodes": 500})):
        assert begun.recipe().episodes == 500


def test_editing_the_runs_own_recipe_file_does_not_get_round_that(begun):
    begun.recipe_file.write_text('task = "fold_towel"\nseed = 9')
    refused(begun, "seed was 0", Recipe(task="fold_towel", seed=9))


def test_other_reference_data_is_refused(begun):
    refused(begun, "other reference data", RECIPE, Split(fingerprint="b", fitting=("0",), scoring=("1",)))


def test_a_run_from_a_later_release_is_refused_by_name(begun):
    begun.record_file.write_text(json.dumps({"format_version": 99, "novelty": 1}))
    refused(begun, "format 99.*Upgrade")


def test_what_a_killed_job_half_wrote_is_cleared(begun):
    (begun.attempts / ".partial-1234-000001").mkdir()
    unpack({"states.npz": b"copied from a store before its record was"}, begun.attempt(2))
    unpack({"attempt.json": b"{}", "states.npz": b""}, begun.attempt(3))
    with begun.held_for(RECIPE):
        assert list(begun.attempts.iterdir()) == [begun.attempt(0)]
