"""Running batches of pilot attempts on the workers."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import BaseModel

from foldline.alignment.steering.space import Setting, Trial
from foldline.alignment.steering_record import Value
from foldline.cluster.pool import GO_ON, Crash, Pool
from foldline.errors import FellShort
from foldline.jobs.describing import describe_on_rig
from foldline.jobs.describing.extras import Additions
from foldline.jobs.job import Job
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.runs.attempt import motion_episode, object_arrays, tracked
from foldline.jobs.runs.plan import Plan
from foldline.jobs.steering.controls import AXES, CHOICES, PALETTES, Controls, Path, along_axes
from foldline.jobs.steering.folder import SteeringFolder
from foldline.reporter import Reporter
from foldline.settings import Watched
from foldline.sim1.rigs import Rig
from foldline.sim1.rollout import Rollout

_APART = 2**32
"""Between the indices of batches. No run reaches the first, so a dataset shares no attempt with a pilot."""


def run_pilot(
    job: Job, recipe: Recipe, index: int, ranges: Mapping[str, Path], additions: Additions
) -> Trial:
    """Attempt `index` exactly as a run of `recipe` would make it. The draws from `ranges` are noted.

    The recipe comes apart from the job, which is large, so that the job travels only once.
    """
    from foldline.jobs.attempts.simulate import run_attempts

    job, sensors, watched = replace(job, recipe=recipe), recipe.sensors, {}
    each = {name: sensors.of_camera(name) for name in recipe.cameras or ()}
    recipe = recipe.model_copy(update={"sensors": sensors.model_copy(update={"cameras": each})})
    for key, path in ranges.items():
        recipe, watched[key] = _watching(recipe, path)
    ((plan, rejected, rollout),) = run_attempts(replace(job, recipe=recipe), [index])
    draws = {key: tuple(bounds.drawn) for key, bounds in watched.items()}
    for key, field in PALETTES.items():
        (colour,) = along_axes([getattr(plan.look, field)]).tolist()
        draws |= {f"{key}:{axis}": (value,) for axis, value in zip(AXES, colour, strict=True)}
    return Trial(
        draws=draws,
        picks={key: getattr(plan.look, field) for key, field in CHOICES.items()},
        rejected=rejected,
        measured={} if rejected else _measured(job, plan, rollout, additions),
    )


def _watching(section: Any, path: Sequence[str]) -> tuple[Any, Watched]:
    name, is_model = path[0], isinstance(section, BaseModel)
    inner = getattr(section, name) if is_model else section[name]
    if len(path) == 1:
        inner = watched = Watched(inner or (0.0, 0.0))
    else:
        inner, watched = _watching(inner, path[1:])
    return section.model_copy(update={name: inner}) if is_model else {**section, name: inner}, watched


def _measured(job: Job, plan: Plan, rollout: Rollout, additions: Additions) -> dict[str, float]:
    from foldline.jobs.steering.sparse_video import sparse_videos

    rig = Rig(job.recipe.rig, job.recipe.setup)
    joint_map = job.joint_map(rig)
    side = object_arrays(plan, rollout)
    episode = replace(
        motion_episode(plan, rollout, job.schema.fps),
        videos=sparse_videos(job, plan, rollout, rig),
        side=tracked(plan, rollout, rig, job.schema.fps) if job.recipe.export.keypoints else side,
    )
    # There and back, so that it is rounded as the dataset's episodes are.
    table = describe_on_rig([joint_map.to_rig(joint_map.to_dataset(episode))], rig, additions)
    pairs = zip(table.columns, table.values[0].tolist(), strict=True)
    return {column.header: value for column, value in pairs if np.isfinite(value)}


@dataclass(frozen=True, kw_only=True, eq=False)
class Pilots:
    """It is the `Simulate` that steering is handed."""

    job: Job
    controls: Controls
    additions: Additions
    folder: SteeringFolder
    pool: Pool
    reporter: Reporter

    def __call__(self, name: str, settings: Sequence[Setting]) -> list[Trial]:
        # A palette is a short list. Exploring attempts each get a colour of their own, to see more of them.
        alike = all(setting is settings[0] for setting in settings)
        first = _first_index(name)
        return self.run(
            name,
            [
                self.controls.changes(s, one_colour=None if alike else first + n)
                for n, s in enumerate(settings)
            ],
        )

    def run(self, name: str, changes: Sequence[Mapping[str, Value]]) -> list[Trial]:
        """One attempt for each set of changes to the recipe."""
        if (kept := self.folder.recall(name, changes)) is not None:
            return kept
        told = self.controls.ranges, self.additions
        calls = (
            (n, (self.job, self.controls.recipe_with(each), _first_index(name) + n, *told))
            for n, each in enumerate(changes)
        )
        results: dict[int, Trial | Crash] = {}
        with self.reporter.stage(name) as progress:
            for number, result in self.pool.each(run_pilot, calls):
                results[number] = result
                progress(len(results), len(changes))
                crashes = [each for each in results.values() if isinstance(each, Crash)]
                if len(crashes) > max(2, len(results) // 2):
                    raise FellShort(
                        f"{len(crashes)} pilots crashed on every try ({crashes[0].error}). {GO_ON}"
                    )
        trials = [
            Trial(draws={}, rejected="crashed") if isinstance(result, Crash) else result
            for _, result in sorted(results.items())
        ]
        self.folder.keep(name, changes, trials)
        return trials


def _first_index(name: str) -> int:
    return _APART * (1 + zlib.crc32(name.encode()) % 2**20)
