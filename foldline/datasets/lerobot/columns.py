"""Reading some rows of some columns of a data file."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldline import limits
from foldline.datasets.parquet import ParquetFile, leaves, open_parquet, unpacked_size
from foldline.datasets.storage.folder import File, fetched
from foldline.errors import BadInput

_PICTURES_AT_ONCE = 16
_PACKING = 100  # Images are compressed already, so a large column of them never shrinks this many times.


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
