"""A worker's part of steering: one attempt, with a note of what it drew, described from a few frames."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import BaseModel

from foldline.alignment.steering.trials import Trial
from foldline.jobs.describing import describe_on_rig
from foldline.jobs.describing.extras import Additions
from foldline.jobs.generating.plan import Plan
from foldline.jobs.job import Job
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.runs.attempt import motion_episode, object_arrays, tracked
from foldline.jobs.steering.colours import AXES, along_axes
from foldline.jobs.steering.controls import CHOICES, PALETTES, Path
from foldline.settings import Watched
from foldline.sim1.rigs import Rig
from foldline.sim1.rollout import Rollout
from foldline.sim1.sensors.settings import CameraSensorSettings


def pilot(job: Job, recipe: Recipe, index: int, ranges: Mapping[str, Path], additions: Additions) -> Trial:
    """`run_pilot` with another recipe. The job, which is large, then travels only once."""
    return run_pilot(replace(job, recipe=recipe), index, ranges, additions)


def run_pilot(job: Job, index: int, ranges: Mapping[str, Path], additions: Additions) -> Trial:
    """Attempt `index` exactly as a run would make it. `ranges` are the keys whose draws are noted."""
    from foldline.jobs.generating.simulating import run_attempts

    recipe, watched = job.recipe, {}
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
    inner = getattr(section, name) if is_model else section.get(name, CameraSensorSettings())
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
    table = describe_on_rig([joint_map.to_rig(joint_map.to_dataset(episode))], rig, additions=additions)
    pairs = zip(table.columns, table.values[0].tolist(), strict=True)
    return {column.header: value for column, value in pairs if np.isfinite(value)}
