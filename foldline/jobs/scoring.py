"""Describing and comparing datasets, with a rig's help where there is one. It needs no Taichi or Ray."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from foldline.alignment import AlignmentSettings, Descriptors, Layout, Report, assess, describe
from foldline.datasets import (
    Episode,
    is_table,
    open_dataset,
    read_table,
)
from foldline.errors import BadInput
from foldline.jobs.columns import joint_map_for
from foldline.jobs.recipe import Recipe
from foldline.jobs.reference import Split, fingerprint, subset
from foldline.jobs.reporter import Reporter
from foldline.jobs.run import Run
from foldline.settings import Progress
from foldline.sim1.rigs import ARMS, Rig


@dataclass(frozen=True, kw_only=True, eq=False)
class _Side:
    descriptors: Descriptors
    simulated: bool = False
    notes: tuple[str, ...] = ()


def compare(
    synthetic: str, real: str, recipe: Recipe | None = None, reporter: Reporter | None = None
) -> Report:
    """Compare two sources, each a run, a LeRobot folder, a Hub id or a table.

    A run supplies its own recipe, and is scored only on reference episodes that it was not fitted to.
    """
    run, split, reporter = run_of(synthetic), None, reporter or Reporter()
    if run:
        split, recipe = run.record().split, recipe or run.recipe()
    with reporter.stage("describe reference") as progress:
        reference = _describe(real, recipe, split, progress)
    with reporter.stage("describe synthetic") as progress:
        made = _describe(synthetic, recipe, None, progress)
    return assess(
        made.descriptors,
        reference.descriptors,
        recipe.alignment if recipe else AlignmentSettings(),
        seed=recipe.seed if recipe else 0,
        stand_in=reference.simulated,
        notes=[
            *(f"Reference: {note}" for note in reference.notes),
            *(f"Synthetic: {note}" for note in made.notes),
        ],
    )


def run_of(source: str) -> Run | None:
    """The run that `source` is, or whose dataset it is."""
    folder = Path(source).expanduser().resolve()
    run = Run(folder.parent if folder.name == "dataset" else folder)
    return run if run.record_file.is_file() else None


def describe_on_rig(episodes: Iterable[Episode], rig: Rig, progress: Progress | None = None) -> Descriptors:
    """Descriptors in physical units, of episodes whose joints are the rig's."""
    is_gripper = np.isin(np.arange(len(rig.joints)), rig.grippers)
    scale = np.where(is_gripper, 100, np.degrees(1)).astype(np.float32)
    units = tuple("%" if gripper else "deg" for gripper in is_gripper)
    measured = (
        replace(
            e,
            state=e.state * scale,
            action=e.action * scale,
            side={"tip_position": rig.tip_positions(e.state)},
        )
        for e in episodes
    )
    return describe(
        measured, Layout(joints=rig.joints, units=units, grippers=rig.grippers, arms=ARMS), progress
    )


def _describe(source: str, recipe: Recipe | None, split: Split | None, progress: Progress) -> _Side:
    if is_table(source):
        return _Side(descriptors=Descriptors.from_table(read_table(source)))
    dataset = open_dataset(source)
    notes = list(dataset.warnings)
    if split and split.fingerprint == fingerprint(dataset.episodes):
        if not split.scoring:
            raise BadInput(
                f"{source}: all of it was used for fitting. Record more episodes to score against."
            )
        notes.append(
            f"{len(split.scoring)} of its {len(dataset.episodes)} episodes are scored here. "
            "The others were set aside for fitting."
        )
        dataset = subset(dataset, split.scoring)
    if recipe:
        rig = Rig(recipe.rig, recipe.setup.model_copy(update={"meshes": None}))
        joint_map, guesses = joint_map_for(dataset, recipe.reference.joints, rig)
        episodes, total = map(joint_map.to_rig, dataset.episodes), len(dataset.episodes)
        descriptors = describe_on_rig(episodes, rig, lambda done, _: progress(done, total))
        notes += guesses
    else:
        descriptors = describe(dataset.episodes, Layout.from_schema(dataset.schema), progress)
    simulated = any(episode.provenance.get("simulated") is True for episode in dataset.episodes)
    return _Side(descriptors=descriptors, simulated=simulated, notes=tuple(notes))
