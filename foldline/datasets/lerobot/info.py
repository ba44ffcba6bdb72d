"""`meta/info.json`: the rate, columns and cameras that a dataset declares."""

import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from foldline.datasets.episode import CameraFormat
from foldline.datasets.files import first_fault, read_json
from foldline.datasets.lerobot.faults import Faults, some
from foldline.datasets.lerobot.layout import ACTION, FILES_IN_A_CHUNK, INFO, STATE
from foldline.errors import BadInput

VERSIONS = ("v2.0", "v2.1", "v3.0")


class Feature(BaseModel):
    """One entry of `features`."""

    dtype: str
    shape: list[int] = []
    names: Any = None
    info: dict[str, Any] | None = None
    video_info: dict[str, Any] | None = None
    """An older spelling of `info`."""


class Info(BaseModel):
    """The keys that Foldline reads."""

    codebase_version: str
    fps: float = Field(gt=0, allow_inf_nan=False)
    features: dict[str, Feature]
    robot_type: str | None = None
    total_episodes: int | None = None
    total_frames: int | None = None
    chunks_size: int = Field(default=FILES_IN_A_CHUNK, gt=0)
    data_path: str | None = None
    video_path: str | None = None


def read_info(root: Path) -> Info:
    """Read and check a dataset's `meta/info.json`."""
    path = root / INFO
    fields = read_json(path)
    declared = fields.get("codebase_version")
    version = re.sub(r"^[vV]?([0-9]+\.[0-9]+)(\.0)?$", r"v\1", str(declared).strip())
    if version not in VERSIONS:
        found = "there is no codebase_version" if declared is None else f"codebase_version is '{declared}'"
        raise BadInput(
            f"{path}: {found}, and Foldline reads {', '.join(VERSIONS)}. Convert the dataset with LeRobot."
        )
    try:
        info = Info.model_validate(fields | {"codebase_version": version})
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
    return info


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


def declared_cameras(root: Path, info: Info, faults: Faults) -> dict[str, CameraFormat]:
    """The colour cameras, by feature key. Embedded images have the codec `image`."""
    cameras = {}
    for key, feature in info.features.items():
        if feature.dtype not in ("video", "image"):
            continue
        details, shape = feature.info or feature.video_info or {}, feature.shape
        if len(shape) not in (2, 3) or min(shape) < 1:
            raise BadInput(f"{root / INFO}: {key} has shape {shape}. Give it as [height, width, 3].")
        # The axis names are often wrong, but no picture is three pixels wide or high.
        channel_first = len(shape) == 3 and shape[0] <= 4 < shape[2]
        height, width, *channels = shape[1:] + shape[:1] if channel_first else shape
        if details.get("video.is_depth_map") or details.get("is_depth_map") or channels in ([], [1]):
            faults.add(f"{key} is depth or has one channel, so it is left out")
            continue
        codec = "image" if feature.dtype == "image" else str(details.get("video.codec") or "unknown")
        cameras[key] = CameraFormat(height=height, width=width, codec=codec)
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
