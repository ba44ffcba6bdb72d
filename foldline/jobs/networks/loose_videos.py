"""A folder of plain video files, read as a dataset that has no states and no actions."""

import re
from collections.abc import Collection
from pathlib import Path

import numpy as np

from foldline.datasets import CameraFormat, Dataset, Episode, Schema, VideoFile
from foldline.datasets.camera_names import camera_name
from foldline.datasets.video import frame_count, read_header
from foldline.errors import BadInput

_READ = {".mp4", ".mov", ".m4v"}
_UNREAD = {".avi", ".mkv", ".webm", ".wmv", ".mpg", ".mpeg", ".mts"}
_CONVERT = "Convert with `ffmpeg -i IN OUT.mp4`."
_MOST_APART = 0.25  # s by which one clip's cameras may differ in length
_OTHER_RATE = 0.02


def open_videos(folder: Path, cameras: Collection[str]) -> Dataset:
    """A file's path names its camera, one of the keys `cameras`, and the rest of its path names its clip."""
    files = [
        path
        for path in sorted(folder.rglob("*"), key=_in_number_order)
        if path.is_file()
        and not any(part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts)
    ]
    videos = [path for path in files if path.suffix.lower() in _READ]
    unread = [path for path in files if path.suffix.lower() in _UNREAD]
    if not videos:
        remedy = _CONVERT if unread else "Give a run, a LeRobot folder or a folder of videos."
        raise BadInput(f"{folder}: this holds no MP4 or MOV video. {remedy}")
    notes = [f"{path} is left out: only MP4 and MOV are read. {_CONVERT}" for path in unread]
    places = {path: _place(path.relative_to(folder), cameras) for path in videos}
    if len(cameras) == 1 and not any(places.values()):
        (only,) = cameras
        places = {path: (path.relative_to(folder).with_suffix("").as_posix(), only) for path in videos}
    clips: dict[str, dict[str, Path]] = {}
    for path, place in places.items():
        if place is None:
            notes.append(f"{path} is left out: its path names none of the model's cameras.")
        elif (other := clips.setdefault(place[0] or folder.name, {}).setdefault(place[1], path)) != path:
            raise BadInput(f"{path}: this is the same clip and camera as {other}. Rename or remove one.")
    if not clips:
        names = [camera_name(key) for key in cameras]
        raise BadInput(
            f"{folder}: no video's path names a camera of the model ({', '.join(names)}). Lay them out as "
            f"CLIP/{names[0]}.mp4, or give your names with --camera {names[0]}=NAME."
        )
    schema = _schema(list(clips.values()))
    episodes = [_episode(name, paths, schema.fps, notes) for name, paths in clips.items()]
    lengths = tuple(map(len, episodes))
    return Dataset(version="videos", schema=schema, episodes=episodes, lengths=lengths, warnings=tuple(notes))


def _in_number_order(path: Path) -> list[str | int]:
    return [int(part) if k % 2 else part for k, part in enumerate(re.split(r"([0-9]+)", path.as_posix()))]


def _place(path: Path, cameras: Collection[str]) -> tuple[str, str] | None:
    """Its clip's name and its camera's key."""
    text = path.with_suffix("").as_posix()
    for key in sorted(cameras, key=len, reverse=True):
        name = rf"(?<![a-z0-9])(observation\.images\.)?{re.escape(camera_name(key))}(?![a-z0-9])[-_ ./]*"
        rest, found = re.subn(name, "", text, flags=re.IGNORECASE)
        if found:
            return rest.strip("-_ ./"), key
    return None


def _schema(clips: list[dict[str, Path]]) -> Schema:
    headers = {path: (key, read_header(path)) for paths in clips for key, path in paths.items()}
    first, formats = next(iter(headers)), dict[str, CameraFormat]()
    fps = headers[first][1].fps
    for path, (key, header) in headers.items():
        own = CameraFormat(height=header.height, width=header.width)
        if (usual := formats.setdefault(key, own)) != own:
            raise BadInput(
                f"{path}: this is {own.width}x{own.height}, and the camera's other videos are "
                f"{usual.width}x{usual.height}. A dataset has one size a camera, so label each size apart."
            )
        if not abs(header.fps - fps) < _OTHER_RATE * fps:
            raise BadInput(
                f"{path}: this is {header.fps:.4g} fps, and {first} is {fps:.4g}. "
                "A dataset has one rate, so label each rate apart."
            )
    return Schema(fps=fps, robot_type=None, state_names=(), action_names=(), cameras=formats)


def _episode(name: str, paths: dict[str, Path], fps: float, notes: list[str]) -> Episode:
    lengths = {path: frame_count(path) for path in paths.values()}
    length, longest = min(lengths.values()), max(lengths.values())
    if longest - length > _MOST_APART * fps or not length:
        found = ", ".join(f"{path} has {count}" for path, count in lengths.items())
        raise BadInput(
            f"The cameras of clip {name} differ in frames: {found}. Trim them to start and end together."
        )
    if longest > length:
        notes.append(
            f"Clip {name} is cut to its shortest video, of {length} frames. The longest has {longest}."
        )
    nothing = np.zeros((length, 0), np.float32)
    return Episode(
        name=name,
        task="",
        time=np.arange(length) / fps,
        state=nothing,
        action=nothing,
        videos={key: VideoFile(path, length) for key, path in paths.items()},
    )
