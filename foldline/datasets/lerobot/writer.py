"""Exporting episodes as a LeRobot dataset, holding one episode in memory at a time."""

import itertools
import json
import operator
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from foldline.datasets.arrays import write_arrays
from foldline.datasets.episode import ACTION, STATE, Episode, Schema
from foldline.datasets.lerobot import layout
from foldline.datasets.lerobot.features import Form, plain_form
from foldline.datasets.lerobot.stats import for_training, image_stats, vector_stats
from foldline.datasets.lerobot.writing import v21
from foldline.datasets.lerobot.writing.columns import numbers, tables
from foldline.datasets.lerobot.writing.files import Entry, share, write_json
from foldline.datasets.lerobot.writing.pictures import Camera, Colours, Stills
from foldline.datasets.lerobot.writing.statistics import Tally
from foldline.datasets.lerobot.writing.v3 import V3Files
from foldline.datasets.parquet import open_parquet
from foldline.datasets.store import plain_provenance
from foldline.datasets.video.encoding import IMAGE
from foldline.errors import BadInput
from foldline.settings import Progress
from foldline.storage import manifest

MODALITY = "meta/modality.json"


Version = Literal["v3.0", "v2.1"]
_FILES: dict[str, type[V3Files | v21.V21Files]] = {"v3.0": V3Files, "v2.1": v21.V21Files}


def modality(schema: Schema, joints: Mapping[str, str]) -> dict[str, Any]:
    """`joints` gives each joint's column its joint on the rig. Without it, the columns' names must say."""
    state = [joints.get(name, "" if joints else name) for name in schema.state_names]
    # An action with a name of its own is for the joint in the same position, as in a joint map.
    unplaced = ["" if joints else name for name in schema.action_names]
    placed = state if len(state) == len(unplaced) else unplaced
    action = [joints.get(name, other) for name, other in zip(schema.action_names, placed, strict=True)]
    short = {key: re.sub(r"^observation\.images?\.", "", key).replace(".", "_") for key in schema.cameras}
    distinct = len(set(short.values())) == len(short)
    task = {"original_key": "task_index"}
    return {
        "state": _slices(state),
        "action": _slices(action),
        "video": {short[key] if distinct else key.replace(".", "_"): {"original_key": key} for key in short},
        # GR00T's data configurations use both names.
        "annotation": {"human.task_description": task, "human.action.task_description": task},
    }


def _slices(joints: Sequence[str]) -> dict[str, dict[str, int]]:
    """A part whose columns are not side by side has several slices: `left_arm`, `left_arm_2` and so on."""
    slices: dict[str, dict[str, int]] = {}
    start = 0
    for part, run in itertools.groupby(joints, _part):
        names = itertools.chain([part], (f"{part}_{number}" for number in itertools.count(2)))
        end = start + len(list(run))
        slices[next(name for name in names if name not in slices)] = {"start": start, "end": end}
        start = end
    return slices


def _part(joint: str) -> str:
    if not joint:
        return "other"
    side = re.search("left|right", joint.lower())
    return (f"{side[0]}_" if side else "") + ("gripper" if "grip" in joint.lower() else "arm")


def write_lerobot(
    out: Path | str,
    schema: Schema | Form,
    episodes: Iterable[Episode],
    progress: Progress | None = None,
    *,
    version: Version = "v3.0",
) -> None:
    """Write `episodes` to `out`, numbered from 0, replacing an earlier export there once all is written.

    `schema` is one from `writable`, or a reference's exact form from `form_of`. `progress` has a true total
    if `episodes` has a size.
    """
    form = schema if isinstance(schema, Form) else plain_form(schema)
    _refuse_other_datasets(out := Path(out))
    total = operator.length_hint(episodes)
    with manifest.new_folder(out) as scratch, lerobot_writer(scratch, form, version, known_as=out) as writer:
        for episode in episodes:
            writer.add(episode)
            if progress:
                progress(writer.episodes, max(total, writer.episodes))


def _refuse_other_datasets(out: Path) -> None:
    """Pass only a missing or empty folder, or a dataset that this module wrote."""
    if not out.exists() or (out.is_dir() and not any(manifest.names_in(out))):
        return
    if (out / layout.V3_EPISODES).is_file():
        with open_parquet(out / layout.V3_EPISODES) as file:
            # LeRobot's merge keeps our columns, but writes with pandas.
            if layout.PROVENANCE in file.schema_arrow.names and not file.schema_arrow.pandas_metadata:
                return
    elif (out / v21.EPISODES).is_file():
        with (out / v21.EPISODES).open("rb") as lines:
            if {layout.PROVENANCE.encode() in line for line in lines} == {True}:
                return
    raise BadInput(f"{out}: this holds something other than a Foldline export. Choose a new or empty folder.")


@dataclass(frozen=True, kw_only=True, eq=False)
class Written:
    """What an episode added to the statistics, by feature key."""

    columns: Mapping[str, NDArray[Any]]
    colours: Mapping[str, Colours]


class Writer:
    """A dataset being written. `lerobot_writer` makes one."""

    def __init__(self, root: Path, form: Form, version: Version, scratch: Path, known_as: Path) -> None:
        self.episodes = self.frames = 0
        self._root, self._form, self._version, self._known_as = root, form, version, known_as
        self._fps, cameras = int(form.schema.fps), form.schema.cameras
        self._tasks: dict[str, int] = {}
        self._tally = Tally(scratch)
        self._cameras = {
            key: Camera(camera, form.features[key], self._fps, scratch / f"camera-{number}")
            for number, (key, camera) in enumerate(cameras.items())
        }
        leads = {key: form.leads.get(key, 0) for key, camera in cameras.items() if camera.codec != IMAGE}
        self._files = _FILES[version](root, leads, self._fps)

    def add(self, episode: Episode, copies: int = 1) -> Written:
        """Append `episode`, and then its repeats, which share its video and side files.

        In v3.0, a change in `copies` from one episode to the next starts new video files.
        """
        _check(self._known_as, self._form.schema, episode)
        indices = range(self.episodes, self.episodes + copies)
        stills, colours = self._add_pictures(episode, indices)
        seen = {key: image_stats(counts, len(episode)) for key, counts in colours.items()}
        features, task = self._form.features, self._tasks.setdefault(episode.task, len(self._tasks))
        for repeat, index in enumerate(indices):
            columns = numbers(
                episode,
                features,
                self._form.derived,
                self._fps,
                index=index,
                first_row=self.frames,
                task=task,
            )
            provenance = plain_provenance(episode) | ({"repeat": repeat} if repeat else {})
            entry = Entry(
                index=index,
                task=episode.task,
                length=len(episode),
                first_row=self.frames,
                tables=tables(features, columns, stills, episode.task),
                stats={key: vector_stats(values) for key, values in columns.items()} | seen,
                origin={layout.GROUP: episode.group, layout.PROVENANCE: json.dumps(provenance)},
            )
            self._files.add(entry)
            self._tally.add(columns, colours)
            self.episodes, self.frames = index + 1, self.frames + len(episode)
        if episode.side:
            first, *repeats = (self._root / layout.SIDE_PATH.format(episode_index=n) for n in indices)
            write_arrays(first, episode.side)
            for path in repeats:
                share(first, path)
        return Written(columns=columns, colours=colours)

    def finish(self, joints: Mapping[str, str]) -> None:
        if not self.episodes:
            raise BadInput(f"{self._known_as}: there are no episodes to export. Generate at least one.")
        stats = self._tally.stats()
        info = {
            "codebase_version": self._version,
            "robot_type": self._form.schema.robot_type,
            "total_episodes": self.episodes,
            "total_frames": self.frames,
            "total_tasks": len(self._tasks),
            "fps": self._fps,
            "splits": {"train": f"0:{self.episodes}"},
            **self._files.finish(list(self._tasks), stats),
            "features": {key: dict(feature) for key, feature in self._form.features.items()},
        }
        stats = for_training(stats)
        if self._version == "v2.1":
            # GR00T indexes every statistic by joint. LeRobot takes v2.1's counts from another file.
            stats = {key: {name: one[name] for name in one if name != "count"} for key, one in stats.items()}
        write_json(self._root / "meta/stats.json", stats)
        write_json(self._root / layout.INFO, info)
        if self._version == "v2.1":
            write_json(self._root / MODALITY, modality(self._form.schema, joints))

    def close(self) -> None:
        for camera in self._cameras.values():
            camera.close()
        with suppress(Exception):  # Files are still open only after a failure, which this must not hide.
            self._files.close()

    def _add_pictures(self, episode: Episode, indices: range) -> tuple[dict[str, Stills], dict[str, Colours]]:
        stills, colours = {}, {}
        for key, camera in self._cameras.items():
            try:
                if self._form.schema.cameras[key].codec == IMAGE:
                    stills[key], colours[key] = camera.stills(episode.videos[key])
                else:
                    clip, colours[key] = camera.clip(episode.videos[key])
                    self._files.add_video(key, clip, indices)
            except BadInput as error:
                raise BadInput(f"Episode {episode.name} cannot be exported: {key}: {error}") from error
        return stills, colours


@contextmanager
def lerobot_writer(
    root: Path, form: Form, version: Version, *, known_as: Path, joints: Mapping[str, str] | None = None
) -> Iterator[Writer]:
    """Fill `root`, a scratch folder that the caller publishes. Errors call it `known_as`.

    `joints` names the rig's joint for each column, for GR00T.
    """
    root.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=root)))
        writer = Writer(root, form, version, scratch, known_as)
        stack.callback(writer.close)
        yield writer
        writer.finish(joints or {})


def _check(out: Path, schema: Schema, episode: Episode) -> None:
    """Refuse what LeRobot would load without complaint and train badly on."""
    where = f"{out}: episode {episode.name} cannot be exported"
    if not len(episode):
        raise BadInput(f"{where}: it has no frames. Leave it out.")
    vectors = ((STATE, episode.state, schema.state_names), (ACTION, episode.action, schema.action_names))
    for key, values, names in vectors:
        if values.shape != (len(episode), len(names)):
            raise BadInput(f"{where}: {key} has shape {values.shape}, not {(len(episode), len(names))}.")
        for frame, column in np.argwhere(~np.isfinite(values))[:1]:
            raise BadInput(f"{where}: {key} column '{names[column]}' is not finite in frame {frame}.")
    for key in schema.cameras:
        frames = len(episode.videos[key]) if key in episode.videos else 0
        if frames != len(episode):
            raise BadInput(f"{where}: {key} has {frames} frames for {len(episode)} rows.")
