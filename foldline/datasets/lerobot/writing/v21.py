"""The files of LeRobot v2.1, each of which holds one episode."""

import json
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from foldline.datasets.lerobot.layout import FILES_IN_A_CHUNK, V2_PATHS
from foldline.datasets.lerobot.stats import Stats, constant_columns, is_normalised, with_spread
from foldline.datasets.lerobot.writing.files import Entry, TableFile, share
from foldline.datasets.lerobot.writing.remux import Clip, Remuxer
from foldline.storage.atomic import new_file

EPISODES = "meta/episodes.jsonl"
_STATS = "meta/episodes_stats.jsonl"
_KEPT = ("min", "max", "mean", "std", "count")


class V21Files:
    """Lays episodes out as v2.1."""

    def __init__(self, root: Path, leads: Mapping[str, int], fps: int) -> None:
        """`leads` has each video feature's entry of `Form.leads`."""
        self._root, self._leads, self._fps = root, leads, fps
        self._episodes = 0
        (root / "meta").mkdir(parents=True, exist_ok=True)

    def add_video(self, key: str, clip: Clip, episodes: range) -> None:
        """Store the video that all of `episodes` show."""
        with closing(
            Remuxer(self._path("video_path", episodes[0], key), clip, self._fps, self._leads[key])
        ) as remuxer:
            remuxer.append(clip)
        for index in episodes[1:]:
            share(remuxer.path, self._path("video_path", index, key))

    def add(self, entry: Entry) -> None:
        with closing(TableFile(self._path("data_path", entry.index))) as file:
            for table in entry.tables:
                file.append(table)
        number = {"episode_index": entry.index}
        stats = {key: {name: values[name] for name in _KEPT} for key, values in entry.stats.items()}
        self._append(EPISODES, number | {"tasks": [entry.task], "length": entry.length, **entry.origin})
        self._append(_STATS, number | {"stats": stats})
        self._episodes += 1

    def finish(self, tasks: Sequence[str], stats: Mapping[str, Stats]) -> dict[str, Any]:
        """Write what is left, and give this version's own keys of `info.json`."""
        for index, task in enumerate(tasks):
            self._append("meta/tasks.jsonl", {"task_index": index, "task": task})
        constant = {key: constant_columns(values) for key, values in stats.items() if is_normalised(key)}
        if constant := {key: columns for key, columns in constant.items() if columns}:
            self._spread(constant)
        return {
            "total_videos": self._episodes * len(self._leads),
            "total_chunks": -(-self._episodes // FILES_IN_A_CHUNK),
            "chunks_size": FILES_IN_A_CHUNK,
            "data_path": V2_PATHS["data_path"],
            "video_path": V2_PATHS["video_path"] if self._leads else None,
        }

    def close(self) -> None:
        """No file is left open between episodes."""

    def _spread(self, constant: Mapping[str, Sequence[int]]) -> None:
        """LeRobot pools a v2.1 dataset's statistics from its episodes', so the spread must be in those."""
        path = self._root / _STATS
        with new_file(path) as scratch, scratch.open("w") as widened, path.open() as lines:
            for row in map(json.loads, lines):
                row["stats"] |= {key: with_spread(row["stats"][key], only) for key, only in constant.items()}
                widened.write(json.dumps(row) + "\n")

    def _append(self, name: str, row: Mapping[str, Any]) -> None:
        with (self._root / name).open("a", encoding="utf-8", newline="\n") as file:
            file.write(json.dumps(row) + "\n")

    def _path(self, kind: str, index: int, video_key: str = "") -> Path:
        chunk = index // FILES_IN_A_CHUNK
        return self._root / V2_PATHS[kind].format(
            episode_chunk=chunk, episode_index=index, video_key=video_key
        )
