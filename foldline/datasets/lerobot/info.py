"""`meta/info.json`: the rate, columns and cameras that a dataset declares."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import BaseModel, Field, StringConstraints, ValidationError

from foldline import limits
from foldline.datasets.cameras import ONE_CHANNEL, is_one_channel, left_out
from foldline.datasets.episode import ACTION, STATE, CameraFormat
from foldline.datasets.faults import Faults, some
from foldline.datasets.lerobot.layout import FILES_IN_A_CHUNK, INFO
from foldline.errors import BadInput
from foldline.storage.files import first_fault, read_edited_json
from foldline.storage.folder import Folder, contained, fetched

_JOINTS = r"(qpos|joints?([._](pos|positions?|angles?|states?))?)"
_WHOLE = {
    STATE: (r"observation\.state", r"((observations?|obs)[._])?(states?|proprio|agent_pos|robot_state)"),
    ACTION: ("action", r"actions|joint_actions?"),
}
_PREFIXES = {
    STATE: (r"((observations?|obs)[._])?states?[._]", r"(observations?|obs)\.", ""),
    ACTION: (r"(joint_)?actions?[._]",),
}
_A_PART = rf"arm|grip|finger|effector|hand|left|right|{_JOINTS}"
_NOT_POSITIONS = re.compile(
    r"(?<!swi)vel|speed|effort|torque|force|current|acc(el)?\b|temp|wrench|pose|cartesian|tcp|\bee[f]?\b|\bend\b|"
    r"xyz|quat|rpy|euler|orient|rot6d|rotation|delta|base|pad\b|mask|time|tactile|image|depth|action"
)


VERSIONS = ("v2.0", "v2.1", "v3.0")
_NUMERIC = r"bool|double|u?int[0-9]*|float[0-9]*"
_INDICES = ("timestamp", "frame_index", "episode_index", "index", "task_index")
_FEWEST_JOINTS = 3


def vector_parts(vector: str, numeric: Iterable[str]) -> tuple[str, ...]:
    """The `numeric` features that make up `STATE` or `ACTION`, in the order in which they are declared."""
    keys = list(numeric)
    for name in _WHOLE[vector]:
        if whole := [key for key in keys if re.fullmatch(name, key, re.IGNORECASE)]:
            return (whole[0],)
    for prefix in _PREFIXES[vector]:
        named = {key: key[found.end() :] for key in keys if (found := re.match(prefix, key, re.IGNORECASE))}
        words = {key: re.sub(r"[._]", " ", part.lower()) for key, part in named.items()}
        parts = [key for key in named if not _NOT_POSITIONS.search(words[key])]
        if prefix != _PREFIXES[vector][0]:  # Much else is observed.
            parts = [key for key in parts if re.search(_A_PART, words[key])]
        if parts:
            return tuple(parts)
    return ()


def part_name(key: str) -> str:
    """`left_arm` for `observation.state.left_arm` and for `action.left_arm`."""
    prefix = r"^((observations?|obs)[._])?((joint_)?(states?|actions?)[._])?"
    return re.sub(prefix, "", key, flags=re.IGNORECASE).replace(".", "_")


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
    parts: dict[str, tuple[str, ...]] = {}
    """The features that are joined into the state and into the action, by `STATE` and `ACTION`."""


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
            fields | {"codebase_version": version, "declared_features": fields.get("features"), "parts": {}}
        )
    except ValidationError as error:
        raise BadInput(f"{path}: {first_fault(error)}. Correct it, or copy the file again.") from error
    info.parts = _find_parts(info, path)
    limits.EPISODES.check(info.total_episodes or 0, path)
    for vector, keys in info.parts.items():
        limits.JOINTS.check(sum(max(info.features[k].shape, default=1) for k in keys), f"{path}, '{vector}'")
        if keys != (vector,):
            faults.add(f"There is no {vector}, so {some(keys)} {'are' if keys[1:] else 'is'} read as that")
    return info


def _find_parts(info: Info, path: str) -> dict[str, tuple[str, ...]]:
    numeric = {k: f for k, f in info.features.items() if k in (STATE, ACTION) or _is_numeric(f)}
    parts = {vector: vector_parts(vector, numeric) for vector in (STATE, ACTION)}
    for vector, keys in parts.items():
        if keys != (vector,) and sum(max(numeric[key].shape, default=1) for key in keys) < _FEWEST_JOINTS:
            parts[vector] = ()
    if missing := [vector for vector, keys in parts.items() if not keys]:
        held = [
            f"{key} ({f'{feature.shape[0]} values' if feature.shape else 'a single number'})"
            for key, feature in numeric.items()
            if key not in _INDICES
        ]
        instead = f" It has {some(held, 12)}." if held else ""
        raise BadInput(
            f"{path}: the dataset has no {' or '.join(map(repr, missing))} feature, and no others that hold "
            f"an arm's joints.{instead} Convert it so that '{STATE}' and '{ACTION}' each hold every joint."
        )
    # An action's columns are matched with the state's by position where their names do not say.
    order = {part_name(key): number for number, key in enumerate(parts[STATE])}
    if all(part_name(key) in order for key in parts[ACTION]):
        parts[ACTION] = tuple(sorted(parts[ACTION], key=lambda key: order[part_name(key)]))
    return parts


def _is_numeric(feature: Feature) -> bool:
    return bool(re.fullmatch(_NUMERIC, feature.dtype))


def declared_width(info: Info, key: str) -> int | None:
    """How many values a feature has, unless the metadata leaves it open or contradicts itself."""
    shape, names = info.features[key].shape, _flatten(info.features[key].names)
    return shape[0] if len(shape) == 1 and shape[0] > 0 and len(names) in (0, 1, shape[0]) else None


def numeric_extras(info: Info) -> list[str]:
    """The keys of the numeric features other than the state, the action and LeRobot's own indices."""
    apart = (*_INDICES, *info.parts[STATE], *info.parts[ACTION])
    return [key for key, feature in info.features.items() if key not in apart and _is_numeric(feature)]


def column_names(info: Info, vector: str, widths: Mapping[str, int], faults: Faults) -> tuple[str, ...]:
    """A distinct name for each value of the state or the action. `widths` are its parts', in the data."""
    keys, named = info.parts[vector], {}
    for key in keys:
        feature, width = info.features[key], widths[key]
        if feature.shape not in ([width], []):
            faults.add(f"{key} is declared with shape {feature.shape}, but has {width} values a frame")
        names = _flatten(feature.names)
        named[key] = names if len(names) == len(set(names)) == width else []
    if len(keys) > 1:
        return _joined_names(named, widths)
    if named[keys[0]]:
        return tuple(named[keys[0]])
    faults.add(
        f"{keys[0]} does not give its {width} columns a name each, so they are called motor_0, motor_1 and "
        "so on"
    )
    return tuple(f"motor_{index}" for index in range(width))


def _joined_names(named: Mapping[str, list[str]], widths: Mapping[str, int]) -> tuple[str, ...]:
    """A part's own name is added where its columns' names would lose its side or gripper, or would clash."""
    counts, joined = Counter(name for names in named.values() for name in names), []
    for key, names in named.items():
        part = part_name(key)
        telling = re.findall("left|right|grip", part.lower())
        if names and all(counts[n] == 1 and all(word in n.lower() for word in telling) for n in names):
            joined += names
        elif widths[key] == 1:
            joined.append(part)
        else:
            joined += [f"{part}_{name}" for name in names or range(widths[key])]
    return tuple(joined)


def declared_cameras(folder: Folder, info: Info, faults: Faults) -> dict[str, CameraFormat]:
    """The streams that are declared as colour, by feature key. Embedded images have the codec `image`."""
    cameras, path = {}, folder.shown(INFO)
    for key, feature in info.features.items():
        if feature.dtype not in ("video", "image"):
            if not re.fullmatch(rf"{_NUMERIC}|string|language|list", feature.dtype) and key not in (
                STATE,
                ACTION,
                *_INDICES,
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
        stated = {name.removeprefix("video."): value for name, value in details.items()}
        if any(str(stated.get(flag)).lower() in ("true", "1") for flag in ("is_depth_map", "is_depth")):
            faults.add(left_out(key, "depth"))
            continue
        if channels in ([], [1], [2]) or stated.get("channels") == 1 or is_one_channel(stated.get("pix_fmt")):
            faults.add(left_out(key, ONE_CHANNEL))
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
