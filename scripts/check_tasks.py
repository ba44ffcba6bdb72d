"""How often the scripted demonstrator succeeds on each rig, with every recipe key at its default.

python scripts/check_tasks.py [--attempts N] [--task TASK] [--rig RIG] [--set KEY=VALUE]...
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

from foldline.jobs.attempt import load_attempt
from foldline.jobs.job import resolve
from foldline.jobs.parcel import unpack
from foldline.jobs.recipe_reading import build_recipe
from foldline.jobs.worker import Worker
from foldline.sim1.rigs import rig_names
from foldline.sim1.tasks import task_names


def verdicts(task: str, rig: str, attempts: int, changes: list[str]) -> Counter[str]:
    """Attempts by outcome, run as a job's worker runs them."""
    job, _ = resolve(build_recipe({"task": task, "rig": rig}, changes, "check_tasks"), None)
    worker, counts = Worker(), Counter[str]()
    with tempfile.TemporaryDirectory() as scratch:
        for index in range(attempts):
            folder = unpack(worker.simulate(job, [index])[0], Path(scratch, "attempt"))
            counts[load_attempt(folder).rejected or "accepted"] += 1
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--attempts", type=int, default=100)
    parser.add_argument("--task", choices=task_names())
    parser.add_argument("--rig", choices=rig_names())
    parser.add_argument("--set", action="append", default=[], dest="changes")
    arguments = parser.parse_args()
    for task in [arguments.task] if arguments.task else task_names():
        for rig in [arguments.rig] if arguments.rig else rig_names():
            counts = verdicts(task, rig, arguments.attempts, arguments.changes)
            outcomes = ", ".join(f"{count} {name}" for name, count in counts.most_common())
            print(f"{task} on {rig}: {outcomes}", flush=True)


if __name__ == "__main__":
    main()
