"""The recipe that generates from teleoperated episodes. Their twin is known, so nothing is fitted."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldline.datasets import open_dataset
from foldline.datasets.arrays import ArrayFile
from foldline.datasets.identity import signature
from foldline.jobs.job import Job
from foldline.jobs.recipes.keys import with_values
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.recipes.writer import short_recipe_text, with_paths_from
from foldline.jobs.runs.plan import Plan
from foldline.jobs.task_fit import MOTION, TASK_FILE
from foldline.real2sim.replay.motion import Motion
from foldline.real2sim.task import Replay, learn_task
from foldline.real2sim.twin.record import Contact, EpisodeFit, Twin
from foldline.real2sim.twin.summary import scene_ranges
from foldline.sim1.playback import Played
from foldline.storage import atomic, manifest

RECIPE = "recipe.toml"


def contacts_of(holding: NDArray[np.bool_]) -> tuple[Contact, ...]:
    """Each time that a hand held the object, in order, from [T, arms]."""
    edges = np.diff(np.pad(holding.T.astype(int), ((0, 0), (1, 1))))
    found = [
        Contact(arm=arm, kind="grasp", first=first, last=end - 1)
        for (arm, first), (_, end) in zip(*(np.argwhere(edges == e).tolist() for e in (1, -1)), strict=True)
    ]
    return tuple(sorted(found, key=lambda contact: contact.first))


def write_recipe(
    folder: Path, dataset: Path, recipe: Recipe, job: Job, made: Sequence[tuple[Plan, ArrayFile]]
) -> str:
    """With its twin and its task, in `folder`. It gives what to do next."""
    if made[0][0].tabletop.crumple:
        return f"Next: foldline init RECIPE --reference {shlex.quote(str(dataset))}"
    if manifest.changed(folder, [RECIPE]):
        return (
            f"{folder / RECIPE} was edited, so it is not updated. Rename it and start again for one that is."
        )
    episodes, replays = open_dataset(dataset, videos=False).episodes, []
    for episode, (plan, states) in zip(episodes, made, strict=True):
        fit = EpisodeFit(
            name=episode.name,
            signature=signature(episode),
            cameras={name: one.in_group(plan.camera_group) for name, one in (recipe.cameras or {}).items()},
            tabletop=plan.tabletop,
            contacts=contacts_of(states["holding"]),
        )
        # A goal is judged by the first shape and the last.
        start = plan.tabletop.positions()[None].astype(np.float32)
        played = Played(vertices=start, holding=states["holding"], settled=states["settled"], stopped="")
        motion = Motion(time=episode.time, state=states["state"], tabletop=plan.tabletop, played=played)
        replays.append(Replay(fit=fit, tabletop=plan.tabletop, motion=motion, overlap=None))
    values: dict[str, Any] = {f"motion.{key}": value for key, value in MOTION.items()}
    said = f"They all pass the judge of {Path(recipe.task).stem}, so that stays the task."
    if job.task.demonstrations or any(one.motion.verdict(job.task) != "success" for one in replays):
        task, faults = learn_task(replays)
        if not task:
            return "The episodes do not end alike, so they show no task yet. Keep more that end in one way."
        atomic.write_text(folder / TASK_FILE, task.model_dump_json() + "\n")
        values |= {
            "task": str(folder / TASK_FILE),
            "scene.props": [p.model_dump() for p in made[0][0].tabletop.props],
        }
        if task.shape != "rope":  # A cloth of other proportions may not fold that way at all.
            seen = scene_ranges([plan.tabletop for plan, _ in made])
            values |= {f"scene.{key}": seen[key] for key in ("width", "length")}
        said = f"The goal is how {len(replays) - len(faults)} of {len(replays)} end."
    Twin(episodes=[one.fit for one in replays]).save(folder / "twin")
    values |= {
        "instructions": list(dict.fromkeys(plan.instruction for plan, _ in made)),
        "reference.path": str(dataset),
        "reference.twin": str(folder / "twin"),
        "reference.fitted": [one.fit.signature for one in replays],
        "motion.source": "demos",
        **dict.fromkeys(("reference.instructions", "reference.held", "alignment.steering")),
        **dict.fromkeys(f"motion.demos.{key}" for key in ("path", "rig", "grasps")),
    }
    values |= {} if recipe.craft.model else {"craft.backend": "none"}  # There is no real video to learn from.
    header = [f"It generates from the simulated demonstrations in {dataset.name}."]
    own = with_paths_from(with_values(recipe, values), folder)
    manifest.write_text(folder / RECIPE, short_recipe_text(own, header, {}))
    return f"{said} Next: foldline generate {shlex.quote(str(folder / RECIPE))} --out RUN"
