"""Reading and writing CSV files: a header, then rows, with decimal points or decimal commas."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from foldline.datasets.faults import some
from foldline.errors import BadInput
from foldline.storage.atomic import write_text
from foldline.storage.files import read_text

_DELIMITERS = "\t;|,"  # The comma is last so that it loses ties: it may be the decimal mark.
_BLANKS = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "--", "\u2013", "\u2014", "?"}
_SUMMARIES = {"total", "totals", "grand total", "subtotal", "sum", "mean", "average", "median"}
_GROUPED = re.compile(r"[+\-\u2212]?[1-9][0-9]{0,2}([.,])[0-9]{3}")  # The mark may separate thousands.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_LAYOUT = "Start with one row that names every column, and delete any titles, units and totals."


@dataclass(frozen=True, kw_only=True)
class Sheet:
    """The header of a CSV file and the rows under it, all of one width."""

    delimiter: str
    header: list[str]
    rows: dict[int, list[str]]
    """By line number."""
    warnings: list[str]


def is_blank(cell: str) -> bool:
    """Whether a cell is empty or holds a usual spelling of 'no value'."""
    return cell.lower() in _BLANKS


def number_in(cell: str) -> float | None:
    """A cell's number, taking a point or a comma as its decimal mark. None for text."""
    try:
        return None if "_" in cell else float(cell.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return None


def refuse_thousands(path: Path, columns: Mapping[str, list[str]], places: list[str], usual: str) -> None:
    """Refuse a cell like `1,234`, unless other numbers show that its mark is the decimal one.

    `usual` is the decimal mark where no number shows one, or is empty.
    """
    shown = {
        name: {
            mark
            for mark in ".,"
            if any(mark in c and not _GROUPED.fullmatch(c) and number_in(c) is not None for c in column)
        }
        for name, column in columns.items()
    }
    for name, column in columns.items():
        marks = shown[name] or set().union(*shown.values()) or {usual}
        for place, cell in zip(places, column, strict=True):
            if (grouped := _GROUPED.fullmatch(cell)) and marks != {grouped[1]}:
                raise BadInput(
                    f"{path}, {place}, column '{name}': '{cell}' could be {cell.replace(',', '.')} or "
                    f"{cell.replace(grouped[1], '')}. Save the table with commas between cells, decimal "
                    "points, and no thousands separators."
                )


def read_sheet(path: Path) -> Sheet:
    """The first line with anything on it is the header, and its commonest delimiter is the file's."""
    text = read_text(path)
    delimiter = max(_DELIMITERS, key=text.lstrip().partition("\n")[0].count)
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
    except csv.Error as error:
        raise BadInput(f"{path}: not valid CSV ({error}). Look for a stray quotation mark.") from error
    rows = {line: cells for line, cells in lines if any(cells)}
    if not rows:
        raise BadInput(f"{path}: the file is empty. It needs a header and a row for each episode.")
    header = rows.pop(top := min(rows))
    if all(number_in(name) is not None for name in header if name):
        raise BadInput(f"{path}, line {top}: there is no header above these numbers. {_LAYOUT}")
    for line, cells in rows.items():
        _check_row(f"{path}, line {line}", cells, header, top)

    warnings = []
    if notes := [line for line, cells in rows.items() if _is_note(cells, header)]:
        warnings.append(f"{path.name}: rows with text in only one cell are left out (line {some(notes, 5)}).")
        for line in notes:
            del rows[line]
    if short := [line for line, cells in rows.items() if len(cells) < _filled_width(header)]:
        warnings.append(f"{path.name}: rows that end early are filled with blanks (line {some(short, 5)}).")
    rows = {line: (cells + [""] * len(header))[: len(header)] for line, cells in rows.items()}
    return Sheet(delimiter=delimiter, header=header, rows=rows, warnings=warnings)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write a CSV file in which no text can run as a formula. `None` and NaN become blanks."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    text = buffer.getvalue()
    # Excel needs the byte-order mark to see UTF-8, but it trips simple readers, so ASCII goes without.
    write_text(path, text if text.isascii() else "\ufeff" + text)


def unguarded(cell: str) -> str:
    """Remove the apostrophe that `write_csv` puts before text that looks like a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _cell(value: object) -> str:
    if isinstance(value, float):  # Nearly every cell is one.
        return "" if math.isnan(value) else str(value)
    if value is None or (isinstance(value, np.floating) and math.isnan(value)):
        return ""
    text = str(value)
    if isinstance(value, int | np.number):
        return text
    return ("'" + text if _FORMULA.match(text) else text).replace("\r\n", "\n").replace("\r", "\n")


def _filled_width(cells: list[str]) -> int:
    return max(index for index, cell in enumerate(cells) if cell) + 1


def _check_row(where: str, cells: list[str], header: list[str], top: int) -> None:
    if any(cells[len(header) :]):
        raise BadInput(
            f"{where}: {_filled_width(cells)} cells under a header of {len(header)} on line {top}. {_LAYOUT} "
            "If commas are decimal marks, separate the cells with semicolons."
        )
    first = next(filter(None, cells))
    if first.lower().rstrip(":") in _SUMMARIES and header[cells.index(first)].lower() != "group":
        raise BadInput(f"{where}: '{first}' starts a row of totals. {_LAYOUT}")
    if "episode" in map(str.lower, cells) and not any(number_in(cell) is not None for cell in cells):
        raise BadInput(f"{where}: this is a header, but so is line {top}. {_LAYOUT}")


def _is_note(cells: list[str], header: list[str]) -> bool:
    first, *others = filter(None, cells)
    return not others and sum(map(bool, header)) > 1 and number_in(first) is None and not is_blank(first)
