"""A sweep's folder. It keeps every trial, so resuming is searching again and finding them there."""

import hashlib
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from foldline.alignment.stress.files import PLOT, TABLE
from foldline.alignment.stress.record import FILE
from foldline.alignment.stress.trials import Trial
from foldline.datasets.files import read_record
from foldline.errors import BadInput
from foldline.jobs.job import Job
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.runs.claiming import OutputFolder
from foldline.jobs.runs.run import by_key
from foldline.settings import Settings

FORMAT_VERSION = 1
SHAPES = "shapes.png"
_RESULTS = (FILE, TABLE, PLOT, SHAPES)

# These decide no rollout, or name a file that is known by what was read from it.
_FREE_TO_CHANGE = (
    *("episodes", "instructions", "look", "craft", "alignment", "export", "setup.meshes"),
    *("reference.path", "reference.fitted", "reference.stand_in", "motion.demos.path"),
    *("cloth.material", "cloth.mesh", "rope.material"),
)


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
                self._refuse_other(owner)
            return owner.model_dump(mode="json")

        return OutputFolder(
            path=self.folder,
            kind="a stress sweep",
            record=self._owner.name,
            version=FORMAT_VERSION,
            results=_RESULTS,
            work=("trials/*",),
        ).claim(begin)

    def _refuse_other(self, owner: _Owner) -> None:
        remedy = "Choose another folder with --out, or delete this one."
        earlier = read_record(_Owner, self._owner, "stress sweep", FORMAT_VERSION, remedy)
        before, now = (_deciding(one) for one in (earlier, owner))
        # A key that is new to Foldline changes nothing at its default.
        usual = by_key(Recipe(task="fold_towel").model_dump(mode="json"))
        keys = [key for key in now if before.get(key, usual.get(key)) != now[key]]
        keys += [key for key in before if key not in now]
        if keys and any(self.trials.glob("*/*.npz")):
            raise BadInput(
                f"{self.folder}: this sweep was started with another {', '.join(keys[:5])}"
                f"{', and more' if len(keys) > 5 else ''}. {remedy}"
            )


def _deciding(owner: _Owner) -> dict[str, Any]:
    free = tuple(f"{key}." for key in _FREE_TO_CHANGE)
    return {
        key: v for key, v in by_key(owner.recipe).items() if not f"{key}.".startswith(free)
    } | owner.inputs


def _inputs(job: Job) -> dict[str, str]:
    found = {key: mark for key, mark in job.inputs.items() if key in ("task", "rig")}
    if job.own_mesh:
        found["cloth.mesh"] = hashlib.sha256(job.own_mesh.model_dump_json().encode()).hexdigest()
    if job.library:
        poses = np.concatenate([source.poses for source in job.library.sources])
        found["set of demonstrations"] = hashlib.sha256(poses.round(6).tobytes()).hexdigest()
    return found
