"""The last stage of a run: the report on its dataset, and a table of all its attempts."""

import shutil

import numpy as np

from foldline.alignment import Report, write_report, write_weights
from foldline.datasets import write_csv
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
    write_report(report, run.report)
    write_weights(report, run.report / "weights.csv")
    return report


def list_attempts(job: Job, run: Run, count: int) -> None:
    """Write each attempt's verdict beside its descriptors, which shows what the judge removed."""
    attempts = [load_attempt(run.attempt(index)) for index in range(count)]
    ran = [attempt for attempt in attempts if not attempt.error]
    episodes = (motion_episode(a.plan, load_rollout(run.attempt(a.plan.index)), job.schema.fps) for a in ran)
    table = describe_on_rig(
        episodes, Rig(job.recipe.rig, job.recipe.setup.model_copy(update={"meshes": None}))
    )
    rows = (
        [
            attempt.plan.index,
            attempt.rejected or "accepted",
            *("" if np.isnan(v) else v for v in values.tolist()),
        ]
        for attempt, values in zip(ran, table.values, strict=True)
    )
    write_csv(run.attempts_table, ["episode", "verdict", *(column.header for column in table.columns)], rows)
