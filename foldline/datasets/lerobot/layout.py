"""Where things are in a LeRobot folder, and what its columns are called."""

import re
from collections.abc import Mapping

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


def fill(template: str, values: Mapping[str, int | str]) -> str:
    """Fill in a path template from a dataset's metadata, which is not trusted with `str.format`."""
    return _PLACEHOLDER.sub(lambda m: str(values.get(m[1], m[0])).zfill(int(m[2] or 0)), template)
