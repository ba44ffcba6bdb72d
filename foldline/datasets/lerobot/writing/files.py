"""Files that both format versions write."""

import json
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from foldline.datasets.lerobot.stats import Stats

_ROW_GROUP_BYTES = 2**18


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One episode of the export, apart from its video."""

    index: int
    task: str
    length: int
    first_row: int
    tables: Iterable[pa.Table]
    """Its rows, in order."""
    stats: Mapping[str, Stats]
    origin: Mapping[str, str | None]
    """Foldline's own columns in the list of episodes."""


class TableFile:
    """A Parquet file that tables are appended to.

    Small ones share a row group, because Parquet keeps a record of every group in memory until the end.
    """

    def __init__(self, path: Path, group_bytes: int = _ROW_GROUP_BYTES) -> None:
        self.size, self._path, self._group_bytes = 0, path, group_bytes
        self._writer: pq.ParquetWriter | None = None
        self._waiting: list[pa.Table] = []
        self._written = 0

    def append(self, table: pa.Table) -> None:
        self._waiting.append(table)
        self.size += table.nbytes
        if self.size - self._written >= self._group_bytes:
            self._flush()

    def close(self) -> None:
        try:
            self._flush()
        finally:
            if self._writer:
                self._writer.close()

    def _flush(self) -> None:
        if self._waiting:
            table, self._waiting, self._written = pa.concat_tables(self._waiting), [], self.size
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._writer = self._writer or pq.ParquetWriter(self._path, table.schema)
            self._writer.write_table(table)


def share(source: Path, repeat: Path) -> None:
    """Give a file a second name, or copy it where the file system has no hard links."""
    repeat.parent.mkdir(parents=True, exist_ok=True)
    try:
        repeat.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, repeat)


def write_json(path: Path, contents: Any) -> None:
    """Write a file inside a folder that is not yet published."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(contents, indent=4) + "\n", encoding="utf-8")
