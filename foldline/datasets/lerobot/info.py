"""`meta/info.json`: the rate, columns and cameras that a dataset declares."""

import re
from typing import Annotated, Any

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from foldline import limits
from foldline.datasets.episode import CameraFormat
from foldline.datasets.faults import Faults, some
from foldline.datasets.files import first_fault, read_edited_json
from foldline.datasets.lerobot.layout import ACTION, FILES_IN_A_CHUNK, INFO, STATE
from foldline.datasets.storage.folder import Folder, contained, fetched
from foldline.errors import BadInput

VERSIONS = ("v2.0", "v2.1", "v3.0")
_NUMERIC = r"bool|double|u?int[0-9]*|float[0-9]*"
_READ_APART = (STATE, ACTION, "timestamp", "frame_index", "episode_index", "index", "task_index")


class Feature(BaseModel):
    """One entry of `features`."""

    dtype: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]
    shape: list[int] = []
    names: Any = None
    info: dict[str, Any] | None = None
    video_info: dict[str, Any] | None = None
    """An older spelling of `info`."""


class Info(BaseModel):
    """The keys that Foldline reads."""

    codebase_version: str
    fps: float = Field(ge=1e-3, le=1e6, allow_inf_nan=False)
    features: dict[str, Feature]
    robot_type: str | None = None
    total_episodes: int | None = None
    total_frames: int | None = None
    chunks_size: int = Field(default=FILES_IN_A_CHUNK, gt=0)
    data_path: str | None = None
    video_path: str | None = None
    declared_features: dict[str, dict[str, Any]]
    """`features`, with nothing changed or left out."""


def read_info(folder: Folder, faults: Faults) -> Info:
    """Read and check a dataset's `meta/info.json`."""
    if not (file := folder.find(INFO)):
        raise BadInput(f"{folder.name}: there is no {INFO}. Give the folder that holds meta/ and data/.")
    path = file.name
    limits.SETTINGS.check(file.size, path)
    with fetched(file) as local:
        fields, edited = read_edited_json(local)
    if edited:
        faults.add(f"{INFO} has comments or trailing commas, which are ignored here but stop LeRobot")
    fields = {key.strip().lower(): value for key, value in fields.items()}
    if isinstance(fps := fields.get("fps"), str):
        fields["fps"] = fps.replace(",", ".")
    declared = fields.get("codebase_version")
    version = re.sub(r"^[vV]?([0-9]+\.[0-9]+)(\.0)?$", r"v\1", str(declared).strip())
    if version not in VERSIONS:
        found = "there is no codebase_version" if declared is None else f"codebase_version is '{declared}'"
        tag = ", or name one of its version tags, as in owner/name@v2.1" if folder.remote else ""
        raise BadInput(
            f"{path}: {found}, and Foldline reads {', '.join(VERSIONS)}. "
            f"Convert the dataset with LeRobot{tag}."
        )
    try:
        info = Info.model_validate(
            fields | {"codebase_version": version, "declared_features": fields.get("features")}
        )
    except ValidationError as error:
        raise BadInput(f"{path}: {first_fault(error)}. Correct it, or copy the file again.") from error
    if missing := [key for key in (STATE, ACTION) if key not in info.features]:
        parts = [
            f"{key} ({f'{feature.shape[0]} values' if feature.shape else 'a single number'})"
            for key, feature in info.features.items()
            if key.startswith((STATE, ACTION))
        ]
        instead = f" It has {some(parts)} instead." if parts else ""
        raise BadInput(
            f"{path}: the dataset has no {' or '.join(map(repr, missing))} feature.{instead} "
            f"Convert it so that '{STATE}' and '{ACTION}' each hold every joint as one vector."
        )
    limits.EPISODES.check(info.total_episodes or 0, path)
    for key in (STATE, ACTION):
        limits.JOINTS.check(max(info.features[key].shape, default=0), f"{path}, '{key}'")
    return info


def declared_width(info: Info, key: str) -> int | None:
    """How many values a vector has, unless the metadata leaves it open or contradicts itself."""
    shape, names = info.features[key].shape, _flatten(info.features[key].names)
    return shape[0] if len(shape) == 1 and shape[0] > 0 and len(names) in (0, 1, shape[0]) else None


def numeric_extras(info: Info) -> list[str]:
    """The keys of the numeric features other than the state, the action and LeRobot's own indices."""
    return [
        key
        for key, feature in info.features.items()
        if key not in _READ_APART and re.fullmatch(_NUMERIC, feature.dtype)
    ]


def column_names(info: Info, key: str, width: int, faults: Faults) -> tuple[str, ...]:
    """A distinct name for each of the `width` values that the data holds for a feature."""
    feature = info.features[key]
    if feature.shape not in ([width], []):
        faults.add(f"{key} is declared with shape {feature.shape}, but has {width} values a frame")
    names = _flatten(feature.names)
    if len(names) == len(set(names)) == width:
        return tuple(names)
    faults.add(
        f"{key} does not give its {width} columns a name each, so they are called motor_0, motor_1 and so on"
    )
    return tuple(f"motor_{index}" for index in range(width))


def declared_cameras(folder: Folder, info: Info, faults: Faults) -> dict[str, CameraFormat]:
    """The colour cameras, by feature key. Embedded images have the codec `image`."""
    cameras, path = {}, folder.shown(INFO)
    for key, feature in info.features.items():
        if feature.dtype not in ("video", "image"):
            if (
                not re.fullmatch(rf"{_NUMERIC}|string|language|list", feature.dtype)
                and key not in _READ_APART
            ):
                faults.add(f"{key} has the unknown dtype '{feature.dtype}', so it is left out")
            continue
        contained(key, path)  # It names a folder, here or in an export.
        details, shape = feature.info or feature.video_info or {}, feature.shape
        if len(shape) not in (2, 3) or min(shape) < 1:
            raise BadInput(f"{path}: {key} has shape {shape}. Give it as [height, width, 3].")
        # The axis names are often wrong, but no picture is three pixels wide or high.
        channel_first = len(shape) == 3 and shape[0] <= 4 < shape[2]
        height, width, *channels = shape[1:] + shape[:1] if channel_first else shape
        limits.FRAME_SIDE.check(max(height, width), f"{path}, '{key}'")
        if details.get("video.is_depth_map") or details.get("is_depth_map") or channels in ([], [1]):
            faults.add(f"{key} is depth or has one channel, so it is left out")
            continue
        codec = "image" if feature.dtype == "image" else str(details.get("video.codec") or "unknown")
        cameras[key] = CameraFormat(height=height, width=width, codec=codec)
    limits.CAMERAS.check(len(cameras), path)
    return cameras


def _flatten(names: Any) -> list[str]:
    """Names come as a list, a nested list, `{"motors": [...]}`, `{name: position}` or null."""
    if isinstance(names, dict):
        if all(isinstance(position, int) for position in names.values()):
            return sorted(names, key=names.__getitem__)
        names = list(names.values())
    if isinstance(names, list):
        return [name for part in names for name in _flatten(part)]
    return [] if names is None else [str(names)]
