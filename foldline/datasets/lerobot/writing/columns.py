"""An episode's value for every feature that is not a picture, including those that it never had."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldline.datasets.episode import Episode
from foldline.datasets.lerobot.layout import ACTION, ENVIRONMENT, STATE
from foldline.datasets.lerobot.writing.pictures import Stills

Features = Mapping[str, Mapping[str, Any]]
"""The `features` of `meta/info.json`."""

INDICES = ("frame_index", "episode_index", "index", "task_index")
NUMBERS = {"bool", "float16", "float32", "float64"} | {
    f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)
}
"""The `dtype`s of numeric features."""
_IMAGES_IN_A_TABLE = 16


@dataclass(frozen=True, kw_only=True)
class Derivation:
    """How a feature is worked out for an episode that did not record it."""

    meaning: str
    values: Callable[[Episode, float], NDArray[Any]]
    """From the episode and the frame rate."""


def derivation(key: str, features: Features) -> Derivation | None:
    """None if nothing that Foldline simulates gives this feature."""
    feature, state = features[key], features[STATE]
    like_state = feature["shape"] == state["shape"]
    if key == ENVIRONMENT and like_state and feature.get("names") == state.get("names"):
        return Derivation(meaning="the state again", values=lambda episode, _: episode.state)
    if key == "observation.velocity" and like_state:
        return Derivation(meaning="the state's change in a second", values=_velocity)
    if key in ("next.done", "next.success", "next.reward") and feature["shape"] == [1]:
        return Derivation(meaning="1 in the last frame and 0 before it", values=_at_the_end)
    return None


def is_task_annotation(key: str) -> bool:
    """Whether it is GR00T's second copy of `task_index`."""
    return key.startswith("annotation.") and key.endswith("task_description")


def numbers(
    episode: Episode, features: Features, fps: float, *, index: int, first_row: int, task: int
) -> dict[str, NDArray[Any]]:
    """Each numeric feature, [frames, *shape] in its declared type."""
    frame = np.arange(len(episode))
    known = {STATE: episode.state, ACTION: episode.action, "timestamp": frame / fps, "frame_index": frame}
    known |= {"episode_index": 0 * frame + index, "index": frame + first_row, "task_index": 0 * frame + task}
    columns = {}
    for key, feature in features.items():
        if feature["dtype"] not in NUMBERS:
            continue
        shape = (len(episode), *feature["shape"])
        if key in known or is_task_annotation(key):
            values = np.asarray(known.get(key, known["task_index"]))
        elif key in episode.extras:
            values = np.nan_to_num(episode.extras[key], posinf=0, neginf=0)
        else:
            rule = derivation(key, features)
            values = rule.values(episode, fps) if rule else np.zeros(shape)
        if values.dtype.kind == "f" and "int" in feature["dtype"]:
            values = np.rint(values)
        columns[key] = np.reshape(values, shape).astype(feature["dtype"])
    return columns


def tables(
    features: Features, columns: Mapping[str, NDArray[Any]], stills: Mapping[str, Stills]
) -> Iterator[pa.Table]:
    """The episode's rows: all at once, or a few at a time if they hold images."""
    length = len(columns["index"])
    # LeRobot 0.3.3 learns only from this that a column is an image. Other entries would tie the file to
    # one release of `datasets`.
    images = {"huggingface": json.dumps({"info": {"features": {key: {"_type": "Image"} for key in stills}}})}
    step = _IMAGES_IN_A_TABLE if stills else length
    for start in range(0, length, step):
        stop, arrays = min(start + step, length), {}
        for key, feature in features.items():
            if key in columns:
                arrays[key] = _arrow_column(columns[key][start:stop])
            elif key in stills:
                arrays[key] = stills[key].column(start, stop)
            elif feature["dtype"] == "string":
                arrays[key] = pa.array([""] * (stop - start))
        yield pa.table(arrays, metadata=images if stills else None)


def _arrow_column(values: NDArray[Any]) -> pa.Array:
    """LeRobot stores shape [1] as a scalar, a vector as a list of fixed size, and the rest as plain lists."""
    array = pa.array(values.ravel())
    if values.ndim == 2:
        return array if values.shape[1] == 1 else pa.FixedSizeListArray.from_arrays(array, values.shape[1])
    for size in values.shape[:0:-1]:
        array = pa.ListArray.from_arrays(np.arange(0, len(array) + 1, size, dtype=np.int32), array)
    return array


def _velocity(episode: Episode, fps: float) -> NDArray[Any]:
    return np.diff(episode.state, axis=0, prepend=episode.state[:1]) * fps


def _at_the_end(episode: Episode, fps: float) -> NDArray[Any]:
    return np.arange(len(episode)) == len(episode) - 1
