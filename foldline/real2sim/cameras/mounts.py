"""Deciding a job's cameras and their mounts, from its recipe, its reference's video and its rig."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from foldline.datasets import CameraFormat, Dataset, JointMap
from foldline.datasets.cameras import (
    camera_name,
    feature_key,
    left_out,
    mount_by_name,
    name_hints,
    named_kind,
)
from foldline.datasets.episode import spaced_episodes
from foldline.errors import BadInput, unknown_name
from foldline.real2sim.camera_motion import CameraMotion, camera_motion
from foldline.real2sim.joints.matching import SIDES, side_of
from foldline.sim1.cameras import CameraSettings, check_places
from foldline.sim1.rigs import Rig

_MOST_EPISODES = 12  # Among which a camera's video is looked for
_BEARINGS = (-80, 80, -40, 40, -120, 120)  # Degrees from the far side of the table, towards the right arm


def watch_cameras(
    given: Mapping[str, CameraSettings] | None, dataset: Dataset, joint_map: JointMap, rig: Rig
) -> dict[str, CameraMotion]:
    """By feature key, what the video shows of each of the dataset's cameras whose mount is not `given`."""
    known = {feature_key(name) for name, camera in (given or {}).items() if camera.mount}
    keys = [key for key in dataset.schema.cameras if key not in known]
    episodes = list(map(joint_map.to_rig, spaced_episodes(dataset, _MOST_EPISODES))) if keys else []
    return {
        key: camera_motion(episodes, key, rig.arm_joints.reshape(len(rig.arms), -1).tolist()) for key in keys
    }


def _mount(name: str, seen: CameraMotion, taken: set[str], rig: Rig) -> tuple[str, str]:
    """A recorded camera's mount, and a sentence unless its name and its video agree on it.

    The video decides whether it is on a wrist, and which. `taken` are the mounts that are known for others.
    """
    named = rig.recording.cameras.get(name) or mount_by_name(name)
    wrists = [f"{arm}_wrist" for arm in rig.arms]
    if len(wrists) == 1 and named not in rig.description.views and "wrist" in name_hints(name):
        # On one arm, a side alone names a camera beside the table.
        named = None if name_hints(name) <= {"wrist", *SIDES} and "wrist" not in name.lower() else wrists[0]
    remedy = f"If it is not, set cameras.{name}.mount to one of {', '.join(rig.mounts)}."
    if seen.moves and seen.arm is not None:
        mount, sided = wrists[seen.arm], f"{side_of(name)}_wrist"
        if seen.clear:
            return mount, f"The picture of camera '{name}' moves with one arm, so it is on {mount}." * (
                mount != named
            )
        free = [wrist for wrist in wrists if wrist not in taken]
        mount = sided if sided in free else free[0] if len(free) == 1 else sided if sided in wrists else mount
        unsure = f"Camera '{name}' moves, but its video does not show with which arm. It is taken as {mount}."
        return mount, f"{unsure} {remedy}" * (mount != named)
    if named in wrists and (seen.moves is None or wrists.index(named) in seen.idle):
        return named, f"No video shows whether camera '{name}' moves, so it is taken as {named}. {remedy}"
    if named and named in rig.description.views:
        return named, ""
    cause = "No video or name shows where camera '{}' is" if seen.moves is None else "Camera '{}' keeps still"
    return rig.mounts[0], f"{cause.format(name)}, so it is taken as {rig.mounts[0]}. {remedy}"


def resolve_cameras(
    given: Mapping[str, CameraSettings] | None,
    recorded: Mapping[str, CameraFormat] | None,
    rig: Rig,
    seen: Mapping[str, CameraMotion] | None = None,
) -> tuple[dict[str, CameraSettings], list[str]]:
    """Cameras with nothing left out, and a sentence for each guess.

    `recorded` are the reference's, and `seen` is what `watch_cameras` found in its video.
    """
    usual, notes = rig.recording, list[str]()
    asked = {feature_key(name): camera for name, camera in (given or {}).items()}
    if recorded:
        for key in sorted(asked.keys() - recorded.keys()):
            if kind := named_kind(key, asked, lambda: None):
                notes.append(f"{left_out(key, kind)}.")
                continue
            unknown = unknown_name("camera", camera_name(key), map(camera_name, recorded))
            raise BadInput(f"[cameras] must be the reference's: {unknown}")
        keys = list(recorded)
    elif given is None:
        keys = [feature_key(name) for name in usual.cameras] if recorded is None else []
    else:
        keys = list(asked)

    seen, cameras = seen or {}, {}
    taken = {camera.mount for key, camera in asked.items() if camera.mount and key in keys}
    taken |= {
        f"{rig.arms[motion.arm]}_wrist" for motion in seen.values() if motion.clear and motion.arm is not None
    }
    for key in keys:
        name, camera = camera_name(key), asked.get(key, CameraSettings())
        size = (recorded or {}).get(key, CameraFormat(height=usual.height, width=usual.width))
        mount = camera.mount
        if len(rig.arms) > 1 and not (mount or recorded) and not mount_by_name(name) and side_of(name):
            mount = f"{side_of(name)}_wrist"  # With no recording, the name is all that asks for a place.
        if not mount:
            mount, note = _mount(name, seen.get(key, CameraMotion()), taken, rig)
            notes += [note] * bool(note and (key in seen or mount in rig.description.views))
            taken.add(mount)
        usual_fovy = rig.fovy_deg(mount)
        filled = {
            "mount": mount,
            "height": camera.height or size.height,
            "width": camera.width or size.width,
            "fovy_deg": camera.fovy_deg or usual_fovy,
        }
        cameras[name] = CameraSettings.model_validate(camera.model_dump() | filled)
    check_places(cameras, rig)
    guessed = [name for name in cameras if asked.get(feature_key(name), CameraSettings()).mount is None]
    return cameras, notes + _set_apart(cameras, guessed if recorded else [], rig)


def _set_apart(cameras: dict[str, CameraSettings], guessed: Sequence[str], rig: Rig) -> list[str]:
    """Move `guessed` fixed cameras that would all draw one picture to places of their own round the table."""
    views, notes = rig.description.views, []
    usual = [name for name, camera in cameras.items() if camera.mount in views and not camera.eye]
    usual.sort(key=lambda name: (name in guessed, not mount_by_name(name), bool(side_of(name))))
    held: set[str | None] = set()
    free = list(_BEARINGS)
    for name in usual:
        camera = cameras[name]
        if camera.mount in held and name in guessed and free:
            sign = {"left": -1, "right": 1}.get(side_of(name) or "", 0)
            free.remove(bearing := next((one for one in free if one * sign >= 0), free[0]))
            view, angle = views[camera.mount or ""], math.radians(bearing)
            reach = math.dist(view.eye, view.target) / math.sqrt(2)
            eye = np.add(view.target, reach * np.array([math.sin(angle), math.cos(angle), 1]))
            cameras[name] = camera.model_copy(update={"eye": tuple(eye.round(3).tolist())})
            notes.append(
                f"Another camera is at {camera.mount} too, so '{name}' looks from beside the table. That is "
                f"a guess: set cameras.{name}.eye and target, or fit them with `init --marks`."
            )
        held.add(camera.mount)
    return notes
