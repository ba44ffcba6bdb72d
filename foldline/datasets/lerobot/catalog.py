"""The list of a dataset's episodes, and the files that hold each, whatever the format version."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, Json, ValidationError, field_validator

from foldline.datasets.episode import Scalar
from foldline.datasets.files import first_fault, open_parquet, read_json_lines
from foldline.datasets.lerobot import layout
from foldline.datasets.lerobot.faults import Faults
from foldline.datasets.lerobot.info import Info
from foldline.errors import BadInput


class _Place(BaseModel):
    """Where a v3.0 episode's rows or frames are."""

    chunk_index: int = Field(default=0, ge=0)
    file_index: int = Field(default=0, ge=0)
    from_timestamp: float = Field(default=0, ge=0, allow_inf_nan=False)


class _Row(BaseModel):
    episode_index: int = Field(ge=0)
    length: int | None = None
    tasks: list[str] = []
    group: str | None = Field(default=None, alias=layout.GROUP)
    provenance: Json[dict[str, Scalar]] | None = Field(default=None, alias=layout.PROVENANCE)
    places: dict[str, _Place]

    @field_validator("tasks", mode="before")
    @classmethod
    def _listed(cls, tasks: Any) -> list[str]:
        return [task for task in (tasks if isinstance(tasks, list) else [tasks]) if isinstance(task, str)]


@dataclass(frozen=True, kw_only=True)
class Entry:
    """What the metadata says about one episode. The files may not exist."""

    index: int
    length: int | None
    tasks: list[str]
    data: Path
    videos: Mapping[str, tuple[Path, float]]
    """The file, and the time in it of the episode's first frame in s, by feature key."""
    group: str | None
    provenance: Mapping[str, Scalar]


def read_catalog(root: Path, info: Info, video_keys: Sequence[str], faults: Faults) -> list[Entry]:
    """Every episode that the metadata lists, in order."""
    entries: dict[int, Entry] = {}
    for path, fields in _episode_rows(root, info, faults):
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
        entries[row.episode_index] = Entry(
            index=row.episode_index,
            length=row.length,
            tasks=row.tasks,
            data=_find(root, info, row, None, faults),
            videos={
                key: (_find(root, info, row, key, faults), row.places[f"videos/{key}"].from_timestamp)
                for key in video_keys
            },
            group=row.group,
            provenance=row.provenance or {},
        )
    return [entries[index] for index in sorted(entries)]


def read_tasks(root: Path) -> dict[int, str]:
    """Instructions by `task_index`."""
    rows = []
    if (path := root / "meta/tasks.parquet").is_file():
        with open_parquet(path) as file:
            rows = file.read().to_pylist()
    elif (path := root / "meta/tasks.jsonl").is_file():
        rows = read_json_lines(path)
    pairs = ((row.get("task_index"), row.get("task", row.get("__index_level_0__"))) for row in rows)
    return {index: task for index, task in pairs if isinstance(index, int) and isinstance(task, str)}


def _episode_rows(root: Path, info: Info, faults: Faults) -> list[tuple[Path, dict[str, Any]]]:
    if info.codebase_version == "v3.0":
        rows = []
        for path in sorted(root.glob("meta/episodes/*/[!.]*.parquet")):
            with open_parquet(path) as file:
                wanted = [name for name in file.schema_arrow.names if not name.startswith("stats/")]
                rows += [(path, fields) for fields in file.read(wanted).to_pylist()]
        if rows:
            return rows
        raise BadInput(
            f"{root / 'meta/episodes'}: no episodes are listed there, as a v3.0 dataset needs. Copy the "
            "folder again. If the recording was cut short, LeRobot never wrote it."
        )
    if (path := root / "meta/episodes.jsonl").is_file():
        return [(path, fields) for fields in read_json_lines(path)]
    faults.add("meta/episodes.jsonl is missing, so the episodes are listed from the files in data/")
    numbers = (file.stem.removeprefix("episode_") for file in root.glob("data/*/episode_*.parquet"))
    return [(path, {"episode_index": number}) for number in numbers if number.isdecimal()]


def _find(root: Path, info: Info, row: _Row, video_key: str | None, faults: Faults) -> Path:
    """An episode's data file or video, by the declared template or else by the standard one."""
    kind, declared = ("video_path", info.video_path) if video_key else ("data_path", info.data_path)
    values: dict[str, int | str] = {"video_key": video_key or "", "episode_index": row.episode_index}
    if info.codebase_version == "v3.0":
        standard, place = layout.V3_PATHS[kind], row.places[f"videos/{video_key}" if video_key else "data"]
        values |= {"chunk_index": place.chunk_index, "file_index": place.file_index}
    else:
        standard = layout.V2_PATHS[kind]
        values["episode_chunk"] = row.episode_index // info.chunks_size
    usual = layout.locate(root, standard, values)
    if not declared:
        return usual
    path = layout.locate(root, declared, values)
    unknown = set(layout.placeholders(declared)) - set(values)
    if unknown or (not path.is_file() and usual.is_file()):
        faults.add(f"{kind} in {layout.INFO} is wrong ('{declared}'), so the standard layout is used")
        return usual
    return path
