"""The `foldline` command, with workers that always fail on certain attempts."""

import os
import signal
import time
from unittest import mock

from foldline.jobs.attempts import workers
from foldline.jobs.attempts.restyle import CopyRequest
from foldline.jobs.job import Job
from foldline.jobs.runs.attempt import Attempt
from foldline.storage.packing import PackedFolder

FAULTS = {
    ("simulate", 1): "raises",
    ("simulate", 3): "dies",
    ("render", 5): "raises",
    ("render", 6): "dies",
    ("restyle", 0): "raises",
    ("restyle", 2): "dies",
}


def _meet_fate(stage: str, job: Job, index: int) -> None:
    fault = FAULTS.get((stage, index)) if job.recipe.craft.restyles else None  # The stand-in is spared.
    if fault == "raises":
        raise RuntimeError("planted")
    if fault == "dies":
        os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(60)


def simulate(job: Job, index: int) -> PackedFolder:
    _meet_fate("simulate", job, index)
    return workers.simulate(job, index)


def render(job: Job, attempt: PackedFolder) -> PackedFolder:
    _meet_fate("render", job, Attempt.model_validate_json(attempt["attempt.json"]).plan.index)
    return workers.render(job, attempt)


def restyle(job: Job, attempt: PackedFolder, order: CopyRequest) -> PackedFolder:
    _meet_fate("restyle", job, order.index)
    return workers.restyle(job, attempt, order)


if __name__ == "__main__":
    from foldline.cli import main

    # Only the driver is patched, so in a worker these call the real stages.
    with mock.patch.multiple(workers, simulate=simulate, render=render, restyle=restyle):
        main()
