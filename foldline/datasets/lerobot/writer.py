"""Exporting episodes as a LeRobot v3.0 dataset, holding one episode in memory at a time."""

import json
import operator
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from foldline.atomic import new_folder
from foldline.datasets.arrays import write_arrays
from foldline.datasets.episode import Episode, Schema
from foldline.datasets.files import open_parquet
from foldline.datasets.lerobot import layout
from foldline.datasets.lerobot.features import features, writable
from foldline.datasets.lerobot.layout import ACTION, ENVIRONMENT, FILES_IN_A_CHUNK, STATE, V3_PATHS
from foldline.datasets.lerobot.stats import Stats, image_stats, vector_stats, with_spread
from foldline.datasets.store import plain_provenance
from foldline.datasets.video import colour_counts, read_header, save_video
from foldline.errors import BadInput
from foldline.settings import Progress

DATA_FILE_MB = 100
EPISODES_IN_A_ROW_GROUP = 500


def write_lerobot(
    out: Path, schema: Schema, episodes: Iterable[Episode], progress: Progress | None = None
) -> None:
    """Write `episodes` to `out`, numbered from 0, replacing an earlier export there once all is written.

    `schema` must be one that `writable` leaves alone. `progress` has a true total if `episodes` has a size.
    """
    repaired, repairs = writable(schema)
    if repaired != schema:
        raise ValueError(f"pass the schema through writable() first: {' '.join(repairs)}")
    _refuse_to_replace_other_files(out)
    total = operator.length_hint(episodes)
    with new_folder(out) as scratch, ExitStack() as files:
        export = _Export(scratch, schema, files)
        for episode in episodes:
            _check(out, schema, episode)
            export.add(episode)
            if progress:
                progress(export.episodes, max(total, export.episodes))
        if not export.episodes:
            raise BadInput(f"{out}: there are no episodes to export. Generate at least one.")
        export.finish()


def _refuse_to_replace_other_files(out: Path) -> None:
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if (out / layout.V3_EPISODES).is_file():
        with open_parquet(out / layout.V3_EPISODES) as file:
            if layout.PROVENANCE in file.schema_arrow.names:
                return
    raise BadInput(f"{out}: this holds something other than a Foldline export. Choose a new or empty folder.")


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


class _Export:
    """A dataset being written. Each episode is a row group of a data file, and has its own video files."""

    def __init__(self, root: Path, schema: Schema, files: ExitStack) -> None:
        self.episodes = 0
        self._root, self._schema, self._files = root, schema, files
        self._frames = 0
        self._tasks: dict[str, int] = {}
        self._colours = {key: np.zeros((3, 256), np.int64) for key in schema.cameras}
        self._data: pq.ParquetWriter | None = None
        self._data_files = self._data_bytes = 0
        self._catalog: pq.ParquetWriter | None = None
        self._rows: list[dict[str, Any]] = []
        # Exact quantiles need every value, so the numbers wait on disk and not in memory.
        self._spool = Path(files.enter_context(tempfile.TemporaryDirectory(dir=root)))

    def add(self, episode: Episode) -> None:
        columns = self._columns(episode)
        row = {
            "episode_index": self.episodes,
            "tasks": [episode.task],
            "length": len(episode),
            "dataset_from_index": self._frames,
            "dataset_to_index": self._frames + len(episode),
            **self._write_data(columns),
        }
        for key, values in columns.items():
            row |= _stats_columns(key, vector_stats(values))
            with (self._spool / key).open("ab") as spool:
                spool.write(values.astype(np.float64).tobytes())
        for key in self._schema.cameras:
            row |= self._write_video(key, episode)
        if episode.side:
            write_arrays(self._root / layout.SIDE_PATH.format(episode_index=self.episodes), episode.side)
        row |= {"meta/episodes/chunk_index": 0, "meta/episodes/file_index": 0}
        row |= {layout.GROUP: episode.group, layout.PROVENANCE: json.dumps(plain_provenance(episode))}
        if len(self._rows) == EPISODES_IN_A_ROW_GROUP:
            self._write_rows()
        self._rows.append(row)
        self.episodes += 1
        self._frames += len(episode)

    def finish(self) -> None:
        self._write_rows()
        _write_tasks(self._root / "meta/tasks.parquet", list(self._tasks))
        declared, stats = features(self._schema), {}
        for key in declared:
            if key in self._colours:
                stats[key] = image_stats(self._colours[key], self._frames)
            else:
                values = np.memmap(self._spool / key, np.float64, "r").reshape(self._frames, -1)
                stats[key] = (
                    with_spread(vector_stats(values))
                    if key in (STATE, ACTION, ENVIRONMENT)
                    else vector_stats(values)
                )
                del values
        info = {
            "codebase_version": "v3.0",
            "robot_type": self._schema.robot_type,
            "total_episodes": self.episodes,
            "total_frames": self._frames,
            "total_tasks": len(self._tasks),
            "chunks_size": FILES_IN_A_CHUNK,
            "data_files_size_in_mb": DATA_FILE_MB,
            "video_files_size_in_mb": 200,
            "fps": int(self._schema.fps),
            "splits": {"train": f"0:{self.episodes}"},
            "data_path": V3_PATHS["data_path"],
            "video_path": V3_PATHS["video_path"] if self._schema.cameras else None,
            "features": declared,
        }
        for name, contents in (("meta/stats.json", stats), (layout.INFO, info)):
            (self._root / name).write_text(json.dumps(contents, indent=4) + "\n", encoding="utf-8")

    def _columns(self, episode: Episode) -> dict[str, NDArray[Any]]:
        """Each [frames, values]."""
        frame = np.arange(len(episode), dtype=np.int64)[:, None]
        return {
            ACTION: np.asarray(episode.action, np.float32),
            STATE: np.asarray(episode.state, np.float32),
            **({} if self._schema.cameras else {ENVIRONMENT: np.asarray(episode.state, np.float32)}),
            "timestamp": (frame / self._schema.fps).astype(np.float32),
            "frame_index": frame,
            "episode_index": np.full_like(frame, self.episodes),
            "index": frame + self._frames,
            "task_index": np.full_like(frame, self._tasks.setdefault(episode.task, len(self._tasks))),
        }

    def _write_data(self, columns: dict[str, NDArray[Any]]) -> dict[str, int]:
        table = pa.table({key: _arrow_column(values) for key, values in columns.items()})
        if self._data is None or self._data_bytes >= DATA_FILE_MB * 2**20:
            if self._data is not None:
                self._data.close()
            self._data = self._open(V3_PATHS["data_path"].format(**_place(self._data_files)), table.schema)
            self._data_files, self._data_bytes = self._data_files + 1, 0
        self._data.write_table(table)
        self._data_bytes += table.nbytes
        return {f"data/{name}": number for name, number in _place(self._data_files - 1).items()}

    def _write_video(self, key: str, episode: Episode) -> dict[str, Any]:
        camera, fps, place = self._schema.cameras[key], self._schema.fps, _place(self.episodes)
        path = self._root / V3_PATHS["video_path"].format(video_key=key, **place)
        video = save_video(path, episode.videos[key], fps, camera.codec)
        header = read_header(path)
        if (header.height, header.width) != (camera.height, camera.width):
            raise BadInput(
                f"Episode {episode.name} cannot be exported: {key} is {header.width}x{header.height}, "
                f"and the dataset's size for it is {camera.width}x{camera.height}."
            )
        counts = colour_counts(video.frames()) if video.colours is None else video.colours
        self._colours[key] += counts
        fields = place | {"from_timestamp": 0.0, "to_timestamp": len(episode) / fps}
        columns = {f"videos/{key}/{name}": value for name, value in fields.items()}
        return columns | _stats_columns(key, image_stats(counts, len(episode)))

    def _write_rows(self) -> None:
        table = pa.Table.from_pylist(self._rows)
        group = table.schema.get_field_index(layout.GROUP)
        table = table.set_column(group, layout.GROUP, table[group].cast(pa.string()))  # It may be all null.
        self._catalog = self._catalog or self._open(layout.V3_EPISODES, table.schema)
        self._catalog.write_table(table)
        self._rows.clear()

    def _open(self, relative: str, schema: pa.Schema) -> pq.ParquetWriter:
        path = self._root / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        return self._files.enter_context(pq.ParquetWriter(path, schema))


def _place(file_number: int) -> dict[str, int]:
    chunk, file = divmod(file_number, FILES_IN_A_CHUNK)
    return {"chunk_index": chunk, "file_index": file}


def _arrow_column(values: NDArray[Any]) -> pa.Array:
    """LeRobot stores a feature of shape [1] as a scalar."""
    flat = pa.array(values.ravel())
    return flat if values.shape[1] == 1 else pa.FixedSizeListArray.from_arrays(flat, values.shape[1])


def _stats_columns(key: str, stats: Stats) -> dict[str, Any]:
    return {f"stats/{key}/{name}": value for name, value in stats.items()}


def _write_tasks(path: Path, tasks: list[str]) -> None:
    """LeRobot reads the text as a pandas index. Without this metadata every prompt becomes a number."""
    types = {"task_index": ("int64", "int64"), "task": ("unicode", "object")}
    pandas = {
        "index_columns": ["task"],
        "column_indexes": [],
        "columns": [
            {"name": name, "field_name": name, "pandas_type": kind, "numpy_type": dtype, "metadata": None}
            for name, (kind, dtype) in types.items()
        ],
    }
    table = pa.table({"task_index": list(range(len(tasks))), "task": tasks})
    pq.write_table(table.replace_schema_metadata({"pandas": json.dumps(pandas)}), path)
