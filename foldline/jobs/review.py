"""The last stage of a run: the report on its dataset, and a table of all its attempts."""

import shutil
from collections.abc import Iterator

import numpy as np

from foldline.alignment import Report, write_report, write_weights
from foldline.datasets import Episode, write_csv
from foldline.errors import BadInput
from foldline.jobs.attempt import load_attempt, load_rollout, motion_episode
from foldline.jobs.describing import describe_on_rig
from foldline.jobs.job import Job
from foldline.jobs.reporter import Reporter
from foldline.jobs.run import Run
from foldline.jobs.scoring import compare
from foldline.sim1.rigs import Rig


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
    try:
        report = compare(str(run.folder), run.recipe().reference.path or str(run.stand_in), None, reporter)
    except BadInput as error:
        reporter.note(f"The report is not brought up to date: {error}")
        return None
    return _written(report, run)


def _written(report: Report, run: Run) -> Report:
    write_report(report, run.report)
    write_weights(report, run.report / "weights.csv")
    return report


def list_attempts(job: Job, run: Run, count: int) -> None:
    """Write each attempt's verdict beside its descriptors, holding one attempt at a time."""
    verdicts: dict[int, str] = {}

    def episodes() -> Iterator[Episode]:
        for index in range(count):
            attempt = load_attempt(run.attempt(index))
            if not attempt.error:
                verdicts[index] = attempt.rejected or "accepted"
                yield motion_episode(attempt.plan, load_rollout(run.attempt(index)), job.schema.fps)

    table = describe_on_rig(
        episodes(), Rig(job.recipe.rig, job.recipe.setup.model_copy(update={"meshes": None}))
    )
    rows = (
        [index, verdict, *("" if np.isnan(v) else v for v in values.tolist())]
        for (index, verdict), values in zip(verdicts.items(), table.values, strict=True)
    )
    write_csv(run.attempts_table, ["episode", "verdict", *(column.header for column in table.columns)], rows)
