"""Reading the demonstrations that a job's motion is taken from."""

from dataclasses import replace

from foldline.datasets import Dataset, JointMap, open_dataset
from foldline.datasets.identity import Signatures, signature
from foldline.errors import BadInput
from foldline.jobs.columns import joint_map_for
from foldline.jobs.instructions import of_one_task
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.reference import Reference, subset
from foldline.sim1.demos.source import Source, Unusable, for_rig, read_source
from foldline.sim1.rigs import Rig
from foldline.sim1.scene import usual_tabletop
from foldline.sim1.tasks import Task

MOST_SOURCES = 100  # They travel to a worker with every call.


def read_sources(recipe: Recipe, task: Task, reference: Reference | None) -> tuple[list[Source], list[str]]:
    """The usable demonstrations of a resolved recipe, and a sentence for each one that is not."""
    if not task.locate:
        raise BadInput(
            f"The task {recipe.task} does not say where the object is first taken, so its place cannot be "
            "read from a demonstration. Set motion.source to 'script', or give a task of your own a `locate`."
        )
    demos, rig = recipe.motion.demos, Rig(recipe.rig, recipe.setup)
    recorder = rig if demos.rig in ("", recipe.rig) else Rig(demos.rig)
    dataset, joint_map, notes = _open(recipe, reference, recorder)
    usual = usual_tabletop(task.shape, recipe.scene, recipe.rope if task.shape == "rope" else recipe.cloth)
    sources, faults = [], []
    for index in range(min(len(dataset.episodes), MOST_SOURCES)):
        episode = joint_map.to_rig(dataset.episodes[index])
        if episode.provenance.get("style", "plain") != "plain":
            continue
        try:
            source = read_source(episode, recorder, task, usual)
        except Unusable as fault:
            faults.append(f"Episode {episode.name} is not used for motion: {fault}.")
        else:
            sources.append(source if recorder is rig else replace(source, poses=for_rig(source.poses, rig)))
    if not sources:
        raise BadInput(
            f"{demos.path or recipe.reference.path}: no demonstration can be used. {' '.join(faults[:1])} "
            "Check reference.joints and [setup], which `foldline init --reference` proposes."
        )
    if len(dataset.episodes) > MOST_SOURCES:
        notes.append(f"Motion is taken from the first {MOST_SOURCES} demonstrations.")
    return sources, notes + faults


def demonstrations(recipe: Recipe, reference: Reference | None) -> Dataset:
    """The episodes that motion is taken from. None of them is one that scores the result."""
    if not (path := recipe.motion.demos.path):
        if not reference:
            raise BadInput(
                "motion.source is 'demos', and there are none. Set reference.path or motion.demos.path."
            )
        return reference.fitting
    dataset = open_dataset(path, videos=False)
    texts = {episode.task for episode in dataset.episodes}
    names = of_one_task(dataset.episodes, recipe.reference.instructions if len(texts) > 1 else (), path)
    scoring = Signatures(map(signature, reference.scoring.episodes) if reference else ())
    names = [episode.name for episode in subset(dataset, names).episodes if episode not in scoring]
    if not names:
        raise BadInput(
            f"{path}: all of these demonstrations are among the reference's episodes that score the result. "
            "Leave motion.demos.path out, to take motion from the others."
        )
    return subset(dataset, names)


def _open(recipe: Recipe, reference: Reference | None, rig: Rig) -> tuple[Dataset, JointMap, list[str]]:
    path = recipe.motion.demos.path
    dataset = demonstrations(recipe, reference)
    columns = recipe.reference.joints if rig.name == recipe.rig else ()
    if path and not columns and len(dataset.schema.state_names) < len(rig.joints):
        raise BadInput(
            f"{path}: these demonstrations have {len(dataset.schema.state_names)} state columns, and "
            f"{rig.name} has {len(rig.joints)} joints. Set motion.demos.rig to the rig that recorded them."
        )
    return dataset, *joint_map_for(dataset, columns, rig, recipe.reference.units)
