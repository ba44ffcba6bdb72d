"""An episode's value for every feature that is not a picture, including those that it never had."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldline.datasets.episode import ACTION, ENVIRONMENT, STATE, Episode
from foldline.datasets.joint_map import velocity
from foldline.datasets.lerobot.writing.pictures import Stills
from foldline.errors import BadInput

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
    values: Callable[[Episode], NDArray[Any]]
    tolerance: float = 1e-6
    """The share of each recorded column's size by which it may be off."""


def derivations(key: str, features: Features) -> Iterator[Derivation]:
    """The ways in which what Foldline simulates may give this feature."""
    feature = features[key]
    if feature["shape"] == features[STATE]["shape"]:
        yield Derivation(meaning="the state again", values=lambda episode: episode.state)
        for difference in ("backward", "central", "forward"):
            speeds = partial(_velocity, difference)
            yield Derivation(meaning="the state's change in a second", values=speeds, tolerance=0.5)
    if feature["shape"] == features[ACTION]["shape"]:
        yield Derivation(meaning="the action again", values=lambda episode: episode.action)
    if feature["shape"] == [1]:
        yield Derivation(meaning="1 in the last frame and 0 before it", values=_at_the_end)


def checked_derivation(key: str, features: Features, recorded: Sequence[Episode]) -> Derivation | None:
    """The best that gives what these episodes recorded. Other values would tell synthetic episodes apart."""

    def rows(values: Callable[[Episode], NDArray[Any]]) -> NDArray[np.float64]:
        return np.concatenate([np.reshape(values(one), (len(one), -1)) for one in recorded]).astype(float)

    true = rows(lambda one: np.nan_to_num(one.extras[key], posinf=0, neginf=0))
    if (true == (first := true[0].copy())).all():
        meaning = "constant, as it is in the reference"
        return Derivation(meaning=meaning, values=lambda one: np.tile(first, (len(one), 1)))
    errors = {rule: np.linalg.norm(rows(rule.values) - true, axis=0) for rule in derivations(key, features)}
    size = np.linalg.norm(true, axis=0)
    close = [rule for rule, error in errors.items() if (error <= rule.tolerance * size).all()]
    return min(close, key=lambda rule: errors[rule].sum(), default=None)


def is_task_annotation(key: str) -> bool:
    """Whether it is GR00T's second copy of `task_index`."""
    return key.startswith("annotation.") and key.endswith("task_description")


def numbers(
    episode: Episode,
    features: Features,
    derived: Mapping[str, Derivation],
    fps: float,
    *,
    index: int,
    first_row: int,
    task: int,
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
        elif key in derived or key == ENVIRONMENT:
            values = derived[key].values(episode) if key in derived else episode.state
        else:
            raise BadInput(f"Episode {episode.name} cannot be exported: it has no {key}.")
        if values.dtype.kind == "f" and "int" in feature["dtype"]:
            values = np.rint(values)
        columns[key] = np.reshape(values, shape).astype(feature["dtype"])
    return columns


def tables(
    features: Features, columns: Mapping[str, NDArray[Any]], stills: Mapping[str, Stills], task: str
) -> Iterator[pa.Table]:
    """The episode's rows: all at once, or a few at a time if they hold images. Text is its `task`."""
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
                arrays[key] = pa.array([task] * (stop - start))
        yield pa.table(arrays, metadata=images if stills else None)


def _arrow_column(values: NDArray[Any]) -> pa.Array:
    """LeRobot stores shape [1] as a scalar, a vector as a list of fixed size, and the rest as plain lists."""
    array = pa.array(values.ravel())
    if values.ndim == 2:
        return array if values.shape[1] == 1 else pa.FixedSizeListArray.from_arrays(array, values.shape[1])
    for size in values.shape[:0:-1]:
        array = pa.ListArray.from_arrays(np.arange(0, len(array) + 1, size, dtype=np.int32), array)
    return array


def _velocity(difference: str, episode: Episode) -> NDArray[Any]:
    return np.transpose([velocity(column, episode.time, difference) for column in episode.state.T])


def _at_the_end(episode: Episode) -> NDArray[Any]:
    return np.arange(len(episode)) == len(episode) - 1
