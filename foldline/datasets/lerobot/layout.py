"""Where things are in a LeRobot folder, and what its columns are called."""

import re
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath

from foldline.errors import BadInput

STATE, ACTION = "observation.state", "action"
ENVIRONMENT = "observation.environment_state"
GROUP, PROVENANCE = "foldline/group", "foldline/provenance"
FILES_IN_A_CHUNK = 1000

INFO = "meta/info.json"
SIDE_PATH = "side/episode_{episode_index:06d}.npz"
V3_EPISODES = "meta/episodes/chunk-000/file-000.parquet"
V3_PATHS = {
    "data_path": "data/chunk-{chunk_index:03d}/file-{file_index:03d}.parquet",
    "video_path": "videos/{video_key}/chunk-{chunk_index:03d}/file-{file_index:03d}.mp4",
}
V2_PATHS = {
    "data_path": "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
    "video_path": "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
}

_PLACEHOLDER = re.compile(r"\{(\w+)(?::0?([0-9]{0,2})d)?\}")


def placeholders(template: str) -> list[str]:
    """The names in a path template's braces."""
    return [match[1] for match in _PLACEHOLDER.finditer(template)]


def locate(root: Path, template: str, values: Mapping[str, int | str]) -> Path:
    """Fill in a path template from a dataset's metadata, which is not trusted with `str.format`.

    Symbolic links are followed wherever they lead: the Hub's cache is made of them.
    """
    relative = _PLACEHOLDER.sub(lambda m: str(values.get(m[1], m[0])).zfill(int(m[2] or 0)), template)
    path = PureWindowsPath(relative)  # Splits at both kinds of slash, and knows drives.
    if path.anchor or ".." in path.parts or "\0" in relative:
        raise BadInput(
            f"{root / INFO}: the path '{relative}' leads outside the dataset's folder. "
            "Make data_path, video_path and the camera names relative to it, without '..'."
        )
    return root.joinpath(*path.parts)
