"""One whole batch on a device, with no Ray: a job's trial, and then real attempts that refill it.

python -m scripts.speed.batch DEVICE --worlds N --vertices V --fold FILE --out FILE.json

On `cpu` it writes the fold and the attempts that another device is then held to.
"""

import argparse
import json
import pickle
import time
from pathlib import Path

import numpy as np

from foldline.jobs.attempts.simulate import most_vertices, run_attempts
from foldline.jobs.job import Job
from foldline.jobs.recipes.reader import build_recipe
from foldline.jobs.resolve import resolve
from foldline.sim1.mpm.solver import shared_solver
from foldline.sim1.runtime import stop_taichi
from foldline.sim1.trial import fold_on, judge_device

COMPARED = 3  # Attempts
SETTLED_TOLERANCE = 0.015  # m, as the mean over a towel. The two solvers agree no better.


def towel_job(*changes: str) -> Job:
    """The benchmark job, with no cameras."""
    keys = {"task": "fold_towel", "fps": 30, "cameras": {}, "craft": {"backend": "none"}}
    return resolve(build_recipe(keys, changes, "the job"), None)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda", "vulkan", "metal"])
    parser.add_argument("--worlds", type=int, default=128)
    parser.add_argument("--vertices", type=int, default=25)
    parser.add_argument("--fold", type=Path, required=True)
    parser.add_argument("--out", type=Path)
    options = parser.parse_args()
    job = towel_job(f"cloth.vertices={options.vertices}", "motion.duration=4")
    if options.device == "cpu":
        expected = run_attempts(job, range(COMPARED))
        options.fold.write_bytes(pickle.dumps((fold_on(shared_solver(most_vertices(job))), expected)))
    else:
        fold, expected = pickle.loads(options.fold.read_bytes())  # This script's own
        verdict = judge_device(shared_solver(most_vertices(job), options.worlds, options.device), fold)
        count, began = max(options.worlds + options.worlds // 4 + 1, COMPARED), time.monotonic()
        found = run_attempts(job, range(count), options.device, options.worlds)
        seconds, pairs = time.monotonic() - began, list(zip(found, expected, strict=False))
        figures = {
            "attempts": count,
            "accepted": sum(rejected is None for _, rejected, _ in found),
            "seconds_with_one_core_planning": round(seconds, 1),
            "other_verdicts": sum(own[1] != cpu[1] for own, cpu in pairs),
            "settled_m": max(
                float(np.linalg.norm(a[2].settled - b[2].settled, axis=1).mean()) for a, b in pairs
            ),
        }
        options.out.write_text(json.dumps({"trial": verdict.model_dump(exclude={"file"}), "batch": figures}))
    stop_taichi()


if __name__ == "__main__":
    main()
