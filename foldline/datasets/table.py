"""Descriptor tables: a row for each episode and a column for each measurement, as CSV or Parquet."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldline import limits
from foldline.datasets.csv import is_blank, number_in, read_sheet, refuse_thousands, unguarded
from foldline.datasets.parquet import read_whole
from foldline.datasets.sources import HDF5_SUFFIXES, path_of
from foldline.errors import BadInput
from foldline.storage.filesystem import UriFolder, split_uri
from foldline.storage.folder import fetched

_PARQUET = (".parquet", ".pq")
_LABELS = ("episode", "group")


@dataclass(frozen=True, kw_only=True, eq=False)
class Table:
    """Measurements of episodes."""

    episodes: tuple[str, ...]
    """From the `episode` column, or row numbers from 0."""
    groups: tuple[str, ...] | None
    """From the `group` column. An episode with a blank there is a group of its own."""
    columns: tuple[str, ...]
    values: NDArray[np.float64]
    """[episodes, columns], NaN for blanks."""
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class _Cells:
    """A table of either format, as text."""

    columns: list[tuple[str, list[str]]]
    places: list[str]
    """Where each row is, for messages."""
    usual_mark: str
    """The decimal mark of `1.234` if no other number shows which is in use."""
    warnings: list[str]


def is_table(source: str | Path) -> bool:
    """Whether `source` names a descriptor table, and not a dataset."""
    path = path_of(source)
    name = (path.name if path else str(source).partition("?")[0]).lower()
    if path and path.exists():
        return path.is_file() and not name.endswith(HDF5_SUFFIXES) and name != "info.json"
    return name.endswith((".csv", ".tsv", *_PARQUET))


def read_table(path: str | Path) -> Table:
    """Read a CSV or Parquet table. Columns of text are set aside, with a warning."""
    if local := path_of(path):
        return _read_table(local)
    folder, name = split_uri(str(path))
    if not (file := UriFolder(folder).find(name)):
        raise BadInput(f"{path}: there is no such file. Check the URI.")
    limits.TEXT.check(file.size, file.name)
    with fetched(file) as local:
        table = _read_table(local)
    return replace(table, warnings=tuple(text.replace(local.name, name) for text in table.warnings))


def _read_table(path: Path) -> Table:
    cells = _parquet_cells(path) if path.suffix.lower() in _PARQUET else _csv_cells(path)
    if not cells.places:
        raise BadInput(f"{path}: there are no rows under the header. Add a row for each episode.")
    names = [name.lower() if name.lower() in _LABELS else name for name, _ in cells.columns]
    if repeated := _repeated(filter(None, names)):
        raise BadInput(f"{path}: more than one column is named '{repeated}'. Rename or delete one.")
    columns = {name: column for name, (_, column) in zip(names, cells.columns, strict=True) if name}
    if "episode" in columns:
        for place, *row in zip(cells.places, *columns.values(), strict=True):
            if set(row) - {""} == {"-"}:
                raise BadInput(f"{path}, {place}: this has only dashes, as a row of units may. Delete it.")
    episodes = _episodes(path, columns.pop("episode", None), cells.places)
    groups, warnings = None, list(cells.warnings)
    if typed := columns.pop("group", None):
        first: dict[str, str] = {}
        labels = [first.setdefault(unicodedata.normalize("NFKC", text).casefold(), text) for text in typed]
        if labels != typed:
            warnings.append(f"{path.name}: groups whose names differ only in letter case are taken as one.")
        groups = tuple(label or f"episode {name}" for label, name in zip(labels, episodes, strict=True))

    if unnamed := [str(n) for n, (name, column) in enumerate(cells.columns, 1) if not name and any(column)]:
        warnings.append(f"{path.name}: columns with no name are left out (column {', '.join(unnamed)}).")
    if text := [name for name, column in columns.items() if _is_text(column)]:
        warnings.append(
            f"{path.name}: columns that are not numbers are left out: {', '.join(text)}. "
            "If one is a measurement, remove the units and thousands separators from its cells."
        )
    columns = {name: column for name, column in columns.items() if name not in text}
    if not columns:
        raise BadInput(
            f"{path}: no column holds numbers. A descriptor table has a header on its first line, then a row "
            "of measurements for each episode, without units. For a LeRobot dataset, give its folder."
        )
    refuse_thousands(path, columns, cells.places, cells.usual_mark)
    values = [_numbers(path, name, column, cells.places) for name, column in columns.items()]
    return Table(
        episodes=episodes,
        groups=groups,
        columns=tuple(columns),
        values=np.column_stack(values),
        warnings=tuple(warnings),
    )


def _csv_cells(path: Path) -> _Cells:
    sheet = read_sheet(path)
    return _Cells(
        columns=[
            (unguarded(name), [unguarded(row[index]) for row in sheet.rows.values()])
            for index, name in enumerate(sheet.header)
        ],
        places=[f"line {number}" for number in sheet.rows],
        # Semicolons are what spreadsheets use where a point groups thousands.
        usual_mark="" if sheet.delimiter == ";" else ".",
        warnings=sheet.warnings,
    )


def _parquet_cells(path: Path) -> _Cells:
    table, columns = read_whole(path), []
    for name, column in zip(table.column_names, table.columns, strict=True):
        if name.startswith("__index_level_"):  # pandas' unnamed row labels
            continue
        if pa.types.is_floating(column.type) and name.strip().lower() not in _LABELS:
            # The exponent keeps a value like 1.234 from being taken for thousands.
            cells = ["" if value is None else f"{value:.17e}" for value in column.to_pylist()]
        else:
            cells = ["" if value is None else str(value).strip() for value in column.to_pylist()]
        columns.append((name.strip(), cells))
    places = [f"row {number}" for number in range(table.num_rows)]
    return _Cells(columns=columns, places=places, usual_mark=".", warnings=[])


def _repeated(names: Iterable[str]) -> str | None:
    return next((name for name, count in Counter(names).items() if count > 1), None)


def _episodes(path: Path, names: list[str] | None, places: list[str]) -> tuple[str, ...]:
    if names is None:
        return tuple(map(str, range(len(places))))
    if "" in names:
        raise BadInput(
            f"{path}, {places[names.index('')]}: the episode is blank. Name it, or delete the row, "
            "as for a row of units or totals."
        )
    if repeated := _repeated(names):
        where = [place for place, name in zip(places, names, strict=True) if name == repeated]
        raise BadInput(
            f"{path}: episode '{repeated}' is on {where[0]} and {where[1]}. Give each episode one row, "
            "and mark related episodes in a `group` column."
        )
    return tuple(names)


def _is_text(column: list[str]) -> bool:
    """Mostly words. A few words among numbers are mistakes, which `_numbers` reports."""
    filled = [cell for cell in column if not is_blank(cell)]
    return 2 * sum(number_in(cell) is not None for cell in filled) < len(filled)


def _numbers(path: Path, name: str, column: list[str], places: list[str]) -> NDArray[np.float64]:
    values = np.full(len(column), np.nan)
    for row, cell in enumerate(column):
        if is_blank(cell):
            continue
        if (value := number_in(cell)) is None or not math.isfinite(value):
            raise BadInput(
                f"{path}, {places[row]}, column '{name}': '{cell}' is not a finite number. Write it with no "
                "unit or thousands separator, or leave the cell blank. Keep one header row, and delete "
                "any titles and units."
            )
        values[row] = value
    return values
