"""A sweep's folder. It keeps every trial, so resuming is searching again and finding them there."""

import hashlib
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldline.alignment.stress.files import PLOT, TABLE
from foldline.alignment.stress.record import FILE, Cause
from foldline.alignment.stress.trials import Result, Trial
from foldline.datasets.arrays import ArrayFile, write_arrays
from foldline.errors import BadInput
from foldline.jobs.job import Job
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.resuming import changed_keys
from foldline.jobs.runs.attempt import load_attempt, load_rollout
from foldline.settings import Settings
from foldline.storage.atomic import new_file
from foldline.storage.files import read_record
from foldline.storage.output import OutputFolder

_ARMS = ("out_of_reach", "joint_limit", "seam_jump", "too_fast", "hit_arm", "hit_table", "hit_prop")
_CAUSES: dict[str | None, Cause] = {
    **dict.fromkeys(_ARMS, "arms"),
    **dict.fromkeys(("unstable", "crossed", "crashed"), "solver"),
    "already_done": "layout",
}
"""Any other reason, a user's included, is the task's."""

CRASHED = Result(reason="crashed", cause=_CAUSES["crashed"])


FORMAT_VERSION = 1
SHAPES = "shapes.png"
_RESULTS = (FILE, TABLE, PLOT, SHAPES)

# These decide no rollout, or name a file that is known by what was read from it.
_FREE_TO_CHANGE = (
    *("episodes", "instructions", "look", "craft", "alignment", "export", "setup.meshes", "reference.twin"),
    *("reference.path", "reference.fitted", "reference.stand_in", "motion.demos.path"),
    *("cloth.material", "cloth.mesh", "rope.material"),
)


def save_trial(path: Path, attempt_folder: Path, seconds: float) -> None:
    """Keep an attempt's verdict, actions and settled shape. The shape is measured from where it was laid."""
    attempt, rollout = load_attempt(attempt_folder), load_rollout(attempt_folder)
    tabletop = attempt.plan.tabletop
    arrays = {
        "reason": np.array(attempt.rejected or ""),
        "stopped": np.array(attempt.stopped),
        "settled": tabletop.local(rollout.settled).astype(np.float32),
        "elements": tabletop.body.elements,
        "action": rollout.action,
        "seconds": np.array(seconds),
    }
    with new_file(path) as scratch:
        write_arrays(scratch, arrays)


def load_trial(path: Path) -> tuple[Result, float] | None:
    """Its result and the seconds that it took. None if it is missing or damaged, and must be run."""
    arrays = ArrayFile(path)
    try:
        reason, seconds = str(arrays["reason"]) or None, float(arrays["seconds"])
        settled = None if str(arrays["stopped"]) else arrays["settled"].astype(np.float64)
        lengths = {} if settled is None else _lengths(settled, arrays["elements"])
    except (BadInput, KeyError):
        return None
    return Result(reason=reason, cause=_CAUSES.get(reason, "task"), settled=settled, lengths=lengths), seconds


def is_rope(elements: NDArray[np.integer]) -> bool:
    """A rope's elements are faces whose last two corners are the same."""
    return bool(elements[0, 1] == elements[0, 2])


def _lengths(settled: NDArray[np.float64], elements: NDArray[np.integer]) -> dict[str, float]:
    if not is_rope(elements):
        across, along, _ = np.ptp(settled, axis=0).tolist()
        height = float(settled[:, 2].max())
        return {
            "greatest height": height,
            "extent from left to right": across,
            "extent from near to far": along,
        }
    chord = settled[-1] - settled[0]
    span = float(np.linalg.norm(chord))
    bow = float(np.linalg.norm(np.cross(settled - settled[0], chord), axis=1).max()) / max(span, 1e-9)
    return {"distance from end to end": span, "greatest distance from the line between its ends": bow}


class _Owner(Settings):
    """The contents of `sweep.json`: what the trials here were made with."""

    format_version: int = FORMAT_VERSION
    recipe: dict[str, Any]
    inputs: dict[str, str]


class SweepFolder:
    """The places in a sweep's folder."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.trials, self._owner = folder, folder / "trials", folder / "sweep.json"

    def trial(self, trial: Trial, solver: str) -> Path:
        """The file of one trial."""
        level = f"{trial.key}={float(trial.value)!r}" if trial.key else "recipe"
        return self.trials / level / f"{trial.index:06d}-{solver}.npz"

    def held_for(self, job: Job) -> AbstractContextManager[None]:
        """For a sweep of this job."""

        def begin(earlier: dict[str, Any] | None) -> dict[str, Any]:
            owner = _Owner(recipe=job.recipe.model_dump(mode="json", exclude_none=True), inputs=_inputs(job))
            if earlier is not None:
                self._refuse_other(job.recipe, owner.inputs)
            return owner.model_dump(mode="json")

        return OutputFolder(
            path=self.folder,
            kind="a stress sweep",
            record=self._owner.name,
            version=FORMAT_VERSION,
            results=_RESULTS,
            work=("trials/*",),
        ).claim(begin)

    def _refuse_other(self, recipe: Recipe, inputs: dict[str, str]) -> None:
        remedy = "Choose another folder with --out, or delete this one."
        earlier = read_record(_Owner, self._owner, "stress sweep", FORMAT_VERSION, remedy)
        keys = [key for key in inputs | earlier.inputs if inputs.get(key) != earlier.inputs.get(key)]
        # A task's or a rig's file is known by its contents, and may move.
        keys = changed_keys(earlier.recipe, recipe, (*_FREE_TO_CHANGE, *inputs, *earlier.inputs)) + keys
        if keys and any(self.trials.glob("*/*.npz")):
            raise BadInput(
                f"{self.folder}: this sweep was started with another {', '.join(keys[:5])}"
                f"{', and more' if len(keys) > 5 else ''}. {remedy}"
            )


def _inputs(job: Job) -> dict[str, str]:
    found = {key: mark for key, mark in job.inputs.items() if key in ("task", "rig")}
    if job.own_mesh:
        found["cloth.mesh"] = hashlib.sha256(job.own_mesh.model_dump_json().encode()).hexdigest()
    if job.library:
        poses = np.concatenate([source.poses for source in job.library.sources])
        found["set of demonstrations"] = hashlib.sha256(poses.round(6).tobytes()).hexdigest()
    return found
