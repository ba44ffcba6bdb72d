"""The simulated reference of a recipe that has no real one."""

from pathlib import Path

from foldline.jobs.execution.pool import Pool
from foldline.jobs.generating.stages import Stages
from foldline.jobs.job import Job
from foldline.jobs.reporter import Reporter
from foldline.jobs.runs.run import Run


def simulate_stand_in(job: Job, folder: Path, pool: Pool, reporter: Reporter) -> str:
    """Make `job`'s stand-in as a run of its own in `folder`, unless it is there, and give its path."""
    reporter.note("The recipe has no reference.path, so a simulated stand-in takes the place of real data.")
    own, run = job.stand_in(), Run(folder)
    if not run.dataset.exists():
        with run.claim(own.recipe):
            stages = Stages(own, run, pool, reporter, prefix="stand-in: ")
            stages.export(stages.produce("cpu"))
    return str(folder)
