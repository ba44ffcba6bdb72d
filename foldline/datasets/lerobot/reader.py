"""Opening a LeRobot v2.0, v2.1 or v3.0 folder.

Opening reads the numbers in every data file once, one file at a time, to count frames and find faults.
An episode's arrays are read again when it is indexed, and pictures only when they are asked for.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import overload

import numpy as np
from numpy.typing import NDArray

from foldline.datasets.arrays import ArrayFile
from foldline.datasets.episode import Dataset, Episode, Schema, Video
from foldline.datasets.lerobot import layout
from foldline.datasets.lerobot.cameras import CameraFinder
from foldline.datasets.lerobot.catalog import Entry, read_catalog, read_tasks
from foldline.datasets.lerobot.faults import Faults, some
from foldline.datasets.lerobot.info import Info, column_names, declared_cameras, read_info
from foldline.datasets.lerobot.layout import ACTION, STATE
from foldline.datasets.lerobot.rows import DataFile, episode_time, fill_gaps, read_data_file
from foldline.errors import BadInput


@dataclass(frozen=True, kw_only=True)
class _Found:
    """An episode whose rows are there."""

    entry: Entry
    length: int
    task: str
    videos: Mapping[str, Video]


class _Episodes(Sequence[Episode]):
    """Loads an episode when it is indexed, keeping the last data file because neighbours share it."""

    def __init__(self, root: Path, info: Info) -> None:
        self.found: list[_Found] = []
        self._root, self._info = root, info
        self._file: DataFile | None = None

    def __len__(self) -> int:
        return len(self.found)

    @overload
    def __getitem__(self, index: int) -> Episode: ...
    @overload
    def __getitem__(self, index: slice) -> list[Episode]: ...
    def __getitem__(self, index: int | slice) -> Episode | list[Episode]:
        if isinstance(index, slice):
            return [self._load(found) for found in self.found[index]]
        return self._load(self.found[index])

    def rows(self, entry: Entry) -> tuple[DataFile, NDArray[np.intp]]:
        file = self._file
        if file is None or file.path != entry.data:
            try:
                file = self._file = read_data_file(entry.data)
            except BadInput as error:
                raise BadInput(f"{error} It holds episode {entry.index}.") from error
        # A v2 file is one episode, whatever a renumbering has left in its episode_index column.
        return file, file.rows_of(entry.index if self._info.codebase_version == "v3.0" else None)

    def _load(self, found: _Found) -> Episode:
        entry = found.entry
        file, rows = self.rows(entry)
        time = episode_time(file, rows, self._info.fps, entry.index, Faults())
        side = self._root / layout.SIDE_PATH.format(episode_index=entry.index)
        return Episode(
            name=str(entry.index),
            task=found.task,
            time=time,
            state=fill_gaps(file.state[rows], time),
            action=fill_gaps(file.action[rows], time),
            videos=dict(found.videos),
            side=ArrayFile(side) if side.is_file() else {},
            group=entry.group,
            provenance=dict(entry.provenance),
        )


class _Survey:
    """Checks the numbers of each episode in turn, and then of all together."""

    def __init__(self, info: Info, faults: Faults) -> None:
        self.names: dict[str, tuple[str, ...]] = {}
        self._info, self._faults = info, faults
        self._extremes: dict[str, NDArray[np.float32]] = {}
        self._step_moments = np.zeros(3)

    def add(self, episode: int, file: DataFile, rows: NDArray[np.intp]) -> None:
        steps = np.diff(episode_time(file, rows, self._info.fps, episode, self._faults))
        self._step_moments += len(steps), steps.sum(), (steps**2).sum()
        for key, values in ((STATE, file.state[rows]), (ACTION, file.action[rows])):
            if key not in self.names:
                self.names[key] = column_names(self._info, key, values.shape[1], self._faults)
            values = np.where(np.isfinite(values), values, np.nan)
            self._check(key, values, episode, file.path)
            seen = np.concatenate([values, self._extremes.get(key, values[:0])])
            self._extremes[key] = np.stack([np.nanmin(seen, axis=0), np.nanmax(seen, axis=0)])

    def _check(self, key: str, values: NDArray[np.float32], episode: int, path: Path) -> None:
        names, gaps = self.names[key], np.isnan(values)
        if values.shape[1] != len(names):
            raise BadInput(
                f"{path}: {key} has {values.shape[1]} values in episode {episode}, and {len(names)} in "
                "the episodes before. Keep recordings of different robots in separate datasets."
            )
        for column in np.flatnonzero(gaps.any(axis=0)):
            what = f"{key} column '{names[column]}' is NaN or infinite"
            if gaps[:, column].all():
                raise BadInput(f"{path}: {what} throughout episode {episode}. Delete or record it again.")
            first = f"The first is frame {gaps[:, column].argmax()} of episode {episode}."
            self._faults.add(f"{what} in some frames, which are interpolated", episode, first)

    def conclude(self) -> None:
        count, total, squares = self._step_moments
        if not count:
            return
        step, fps = total / count, self._info.fps
        if abs(step * fps - 1) > 0.02:
            self._faults.add(
                f"The dataset declares {fps:g} fps, but its timestamps run at {1 / step:.3g} fps. "
                "Speeds are measured by the timestamps"
            )
        if (jitter := np.sqrt(max(squares / count - step**2, 0))) > 0.02 * step:
            self._faults.add(
                f"Frames are irregular: {1000 * step:.1f} ms apart, give or take {1000 * jitter:.1f} ms"
            )
        for key, (low, high) in self._extremes.items():
            if constant := [self.names[key][column] for column in np.flatnonzero(low == high)]:
                self._faults.add(
                    f"{key} never changes in {some(constant)}. A trainer divides by each column's spread, "
                    "so any other value there later becomes a huge input"
                )


def read_lerobot(root: Path, *, videos: bool = True) -> Dataset:
    """Open the dataset in `root`. Without `videos`, no picture is looked for and episodes have none."""
    info, tasks, faults = read_info(root), read_tasks(root), Faults()
    declared = declared_cameras(root, info, faults)
    video_keys = [key for key in declared if videos and info.features[key].dtype == "video"]
    entries = read_catalog(root, info, video_keys, faults)
    episodes, survey = _Episodes(root, info), _Survey(info, faults)
    cameras = CameraFinder(root, info, declared, faults)
    for entry in entries:
        if not entry.data.is_file():
            first = f"The first file is {entry.data.relative_to(root).as_posix()}."
            faults.add("Episodes whose data file is missing are left out", entry.index, first)
            continue
        file, rows = episodes.rows(entry)
        if not len(rows):
            faults.add("Episodes with no rows are left out", entry.index)
            continue
        if entry.length not in (None, len(rows)):
            first = f"Episode {entry.index} declares {entry.length} frames and has {len(rows)}."
            faults.add("The declared length is wrong, so the rows are counted", entry.index, first)
        survey.add(entry.index, file, rows)
        task = tasks.get(file.scalars["task_index"][rows[0]]) if "task_index" in file.scalars else None
        episodes.found.append(
            _Found(
                entry=entry,
                length=len(rows),
                task=task or next(iter(entry.tasks), ""),
                videos=cameras.videos(entry, file, rows) if videos else {},
            )
        )
    if not episodes.found:
        cause = f"{entries[0].data} is missing or empty" if entries else "its metadata lists none"
        raise BadInput(f"{root}: the dataset has no episodes: {cause}. Copy or download it again.")
    survey.conclude()
    lengths = tuple(found.length for found in episodes.found)
    totals = (("episodes", info.total_episodes, len(lengths)), ("frames", info.total_frames, sum(lengths)))
    for noun, claimed, counted in totals:
        if claimed not in (None, counted):
            faults.add(f"{layout.INFO} declares {claimed} {noun}, but there are {counted}")
    return Dataset(
        version=info.codebase_version,
        schema=Schema(
            fps=info.fps,
            robot_type=info.robot_type,
            state_names=survey.names[STATE],
            action_names=survey.names[ACTION],
            cameras=cameras.formats(),
        ),
        episodes=episodes,
        lengths=lengths,
        warnings=faults.warnings(len(entries)),
    )
