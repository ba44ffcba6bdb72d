"""Opening a LeRobot v2.0, v2.1 or v3.0 folder.

Opening reads the numbers once, a row group at a time, to count frames and find faults. An episode's arrays
are read again when it is indexed, and pictures only when they are asked for.
"""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldline.datasets.arrays import ArrayFile, RemoteArrays
from foldline.datasets.cameras import feature_key
from foldline.datasets.episode import ACTION, STATE, Dataset, Episode, Schema, Video
from foldline.datasets.faults import Faults
from foldline.datasets.lazy import LazyArrays, LazyEpisodes
from foldline.datasets.lerobot import layout
from foldline.datasets.lerobot.cameras import CameraFinder
from foldline.datasets.lerobot.catalog import Entry, episode_task, read_catalog, read_tasks
from foldline.datasets.lerobot.frames import RowTimes
from foldline.datasets.lerobot.info import (
    Info,
    column_names,
    declared_cameras,
    declared_width,
    numeric_extras,
    read_info,
)
from foldline.datasets.lerobot.rows import DataFile, Rows, read_feature, row_times
from foldline.datasets.survey import UNSURVEYED, Survey, fill_gaps
from foldline.datasets.video.decoding import VideoFile
from foldline.errors import BadInput
from foldline.storage.folder import File, Folder


@dataclass(frozen=True, kw_only=True, slots=True)
class _Found:
    """An episode whose data file is there."""

    entry: Entry
    file: File
    length: int
    task: str
    videos: Mapping[str, Video] | None
    """None if they depend on the rows' times, which are too many to keep."""


class _Reader:
    """Finds a dataset's episodes, and then loads them."""

    def __init__(self, folder: Folder, info: Info, faults: Faults, videos: bool) -> None:
        self._folder, self._info, self._faults, self._videos = folder, info, faults, videos
        self.tasks, self._files = read_tasks(folder), dict[File, DataFile]()
        self._last: DataFile | None = None
        self._surveyed = True
        self.names: dict[str, tuple[str, ...]] = {}
        self.extras = self._declared_extras = numeric_extras(info)
        self.cameras = CameraFinder(folder, info, declared_cameras(folder, info, faults), faults)

    def surveyed(self, present: list[tuple[Entry, File]]) -> list[_Found]:
        """The episodes that have rows, counted and checked."""
        found, faults = [], self._faults
        survey = Survey(self.names, self._info.fps, faults)
        self._folder.prefetch(file for _, file in present)
        for entry, file in present:
            if not (rows := self._rows(entry, file)):
                faults.add("Episodes with no rows are left out", entry.index)
                continue
            length = len(rows.numbers)
            if entry.length not in (None, length):
                first = f"Episode {entry.index} declares {entry.length} frames and has {length}."
                faults.add("The declared length is wrong, so the rows are counted", entry.index, first)
            if not self.names:
                self._name(rows.widths)
            times = row_times(rows, self._info.fps, entry.index, faults)
            survey.add(entry.index, file.name, times.stamps, rows.vectors)
            self.extras = [key for key in self.extras if key in rows.columns]
            if self._videos:
                self.cameras.check_embedded(entry.index, file, rows)
            task = episode_task(entry, file, rows, self.tasks, faults)
            videos = self.cameras.usable(entry, times, faults)
            plain = all(isinstance(video, VideoFile) for video in videos.values())
            found.append(
                _Found(entry=entry, file=file, length=length, task=task, videos=videos if plain else None)
            )
        survey.conclude()
        return found

    def trusted(self, present: list[tuple[Entry, File]]) -> list[_Found] | None:
        """The episodes as the metadata has them, or None if it does not say enough."""
        widths = {
            key: declared_width(self._info, key) or 0 for keys in self._info.parts.values() for key in keys
        }
        if not all(widths.values()) or any((entry.length or 0) < 1 for entry, _ in present):
            return None
        self._name(widths)
        self._faults.add(UNSURVEYED)
        self._surveyed = False
        found = []
        for entry, file in present:
            length, task = entry.length or 0, next(iter(entry.tasks), "")
            self.cameras.usable(entry, RowTimes(stamps=np.arange(length) / self._info.fps), self._faults)
            found.append(_Found(entry=entry, file=file, length=length, task=task, videos=None))
        return found

    def load(self, found: _Found) -> Episode:
        entry, file, fps = found.entry, found.file, self._info.fps
        rows = self._rows(entry, file)
        if not rows or len(rows.numbers) != found.length:
            raise BadInput(
                f"{file.name}: episode {entry.index} has {len(rows.numbers) if rows else 0} rows, where "
                f"{found.length} were expected. Open the dataset again, with a survey to count them."
            )
        times = row_times(rows, fps, entry.index, Faults())
        time = times.stamps - times.stamps[0]
        Survey(self.names, fps, Faults()).check(entry.index, file.name, rows.vectors)
        files = self.cameras.usable(entry, times, Faults()) if found.videos is None else found.videos
        videos = {**files, **(self.cameras.embedded(entry.index, file, rows) if self._videos else {})}
        extras = [key for key in self._declared_extras if key in rows.columns]
        return Episode(
            name=str(entry.index),
            task=found.task if self._surveyed else episode_task(entry, file, rows, self.tasks, Faults()),
            time=time,
            state=fill_gaps(rows.vectors[STATE], time),
            action=fill_gaps(rows.vectors[ACTION], time),
            videos={name: videos[key] for key, name in self.camera_keys().items() if key in videos},
            side=self._side(entry.index),
            group=entry.group,
            provenance=dict(entry.provenance),
            extras=LazyArrays(extras, partial(read_feature, file, entry.index, rows.numbers)),
        )

    def camera_keys(self) -> dict[str, str]:
        """Each colour camera's usual key, by its own: `observation.images.wrist` for `wrist`."""
        usual = {key: feature_key(re.sub(r"^images?\.", "", key)) for key in self.cameras.formats()}
        taken = Counter([*usual.values(), *self._info.features])
        return {key: name if taken[name] == 1 else key for key, name in usual.items()}

    def features(self) -> dict[str, Mapping[str, Any]]:
        """See `Dataset.features`."""
        joined = {key for keys in self._info.parts.values() for key in keys} - {STATE, ACTION}
        renamed = {key for key, name in self.camera_keys().items() if name != key}
        return {
            k: feature for k, feature in self._info.declared_features.items() if k not in joined | renamed
        }

    def _side(self, episode: int) -> Mapping[str, NDArray[Any]]:
        if not (file := self._folder.find(layout.SIDE_PATH.format(episode_index=episode))):
            return {}
        return RemoteArrays(file) if self._folder.remote else ArrayFile(file.fetch())

    def _name(self, widths: Mapping[str, int]) -> None:
        self.names |= {key: column_names(self._info, key, widths, self._faults) for key in (STATE, ACTION)}

    def _rows(self, entry: Entry, file: File) -> Rows | None:
        shared = self._info.codebase_version == "v3.0"
        data = self._files.get(file) or DataFile(file, self._info.parts, shared=shared)
        if shared:  # Where its episodes are is small to keep, and slow to find again.
            self._files[file] = data
        if self._last and self._last is not data:
            self._last.forget()
        self._last = data
        return data.rows(entry.index)


def read_lerobot(folder: Folder, *, videos: bool = True, survey: bool = True) -> Dataset:
    """Open the dataset in `folder`. The options are those of `open_dataset`."""
    faults = Faults()
    info = read_info(folder, faults)
    reader = _Reader(folder, info, faults, videos)
    keys = [key for key in reader.cameras.formats() if videos and info.features[key].dtype == "video"]
    entries = read_catalog(folder, info, keys, reader.tasks, faults)
    for entry in entries:
        if not entry.data.file:
            first = f"The first file is {entry.data.relative}."
            faults.add("Episodes whose data file is missing are left out", entry.index, first)
    present = [(entry, entry.data.file) for entry in entries if entry.data.file]
    found = (None if survey else reader.trusted(present)) or reader.surveyed(present)
    if not found:
        first = folder.shown(entries[0].data.relative) if entries else ""
        cause = f"{first} is missing or empty" if entries else "its metadata lists none"
        raise BadInput(
            f"{folder.name}: the dataset has no episodes: {cause}. Check data_path in {layout.INFO}, or "
            "copy the dataset again."
        )
    lengths = tuple(episode.length for episode in found)
    totals = (("episodes", info.total_episodes, len(lengths)), ("frames", info.total_frames, sum(lengths)))
    for noun, claimed, counted in totals:
        if claimed not in (None, counted):
            faults.add(f"{layout.INFO} declares {claimed} {noun}, but there are {counted}")
    return Dataset(
        version=info.codebase_version,
        schema=Schema(
            fps=info.fps,
            robot_type=info.robot_type,
            state_names=reader.names[STATE],
            action_names=reader.names[ACTION],
            cameras={name: reader.cameras.formats()[key] for key, name in reader.camera_keys().items()},
        ),
        episodes=LazyEpisodes(found, reader.load),
        lengths=lengths,
        warnings=(*folder.notes, *faults.warnings(len(entries))),
        features=reader.features(),
        extras=tuple(reader.extras),
        tasks=tuple(episode.task for episode in found),
        folder=folder,
    )
