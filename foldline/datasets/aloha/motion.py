"""The numbers in an episode's file, and the rate and names that it leaves unsaid."""

import numpy as np
from numpy.typing import NDArray

from foldline.datasets.aloha.hdf5 import Recording
from foldline.datasets.aloha.settings import FILE, AlohaSettings
from foldline.datasets.faults import Faults
from foldline.datasets.lerobot.layout import ACTION, STATE
from foldline.errors import BadInput

_FPS = 50
VECTORS = {STATE: "observations/qpos", ACTION: "action"}
EXTRAS = {
    "observation.velocity": "observations/qvel",
    "observation.effort": "observations/effort",
    "base_action": "base_action",
}
_ARM = ("waist", "shoulder", "elbow", "forearm_roll", "wrist_angle", "wrist_rotate", "gripper")
_JOINTS = tuple(f"{side}_{joint}" for side in ("left", "right") for joint in _ARM)
_BASE = ("base_linear", "base_angular")
Vectors = dict[str, NDArray[np.float32]]


def read_vectors(recording: Recording, faults: Faults, name: str) -> Vectors:
    """The state and the action, with as many rows each."""
    vectors = {}
    for key, path in VECTORS.items():
        values = np.asarray(recording.numbers(path))
        if values.ndim != 2 or not values.shape[1]:
            raise BadInput(
                f"{recording.name}: {path} has shape {list(values.shape)}. Store it as [frames, joints]."
            )
        with np.errstate(over="ignore"):
            vectors[key] = values.astype(np.float32)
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
