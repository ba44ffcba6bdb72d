"""The rows of a dataset's Parquet files: each episode's times, states and actions."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldline.datasets.files import open_parquet
from foldline.datasets.lerobot.faults import Faults
from foldline.datasets.lerobot.layout import ACTION, STATE
from foldline.errors import BadInput

_SCALARS = ("timestamp", "episode_index", "frame_index", "task_index")
_FRACTIONS = {"milliseconds": 1e3, "microseconds": 1e6, "nanoseconds": 1e9}


@dataclass(frozen=True, kw_only=True, eq=False)
class DataFile:
    """The numeric columns of one data file, which may hold many episodes."""

    path: Path
    state: NDArray[np.float32]
    action: NDArray[np.float32]
    scalars: dict[str, NDArray[np.float64]]
    """Those of `timestamp`, `episode_index`, `frame_index` and `task_index` that the file has."""
    columns: list[str]

    def rows_of(self, episode: int | None) -> NDArray[np.intp]:
        """The row numbers of an episode in frame order. `None` takes the whole file as one episode."""
        if episode is None:
            rows = np.arange(len(self.state))
        elif "episode_index" in self.scalars:
            rows = np.flatnonzero(self.scalars["episode_index"] == episode)
        else:
            raise BadInput(f"{self.path}: there is no 'episode_index' column. Convert the dataset again.")
        if "frame_index" in self.scalars:
            return rows[np.argsort(self.scalars["frame_index"][rows], kind="stable")]
        return rows


def read_data_file(path: Path) -> DataFile:
    """Read everything that Foldline uses from a data file, apart from embedded images."""
    with open_parquet(path) as file:
        columns = file.schema_arrow.names
        for key in (STATE, ACTION):
            if columns.count(key) != 1:
                raise BadInput(f"{path}: there is no '{key}' column. Convert the dataset again.")
        table = file.read([STATE, ACTION, *(key for key in _SCALARS if key in columns)])
    with np.errstate(over="ignore"):
        state, action = (_matrix(path, table, key).astype(np.float32) for key in (STATE, ACTION))
    scalars = {key: _matrix(path, table, key)[:, 0] for key in _SCALARS if key in columns}
    return DataFile(path=path, state=state, action=action, scalars=scalars, columns=columns)


def _matrix(path: Path, table: pa.Table, key: str) -> NDArray[np.float64]:
    """[rows, values] from a column of numbers or of lists, with NaN for nulls."""
    column = table[key].combine_chunks()
    present = column.is_valid().to_numpy(zero_copy_only=False)
    column, widths = column.drop_null(), {1}
    if hasattr(column, "value_lengths"):
        column, widths = column.flatten(), set(column.value_lengths().unique().to_pylist()) or {1}
    if len(widths) > 1 or 0 in widths:
        raise BadInput(
            f"{path}: rows of '{key}' hold {' or '.join(map(str, sorted(widths)))} values. "
            "Convert the dataset again, with the same joints in every row."
        )
    try:
        numbers = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowException as error:
        raise BadInput(
            f"{path}: '{key}' holds {table[key].type}, not numbers. Convert the dataset again."
        ) from error
    matrix = np.full((table.num_rows, widths.pop()), np.nan)
    matrix[present] = numbers.reshape(-1, matrix.shape[1])
    return matrix


def episode_time(
    file: DataFile, rows: NDArray[np.intp], fps: float, episode: int, faults: Faults
) -> NDArray[np.float64]:
    """[T] s from the first frame: as recorded if the timestamps are usable, else evenly spaced."""
    even = np.arange(len(rows)) / fps
    if "timestamp" not in file.scalars:
        faults.add(f"There are no timestamps, so frames are taken to be 1/{fps:g} s apart", episode)
        return even
    stamps = file.scalars["timestamp"][rows]
    if not (np.isfinite(stamps).all() and (np.diff(stamps) > 0).all()):
        faults.add(
            f"Timestamps are blank or do not increase, so frames are taken to be 1/{fps:g} s apart", episode
        )
        return even
    time = stamps - stamps[0]
    for unit, per_second in _FRACTIONS.items():
        if even[-1] / 2 < time[-1] / per_second < even[-1] * 2:
            faults.add(f"Timestamps are in {unit}, and are converted to seconds", episode)
            return time / per_second
    return time


def fill_gaps(values: NDArray[np.float32], time: NDArray[np.float64]) -> NDArray[np.float32]:
    """A copy with NaN and infinite values interpolated over time. Each column needs a finite value."""
    filled = values.copy()
    for column in filled.T:
        known = np.isfinite(column)
        if not known.all():
            column[~known] = np.interp(time[~known], time[known], column[known])
    return filled
