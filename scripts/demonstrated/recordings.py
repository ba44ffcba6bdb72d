"""Simulated demonstrations of any task, in a set-up that is hidden, as a bare LeRobot folder."""

import itertools
from pathlib import Path

import numpy as np

from foldline.jobs.attempts.simulate import run_attempts
from foldline.jobs.recipes.keys import with_values
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.plan import plan_attempt
from foldline.sim1.rigs import Rig
from foldline.storage import atomic
from scripts.twin import hidden

_MOST_ATTEMPTS = 40


def record(folder: Path, task: str, rig_name: str, seed: int, size: hidden.Size) -> None:
    """Write the successes of a task's script, seen by one fixed camera. They are all of one object."""
    rng = np.random.default_rng([seed, 19])
    room = hidden.draw_room(rig_name, seed, size, rng)
    own = {"task": task, "scene.width": None, "scene.length": None, "cloth.vertices": None}
    job = resolve(with_values(room, own | {"cloth.bending": None, "cloth.table_friction": None}), None)[0]
    first = plan_attempt(job, 0)
    stuff = "rope" if job.task.shape == "rope" else "cloth"
    own |= {f"{stuff}.{key}": getattr(first.tabletop.material, key) for key in ("bending", "table_friction")}
    own |= {"scene.width": first.tabletop.width, "scene.length": first.tabletop.length}
    job = resolve(with_values(room, own), None)[0]
    rig = Rig(job.recipe.rig, job.recipe.setup)
    cameras = {"cam0": hidden.draw_camera(rig, None, size.height, rng)}
    faults = {name: hidden.draw_faults(camera, size.fps, rng) for name, camera in cameras.items()}
    attempts = (run_attempts(job, [index])[0] for index in range(_MOST_ATTEMPTS))
    successes = ((plan, rollout) for plan, rejected, rollout in attempts if not rejected)
    if len(takes := list(itertools.islice(successes, size.episodes))) < size.episodes:
        raise SystemExit(f"{task} succeeds in only {len(takes)} of {_MOST_ATTEMPTS} attempts.")
    with atomic.new_folder(folder) as out:
        hidden.write_bare(out / "dataset", job, takes, "Do as shown.", cameras, faults)
