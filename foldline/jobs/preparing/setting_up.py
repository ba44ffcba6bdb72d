"""What a reference with no calibration can say about its set-up: mounts, offsets, table and object."""

from itertools import islice
from typing import Any

import numpy as np

from foldline.datasets import JointColumn
from foldline.datasets.camera_names import feature_key, mount_by_name
from foldline.errors import BadInput
from foldline.jobs.demonstrations import read_sources
from foldline.jobs.job import Job
from foldline.jobs.recipes.cameras import CameraSettings
from foldline.jobs.recipes.reading import changed
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.reference import Reference
from foldline.sim1.demos.cutting import RATE, resampled
from foldline.sim1.demos.offsets import fit_offsets
from foldline.sim1.rigs import ARMS, Rig
from foldline.sim1.sensors.estimating.findings import carrier_in_video

_IMPLAUSIBLE = 0.1  # m
_WATCHED = 8  # Episodes
_MARGINS = {"width": 0.01, "length": 0.01, "x": 0.01, "y": 0.01, "yaw_deg": 2.0}


def find_mounts(job: Job, reference: Reference) -> tuple[dict[str, CameraSettings], list[str]]:
    """The cameras whose names say nothing and whose pictures move with one arm, and a sentence on each."""
    rig, cameras = Rig(job.recipe.rig, job.recipe.setup), {}
    episodes = list(map(job.joint_map(rig).to_rig, islice(reference.fitting.episodes, _WATCHED)))
    for name in job.recipe.cameras or {}:
        if (
            not mount_by_name(name)
            and (arm := carrier_in_video(rig, feature_key(name), episodes)) is not None
        ):
            cameras[name] = CameraSettings(mount=f"{ARMS[arm]}_wrist")
    return cameras, [
        f"The picture of camera '{name}' moves with one arm, so its mount is taken as {camera.mount}. "
        "If you exchange the arms in reference.joints, exchange that too."
        for name, camera in cameras.items()
    ]


def fit_joints(job: Job, reference: Reference) -> tuple[Recipe, list[str]]:
    """The job's recipe with fitted offsets and base heights, and a sentence on what was found."""
    recipe, rig = job.recipe, Rig(job.recipe.rig, job.recipe.setup)
    episodes = map(job.joint_map(rig).to_rig, reference.fitting.episodes)
    motions = [resampled(episode.time, episode.state.astype(np.float64)) for episode in episodes]
    found = fit_offsets(rig, [joints for joints in motions if len(joints) > RATE], job.task.shape == "rope")
    if found is None:
        return recipe, [
            "No gripper closes between two openings, so offsets and the table's height are not fitted."
        ]
    if found.before > _IMPLAUSIBLE:
        return recipe, [
            f"The hands close {found.before:.2f} m from the table, which is too far for an error of "
            "calibration, so no offset is changed. Check the joints' directions and units, and [setup]."
        ]
    fields: dict[str, Any] = recipe.model_dump()
    by_joint = dict(zip(rig.joints, found.joints, strict=True))
    fields["reference"]["joints"] = [
        _shifted(entry, by_joint[entry.joint]) for entry in recipe.reference.joints
    ]
    for base in ("left_base", "right_base"):
        fields["setup"][base]["z"] = round(fields["setup"][base]["z"] + found.base_height, 4)
    moved = ", ".join(
        f"{name} {np.degrees(by):+.0f}" for name, by in by_joint.items() if abs(by) > np.radians(1)
    )
    notes = [f"The grasps are within {1000 * found.after:.0f} mm of the table, so no offset is changed."]
    if found.joints.any():
        notes = [
            f"The grasps were {1000 * found.before:.0f} mm from the table, and are now "
            f"{1000 * found.after:.0f} mm from it. The bases rise by {1000 * found.base_height:.0f} mm, "
            f"and joints are offset, in degrees: {moved or 'each by under 1'}. Other offsets would fit as "
            "well, and these are the smallest."
        ]
    notes.append(
        "The distance between the bases cannot be read from the joints. Measure it, and set [setup]."
    )
    return Recipe.model_validate(fields), notes


def _shifted(entry: JointColumn, by: float) -> JointColumn:
    change = {"offset": entry.offset - by * entry.scale}
    if entry.action_offset is not None or entry.action_scale is not None:
        offset = entry.offset if entry.action_offset is None else entry.action_offset
        change["action_offset"] = offset - by * (entry.action_scale or entry.scale)
    return entry.model_copy(update={key: round(value, 4) for key, value in change.items()}) if by else entry


def place_object(job: Job, reference: Reference) -> tuple[Recipe, list[str]]:
    """The job's recipe with the scene that the demonstrations suggest, and with motion taken from them."""
    try:
        sources, notes = read_sources(job.recipe, job.task, reference)
        changes = ["motion.source=demos"]
        for name, margin in _MARGINS.items():
            low, high = np.quantile([getattr(source.tabletop, name) for source in sources], (0.1, 0.9))
            if not (name == "length" and job.task.shape == "rope"):
                changes.append(f"scene.{name}=[{low - margin:.3f}, {high + margin:.3f}]")
        recipe = changed(job.recipe, changes, "The object's place, as read from the grasps")
    except BadInput as error:
        return job.recipe, [f"The motion is scripted, and the scene is the rig's usual one. {error}"]
    across, along = 100 * sources[0].places[0]
    return recipe, [
        *notes,
        f"Motion is taken from {len(sources)} demonstrations. [scene] is where their grasps say that the "
        f"object lay, if the left hand first took it {across:.0f} cm from its left and {along:.0f} cm from "
        "its near side. Measure its size, and widen the ranges for more variety.",
    ]
