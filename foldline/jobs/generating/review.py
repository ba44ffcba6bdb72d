"""The last stage of a run: the report on its dataset."""

import shutil

from foldline.alignment import Report, write_report, write_weights
from foldline.errors import BadInput
from foldline.jobs.job import Job
from foldline.jobs.reporter import Reporter
from foldline.jobs.reporting.scoring import compare
from foldline.jobs.runs.run import Run


def report_on(job: Job, run: Run, reference: str, reporter: Reporter) -> Report | None:
    """Write the report and the weights. Too few episodes for them is no reason to fail a run."""
    try:
        report = compare(str(run.folder), reference, job.recipe, reporter)
    except BadInput as error:
        shutil.rmtree(run.report, ignore_errors=True)  # It would describe an earlier export.
        reporter.note(f"There is no report: {error}")
        return None
    return _written(report, run)


def refresh_report(run: Run, reporter: Reporter) -> Report | None:
    """Write a run's report again, to show a record that has been added. If that fails, the old one stays."""
    if not (run.report / "report.json").is_file():
        return None
    recipe = run.recipe()
    if recipe.alignment.descriptors:  # Without that file the report would lose descriptors, and it is code.
        reporter.note(
            f"The report is not brought up to date, since that would run {recipe.alignment.descriptors}. "
            "Run `foldline generate` again, or `foldline coverage` with --descriptors."
        )
        return None
    try:
        report = compare(str(run.folder), recipe.reference.path or str(run.stand_in), None, reporter)
    except BadInput as error:
        reporter.note(f"The report is not brought up to date: {error}")
        return None
    return _written(report, run)


def _written(report: Report, run: Run) -> Report:
    write_report(report, run.report)
    write_weights(report, run.report / "weights.csv")
    return report
