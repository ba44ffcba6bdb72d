"""Measuring a real episode's object in its replay. Nothing that is fitted here goes back into the twin."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from foldline.alignment.descriptors.built_in import Measured
from foldline.alignment.descriptors.object_state import HOLDING, REST, object_state
from foldline.alignment.descriptors.table import Descriptor
from foldline.datasets import Dataset, Episode
from foldline.jobs.describing import describe_on_rig
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.replaying.replayer import Replayer
from foldline.real2sim import endings
from foldline.real2sim.task import replayed
from foldline.real2sim.twin.record import Twin
from foldline.sim1.rigs import Rig, published_meshes_at_hand
from foldline.sim1.tabletop import Tabletop

_NOT_FOUND = "The twin finds no cloth or rope, so the object is not compared"
_ENDS_ELSEWHERE = "The replay does not end as the video does, so the final shape is not compared"
_HEAPED = "A heap cannot be replayed, so only its outlines at the start and the end are compared"
_TASKS = {"rope": "straighten_rope", "t_shirt": "fold_shirt"}


def object_measurer(dataset: Dataset, recipe: Recipe) -> Callable[[Episode, Path], Measured]:
    """Takes an episode of `dataset` and a scratch folder. It runs no user's task, and downloads nothing."""
    fits, meshes = Twin.load(Path(recipe.reference.twin)).episodes, recipe.setup.meshes
    shape = next((fit.tabletop.shape for fit in fits if fit.tabletop), "towel")
    if meshes and not Path(meshes).exists():
        meshes = published_meshes_at_hand(recipe.rig)
    setup = recipe.setup.model_copy(update={"meshes": meshes})
    plain = recipe.model_copy(update={"task": _TASKS.get(shape, "fold_towel"), "setup": setup})
    return partial(_measure, Replayer.of("The reference", dataset, plain)[0], Rig(recipe.rig, setup))


def _measure(replayer: Replayer, rig: Rig, recorded: Episode, scratch: Path) -> Measured:
    fit, episode = replayer.fit(rig, recorded, scratch)[0], replayer.joint_map.to_rig(recorded)
    if not (start := fit.tabletop):
        return Measured(values={}, faults=(_NOT_FOUND,))
    fitted = {name: one for name, one in fit.cameras.items() if name not in replayer.twin.unfitted}
    fit = fit.model_copy(update={"cameras": fitted})
    if Path(replayer.recipe.reference.twin, endings.FOLDER).is_dir():
        end = endings.fit_ending(replayer.twin, rig, episode, fit, start, scratch).tabletop
        return _outlines(episode, start, end)
    replay = replayed(replayer.twin, rig, episode, fit, start)
    motion, astray = replay.motion, bool(replay.fault)
    assert motion.played
    side: dict[str, np.ndarray] = {
        "object.vertices": motion.played.vertices,
        REST: start.body.rest,
        HOLDING: motion.played.holding,
    }
    table = describe_on_rig([replace(episode, time=motion.time, videos={}, side=side)], rig)
    values = {
        column: np.nan if astray and column.name.startswith("object_final") else value
        for column, value in zip(table.columns, table.values[0].tolist(), strict=True)
        if column.family == "object"
    }
    return Measured(values=values, faults=(_ENDS_ELSEWHERE,) if astray else ())


def _outlines(episode: Episode, start: Tabletop, end: Tabletop | None) -> Measured:
    """Of an episode that starts from a heap. An outline shows no height, and no place on the cloth."""
    values: dict[Descriptor, float] = {}
    for moment, tabletop in (("start", start), ("final", end)):
        if tabletop:
            points = np.broadcast_to(tabletop.positions(), (len(episode), tabletop.body.vertices, 3))
            found = object_state(replace(episode, side={"object.points": points}))
            values |= {
                column: value
                for column, value in found.items()
                if column.name.startswith(f"object_{moment}_") and not column.name.endswith("_height")
            }
    return Measured(values=values, faults=(_HEAPED,))
