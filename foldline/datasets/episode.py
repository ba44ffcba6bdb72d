"""The values that every stage exchanges: an episode, and a dataset of them."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from foldline.storage.folder import Folder

Scalar = str | int | float | bool


SAME_RATE = 0.02
"""The share by which two frame rates may differ and count as one."""


STATE, ACTION = "observation.state", "action"
ENVIRONMENT = "observation.environment_state"


class Video(Protocol):
    """One camera's frames for one episode, decoded only when asked for. Frame n belongs to row n."""

    def __len__(self) -> int: ...

    def frames(self) -> Iterator[NDArray[np.uint8]]:
        """Every frame in order, each [height, width, 3] RGB."""
        ...

    def read(self, indices: Sequence[int] | None = None) -> NDArray[np.uint8]:
        """The frames at `indices` (all by default), [frames, height, width, 3] RGB."""
        ...


@dataclass(frozen=True, kw_only=True, eq=False)
class Episode:
    """One demonstration, real or synthetic, in the columns and units of the dataset it belongs to."""

    name: str
    """Unique within its dataset. In a LeRobot dataset, the `episode_index` as text."""
    task: str
    """The instruction as its author wrote it, or empty if there is none."""
    time: NDArray[np.float64]
    """[T] s from the first frame, as recorded: real recordings do not keep their declared rate."""
    state: NDArray[np.float32]
    """[T, S] measured joints."""
    action: NDArray[np.float32]
    """[T, A] commanded joints."""
    videos: Mapping[str, Video] = field(default_factory=dict)
    """By feature key, such as `observation.images.top`. A camera whose file is missing is left out."""
    side: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Named arrays that no trainer should see as inputs: depth, masks, cloth vertices, tip positions."""
    group: str | None = None
    """Shared by episodes that are not independent, such as the restyled copies of one rollout."""
    provenance: Mapping[str, Scalar] = field(default_factory=dict)
    """Where it came from. Foldline writes `simulated`, `attempt`, `seed`, `style` and maybe `source`."""
    extras: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """A recording's other numeric features by key, such as `observation.velocity`: [T] or [T, ...], in
    the type they are stored in. Each is read when it is asked for."""

    def __len__(self) -> int:
        return len(self.time)


@dataclass(frozen=True, kw_only=True)
class CameraFormat:
    """How one camera's frames are stored."""

    height: int
    width: int
    codec: str = "h264"


@dataclass(frozen=True, kw_only=True)
class Schema:
    """What all the episodes of a dataset have in common."""

    fps: float
    robot_type: str | None
    state_names: tuple[str, ...]
    action_names: tuple[str, ...]
    cameras: Mapping[str, CameraFormat]
    """By feature key."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    """Episodes that share a schema. `episodes` may load each one only when it is indexed."""

    version: str
    """The format it was read from, such as `v2.1`."""
    schema: Schema
    episodes: Sequence[Episode]
    lengths: tuple[int, ...]
    """Frames in each episode, known without loading it."""
    warnings: tuple[str, ...] = ()
    """Faults that were read through."""
    features: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """The `features` of a LeRobot dataset's `meta/info.json`, exactly as declared. Otherwise empty.
    Those that are read under another key are gone, since no export can match them."""
    extras: tuple[str, ...] = ()
    """The keys of `Episode.extras` that every episode has."""
    tasks: tuple[str, ...] = ()
    """Each episode's instruction, where that is known without loading it."""
    folder: Folder | None = None
    """Where it was read from, which may hold other files, such as its arms' calibration."""


def task_counts(dataset: Dataset) -> dict[str, int]:
    """How many episodes have each instruction, the commonest first. Empty text counts those with none."""
    return dict(Counter(dataset.tasks or (episode.task for episode in dataset.episodes)).most_common())


def advancing_rows(time: NDArray[np.floating]) -> NDArray[np.intp]:
    """The rows whose timestamp is known, and later than all before it."""
    known = np.flatnonzero(np.isfinite(time))
    latest = np.maximum.accumulate(time[known])
    return known[np.diff(latest, prepend=-np.inf) > 0]


def recorded_rate(episodes: Iterable[Episode]) -> float | None:
    """Rows a second, by their own times and whatever is declared. None if no time passes."""
    spans = [(len(episode) - 1, float(episode.time[-1])) for episode in episodes if len(episode)]
    seconds = sum(span for _, span in spans)
    return sum(steps for steps, _ in spans) / seconds if seconds else None


def spaced_episodes(dataset: Dataset, most: int) -> list[Episode]:
    """At most `most` episodes, evenly spaced from the first. Only those are loaded."""
    stride = max(math.ceil(len(dataset.episodes) / most), 1)
    return [dataset.episodes[index] for index in range(0, len(dataset.episodes), stride)]


class Label(IntEnum):
    """The values of a mask."""

    BACKGROUND = 0
    TABLE = 1
    OBJECT = 2
    LEFT_ARM = 3
    RIGHT_ARM = 4
    PROP = 5
