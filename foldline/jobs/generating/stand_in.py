"""The simulated reference of a recipe that has no real one."""

from pathlib import Path

from foldline.jobs.execution.pool import Pool
from foldline.jobs.generating.stages import make_plain_run
from foldline.jobs.job import Job
from foldline.jobs.reporter import Reporter


def simulate_stand_in(job: Job, folder: Path, pool: Pool, reporter: Reporter) -> str:
    """Make `job`'s stand-in as a run of its own in `folder`, unless it is there, and give its path."""
    reporter.note("The recipe has no reference.path, so a simulated stand-in takes the place of real data.")
    make_plain_run(job.stand_in(), folder, pool, reporter, "stand-in")
    return str(folder)
