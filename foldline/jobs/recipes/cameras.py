"""Deciding a job's cameras, from its recipe, its reference and its rig."""

import itertools
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, field_validator

from foldline.datasets import CameraFormat, Dataset, JointMap
from foldline.datasets.camera_names import camera_name, feature_key, mount_by_name
from foldline.datasets.episode import spaced_episodes
from foldline.datasets.joints.matching import side_of
from foldline.datasets.joints.wrist_video import CameraMotion, camera_motion
from foldline.datasets.streams import left_out, named_kind
from foldline.errors import BadInput, unknown_name
from foldline.settings import Settings
from foldline.sim1.render import Camera, LookSettings, look_at
from foldline.sim1.render.lens import MOST_COEFFICIENTS
from foldline.sim1.render.viewpoint import Mounted, Viewpoint, with_more_k1
from foldline.sim1.render.warp import covering
from foldline.sim1.rigs import ARMS, Rig, describe_rig
from foldline.sim1.rigs.description import Point

_FARTHEST = 20.0  # m from the origin, along any axis
_FARTHEST_FROM_A_WRIST = 0.5  # m
_MOST_EPISODES = 12  # Among which a camera's video is looked for
_LEAST_SINE = 1e-3  # Between `up` and the line of sight


class CameraSettings(Settings):
    """One camera. What is left out comes from the reference, or else from the rig."""

    mount: str | None = None
    """`overhead`, `front`, `left_wrist` or `right_wrist`."""
    height: int | None = Field(None, ge=16, le=2160)
    width: int | None = Field(None, ge=16, le=3840)
    fovy_deg: float | None = Field(None, ge=5, le=150)
    """The field of view from the top edge to the bottom edge."""
    eye: Point | None = None
    """Where it is, in m. A fixed camera's points are in the table frame. A wrist camera's are from its mount:
    x to the right of the mount's picture, y up it, and -z ahead."""
    target: Point | None = None
    """Any point in the middle of its picture."""
    up: Point | None = None
    """A direction that points up in its picture."""
    supersample: int = Field(1, ge=1, le=4)
    """Colour samples a pixel along each axis. 2 smooths edges, at about three times the cost."""
    distortion: tuple[float, ...] = ()
    """OpenCV's coefficients, in its order: k1, k2, p1, p2, k3, k4, k5, k6. Any at the end may be left out."""

    @field_validator("distortion", mode="before")
    @classmethod
    def _as_opencv_prints_them(cls, given: Any) -> Any:
        if isinstance(given, list | tuple) and len(given) == 1 and isinstance(given[0], list | tuple):
            given = given[0]
        if isinstance(given, list | tuple) and any(given[MOST_COEFFICIENTS:]):
            raise ValueError("thin-prism and tilt coefficients are not supported. Calibrate without them")
        return given[:MOST_COEFFICIENTS] if isinstance(given, list | tuple) else (given,)

    @field_validator("eye", "target")
    @classmethod
    def _in_metres(cls, point: Point | None) -> Point | None:
        if point and max(map(abs, point)) > _FARTHEST:
            raise ValueError(f"{list(point)} is over {_FARTHEST:g} m away. Give it in metres")
        return point

    def placed(self, pose: NDArray[np.float64]) -> Self:
        """With the [4, 4] `pose`, in the frame that `own_pose` gives it in, to a tenth of a millimetre."""
        points = {"eye": pose[:3, 3], "target": pose[:3, 3] - pose[:3, 2], "up": pose[:3, 1]}
        return self.model_copy(update={key: tuple((p.round(4) + 0.0).tolist()) for key, p in points.items()})


def is_fixed(mount: str, rig: Rig) -> bool:
    """Whether a camera there stands still in the table frame."""
    return mount in rig.description.views


def mounted(cameras: Mapping[str, CameraSettings] | None, rig: str) -> dict[str, Mounted]:
    """Resolved cameras on the rig of that name, by feature key, as `draw_look` takes them."""
    views, found = describe_rig(rig).views, {}
    for name, camera in (cameras or {}).items():
        view = views.get(camera.mount or "")
        eye = (camera.eye or view.eye) if view else None
        found[feature_key(name)] = Mounted(eye=eye, distortion=camera.distortion)
    return found


def check_lenses(cameras: Mapping[str, CameraSettings], look: LookSettings, rig: Rig) -> None:
    """Refuse a resolved camera whose distortion cannot be drawn, at either end of what `look` adds to it."""
    for name, camera in cameras.items():
        section = "fixed_cameras" if is_fixed(camera.mount or "", rig) else "wrist_cameras"
        jitter = getattr(look, section)
        usual = Camera(height=camera.height or 1, width=camera.width or 1, fovy_deg=camera.fovy_deg or 1)
        for k1, wider in itertools.product(jitter.k1, jitter.fovy_deg):
            end = Viewpoint(fovy_deg=wider, distortion=with_more_k1(camera.distortion, k1)).camera(usual)
            try:
                if any(end.distortion):
                    covering(end)
            except ValueError as error:
                keys = [f"cameras.{name}.distortion"] * any(camera.distortion) + [
                    f"look.{section}.k1"
                ] * bool(k1)
                raise BadInput(
                    f"{' with '.join(keys)} is too strong for {name}'s {end.fovy_deg:g} degree view: "
                    f"{error}. Use smaller values, in OpenCV's order: k1, k2, p1, p2, k3."
                ) from error


def own_pose(name: str, camera: CameraSettings, rig: Rig) -> NDArray[np.float64]:
    """[4, 4] a resolved camera's pose: in the table frame if it is fixed, and else in its mount's."""
    view = rig.description.views.get(camera.mount or "")
    eye = np.array(camera.eye or (view.eye if view else (0, 0, 0)), np.float64)
    if not view and np.linalg.norm(eye) > _FARTHEST_FROM_A_WRIST:
        raise BadInput(
            f"cameras.{name}.eye is {np.linalg.norm(eye):.2f} m from the wrist. Give it in metres from the "
            f"{camera.mount} mount, and not in the table frame."
        )
    sight = np.subtract(camera.target or (view.target if view else eye - (0, 0, 1)), eye)
    if np.linalg.norm(sight) < 1e-6:
        raise BadInput(f"cameras.{name}: eye and target are the same point. Set a target that it looks at.")
    # A camera that is aimed along the usual `up`, such as straight down, keeps its mount's sense of up.
    usual = [(0, 0, 1), look_at(view.eye, view.target)[:3, 1]] if view else [(0, 1, 0), (0, 0, 1)]
    for up in np.array([camera.up] if camera.up else usual, np.float64):
        if np.linalg.norm(np.cross(up, sight)) > _LEAST_SINE * np.linalg.norm(up) * np.linalg.norm(sight):
            return look_at(eye, eye + sight, up / np.linalg.norm(up))
    raise BadInput(
        f"cameras.{name}.up lies along the line from eye to target. Give a direction across that line."
    )


def watch_cameras(
    given: Mapping[str, CameraSettings] | None, dataset: Dataset, joint_map: JointMap, rig: Rig
) -> dict[str, CameraMotion]:
    """By feature key, what the video shows of each of the dataset's cameras whose mount is not `given`."""
    known = {feature_key(name) for name, camera in (given or {}).items() if camera.mount}
    keys = [key for key in dataset.schema.cameras if key not in known]
    episodes = list(map(joint_map.to_rig, spaced_episodes(dataset, _MOST_EPISODES))) if keys else []
    return {key: camera_motion(episodes, key, rig.arm_joints.reshape(len(ARMS), -1).tolist()) for key in keys}


def _mount(name: str, seen: CameraMotion, taken: set[str], rig: Rig) -> tuple[str, str]:
    """A recorded camera's mount, and a sentence unless its name and its video agree on it.

    The video decides whether it is on a wrist, and which. `taken` are the mounts that are known for others.
    """
    named = rig.description.recording.cameras.get(name) or mount_by_name(name)
    wrists = [f"{arm}_wrist" for arm in ARMS]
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
    usual, notes = rig.description.recording, list[str]()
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
        f"{ARMS[motion.arm]}_wrist" for motion in seen.values() if motion.clear and motion.arm is not None
    }
    for key in keys:
        name, camera = camera_name(key), asked.get(key, CameraSettings())
        size = (recorded or {}).get(key, CameraFormat(height=usual.height, width=usual.width))
        mount = camera.mount
        if not (mount or recorded) and not mount_by_name(name) and side_of(name):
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
        own_pose(name, cameras[name], rig)  # A pose that cannot be is refused before any work is done.
    return cameras, notes
