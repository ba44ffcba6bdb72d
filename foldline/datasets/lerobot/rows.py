"""The rows of a dataset's Parquet files, read a row group at a time."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldline import limits
from foldline.datasets.faults import Faults
from foldline.datasets.instructions import instruction_keys
from foldline.datasets.lerobot.frames import RowTimes
from foldline.datasets.parquet import ParquetFile, leaves, open_parquet, unpacked_size
from foldline.errors import BadInput
from foldline.storage.folder import File, fetched

_PICTURES_AT_ONCE = 16
_PACKING = 100  # Images are compressed already, so a large column of them never shrinks this many times.


_EPISODE = "episode_index"
_SCALARS = ("timestamp", "frame_index")
_FRACTIONS = {"milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}
_AGAIN = "Convert the dataset again."


def row_groups(starts: NDArray[np.intp], rows: NDArray[np.intp]) -> list[tuple[int, NDArray[np.intp]]]:
    """Split row numbers wherever their row group changes. Each part's are counted from its group's start."""
    groups = np.searchsorted(starts, rows, side="right") - 1
    firsts = np.flatnonzero(np.diff(groups, prepend=-1))
    parts = np.split(rows - starts[groups], firsts[1:])
    return list(zip(groups[firsts].tolist(), parts, strict=False))


def holds_numbers(parquet: ParquetFile, key: str) -> bool:
    """Whether a column holds no text."""
    return all(parquet.schema.column(n).physical_type != "BYTE_ARRAY" for n in leaves(parquet, [key]))


def read_numbers(parquet: ParquetFile, group: int, keys: Sequence[str], where: str) -> pa.Table:
    """Some numeric columns of a row group."""
    columns = leaves(parquet, keys)
    for column in map(parquet.schema.column, columns):
        if column.physical_type == "BYTE_ARRAY":
            key = max((key for key in keys if column.path.startswith(key)), key=len)
            raise BadInput(f"{where}: '{key}' holds text, not numbers. Convert the dataset again.")
    limits.BLOCK.check(unpacked_size(parquet, group, columns), where)
    return parquet.read_row_group(group, keys, use_threads=False)


def plain(column: pa.Array) -> pa.Array:
    """Without the extension type that the `datasets` library gives to arrays."""
    return column.storage if isinstance(column, pa.ExtensionArray) else column


def read_feature(file: File, episode: int, rows: NDArray[np.intp], key: str) -> NDArray[Any]:
    """[rows, ...] of a numeric column, in the type that it is stored in. Nulls are NaN."""
    with fetched(file, episode) as path, open_parquet(path) as parquet:
        order = np.argsort(rows)
        parts = [
            read_numbers(parquet, group, [key], file.name)[key].take(within).combine_chunks()
            for group, within in row_groups(parquet.group_starts, rows[order])
        ]
        column, shape = plain(pa.concat_arrays(parts)), [len(rows)]
        while hasattr(column, "value_lengths"):
            widths = column.value_lengths().unique().to_pylist()
            if len(widths) != 1 or None in widths:
                raise BadInput(f"{file.name}: rows of '{key}' differ in size. Convert the dataset again.")
            column, shape = column.flatten(), [*shape, *widths]
        return np.asarray(column.to_numpy(zero_copy_only=False)).reshape(shape)[np.argsort(order)]


def read_texts(file: File, episode: int, rows: NDArray[np.intp], key: str) -> list[object]:
    """Some cells of a column of text, with repeats sharing one object. Any other column gives none."""
    with fetched(file, episode) as path:
        with open_parquet(path) as parquet:
            columns = leaves(parquet, [key])
            stored = [c.path for c in map(parquet.schema.column, columns) if c.physical_type == "BYTE_ARRAY"]
        if len(stored) != 1 or len(columns) != 1:
            return []
        cells: list[object] = []
        with open_parquet(path, dictionaries=stored) as parquet:
            for group, within in row_groups(parquet.group_starts, np.sort(rows)):
                limits.TEXT.check(unpacked_size(parquet, group, columns), file.name)
                column = parquet.read_row_group(group, [key], use_threads=False)[key].take(within)
                for part in column.chunks:
                    part = part.flatten() if hasattr(part, "value_lengths") else part
                    if isinstance(part, pa.DictionaryArray):
                        distinct = part.dictionary.to_pylist()
                        cells += [distinct[index] for index in part.indices.drop_null().to_pylist()]
        return cells


def read_cells(parquet: ParquetFile, key: str, rows: NDArray[np.intp], where: str) -> Iterator[object]:
    """The cells of a column of images, with only a few in memory at a time."""
    columns = leaves(parquet, [key])
    if any(parquet.schema.column(column).max_repetition_level for column in columns):
        raise BadInput(f"{where}: '{key}' holds lists, not images. Convert the dataset again.")
    for group, within in row_groups(parquet.group_starts, rows):
        size, stored = unpacked_size(parquet, group, columns), parquet.metadata.row_group(group)
        packed = sum(stored.column(column).total_compressed_size for column in columns)
        (limits.BLOCK if size > _PACKING * packed else limits.ARRAY).check(size, where)
        # A dictionary lets every cell be as large as the whole column.
        count = min(max(limits.BLOCK.most // max(size, 1), 1), _PICTURES_AT_ONCE)
        first = 0
        cells: Sequence[pa.Scalar] = []
        for number, row in enumerate(within.tolist()):
            if number == 0 or row < first:
                batches = parquet.iter_batches(count, [group], [key], use_threads=False)
                first, cells = 0, []
            while row >= first + len(cells):
                if (batch := next(batches, None)) is None:
                    raise OSError(f"a row group ends before its row {row}")
                first, cells = first + len(cells), batch[key]
            yield cells[row - first].as_py()


@dataclass(frozen=True, kw_only=True, eq=False)
class Rows:
    """One episode's numbers as they are stored, in frame order."""

    numbers: NDArray[np.intp]
    """[T] each row's number in the file."""
    vectors: dict[str, NDArray[np.float32]]
    """The state and the action, by key."""
    widths: dict[str, int]
    """Of the features that they are joined from."""
    scalars: dict[str, NDArray[np.float64]]
    """Those of `timestamp`, `frame_index` and the task indices that the file has."""
    columns: list[str]
    """All that the file has."""


def task_index_keys(keys: Iterable[str]) -> list[str]:
    """Those that may point into the table of tasks: GR00T's annotations of the instruction, and LeRobot's."""
    keys = list(keys)
    annotations = instruction_keys(key for key in keys if key.startswith("annotation."))
    described = [key for key in annotations if not key.endswith("name")]
    return [*described, *["task_index"] * ("task_index" in keys), *annotations[len(described) :]]


class DataFile:
    """Finds episodes in one data file. It keeps the last row group read, because neighbours may share it."""

    def __init__(self, file: File, parts: Mapping[str, Sequence[str]], *, shared: bool) -> None:
        """Unless it is `shared`, the file is one episode, whatever a renumbering has left in its columns."""
        self.file, self._parts, self._shared = file, parts, shared
        self._joints = [key for keys in parts.values() for key in keys]
        self._columns: list[str] = []
        self._scalars: list[str] = []
        self._starts = np.zeros(0, np.intp)
        self._runs = np.zeros((0, 3), np.int64)  # (episode, first row, end), by episode
        self._kept: tuple[int, dict[str, NDArray[Any]]] = (-1, {})

    def rows(self, episode: int) -> Rows | None:
        """None if the episode has no rows."""
        with fetched(self.file, episode) as path, open_parquet(path) as parquet:
            if not self._columns:
                self._index(parquet)
            spans = self._spans(episode)
            limits.FRAMES.check(sum(end - first for first, end in spans), self.file.name)
            if not spans:
                return None
            numbers = np.concatenate([np.arange(*span) for span in spans])
            parts = [
                {key: values[within] for key, values in self._group(parquet, group).items()}
                for group, within in row_groups(self._starts, numbers)
            ]
            for key in parts[0]:
                self._refuse_ragged(key, {part[key].shape[1] for part in parts})
        found = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        order = np.argsort(found.get("frame_index", numbers[:, None])[:, 0], kind="stable")
        return Rows(
            numbers=numbers[order],
            vectors={name: np.hstack([found[k] for k in keys])[order] for name, keys in self._parts.items()},
            widths={key: found[key].shape[1] for key in self._joints},
            scalars={key: found[key][order, 0] for key in self._scalars if key in found},
            columns=self._columns,
        )

    def forget(self) -> None:
        """Free the row group that was kept."""
        self._kept = -1, {}

    def _index(self, parquet: ParquetFile) -> None:
        columns = parquet.schema_arrow.names
        for key in (*self._joints, *[_EPISODE] * self._shared):
            if columns.count(key) != 1:
                raise BadInput(f"{self.file.name}: there is no '{key}' column. {_AGAIN}")
        indices = [key for key in task_index_keys(columns) if holds_numbers(parquet, key)]
        self._scalars = [*_SCALARS, *indices]
        self._starts, runs = parquet.group_starts, [self._runs]
        for group in range(parquet.num_row_groups if self._shared else 0):
            episodes = self._read(parquet, group, [_EPISODE])[_EPISODE][:, 0]
            episodes = np.nan_to_num(episodes, nan=-1).clip(-1, 2**53).astype(np.int64)
            firsts = np.flatnonzero(np.diff(episodes, prepend=-2))
            spans = self._starts[group] + np.column_stack([firsts, np.append(firsts, len(episodes))[1:]])
            runs.append(np.column_stack([episodes[firsts], spans]))
        found = np.concatenate(runs)
        self._runs, self._columns = np.asfortranarray(found[found[:, 0].argsort(kind="stable")]), columns

    def _spans(self, episode: int) -> list[tuple[int, int]]:
        if not self._shared:
            return [(0, int(self._starts[-1]))] if self._starts[-1] else []
        low, high = np.searchsorted(self._runs[:, 0], [episode, episode + 1])
        return [(first, end) for _, first, end in self._runs[low:high].tolist()]

    def _group(self, parquet: ParquetFile, group: int) -> dict[str, NDArray[Any]]:
        kept, values = self._kept
        if kept != group:
            keys = [key for key in (*self._joints, *self._scalars) if self._columns.count(key) == 1]
            self._kept = group, (values := self._read(parquet, group, keys))
        return values

    def _read(self, parquet: ParquetFile, group: int, keys: Sequence[str]) -> dict[str, NDArray[Any]]:
        table = read_numbers(parquet, group, keys, self.file.name)
        return {key: self._matrix(table, key) for key in keys}

    def _matrix(self, table: pa.Table, key: str) -> NDArray[Any]:
        """[rows, values] from a column of numbers or of lists, with NaN for nulls."""
        column = plain(table[key].combine_chunks())
        present = column.is_valid().to_numpy(zero_copy_only=False)
        column, widths = column.drop_null(), {1}
        if hasattr(column, "value_lengths"):
            column, widths = column.flatten(), set(column.value_lengths().unique().to_pylist()) or {1}
        self._refuse_ragged(key, widths)
        width = widths.pop()
        limits.JOINTS.check(width, f"{self.file.name}, '{key}'")
        limits.BLOCK.check(8 * width * table.num_rows, self.file.name)  # Null rows take no room until now.
        try:
            numbers = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        except pa.ArrowException as error:
            raise BadInput(
                f"{self.file.name}: '{key}' holds {table[key].type}, not numbers. {_AGAIN}"
            ) from error
        matrix = np.full((table.num_rows, width), np.nan, np.float32 if key in self._joints else float)
        with np.errstate(over="ignore"):
            matrix[present] = numbers.reshape(-1, width)
        return matrix

    def _refuse_ragged(self, key: str, widths: set[int]) -> None:
        if len(widths) > 1 or 0 in widths:
            raise BadInput(
                f"{self.file.name}: rows of '{key}' hold {' or '.join(map(str, sorted(widths)))} values. "
                "Convert the dataset again, with the same joints in every row."
            )


def row_times(rows: Rows, fps: float, episode: int, faults: Faults) -> RowTimes:
    """As recorded if the timestamps are usable, and else by the rows' numbers."""
    indices = _kept_indices(rows)
    even = (np.arange(len(rows.numbers)) if indices is None else indices) / fps
    if "timestamp" not in rows.scalars:
        faults.add(f"There are no timestamps, so frames are taken to be 1/{fps:g} s apart", episode)
        return RowTimes(stamps=even, indices=indices)
    stamps = rows.scalars["timestamp"]
    if not (np.isfinite(stamps).all() and (np.diff(stamps) > 0).all()):
        faults.add(
            f"Timestamps are blank or do not increase, so frames are taken to be 1/{fps:g} s apart", episode
        )
        return RowTimes(stamps=even, indices=indices)
    for unit, per_second in _FRACTIONS.items():
        if np.ptp(even) / 10 < np.ptp(stamps) / per_second < np.ptp(even) * 10:
            faults.add(f"Timestamps are in {unit}, and are converted to seconds", episode)
            return RowTimes(stamps=stamps / per_second, indices=indices)
    return RowTimes(stamps=stamps, indices=indices)


def _kept_indices(rows: Rows) -> NDArray[np.intp] | None:
    """`frame_index`, if it is usable and is not simply each row's number."""
    indices = rows.scalars.get("frame_index", np.zeros(1))
    usable = ((indices >= 0) & (indices <= limits.VIDEO_FRAMES.most)).all() and (np.diff(indices) >= 1).all()
    return indices.astype(np.intp) if usable and indices[-1] >= len(indices) else None
