"""The last stage of a run: the report on its dataset."""

from foldline.alignment import Report, write_report
from foldline.alignment.report.files import FILES, RECORD, remove_report
from foldline.alignment.statistics.pairing import FEWEST
from foldline.errors import BadInput
from foldline.jobs.job import Job
from foldline.jobs.reporting.compare import compare
from foldline.jobs.runs.run import Run
from foldline.reporter import Reporter
from foldline.storage import manifest


def report_on(job: Job, run: Run, reference: str, reporter: Reporter) -> Report | None:
    """Write the report and the weights. Too few episodes for them is no reason to fail a run."""
    try:
        if job.recipe.episodes < FEWEST:  # Before the reference is replayed, which takes minutes
            raise BadInput(f"it needs {FEWEST} episodes or more.")
        report = compare(str(run.folder), reference, job.recipe, reporter, simulate=True)
    except BadInput as error:
        remove_report(run.report)  # It would describe an earlier export.
        reporter.note(f"There is no report: {error}")
        return None
    write_report(report, run.report, weights=True)
    return report


def refresh_report(run: Run, reporter: Reporter) -> Report | None:
    """Write a run's report again, to show a record that has been added. If that fails, the old one stays."""
    if not (run.report / RECORD).is_file():
        return None
    recipe = run.recipe()
    if recipe.alignment.descriptors:  # Without that file the report would lose descriptors, and it is code.
        reporter.note(
            f"The report is not brought up to date, since that would run {recipe.alignment.descriptors}. "
            "Run `foldline generate` again, or `foldline coverage` with --descriptors."
        )
        return None
    try:
        manifest.check_files(run.report, FILES, run.store.name_of(run.report))
        report = compare(
            str(run.folder), recipe.reference.path or str(run.stand_in), None, reporter, simulate=True
        )
    except BadInput as error:
        reporter.note(f"The report is not brought up to date: {error}")
        return None
    write_report(report, run.report, weights=True)
    return report
