"""Deciding a job's cameras, from its recipe, its reference and its rig."""

import re
from collections.abc import Mapping

from pydantic import Field

from foldline.datasets import CameraFormat
from foldline.errors import BadInput, unknown_name
from foldline.settings import Settings
from foldline.sim1.rigs import ARMS, Rig

_PREFIX = "observation.images."


class CameraSettings(Settings):
    """One camera. What is left out comes from the reference, or else from the rig."""

    mount: str | None = None
    """`overhead`, `front`, `left_wrist` or `right_wrist`."""
    height: int | None = Field(None, ge=16, le=2160)
    width: int | None = Field(None, ge=16, le=3840)
    fovy_deg: float | None = Field(None, ge=5, le=150)
    """The field of view from the top edge to the bottom edge."""
    supersample: int = Field(1, ge=1, le=4)
    """Colour samples a pixel along each axis. 2 smooths edges, at about four times the cost."""


def feature_key(name: str) -> str:
    """A camera's key in a LeRobot dataset."""
    return name if name.startswith("observation.") else _PREFIX + name


def resolve_cameras(
    given: Mapping[str, CameraSettings] | None, recorded: Mapping[str, CameraFormat] | None, rig: Rig
) -> tuple[dict[str, CameraSettings], list[str]]:
    """Cameras with nothing left out, and a sentence for each guess. `recorded` are the reference's."""
    usual = rig.description.recording
    asked = {feature_key(name): camera for name, camera in (given or {}).items()}
    if recorded:
        for key in asked.keys() - recorded.keys():
            names = [other.removeprefix(_PREFIX) for other in recorded]
            unknown = unknown_name("camera", key.removeprefix(_PREFIX), names)
            raise BadInput(f"[cameras] must be the reference's: {unknown}")
        keys = list(recorded)
    elif given is None:
        keys = [feature_key(name) for name in usual.cameras] if recorded is None else []
    else:
        keys = list(asked)

    cameras, notes = {}, []
    for key in keys:
        name, camera = key.removeprefix(_PREFIX), asked.get(key, CameraSettings())
        size = (recorded or {}).get(key, CameraFormat(height=usual.height, width=usual.width))
        mount = camera.mount or usual.cameras.get(name) or _mount_by_name(name)
        if mount is None:
            mount = "overhead"
            notes.append(
                f"The name of camera '{name}' does not say where it is, so it is taken as overhead. "
                f"Set cameras.{name}.mount to one of {', '.join(rig.mounts)}."
            )
        usual_fovy = rig.fovy_deg(mount)
        cameras[name] = CameraSettings(
            mount=mount,
            height=camera.height or size.height,
            width=camera.width or size.width,
            fovy_deg=camera.fovy_deg or usual_fovy,
            supersample=camera.supersample,
        )
    return cameras, notes


def _mount_by_name(name: str) -> str | None:
    words = set(re.findall("[a-z]+", name.lower()))
    if words & {"high", "top", "overhead", "head", "above"}:
        return "overhead"
    if words & {"low", "front"}:
        return "front"
    return next((f"{arm}_wrist" for arm in ARMS if arm in words), None)
