"""The files of LeRobot v3.0, each of which holds many episodes."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from foldline.datasets.lerobot.layout import FILES_IN_A_CHUNK, GROUP, V3_EPISODES, V3_PATHS
from foldline.datasets.lerobot.stats import Stats
from foldline.datasets.lerobot.writing.files import Entry, TableFile, share
from foldline.datasets.lerobot.writing.remux import Clip, Remuxer

DATA_FILE_MB, VIDEO_FILE_MB = 100, 200
VIDEO_FILE_SECONDS = 1000
"""LeRobot compares times in float32 within 1e-4 s, and from 1,024 s on they are further apart than that."""
ROWS_IN_A_BATCH = 25


class _Videos:
    """One camera's files.

    LeRobot's tools take each stretch of a file to belong to one episode. So episodes that are repeated
    equally often share a file, and each round of repeats has its own name for that file.
    """

    def __init__(self, root: Path, key: str, fps: int, lead: int) -> None:
        self._root, self._key, self._fps, self._lead = root, key, fps, lead
        self._remuxer: Remuxer | None = None
        self._numbers = range(0)

    def add(self, clip: Clip, copies: int) -> list[dict[str, Any]]:
        remuxer = self._remuxer
        if not (remuxer and copies == len(self._numbers) and self._has_room(remuxer, clip)):
            self.close()
            self._numbers = range(self._numbers.stop, self._numbers.stop + copies)
            remuxer = self._remuxer = Remuxer(self._path(self._numbers.start), clip, self._fps, self._lead)
        span = {"from_timestamp": remuxer.frames / self._fps}
        remuxer.append(clip)
        span["to_timestamp"] = remuxer.frames / self._fps
        return [
            {f"videos/{self._key}/{name}": value for name, value in (_place(number) | span).items()}
            for number in self._numbers
        ]

    def close(self) -> None:
        remuxer, self._remuxer = self._remuxer, None
        if remuxer:
            remuxer.close()
            for number in self._numbers[1:]:
                share(remuxer.path, self._path(number))

    def _has_room(self, remuxer: Remuxer, clip: Clip) -> bool:
        return (
            remuxer.setup == clip.setup
            and remuxer.size + clip.size <= VIDEO_FILE_MB * 2**20
            and remuxer.frames + len(clip.packets) <= VIDEO_FILE_SECONDS * self._fps
        )

    def _path(self, number: int) -> Path:
        return self._root / V3_PATHS["video_path"].format(video_key=self._key, **_place(number))


class V3Files:
    """Lays episodes out as v3.0."""

    def __init__(self, root: Path, leads: Mapping[str, int], fps: int) -> None:
        """`leads` has each video feature's entry of `Form.leads`."""
        self._root = root
        self._videos = {key: _Videos(root, key, fps, lead) for key, lead in leads.items()}
        self._places: dict[int, dict[str, Any]] = {}
        self._data_number = 0
        self._data = self._data_file()
        # In one file, because LeRobot's merge misnumbers a list that is in several.
        self._catalog = TableFile(root / V3_EPISODES, group_bytes=2**20)
        self._rows: list[dict[str, Any]] = []

    def add_video(self, key: str, clip: Clip, episodes: range) -> None:
        """Store the video that all of `episodes` show, before they are added."""
        for index, place in zip(episodes, self._videos[key].add(clip, len(episodes)), strict=True):
            self._places.setdefault(index, {}).update(place)

    def add(self, entry: Entry) -> None:
        if self._data.size >= DATA_FILE_MB * 2**20:
            self._data.close()
            self._data_number += 1
            self._data = self._data_file()
        for table in entry.tables:
            self._data.append(table)
        self._rows.append(
            {
                "episode_index": entry.index,
                "tasks": [entry.task],
                "length": entry.length,
                "dataset_from_index": entry.first_row,
                "dataset_to_index": entry.first_row + entry.length,
                **{f"data/{name}": number for name, number in _place(self._data_number).items()},
                **self._places.pop(entry.index, {}),
                **{f"stats/{key}/{n}": v for key, stats in entry.stats.items() for n, v in stats.items()},
                "meta/episodes/chunk_index": 0,
                "meta/episodes/file_index": 0,
                **entry.origin,
            }
        )
        if len(self._rows) == ROWS_IN_A_BATCH:
            self._list_rows()

    def finish(self, tasks: Sequence[str], stats: Mapping[str, Stats]) -> dict[str, Any]:
        """Write what is left, and give this version's own keys of `info.json`."""
        self._list_rows()
        self.close()
        _write_tasks(self._root / "meta/tasks.parquet", tasks)
        return {
            "chunks_size": FILES_IN_A_CHUNK,
            "data_files_size_in_mb": DATA_FILE_MB,
            "video_files_size_in_mb": VIDEO_FILE_MB,
            "data_path": V3_PATHS["data_path"],
            "video_path": V3_PATHS["video_path"] if self._videos else None,
        }

    def close(self) -> None:
        for videos in self._videos.values():
            videos.close()
        self._data.close()
        self._catalog.close()

    def _data_file(self) -> TableFile:
        return TableFile(self._root / V3_PATHS["data_path"].format(**_place(self._data_number)))

    def _list_rows(self) -> None:
        if self._rows:
            table, self._rows = pa.Table.from_pylist(self._rows), []
            group = table.schema.get_field_index(GROUP)  # It may be all null, and so have no type.
            self._catalog.append(table.set_column(group, GROUP, table[GROUP].cast(pa.string())))


def _place(file_number: int) -> dict[str, Any]:
    chunk, file = divmod(file_number, FILES_IN_A_CHUNK)
    return {"chunk_index": chunk, "file_index": file}


def _write_tasks(path: Path, tasks: Sequence[str]) -> None:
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
    table = pa.table({"task_index": list(range(len(tasks))), "task": list(tasks)})
    pq.write_table(table.replace_schema_metadata({"pandas": json.dumps(pandas)}), path)
