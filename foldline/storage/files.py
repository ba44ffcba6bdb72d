"""Opening users' text and JSON files, so that every failure names the file."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from pydantic import BaseModel, ValidationError

from foldline import limits
from foldline.errors import BadInput
from foldline.settings import refuse_newer

Record = TypeVar("Record", bound=BaseModel)


def read_text(path: str | Path, limit: limits.Limit = limits.TEXT) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252, with any byte-order mark dropped and `\\n` line ends."""
    try:
        limit.check(Path(path).stat().st_size, path)
        raw = Path(path).read_bytes()
    except OSError as error:
        raise BadInput(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    text = _decode(raw)
    if text is None or "\0" in text:
        raise BadInput(
            f"{path}: this is not text in UTF-8, Windows-1252 or UTF-16 with a byte-order mark. "
            "Save it as UTF-8 text, and a workbook as CSV."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _decode(raw: bytes) -> str | None:
    with suppress(UnicodeDecodeError):
        return raw.decode("utf-8-sig")
    from bs4 import UnicodeDammit  # It is slow to import, and nearly every file is UTF-8.

    return UnicodeDammit(raw, user_encodings=["utf-8", "windows-1252"]).unicode_markup


def read_json(path: Path) -> dict[str, Any]:
    """A file that holds one JSON object."""
    return _parse_object(read_text(path), path, first_line=1)


def read_edited_json(path: Path) -> tuple[dict[str, Any], bool]:
    """The same as JSON5, which has comments and trailing commas, and whether plain JSON would not do."""
    text = read_text(path)
    try:
        return _parse_object(text, path, first_line=1), False
    except BadInput:
        import pyjson5

        with suppress(pyjson5.Json5Exception, ValueError):
            if isinstance(fields := pyjson5.decode(text), dict):
                return fields, True
        raise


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
