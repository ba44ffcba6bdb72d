"""The list of a dataset's episodes, and the files that hold each, whatever the format version."""

import bisect
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, Json, ValidationError, ValidatorFunctionWrapHandler, field_validator

from foldline import limits
from foldline.datasets.episode import Scalar
from foldline.datasets.faults import Faults
from foldline.datasets.instructions import instruction_keys, texts
from foldline.datasets.lerobot import layout
from foldline.datasets.lerobot.frames import Span
from foldline.datasets.lerobot.info import Info
from foldline.datasets.lerobot.rows import Rows, read_texts, task_index_keys
from foldline.datasets.parquet import read_rows
from foldline.errors import BadInput
from foldline.storage.files import first_fault, read_json_lines
from foldline.storage.folder import File, Folder, fetched


class _Place(BaseModel):
    """Where a v3.0 episode's rows or frames are."""

    chunk_index: int = Field(default=0, ge=0)
    file_index: int = Field(default=0, ge=0)
    from_timestamp: float = Field(default=0, ge=0, le=1e9, allow_inf_nan=False)
    to_timestamp: float = math.inf


class _Row(BaseModel):
    episode_index: int = Field(ge=0, lt=2**53)
    length: int | None = None
    group: str | None = Field(default=None, alias=layout.GROUP)
    provenance: Json[dict[str, Scalar]] | None = Field(default=None, alias=layout.PROVENANCE)
    places: dict[str, _Place]

    @field_validator("length", mode="wrap")
    @classmethod
    def _counted_if_unusable(cls, length: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        with suppress(ValidationError):
            return validate(length)
        return None


@dataclass(frozen=True, kw_only=True, slots=True)
class Located:
    """Where one of an episode's files should be."""

    relative: str
    file: File | None
    """None if it is missing."""
    span: Span
    """The episode's part of a video."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Entry:
    """What the metadata says about one episode."""

    index: int
    length: int | None
    tasks: tuple[str, ...]
    """The instructions that the episode list gives it."""
    data: Located
    videos: Mapping[str, Located]
    """By feature key."""
    group: str | None
    provenance: Mapping[str, Scalar]


def read_catalog(
    folder: Folder, info: Info, video_keys: Sequence[str], tasks: Mapping[int, str], faults: Faults
) -> list[Entry]:
    """Every episode that the metadata lists, in order. `tasks` is from `read_tasks`."""
    entries: dict[int, Entry] = {}
    finder = _Finder(folder, info, faults)
    for path, fields in _episode_rows(folder, info, faults):
        places = {
            prefix: {
                name: value
                for name in _Place.model_fields
                if (value := fields.get(f"{prefix}/{name}")) is not None
            }
            for prefix in ("data", *(f"videos/{key}" for key in video_keys))
        }
        try:
            row = _Row.model_validate(fields | {"places": places})
        except ValidationError as error:
            raise BadInput(f"{path}: an episode's {first_fault(error)}. Copy the file again.") from error
        if row.episode_index in entries:
            raise BadInput(f"{path}: episode {row.episode_index} is listed twice. Delete one entry.")
        limits.EPISODES.check(len(entries) + 1, path)
        limits.FRAMES.check(row.length or 0, f"{path}, episode {row.episode_index}")
        entries[row.episode_index] = Entry(
            index=row.episode_index,
            length=row.length,
            tasks=_listed_tasks(fields, tasks),
            data=finder.locate(row, None),
            videos={key: finder.locate(row, key) for key in video_keys},
            group=row.group,
            provenance=row.provenance or {},
        )
    ordered = [entries[index] for index in sorted(entries)]
    return _with_neighbours(ordered) if info.codebase_version == "v3.0" else ordered


def _with_neighbours(entries: list[Entry]) -> list[Entry]:
    """Each told where the next episode in each of its video files begins."""
    found: dict[str, set[float]] = {}
    for video in (video for entry in entries for video in entry.videos.values()):
        found.setdefault(video.relative, {math.inf}).add(video.span.begins)
    starts = {relative: sorted(times) for relative, times in found.items()}

    def bounded(video: Located) -> Located:
        times = starts[video.relative]
        following = times[bisect.bisect_right(times, video.span.begins)]
        ends = video.span.ends if video.span.begins < video.span.ends < math.inf else following
        return replace(video, span=replace(video.span, ends=ends, next_begins=following))

    return [replace(e, videos={key: bounded(video) for key, video in e.videos.items()}) for e in entries]


def read_tasks(folder: Folder) -> dict[int, str]:
    """Instructions by `task_index`."""
    file = folder.find("meta/tasks.parquet") or folder.find("meta/tasks.jsonl")
    tasks = {}
    for number, row in enumerate(_rows(file) if file else ()):
        index = str(row.get("task_index", number))
        keys = (*instruction_keys(row), "__index_level_0__")  # The last is pandas's name for its index.
        if (found := texts([row.get(key) for key in keys])) and re.fullmatch(r"[0-9]{1,15}(\.0)?", index):
            tasks[int(float(index))] = found[0]
    return tasks


def _listed_tasks(fields: Mapping[str, Any], tasks: Mapping[int, str]) -> tuple[str, ...]:
    """An episode's row may give text or task indices, and one or a list."""
    for key in ("tasks", *instruction_keys(fields), "task_index"):
        values = fields[key] if isinstance(fields.get(key), list) else [fields.get(key)]
        if found := texts([tasks.get(value) if isinstance(value, int) else value for value in values]):
            return tuple(found)
    return ()


def _rows(file: File) -> Iterator[dict[str, Any]]:
    is_parquet = file.name.lower().endswith(".parquet")
    # A v3.0 episode's statistics, which are not read, can be many times the rest.
    (limits.ARRAY if is_parquet else limits.TEXT).check(file.size, file.name)
    with fetched(file) as path:
        yield from read_rows(path, leave_out="stats/") if is_parquet else read_json_lines(path)


def _episode_rows(folder: Folder, info: Info, faults: Faults) -> Iterator[tuple[str, dict[str, Any]]]:
    shared = info.codebase_version == "v3.0"
    paths = folder.glob("meta/episodes/*/*.parquet") if shared else ["meta/episodes.jsonl"]
    listed: set[str] = set()
    if files := [file for file in map(folder.find, paths) if file]:
        for file in files:
            for fields in _rows(file):
                listed.add(str(fields.get("episode_index")))
                yield file.name, fields
        if shared or len(listed) >= (info.total_episodes or 0):
            return
    elif shared:
        raise BadInput(
            f"{folder.shown('meta/episodes')}: no episodes are listed there, as a v3.0 dataset needs. Copy "
            "the folder again. If the recording was cut short, LeRobot never wrote it."
        )
    found = (re.search(r"_([0-9]+)\.\w+$", path) for path in folder.glob("data/*/episode_*.parquet"))
    for number in (str(int(match[1])) for match in found if match):
        if number not in listed:
            lack = "does not list every episode" if files else "is missing"
            faults.add(f"meta/episodes.jsonl {lack}, so the episodes are listed from the files in data/")
            yield folder.shown("data"), {"episode_index": number}


class _Finder:
    """Finds an episode's files, by the declared template or else by the standard one."""

    def __init__(self, folder: Folder, info: Info, faults: Faults) -> None:
        self._folder, self._info, self._faults = folder, info, faults
        self._last: dict[str | None, tuple[str, File | None]] = {}

    def locate(self, row: _Row, video_key: str | None) -> Located:
        info, place = self._info, row.places[f"videos/{video_key}" if video_key else "data"]
        kind, declared = ("video_path", info.video_path) if video_key else ("data_path", info.data_path)
        values: dict[str, int | str] = {"video_key": video_key or "", "episode_index": row.episode_index}
        if info.codebase_version == "v3.0":
            standard = layout.V3_PATHS[kind]
            values |= {"chunk_index": place.chunk_index, "file_index": place.file_index}
        else:
            standard = layout.V2_PATHS[kind]
            values["episode_chunk"] = row.episode_index // info.chunks_size
        usual = layout.fill(standard, values)
        relative, file = self._find(layout.fill(declared, values) if declared else usual, video_key)
        if declared and relative != usual:
            unknown = set(layout.placeholders(declared)) - set(values)
            if unknown or (not file and self._find(usual, video_key)[1]):
                self._faults.add(
                    f"{kind} in {layout.INFO} is wrong ('{declared[:200]}'), so the standard layout is used"
                )
                relative, file = self._find(usual, video_key)
        span = Span(begins=place.from_timestamp, ends=place.to_timestamp)
        return Located(relative=relative, file=file, span=span)

    def _find(self, relative: str, video_key: str | None) -> tuple[str, File | None]:
        """In v3.0, many episodes in a row have the same file."""
        if video_key not in self._last or self._last[video_key][0] != relative:
            self._last[video_key] = relative, self._folder.find(relative, self._folder.shown(layout.INFO))
        return self._last[video_key]


def episode_task(entry: Entry, file: File, rows: Rows, table: Mapping[int, str], faults: Faults) -> str:
    """The instruction that most of its rows have, or nothing. `table` is the text of each `task_index`."""
    shares = next(filter(None, _sources(entry, file, rows, table)), None)
    if not shares:
        return ""
    ((task, _),) = shares.most_common(1)
    if len(shares) > 1:
        example = f"Episode {entry.index} is taken to be '{task}'."
        faults.add("The instruction changes midway, so that of most rows is used", entry.index, example)
    return task


def _sources(entry: Entry, file: File, rows: Rows, table: Mapping[int, str]) -> Iterator[Counter[str]]:
    """How many rows have each instruction, by each place that may say, the most trusted first."""
    indexed = []
    for key in task_index_keys(rows.scalars):
        numbers, first, counts = np.unique(rows.scalars[key], return_index=True, return_counts=True)
        shares = Counter[str]()
        for at in first.argsort():
            if text := table.get(numbers[at]):
                shares[text] += int(counts[at])
        indexed.append((key, shares))
    for key, shares in indexed:
        # LeRobot's tools renumber task_index and leave GR00T's annotations as they were.
        if key == "task_index" or not entry.tasks or shares.keys() <= set(entry.tasks):
            yield shares
    yield Counter(entry.tasks[:1])
    for key in instruction_keys(rows.columns):
        cells = read_texts(file, entry.index, rows.numbers, key)
        yield Counter(text for cell in cells for text in texts(cell)[:1])
