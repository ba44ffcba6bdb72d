"""Finding the demonstrations that a recipe takes its motion from, and reading them."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

from foldline.datasets import (
    Dataset,
    Episode,
    JointMap,
    open_dataset,
)
from foldline.datasets.identity import Signatures, signature
from foldline.errors import BadInput
from foldline.jobs.recipes.recipe import Recipe
from foldline.real2sim import endings
from foldline.real2sim.instructions import of_one_task
from foldline.real2sim.joints.guess import joint_map_for
from foldline.real2sim.reference import Reference, subset
from foldline.real2sim.twin.record import EpisodeFit, KnownScene, Twin
from foldline.sim1.demos.source import Seen, SeenContact, Source, Unusable, for_rig, read_source
from foldline.sim1.rigs import Rig, Setup
from foldline.sim1.scene import usual_tabletop
from foldline.sim1.tasks import Task

MOST_SOURCES = 100  # They travel to a worker with every call.


def read_sources(recipe: Recipe, task: Task, reference: Reference | None) -> tuple[list[Source], list[str]]:
    """The usable demonstrations of a resolved recipe, and a sentence for each one that is not."""
    demos, rig = recipe.motion.demos, Rig(recipe.rig, recipe.setup)
    recorder = (
        rig if demos.rig in ("", recipe.rig) else Rig(demos.rig, Setup(arms=1 if len(rig.arms) == 1 else 2))
    )
    as_seen = recipe.reference.twin and recorder is rig and demos.grasps == "twin"
    heaped = (ends := Path(recipe.reference.twin, endings.FOLDER)).is_dir()
    twin = Twin.load(ends if heaped else Path(recipe.reference.twin)) if as_seen else None
    twin = twin if twin and twin.episodes else None  # It has none if no camera could be fitted.
    known = recorder is rig and demos.grasps == "twin" and _have_known_scenes(recipe, reference, rig)
    if not (twin or known):
        _check_hands_can_locate(recipe, task, rig)
    dataset, joint_map, notes = _open(recipe, reference, recorder)
    chosen: list[tuple[Episode, Seen | None]] = []
    others: list[tuple[Episode, Seen | None]] = []
    if twin:
        for episode in dataset.episodes:
            if len(chosen) < MOST_SOURCES and (fit := twin.fit_of(episode)):
                teaches = not task.demonstrations or fit.signature in task.demonstrations
                (chosen if teaches else others).append((episode, _seen(fit, heaped)))
    if twin and not chosen and not demos.path:
        raise BadInput(
            f"{recipe.reference.twin}: this twin, or its task, has none of the reference's fitting episodes. "
            "Run `foldline init` again, or remove reference.twin."
        )
    if chosen and not task.demonstrations and len(chosen) < min(len(dataset.episodes), MOST_SOURCES):
        notes.append(
            f"Motion is taken only from the {len(chosen)} of {len(dataset.episodes)} demonstrations that "
            "the twin was fitted to."
        )
    if not chosen:
        if not known:
            _check_hands_can_locate(recipe, task, rig)
        for episode in islice(dataset.episodes, MOST_SOURCES):
            scene = KnownScene.of(episode, rig.bases) if known else None
            chosen.append((episode, _seen(scene, False) if scene else None))
    usual = usual_tabletop(task.shape, recipe.scene, recipe.rope if task.shape == "rope" else recipe.cloth)
    sources, faults = [], []
    for number, (recorded, seen) in enumerate(chosen + others):
        episode = joint_map.to_rig(recorded)
        if episode.provenance.get("style", "plain") != "plain":
            continue
        try:
            source = replace(read_source(episode, recorder, task, usual, seen), teaches=number < len(chosen))
        except Unusable as fault:
            faults += [f"Episode {episode.name} is not used for motion: {fault}."] * (number < len(chosen))
        else:
            sources.append(source if recorder is rig else for_rig(source, rig))
    if not any(source.teaches for source in sources):
        remedy = (
            "Look at their replays."
            if twin
            else "Check reference.joints and [setup], which `foldline init --reference` proposes."
        )
        where = demos.path or recipe.reference.path
        raise BadInput(f"{where}: no demonstration can be used. {' '.join(faults[:1])} {remedy}")
    if len(dataset.episodes) > len(chosen) == MOST_SOURCES:
        notes.append(f"Motion is taken from the first {MOST_SOURCES} demonstrations.")
    return sources, notes + faults


def _have_known_scenes(recipe: Recipe, reference: Reference | None, rig: Rig) -> bool:
    if not (reference or recipe.motion.demos.path):
        return False
    episodes = islice(demonstrations(recipe, reference).episodes, MOST_SOURCES)
    return all(KnownScene.of(episode, rig.bases) for episode in episodes)


def _seen(fit: EpisodeFit | KnownScene, heaped: bool) -> Seen:
    return Seen(
        tabletop=fit.tabletop,
        heaped=heaped,
        contacts=[
            SeenContact(arm=c.arm, kind=c.kind, first=c.first, last=c.last, place=c.place)
            for c in fit.contacts
        ],
    )


def _check_hands_can_locate(recipe: Recipe, task: Task, rig: Rig) -> None:
    remedy = "Fit a twin to them with `foldline init --reference`, or set motion.source to 'script'"
    if task.demonstrations:
        raise BadInput(
            f"{recipe.task}: this task follows the grasps of its own twin, on its own rig. Leave out "
            "motion.demos.grasps, motion.demos.rig and motion.demos.path, or name another task."
        )
    if not task.locate:
        raise BadInput(
            f"The task {recipe.task} does not say where the object is first taken, so its place cannot be "
            f"read from the demonstrations' joints. {remedy}, or give a task of your own a `locate`."
        )
    if len(rig.arms) == 1:
        raise BadInput(f"One hand's path does not show where the object lay in the demonstrations. {remedy}.")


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
