"""What the joints alone can say about a set-up, where no camera is fitted: offsets, table and object."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from foldline.datasets import Dataset, Lag
from foldline.errors import BadInput
from foldline.jobs.demonstrations import read_sources
from foldline.jobs.job import Job
from foldline.jobs.recipes.reader import changed
from foldline.jobs.recipes.recipe import Recipe
from foldline.real2sim import endings
from foldline.real2sim.joints.offsets import Offsets, fit_offsets
from foldline.real2sim.reference import Reference
from foldline.real2sim.sensors.findings import Finding
from foldline.real2sim.sensors.fit import estimate_sensors
from foldline.real2sim.twin.arms import corrected
from foldline.real2sim.twin.record import Twin
from foldline.reporter import Reporter
from foldline.sim1.demos.segments import RATE, resampled
from foldline.sim1.demos.source import Source
from foldline.sim1.motion.poses import HEIGHT, POSITION
from foldline.sim1.objects.settings import ClothSettings
from foldline.sim1.rigs import Rig

_IMPLAUSIBLE = 0.1  # m
_MARGINS = {"width": 0.01, "length": 0.01, "x": 0.01, "y": 0.01, "yaw_deg": 2.0}
_SETTLED = 0.15  # Of a margin. A range that would move less is kept, or rounding alone would move it.
_MOST_FITS = 10
_SHORTEST = 0.1  # m, of a cloth
_MOST_OFFSET = np.radians(30)  # Three standard deviations of what the fit believes beforehand
# N·m, about the median of 618 measured fabrics, 1.4e-5 (Feng, Huang, Xu and Wang, SIGGRAPH Asia 2022)
_USUAL_BENDING = (1e-5, 2e-5)


def fit_joints(job: Job, reference: Reference) -> tuple[Recipe, list[str]]:
    """The job's recipe with fitted offsets and base heights, and a sentence on what was found.

    It is fitted until another fit would change nothing, so that `init --from` leaves it as it is.
    """
    recipe, fits = job.recipe, list[Offsets]()
    while len(fits) < _MOST_FITS and (found := _fit(replace(job, recipe=recipe), reference)):
        if found.before > _IMPLAUSIBLE:
            return job.recipe, [
                f"The hands close {found.before:.2f} m from the table, which is too far for an error of "
                "calibration, so no offset is changed. Check the joints' directions and units, and [setup]."
            ]
        fits.append(found)
        if not (found.joints.any() or found.base_height):
            break
        recipe = _corrected(recipe, found)
    if not fits:
        return recipe, [
            "No gripper closes between two openings, so offsets and the table's height are not fitted."
        ]
    rig, total = Rig(recipe.rig, recipe.setup), np.sum([fit.joints for fit in fits], axis=0)
    # A wrist roll's zero may be anywhere.
    if np.abs(np.delete(total, np.subtract(rig.grippers, 1))).max() > _MOST_OFFSET:
        return job.recipe, [
            f"The hands close {1000 * fits[0].before:.0f} mm from the table, and only offsets of over "
            f"{np.degrees(_MOST_OFFSET):.0f} degrees would bring them to it, so none is changed. Check the "
            "joints' order and directions, [setup], and that the object lies flat on the table."
        ]
    notes = [
        f"The grasps are within {1000 * fits[-1].after:.0f} mm of the table, and no other offsets fit "
        "clearly better, so none is changed."
    ]
    if recipe != job.recipe:
        turns = zip(rig.joints, total, strict=True)
        moved = ", ".join(f"{name} {np.degrees(by):+.0f}" for name, by in turns if abs(by) > np.radians(1))
        notes = [
            f"The grasps were {1000 * fits[0].before:.0f} mm from the table, and are now "
            f"{1000 * fits[-1].after:.0f} mm from it. The bases rise by "
            f"{1000 * sum(fit.base_height for fit in fits):.0f} mm, and joints are offset, in degrees: "
            f"{moved or 'each by under 1'}. Other offsets would fit as well, and these are small ones."
        ]
    notes.append(
        "The distance between the bases cannot be read from the joints. Measure it, and set [setup]."
    )
    return recipe, notes


def _fit(job: Job, reference: Reference) -> Offsets | None:
    rig = Rig(job.recipe.rig, job.recipe.setup)
    episodes = map(job.joint_map(rig, reference.dataset.schema).to_rig, reference.fitting.episodes)
    motions = [resampled(episode.time, episode.state.astype(np.float64)) for episode in episodes]
    return fit_offsets(rig, [joints for joints in motions if len(joints) > RATE], job.task.shape == "rope")


def _corrected(recipe: Recipe, found: Offsets) -> Recipe:
    fields: dict[str, Any] = recipe.model_dump()
    by_joint = dict(zip(Rig(recipe.rig, recipe.setup).joints, found.joints, strict=True))
    fields["reference"]["joints"] = [
        corrected(entry, 1, by_joint[entry.joint]) for entry in recipe.reference.joints
    ]
    for base in filter(fields["setup"].get, ("base", "left_base", "right_base")):
        fields["setup"][base]["z"] = round(fields["setup"][base]["z"] + found.base_height, 4)
    return Recipe.model_validate(fields)


def with_demonstrations(job: Job, reference: Reference) -> tuple[Recipe, list[str]]:
    """The job's recipe with motion from its twin's episodes, if any of them can give it."""
    recipe = changed(job.recipe, ["motion.source=demos"], "init")
    twin = Path(recipe.reference.twin)
    if not ((twin / endings.FOLDER).is_dir() or any(fit.tabletop for fit in Twin.load(twin).episodes)):
        return job.recipe, []
    try:
        return recipe, read_sources(recipe, job.task, reference)[1]
    except BadInput as error:
        return job.recipe, [f"The motion is scripted. {error}"]


def place_object(job: Job, reference: Reference, sized: bool) -> tuple[Recipe, list[str]]:
    """The job's recipe with the scene that the demonstrations suggest, and with motion taken from them.

    `sized` says whether the scene's proportions were given, and are not just the rig's usual ones.
    """
    try:
        sources, notes = read_sources(job.recipe, job.task, reference)
        recipe = _around(job.recipe, sources)
        if not sized and (length := _laid_length(sources)):
            recipe = changed(recipe, [f"scene.length={length:.3f}"], "The object's length")
            if recipe.cloth == ClothSettings(vertices=recipe.cloth.vertices).filled():
                recipe = changed(recipe, [f"cloth.bending={list(_USUAL_BENDING)}"], "The cloth's stiffness")
        # What the grasps do not show of the object is taken from the scene, so the two are made to agree.
        for _ in range(_MOST_FITS if recipe.scene != job.recipe.scene else 0):
            sources, notes = read_sources(recipe, job.task, reference)
            if recipe == (recipe := _around(recipe, sources)):
                break
    except BadInput as error:
        return job.recipe, [f"The motion is scripted, and the scene is the rig's usual one. {error}"]
    if recipe.cloth != job.recipe.cloth:
        notes.append(
            "The hands lay down a cloth that hangs from them, and how that folds depends on its length and "
            "stiffness. scene.length is twice what they draw back on the way down, and cloth.bending is a "
            "usual fabric's. If you name another cloth.material, delete cloth.bending."
        )
    across, along = 100 * sources[0].places[0]
    return recipe, [
        *notes,
        f"Motion is taken from {len(sources)} demonstrations. [scene] is where their grasps say that the "
        f"object lay, if the left hand first took it {across:.0f} cm from its left and {along:.0f} cm from "
        "its near side. Measure its size, and widen the ranges for more variety.",
    ]


def _around(recipe: Recipe, sources: Sequence[Source]) -> Recipe:
    changes = ["motion.source=demos"]
    for name, margin in _MARGINS.items():
        low, high = np.quantile([getattr(source.tabletop, name) for source in sources], (0.1, 0.9))
        moves = np.abs(np.subtract(getattr(recipe.scene, name), (low - margin, high + margin))).max()
        if moves > _SETTLED * margin and not (name == "length" and sources[0].tabletop.shape == "rope"):
            changes.append(f"scene.{name}=[{low - margin:.3f}, {high + margin:.3f}]")
    return changed(recipe, changes, "The object's place, as read from the grasps")


def _hangs_from_its_middle(source: Source) -> bool:
    """Whether the hands take a cloth halfway along its length."""
    return source.tabletop.shape != "rope" and np.allclose(source.places[:, 1], source.tabletop.length / 2)


def _laid_length(sources: Sequence[Source]) -> float | None:
    """To lay flat a cloth that hangs from its middle, hands draw back by half its length as they descend."""
    lengths = []
    for source in filter(_hangs_from_its_middle, sources):
        holds = source.segments[0].holds
        carried = source.poses[holds[0].grasp : max(hold.release for hold in holds) + 1, :, POSITION]
        path = source.tabletop.local(carried.mean(axis=1))
        lengths.append(2 * np.abs(path[path[:, HEIGHT].argmax() :, 1] - path[-1, 1]).max())
    return (
        float(np.median(lengths))
        if 2 * len(lengths) > len(sources) and np.median(lengths) > _SHORTEST
        else None
    )


def find_sensors(
    job: Job, dataset: Dataset, lag: Lag | None = None, reporter: Reporter | None = None
) -> list[Finding]:
    """`estimate_sensors`, for a dataset in the job's columns."""
    recipe = job.recipe
    with (reporter or Reporter()).stage("fit sensors") as progress:
        rig = Rig(recipe.rig, recipe.setup)
        return estimate_sensors(dataset, rig, recipe.reference.joints, recipe.cameras or {}, lag, progress)
