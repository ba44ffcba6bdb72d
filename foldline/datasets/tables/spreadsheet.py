"""CSV as spreadsheets and people save it: finding the cells, and reading the numbers in them."""

import csv
import io
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldline.atomic import write_text
from foldline.datasets.faults import some
from foldline.datasets.files import read_text
from foldline.errors import BadInput

_DELIMITERS = "\t;|,"  # The comma is last so that it loses ties: it may be the decimal mark.
_BLANKS = {"", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "-", "--", "\u2013", "\u2014", "?"}
_SUMMARIES = {"total", "totals", "grand total", "subtotal", "sum", "mean", "average", "median"}
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # As East Asian keyboards type
_PLAIN = _FULL_WIDTH | str.maketrans("\u2212\xa0\u202f", "-  ")
_UNIT = r"(?:[mck\xb5\u03bc]?(?:m|s|g|N|Hz)|px|rad|deg|min|%|\xb0)(?:/s)?(?:\^?[23]|[\xb2\xb3])?"
_NOT_PLAIN = re.compile(r"[^0-9.eE+-]")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}(?![0-9])")
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other} '\u2019][0-9]{{3}})+)"
        rf"(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    )
    for mark, other in (".,", ",.")
}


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


def readings(cell: str) -> dict[str, float]:
    """The number in a cell under each decimal mark that can explain it: two for `1,234`, none for text."""
    text = cell.removeprefix("'").translate(_PLAIN)
    if text.lower().lstrip("+-") in ("inf", "infinity"):
        return dict.fromkeys(_NUMBER, math.inf)
    return {
        mark: float(re.sub(rf"[^0-9eE+\-{mark}]", "", text).replace(",", "."))
        for mark, pattern in _NUMBER.items()
        if pattern.fullmatch(text)
    }


def marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks of the numbers that can be read in only one way."""
    return {mark for found in map(readings, cells) if len(found) == 1 for mark in found}


def plain_numbers(column: list[str]) -> NDArray[np.float64] | None:
    """A column as programs write it, where any point can only be a decimal one. None for any other.

    This is many times quicker than `readings`, and gives the same numbers.
    """
    text = "".join(column)
    if _NOT_PLAIN.search(text):
        return None
    if "." in text and all(_MAYBE_THOUSANDS.match(cell) for cell in column if "." in cell):
        return None
    try:
        values = np.array([float(cell) if cell else math.nan for cell in column])
    except ValueError:
        return None
    return None if np.isinf(values).any() else values


def without_unit(column: list[str]) -> tuple[list[str], str]:
    """A column's cells without the unit that all of them end in, and that unit, if there is one."""
    found = {cell: re.fullmatch(rf"(.*[0-9])\s*({_UNIT})", cell) for cell in column if not is_blank(cell)}
    numbers = {cell: match[1] for cell, match in found.items() if match and readings(match[1])}
    units = {match[2] for match in found.values() if match}
    if len(units) != 1 or len(numbers) < len(found):
        return column, ""
    return [numbers.get(cell, cell) for cell in column], units.pop()


def read_sheet(path: Path) -> Sheet:
    """Find the delimiter and the header, and set aside the titles, notes and totals around the rows."""
    text = read_text(path)
    if declared := re.match(r'"?sep=(.)"?[^\w\n]*(?=\n)', text, re.IGNORECASE):
        delimiter, text = declared[1], text[declared.end() :]
    else:
        delimiter = _find_delimiter(text)
    try:
        lines = _split(text, delimiter, strict=True)
    except csv.Error as error:
        raise BadInput(f"{path}: not valid CSV ({error}). Look for a stray quotation mark.") from error
    if not lines:
        raise BadInput(f"{path}: the file is empty. It needs a header and a row for each episode.")
    top = _find_header(path, lines)
    header = lines[top]
    rows, aside = {}, []
    under = next((number for number in lines if number > top), None)
    units = under if under and len(lines) > 2 and _is_units(lines[under], header) else None
    for number, cells in lines.items():
        if number < top or number == units or (number > top and _is_remark(cells, header)):
            aside.append(number)
        elif number > top:
            if _filled_width(cells) > len(header):
                raise BadInput(
                    f"{path}, line {number}: {_filled_width(cells)} cells under a header of {len(header)}. "
                    "Name every column, and put quotes round any cell that holds the delimiter."
                )
            rows[number] = cells
    warnings = []
    if aside:
        warnings.append(f"{path.name}: titles, units, notes or totals are left out (line {some(aside, 5)}).")
    if short := [number for number, cells in rows.items() if len(cells) < _filled_width(header)]:
        warnings.append(f"{path.name}: rows that end early are filled with blanks (line {some(short, 5)}).")
    rows = {number: (cells + [""] * len(header))[: len(header)] for number, cells in rows.items()}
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


def _split(text: str, delimiter: str, *, strict: bool) -> dict[int, list[str]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    lines = ((reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return {number: cells for number, cells in lines if any(cells)}


def _find_delimiter(text: str) -> str:
    """The one that sets the most numbers free."""
    sample = "\n".join(text.split("\n", 200)[:200])

    def merit(delimiter: str) -> tuple[int, bool]:
        try:
            lines = _split(sample, delimiter, strict=False).values()
        except csv.Error:
            return -1, False
        return sum(bool(readings(cell)) for cells in lines for cell in cells), delimiter in sample

    return max(_DELIMITERS, key=merit)


def _filled_width(cells: list[str]) -> int:
    return max(index for index, cell in enumerate(cells) if cell) + 1


def _find_header(path: Path, lines: dict[int, list[str]]) -> int:
    """The first line that is as wide as the data and holds names, not numbers."""
    widths = Counter(_filled_width(cells) for cells in lines.values() if any(map(readings, cells)))
    usual = max(widths, key=lambda width: (widths[width], width), default=1)
    wide = {number: cells for number, cells in lines.items() if _filled_width(cells) >= usual}
    for number, cells in wide.items():
        if "episode" in map(str.lower, cells):
            return number
    for number, cells in list(wide.items())[:1]:
        if not any(map(readings, cells)):
            return number
    raise BadInput(
        f"{path}: no header names the {usual} columns of line {next(iter(wide))}. Put a row of names "
        "above the numbers. If the commas are decimal marks, separate the cells with semicolons."
    )


def _is_units(cells: list[str], header: list[str]) -> bool:
    """Whether a row holds nothing but units, such as `s` or `[mm]`, and dashes."""
    units = {name.lower(): cell for cell, name in zip(cells, header, strict=False) if cell.strip("-")}
    labelled = units.keys() & {"episode", "group"}  # An episode may well be called m.
    return not labelled and all(re.fullmatch(rf"[(\[]?({_UNIT}|-)[)\]]?", cell) for cell in units.values())


def _is_remark(cells: list[str], header: list[str]) -> bool:
    """A repeated header, a row of totals, or a note under the table."""
    first = next(cell for cell in cells if cell)
    alone = sum(map(bool, cells)) == 1 and sum(map(bool, header)) > 1
    labels = [cell for cell, name in zip(cells, header, strict=False) if name.lower() == "group"]
    totals = first.lower().rstrip(":") in _SUMMARIES and first not in labels
    return cells == header or totals or (alone and not readings(first) and not is_blank(first))
