"""Opening users' text and JSON files, so that every failure names the file."""

import codecs
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from pydantic import BaseModel, ValidationError

from foldline import limits
from foldline.errors import BadInput
from foldline.settings import refuse_newer

Record = TypeVar("Record", bound=BaseModel)

# UTF-32 comes first because its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)
_OFFICE_FILES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_text(path: str | Path, limit: limits.Limit = limits.TEXT) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252, with any byte-order mark dropped and `\\n` line ends."""
    try:
        limit.check(Path(path).stat().st_size, path)
        raw = Path(path).read_bytes()
    except OSError as error:
        raise BadInput(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    if raw.startswith(_OFFICE_FILES):
        raise BadInput(f"{path}: this is a workbook or an archive, not text. Save it as CSV or plain text.")
    for encoding in _likely_encodings(raw):
        try:
            text = raw.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text.lstrip("\ufeff").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")
    raise BadInput(f"{path}: this is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")


def _likely_encodings(raw: bytes) -> list[str]:
    for mark, encoding in _MARKS:
        if raw.startswith(mark):
            return [encoding]
    # Unmarked UTF-16 shows in its ASCII characters: every other byte is zero.
    for zeros, encoding in ((raw[1::2].count(0), "utf-16-le"), (raw[::2].count(0), "utf-16-be")):
        if zeros > len(raw) / 4:
            return [encoding]
    return ["utf-8", "cp1252"]


def read_json(path: Path) -> dict[str, Any]:
    """A file that holds one JSON object."""
    return _parse_object(read_text(path), path, first_line=1)


def read_edited_json(path: Path) -> tuple[dict[str, Any], bool]:
    """The same, past comments and trailing commas, and whether it had any."""
    text = read_text(path)
    try:
        return _parse_object(text, path, first_line=1), False
    except BadInput:
        for junk in (r"(?://|#)[^\n]*", r",(?=\s*[}\]])"):
            text = re.sub(rf'("(?:[^"\\\n]|\\.)*+"?)|{junk}', lambda found: found[1] or "", text)
        return _parse_object(text, path, first_line=1), True


def read_record(model: type[Record], path: Path, kind: str, newest: int, remedy: str) -> Record:
    """A JSON file that Foldline wrote, in a format up to `newest`. `remedy` is for one that is damaged."""
    fields = read_json(path)
    refuse_newer(fields, path, kind, newest)
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise BadInput(f"{path}: {first_fault(error)}. {remedy}") from error


def read_json_lines(path: Path) -> Iterator[dict[str, Any]]:
    """A file that holds one JSON object on each line."""
    lines = enumerate(read_text(path).split("\n"), start=1)
    return (_parse_object(line, path, first_line=number) for number, line in lines if line.strip())


def _parse_object(text: str, path: Path, first_line: int) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        raise BadInput(
            f"{path}, line {first_line + error.lineno - 1}: not valid JSON ({error.msg}). "
            "Correct it, or copy the file again."
        ) from error
    except (RecursionError, ValueError) as error:
        raise BadInput(
            f"{path}, line {first_line}: the JSON is nested too deeply, or has too long a number. "
            "Copy the file again."
        ) from error
    if not isinstance(value, dict):
        raise BadInput(f"{path}, line {first_line}: expected a JSON object in braces. Copy the file again.")
    return value


def first_fault(error: ValidationError) -> str:
    """The key and the cause of the first thing wrong with a file's contents."""
    fault = error.errors()[0]
    key = ".".join(map(str, fault["loc"]))
    return f"'{key}' is missing" if fault["type"] == "missing" else f"'{key}' is not valid ({fault['msg']})"


def refuse_lfs_pointer(handle: BinaryIO, name: object) -> None:
    """A clone without Git LFS has a few lines of text in place of each large file."""
    if handle.read(23) == b"version https://git-lfs":
        raise BadInput(f"{name}: this is a Git LFS pointer, not the data. Run `git lfs pull`.")


def revision_of(path: Path) -> tuple[int, ...]:
    """Something that changes when a file does, to key a cache with."""
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
