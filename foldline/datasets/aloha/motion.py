"""The numbers in an episode's file, and the rate and names that it leaves unsaid."""

from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, ValidationError

from foldline import limits
from foldline.datasets.aloha.hdf5 import Recording
from foldline.datasets.episode import ACTION, STATE
from foldline.datasets.faults import Faults
from foldline.errors import BadInput, unknown_name
from foldline.settings import Settings, parse_toml
from foldline.storage.files import first_fault, read_text
from foldline.storage.folder import Folder, fetched

FORMAT_VERSION = 1
FILE = "aloha.toml"


_FPS = 50
_STATES = ("qpos", "state", "states", "joint_positions", "joint_pos", "joint_state", "agent_pos")
_PLACES = {
    STATE: [f"{group}{name}" for group in ("observations/", "observation/", "obs/", "") for name in _STATES],
    ACTION: ["action", "actions", "joint_action"],
}
_PARTS = ("left_arm", "left_gripper", "right_arm", "right_gripper")
EXTRAS = {
    "observation.velocity": "observations/qvel",
    "observation.effort": "observations/effort",
    "base_action": "base_action",
}
_ARM = ("waist", "shoulder", "elbow", "forearm_roll", "wrist_angle", "wrist_rotate", "gripper")
_JOINTS = tuple(f"{side}_{joint}" for side in ("left", "right") for joint in _ARM)
_BASE = ("base_linear", "base_angular")
Vectors = dict[str, NDArray[np.float32]]


class AlohaSettings(Settings):
    """Whatever is left out is taken to be as ALOHA records it."""

    format_version: int = FORMAT_VERSION
    fps: float | None = Field(default=None, ge=1e-3, le=1e6)
    task: str | None = None
    """The instruction."""
    robot_type: str = "aloha"
    names: tuple[str, ...] | None = None
    """Of the columns of `qpos`, and of the first as many of `action`."""
    colours: Literal["rgb", "bgr"] | None = None
    """The order of the channels as the recorder had them, and as OpenCV decodes them from a JPEG."""


def read_settings(folder: Folder) -> AlohaSettings:
    """The folder's settings, which need not exist."""
    if not (file := folder.find(FILE)):
        return AlohaSettings()
    limits.TOML.check(file.size, file.name)
    with fetched(file) as path:
        fields = parse_toml(read_text(path), Path(path), "file", FORMAT_VERSION)
    fields = {key.lower(): value for key, value in fields.items()}
    for key in fields.keys() - AlohaSettings.model_fields.keys():
        raise BadInput(f"{file.name}: {unknown_name('key', key, AlohaSettings.model_fields)}")
    if isinstance(colours := fields.get("colours"), str):
        fields["colours"] = colours.lower()
    try:
        return AlohaSettings.model_validate(fields)
    except ValidationError as error:
        raise BadInput(f"{file.name}: {first_fault(error)}. Correct it.") from error


def find_vectors(recording: Recording) -> dict[str, list[str]]:
    """The arrays that hold the state and the action, side by side. None, if the file lacks that vector."""
    found = {
        key: next(filter(None, (_arrays(recording, place) for place in places)), [])
        for key, places in _PLACES.items()
    }
    if not found[STATE] and found[ACTION] and found[ACTION][0].startswith("joint_action"):
        found[STATE] = found[ACTION]  # RoboTwin records only this, and trains on each next row as the action.
    return found


def _arrays(recording: Recording, place: str) -> list[str]:
    for paths in ([place], [f"{place}/vector"], [f"{place}/{part}" for part in _PARTS]):
        if all(recording.array(path) is not None for path in paths):
            return paths
    return []


def read_vectors(recording: Recording, faults: Faults, name: str) -> Vectors:
    """The state and the action, with as many rows each."""
    vectors, places = {}, find_vectors(recording)
    for key, paths in places.items():
        parts = [np.asarray(recording.numbers(path)) for path in paths]
        parts = [part[:, None] if part.ndim == 1 and len(parts) > 1 else part for part in parts]
        if not parts:
            raise BadInput(f"{recording.name}: the file has changed. Open the dataset again.")
        for path, values in zip(paths, parts, strict=True):
            if values.ndim != 2 or not values.shape[1] or len(values) != len(parts[0]):
                raise BadInput(
                    f"{recording.name}: {path} has shape {list(values.shape)}. Store it as [frames, joints]."
                )
        with np.errstate(over="ignore"):
            vectors[key] = np.hstack(parts).astype(np.float32)
    if places[STATE] == places[ACTION]:
        faults.add("Only joint_action is recorded, so it is the state, and the action is its next row", name)
        vectors[ACTION] = np.vstack([vectors[STATE][1:], vectors[STATE][-1:]])
    states, actions = len(vectors[STATE]), len(vectors[ACTION])
    if states == actions + 1:
        faults.add("The last state has no action, and is left out", name)
    elif states != actions:
        raise BadInput(
            f"{recording.name}: there are {states} rows of qpos and {actions} of action, and nothing says "
            "which belong together. Convert the file again, or delete it."
        )
    return {key: values[:actions] for key, values in vectors.items()}


def has_rows(recording: Recording, path: str, length: int) -> bool:
    """Whether there are numbers at `path` for each frame."""
    array = recording.array(path)
    return array is not None and array.dtype.kind in "biuf" and len(array) - length in (0, 1)


def stated_rate(recording: Recording, faults: Faults) -> float:
    """The frame rate in the attributes, which few recorders write, or else ALOHA's."""
    for rate in map(recording.attribute, ("fps", "frame_rate")):
        if isinstance(rate, int | float) and 1 < rate < 1e6:
            return float(rate)
    faults.add(
        f"The files state no frame rate, so ALOHA's {_FPS} fps is assumed. For another, put a line such as "
        f"fps = 30 in {FILE} beside them"
    )
    return _FPS


def column_names(
    vectors: Vectors, settings: AlohaSettings, faults: Faults, where: str
) -> dict[str, tuple[str, ...]]:
    """Names for the state's and the action's columns. ALOHA records the left arm first."""
    states, actions = vectors[STATE].shape[1], vectors[ACTION].shape[1]
    names = settings.names or (_JOINTS if states == len(_JOINTS) else _numbered(states))
    if not len(set(names)) == len(names) == states:
        raise BadInput(
            f"{where}: qpos has {states} columns, and {FILE} has {len(set(names))} different names. "
            "Give each column one."
        )
    if not settings.names and names != _JOINTS:
        faults.add(
            f"qpos has {states} columns and not ALOHA's 14, so they are called motor_0, motor_1 and so on. "
            f"Name them with names = [...] in {FILE}"
        )
    by_width = {states: names, states + len(_BASE): names + _BASE}
    return {STATE: names, ACTION: by_width.get(actions) or tuple(f"action_{n}" for n in range(actions))}


def _numbered(count: int) -> tuple[str, ...]:
    return tuple(f"motor_{index}" for index in range(count))
