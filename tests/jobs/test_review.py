"""A run's report, with what only a run can add to it."""

import json
import shutil

import pytest

from foldline.jobs.recipes.reader import changed
from foldline.jobs.reporting.attempts import read_attempts
from foldline.jobs.reporting.compare import compare
from foldline.jobs.reporting.run_report import refresh_report
from foldline.jobs.runs.attempt import load_attempt
from foldline.jobs.runs.run import Run
from foldline.reporter import Reporter
from tests.alignment.report.world import sweep


@pytest.fixture
def run(finished_run, tmp_path):
    return Run(shutil.copytree(finished_run.folder, tmp_path / "run"))


def test_the_report_draws_on_the_runs_attempts_paths_and_video(finished_run):
    run = Run(finished_run.folder)
    record, summary = (
        json.loads(path.read_text()) for path in (run.report / "report.json", run.summary_file)
    )

    assert (record["filter"]["attempted"], record["filter"]["accepted"]) == (summary["attempted"], 7)
    assert (record["duplicates"]["basis"], record["duplicates"]["examined"]) == ("paths", 7)
    assert "carry" in {each["phase"] for each in record["workspace"]["phases"]}
    assert (run.report / "index.html").read_text().count("data:image/jpeg") == 3 * 2 * 5
    drawn, plan = read_attempts(run).drawn, load_attempt(run.attempt(2)).plan
    assert drawn.column("scene.width")[2] == plan.tabletop.width
    assert drawn.column("look.ambient")[2] == plan.look.ambient


def test_a_refresh_adds_a_stress_sweep_and_does_without_a_damaged_table(run):
    (run.folder / "stress").mkdir()
    sweep("It would tear.").save(run.folder / "stress")
    run.attempts_table.write_text("episode;verdict\n0;accepted\n")
    assert refresh_report(run, Reporter())

    record = json.loads((run.report / "report.json").read_text())
    assert "It would tear." in (run.report / "index.html").read_text()
    assert record["filter"] is None
    assert any("attempts.csv is missing or has been changed" in warning for warning in record["warnings"])


def test_code_that_a_run_names_is_not_run_unless_it_is_asked_for(run, tmp_path):
    ran, code = tmp_path / "ran", tmp_path / "own.py"
    code.write_text(f"open({str(ran)!r}, 'w').close()\ndef describe(episode):\n    return {{}}\n")
    record = json.loads(run.record_file.read_text())
    recipe = changed(run.recipe(), [f"alignment.descriptors={code}"], "test")
    run.record_file.write_text(
        json.dumps(record | {"recipe": recipe.model_dump(mode="json", exclude_none=True)})
    )

    assert refresh_report(run, Reporter()) is None
    assert any("--descriptors" in each for each in compare(str(run.folder), str(run.stand_in)).warnings)
    assert not ran.exists()
