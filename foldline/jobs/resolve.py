"""From a recipe and its reference to a job."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from foldline.alignment.steering_record import RECORD, SteeringRecord
from foldline.craft import CraftSettings
from foldline.craft.backends import backend_for
from foldline.craft.model_folder import read_fitted
from foldline.datasets import (
    CameraFormat,
    Episode,
    JointMap,
    Schema,
    open_dataset,
    read_text,
    writable,
)
from foldline.datasets.cameras import camera_name, feature_key
from foldline.datasets.identity import Signatures, fingerprint, recording_checksum, signature
from foldline.datasets.other_columns import find_derived, without_underived
from foldline.errors import BadInput
from foldline.jobs.demonstrations import MOST_SOURCES, demonstrations, read_sources
from foldline.jobs.job import Job
from foldline.jobs.recipes.reader import changed
from foldline.jobs.recipes.recipe import Recipe
from foldline.real2sim.cameras.mounts import resolve_cameras, watch_cameras
from foldline.real2sim.instructions import instructions_for
from foldline.real2sim.joints.guess import Unverified, check_one_unit, columns_for, own_columns
from foldline.real2sim.reference import Reference, Split
from foldline.real2sim.twin import record as twin_record
from foldline.sim1.backgrounds import background_fingerprints, check_fingers, read_backgrounds
from foldline.sim1.cameras import check_lenses
from foldline.sim1.demos.library import Library
from foldline.sim1.objects.settings import ClothSettings
from foldline.sim1.render.photos import read_photo_set
from foldline.sim1.rigs import Rig
from foldline.sim1.rigs.catalog import load_arm
from foldline.sim1.rigs.shapes import check_links
from foldline.sim1.sensors.faults import check_cameras
from foldline.sim1.tabletop import MeshRecord
from foldline.sim1.tasks import Task, load_task, task_names

_FAR = 45  # Degrees


def with_all_fitted(recipe: Recipe) -> Recipe:
    """With the episodes of its restyling model and of its steering added to `reference.fitted`."""
    settings, steering = recipe.reference, Path(recipe.alignment.steering)
    more = (recipe.craft.restyles and recipe.craft.model and read_fitted(Path(recipe.craft.model))) or []
    if recipe.alignment.steering and settings.path and not settings.fitted and (steering / RECORD).is_file():
        record = SteeringRecord.load(steering)
        split = Split(fingerprint=record.reference, fitting=record.fitting, scoring=record.scoring)
        more = [*more, *(split.signatures(open_dataset(settings.path, videos=False)) or ())]
    if not more:
        return recipe
    fitted = list(dict.fromkeys([*settings.fitted, *more]))
    return changed(recipe, [f"reference.fitted={fitted}"], "craft.model")


def resolve(
    recipe: Recipe, reference: Reference | None, *, learn: bool = True, mesh: MeshRecord | None = None
) -> tuple[Job, list[str]]:
    """Fill in what `recipe` leaves out, and check it. Also gives a sentence for each guess and repair.

    Without `learn`, demonstrations are not read, and the job cannot simulate from them.
    A `mesh` stands for the file that `cloth.mesh` names.
    """
    rig = Rig(recipe.rig, recipe.setup)
    usual, joints = rig.recording, recipe.reference.joints
    derived, seen, notes = recipe.reference.derived, {}, list[str]()
    craft = recipe.craft
    if not (reference or recipe.reference.stand_in.episodes) and learns_from_video(craft):
        craft = craft.model_copy(update={"backend": "none"})
        notes.append("There is no reference to learn a look from, so nothing is restyled.")
    if reference:
        schema = reference.dataset.schema
        if not joints:
            joints, notes = columns_for(reference.fitting, rig, recipe.reference.units)
        check_one_unit(reference.dataset, joints, rig)
        seen = watch_cameras(
            recipe.cameras, reference.fitting, JointMap.build(joints, schema, rig.joints), rig
        )
        derived = derived or find_derived(reference.dataset, joints)
        schema, about_columns = without_underived(schema, joints, derived)
        notes += about_columns
    else:
        columns = joints or own_columns(rig)
        schema = Schema(
            fps=usual.fps,
            robot_type=usual.robot_type,
            state_names=tuple(entry.column for entry in columns),
            action_names=tuple(entry.action_column or entry.column for entry in columns),
            cameras={},
        )

    cameras, guesses = resolve_cameras(recipe.cameras, schema.cameras if reference else None, rig, seen)
    check_lenses(cameras, recipe.look, rig)
    check_links(rig, recipe.look.link_colours)
    left_out = {camera_name(name) for name in recipe.cameras or {}} - cameras.keys()
    faults = {name: own for name, own in recipe.sensors.cameras.items() if camera_name(name) not in left_out}
    sensors = recipe.sensors.model_copy(update={"cameras": faults})
    check_cameras(sensors, cameras)
    if (twin := recipe.reference.twin) and learn and not Path(twin).is_dir():
        raise BadInput(f"reference.twin: {twin} does not exist. Move that folder together with its recipe.")
    photo_set, passed_over = read_photo_set(recipe.look)
    backgrounds, formats = read_backgrounds(cameras), {}
    for name, camera in cameras.items():
        recorded = schema.cameras.get(feature_key(name), CameraFormat(height=usual.height, width=usual.width))
        if reference and camera.fingers:
            check_fingers(name, camera, backgrounds[camera.fingers], recorded)
        formats[feature_key(name)] = replace(
            recorded, height=camera.height or recorded.height, width=camera.width or recorded.width
        )
    wanted = replace(schema, fps=recipe.fps or schema.fps, cameras=formats)
    if reference and (round(wanted.fps), wanted.cameras) != (round(schema.fps), schema.cameras):
        notes.append(
            "The recipe's fps or cameras are not the reference's, so LeRobot will not merge the two."
        )
    exported, repairs = writable(wanted, reference.dataset if reference else None)

    task_source = "" if recipe.task in task_names() else read_text(Path(recipe.task))
    task = load_task(recipe.task, task_source)
    cloth = recipe.cloth.model_copy(update={"vertices": recipe.cloth.vertices or task.vertices})
    size = task.size
    if task.one_handed and len(rig.arms) == 1 and recipe.motion.source == "script":
        size = task.one_handed.size
        if not cloth.bending and cloth.material == ClothSettings().material:
            cloth = cloth.model_copy(update={"bending": task.one_handed.bending})
    own_mesh: MeshRecord | None
    if mesh and cloth.mesh:
        own_mesh, mendings = mesh, ["cloth.mesh is not read again. The run keeps the garment that it has."]
    else:
        own_mesh, mendings = _own_mesh(cloth, task) if task.shape != "rope" else (None, [])
        task.check_object(recipe.scene.garment, own_mesh)
    scripted, fitting = recipe.motion.source == "script", reference.fitting.episodes if reference else ()
    if learn and scripted and not task.script:
        raise BadInput(f"{recipe.task} has no script. Set motion.source to 'demos', and give demonstrations.")
    if learn and scripted and task.script_arms > len(rig.arms):
        raise BadInput(
            f"The script of {recipe.task} needs two arms, and this rig has one. Set setup.arms to 2, or set "
            "motion.source to 'demos' and take the motion from your own episodes."
        )
    named = learn and not scripted and recipe.motion.demos.path
    followed = list(islice(demonstrations(recipe, reference).episodes, MOST_SOURCES)) if named else []
    texts = [one.task for one in fitting if one.task] or [one.task for one in followed]
    fitted = with_signatures(recipe.reference.fitted, [*fitting, *followed])
    filled = {
        "fps": int(exported.fps),
        "instructions": instructions_for(recipe.instructions, task, texts, scripted),
        "reference": recipe.reference.model_copy(
            update={"derived": derived, "joints": joints, "fitted": fitted}
        ),
        "setup": rig.setup,
        "cameras": cameras,
        "sensors": sensors,
        "craft": craft,
        "scene": recipe.scene.filled(rig.description.workspace, size, own_mesh, task.shape),
        "cloth": cloth.filled(),
        "rope": recipe.rope.filled(),
    }
    # Reading it afresh holds what came from the reference to the limits of any recipe.
    job = Job(
        recipe=changed(recipe.model_copy(update=filled), [], "The reference or the mesh"),
        schema=exported,
        own_mesh=own_mesh,
        task_source=task_source,
        photo_set=photo_set,
        backgrounds=backgrounds,
        inputs=_fingerprints(recipe)
        | photo_set.fingerprints()
        | background_fingerprints(cameras, backgrounds),
    )
    joint_map = job.joint_map(rig, reference.dataset.schema if reference else None)
    if reference:
        notes += map(Unverified, _far_from_the_reference(joint_map, rig, reference))
    _check_reference_is_usable(job, reference)
    notes += _restyling_cautions(craft, reference)
    if recipe.motion.source != "demos" and recipe.motion.demos.path:
        notes.append("motion.demos.path is not used, because motion.source is not 'demos'.")
    if recipe.motion.source == "demos" and learn:
        sources, unused = read_sources(job.recipe, task, reference)
        own_rig = recipe.motion.demos.rig in ("", recipe.rig)
        job, notes = replace(job, library=Library.learn(sources, own_rig, recipe.seed)), notes + unused
        if twin:
            job = replace(
                job, inputs={**job.inputs, "reference.twin": _text_digest(Path(twin, twin_record.RECORD))}
            )
    return job, [*notes, *map(Unverified, guesses), *repairs, *mendings, *passed_over]


def with_signatures(known: Sequence[str], episodes: Iterable[Episode]) -> tuple[str, ...]:
    """`known`, and the signatures of those episodes that it lacks."""
    lookup = Signatures(known)
    return tuple(dict.fromkeys([*known, *(signature(one) for one in episodes if one not in lookup)]))


def recording_checksums(recipe: Recipe, reference: Reference | None) -> dict[str, str]:
    """Of the datasets that a job reads, by their recipe section. Work in a folder is tied to these."""
    found = {"reference": recording_checksum(reference.dataset.episodes)} if reference else {}
    if recipe.motion.source == "demos" and recipe.motion.demos.path:
        found["motion.demos"] = recording_checksum(demonstrations(recipe, reference).episodes)
    return found


def _text_digest(path: Path) -> str:
    return hashlib.sha256(repr(read_text(path).splitlines()).encode()).hexdigest()


def _fingerprints(recipe: Recipe) -> dict[str, str]:
    files = {key: Path(getattr(recipe, key)) for key in ("task", "rig")}
    found = {key: _text_digest(path) for key, path in files.items() if path.suffix}
    if "rig" in found:
        found["rig.arm"] = hashlib.sha256(load_arm(recipe.rig).mjcf.encode()).hexdigest()
    if recipe.motion.source == "demos" and recipe.motion.demos.path:
        found["motion.demos.path"] = fingerprint(open_dataset(recipe.motion.demos.path).episodes)
    return found


def _far_from_the_reference(joint_map: JointMap, rig: Rig, reference: Reference) -> list[str]:
    """A zero position cannot be read from the values, but a wrong one can put the rig far from them."""
    states = np.concatenate([joint_map.to_rig(episode).state for episode in reference.fitting.episodes])
    apart = np.degrees(
        np.maximum(np.nanmin(states, axis=0) - rig.start, rig.start - np.nanmax(states, axis=0))
    )
    return [
        f"The rig's {joint} starts {apart[k]:.0f} degrees from wherever the reference's goes, so its "
        "actions will be far from the real ones. Check its offset in reference.joints, or setup.start_deg."
        for k, joint in enumerate(rig.joints)
        if k not in rig.grippers and apart[k] > _FAR
    ]


def _own_mesh(cloth: ClothSettings, task: Task) -> tuple[MeshRecord | None, list[str]]:
    if not cloth.mesh:
        unused = [key for key in ("units", "up") if getattr(cloth, key) != getattr(ClothSettings(), key)]
        return None, [f"cloth.{key} is not used, because there is no cloth.mesh." for key in unused]
    from foldline.sim1.objects.mesh_files import read_cloth  # It takes a second to import.

    mesh, notes = read_cloth(
        cloth.mesh,
        vertices=cloth.vertices,
        units=cloth.units,
        up=cloth.up,
        piece=cloth.piece,
        prefer=task.kind,
    )
    return MeshRecord.of(mesh), [f"{cloth.mesh}: {note}" for note in notes]


def has_video(reference: Reference) -> bool:
    """Whether there is anything for restyling to learn from."""
    return any(episode.videos for episode in reference.fitting.episodes)


def learns_from_video(craft: CraftSettings) -> bool:
    """Whether restyling with these settings needs a reference with video."""
    return craft.backend != "none" and not craft.model and backend_for(craft).needs_video


def _check_reference_is_usable(job: Job, reference: Reference | None) -> None:
    stands_in = not reference and job.recipe.reference.stand_in.episodes > 0
    if stands_in:
        job.stand_in()
    filmed = has_video(reference) if reference else stands_in and bool(job.schema.cameras)
    if learns_from_video(job.recipe.craft) and not filmed:
        raise BadInput(
            "Restyling learns from the reference's video, and there is none. "
            "Give a reference with video, or set craft.backend to 'none'."
        )
    if job.recipe.craft.restyles and not job.schema.cameras:
        raise BadInput("The job has no cameras to restyle. Add some, or set craft.backend to 'none'.")


def _restyling_cautions(craft: CraftSettings, reference: Reference | None) -> list[str]:
    if craft.restyles and craft.model and reference and read_fitted(Path(craft.model)) is None:
        return [
            "craft.model does not say which episodes it learned from. If they include those that score the "
            "run, the report will flatter its appearance. `foldline craft train` makes one that says."
        ]
    if craft.restyles and not reference and learns_from_video(craft) and backend_for(craft).large:
        return ["With no real reference, restyling takes after simulated frames. Give it a photo instead."]
    return []
