"""Reading Parquet a row group at a time, once the footer has shown that the group fits in memory."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from foldline import limits
from foldline.errors import BadInput
from foldline.storage.files import refuse_lfs_pointer, revision_of


class ParquetFile(pq.ParquetFile):
    """An open Parquet file."""

    group_starts: NDArray[np.intp]
    """The first row of each row group, and then the number of rows."""


@contextmanager
def open_parquet(path: Path, dictionaries: Sequence[str] = ()) -> Iterator[ParquetFile]:
    """Open a Parquet file. Damage that is met inside the block is reported too.

    The text in the stored columns `dictionaries` is read as indices into its distinct values.
    """
    if not path.is_file():
        raise BadInput(f"{path}: the file is missing. Check the path, or copy the file again.")
    try:
        footer, starts = _footer(path, revision_of(path))
        with path.open("rb") as handle:
            file = ParquetFile(
                handle, metadata=footer, read_dictionary=dictionaries, buffer_size=2**20, pre_buffer=False
            )
            file.group_starts = starts
            yield file
    except PermissionError as error:
        raise BadInput(f"{path}: cannot be read ({error.strerror}). Check its permissions.") from error
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        cause = str(error).partition("\n")[0].rstrip(". ")
        raise BadInput(
            f"{path}: the Parquet file is truncated or damaged ({cause}). Copy or download it again."
        ) from error


@functools.lru_cache(maxsize=4)
def _footer(path: Path, revision: tuple[int, ...]) -> tuple[pq.FileMetaData, NDArray[np.intp]]:
    """A footer grows with the file's episodes, so parsing it for each of them would take quadratic time."""
    with path.open("rb") as handle:
        refuse_lfs_pointer(handle, path)
        handle.seek(max(revision[1] - 8, 0))
        if (end := handle.read(8)).endswith(b"PAR1"):
            limits.FOOTER.check(int.from_bytes(end[:4], "little"), path)
        footer = pq.read_metadata(handle)
    counts = [footer.row_group(group).num_rows for group in range(footer.num_row_groups)]
    if min(counts, default=0) < 0 or sum(counts) != footer.num_rows:
        raise OSError("its counts of rows disagree")
    return footer, np.cumsum([0, *counts])


def leaves(file: pq.ParquetFile, names: Sequence[str]) -> list[int]:
    """The numbers of the stored columns that make up these named ones, which may be nested."""
    found: list[int] = []
    start = 0
    for field in file.schema_arrow:
        count = _leaf_count(field.type)
        found += range(start, start + count) if field.name in names else []
        start += count
    return found


def _leaf_count(kind: pa.DataType) -> int:
    kind = getattr(kind, "storage_type", kind)
    return sum(_leaf_count(kind.field(n).type) for n in range(kind.num_fields)) or 1


def unpacked_size(file: pq.ParquetFile, group: int, columns: Sequence[int]) -> int:
    """Bytes, not counting repeats of text. A run of equal numbers is stored as one, so they are counted."""
    stored = file.metadata.row_group(group)
    return sum(
        max(
            stored.column(column).total_uncompressed_size,
            stored.column(column).num_values * max(file.schema.column(column).length, 8),
        )
        for column in columns
    )


def read_rows(path: Path, leave_out: str | None = None) -> Iterator[dict[str, Any]]:
    """Each row of a table of metadata, without the columns whose names start with `leave_out`."""
    for table, _ in _groups(path, leave_out):
        for batch in table.to_batches(1000):
            yield from batch.to_pylist()


def read_whole(path: Path) -> pa.Table:
    """A small table."""
    parts, total = [], 0
    for table, size in _groups(path, None):
        limits.TEXT.check(total := total + size, path)
        parts.append(table)
    return pa.concat_tables(parts) if parts else pa.table({})


def _groups(path: Path, leave_out: str | None) -> Iterator[tuple[pa.Table, int]]:
    """Each row group and its size. Text stays in a dictionary until its repeats have been counted."""
    with open_parquet(path) as file:
        names = [n for n in file.schema_arrow.names if not (leave_out and n.startswith(leave_out))]
        columns = leaves(file, names)
        text = [c.path for c in map(file.schema.column, columns) if c.physical_type == "BYTE_ARRAY"]
    with open_parquet(path, dictionaries=text) as file:
        for group in range(file.num_row_groups):
            limits.TEXT.check(size := unpacked_size(file, group, columns), path)
            table = file.read_row_group(group, names, use_threads=False)
            size = max(size, sum(_text_size(part) for column in table for part in column.chunks))
            limits.TEXT.check(size, path)
            yield table, size


def _text_size(array: pa.Array) -> int:
    if isinstance(array, pa.ExtensionArray):
        return _text_size(array.storage)
    if isinstance(array, pa.DictionaryArray):
        if pa.types.is_primitive(array.dictionary.type):
            return 0
        return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    if isinstance(array, pa.StructArray):
        return sum(map(_text_size, array.flatten()))
    return _text_size(array.values) if array.type.num_fields else 0
