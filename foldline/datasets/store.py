"""One episode in one folder, as a run keeps it.

The folder is flat and its files refer to each other by name only, so it can be sent to another machine as
a mapping from file name to bytes.
"""

from collections.abc import Sized
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict

from foldline.datasets.arrays import ArrayFile, write_arrays
from foldline.datasets.episode import Episode, Scalar
from foldline.datasets.video import VideoFile, save_video
from foldline.errors import BadInput
from foldline.storage.atomic import new_folder
from foldline.storage.files import read_record

FORMAT_VERSION = 1
_COLOURS = "colours.npz"  # It saves an export from decoding the video, and need not be there.
_MOTION = ("time", "state", "action")


class _Manifest(BaseModel):
    """The contents of `episode.json`."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    format_version: int
    name: str
    task: str
    fps: float
    cameras: list[str]
    """The feature key of `camera-0.mp4`, `camera-1.mp4` and so on."""
    group: str | None
    provenance: dict[str, Scalar]


def plain_provenance(episode: Episode) -> dict[str, Scalar]:
    """An episode's provenance with NumPy scalars turned into Python's, ready for JSON."""
    return {
        key: value.item() if isinstance(value, np.generic) else value
        for key, value in episode.provenance.items()
    }


def save_episode(folder: Path, episode: Episode, fps: float) -> None:
    """Replace `folder` with `episode`. Video is copied if it can be, and else becomes H.264."""
    parts: dict[str, Sized] = {"state": episode.state, "action": episode.action, **episode.videos}
    for name, part in parts.items():
        if len(part) != len(episode):
            raise ValueError(f"episode {episode.name} has {len(episode)} rows, but {name} has {len(part)}")
    manifest = _Manifest(
        format_version=FORMAT_VERSION,
        name=episode.name,
        task=episode.task,
        fps=fps,
        cameras=list(episode.videos),
        group=episode.group,
        provenance=plain_provenance(episode),
    )
    with new_folder(folder) as scratch:
        write_arrays(scratch / "motion.npz", {name: getattr(episode, name) for name in _MOTION})
        write_arrays(scratch / "side.npz", episode.side)
        colours: dict[str, NDArray[np.int64]] = {}
        for number, video in enumerate(episode.videos.values()):
            saved = save_video(scratch / f"camera-{number}.mp4", video, fps)
            colours |= {} if saved.colours is None else {str(number): saved.colours}
        write_arrays(scratch / _COLOURS, colours)
        (scratch / "episode.json").write_text(manifest.model_dump_json(indent=2) + "\n", encoding="utf-8")


def load_episode(folder: Path) -> Episode:
    """Read what `save_episode` wrote. Video and side arrays stay on disk until they are used."""
    folder = Path(folder).absolute()
    manifest = read_record(
        _Manifest, folder / "episode.json", "episode", FORMAT_VERSION, "Generate the episode again."
    )
    motion = ArrayFile(folder / "motion.npz")
    if missing := [name for name in _MOTION if name not in motion]:
        raise BadInput(f"{motion.path}: there is no '{missing[0]}' array. Generate the episode again.")
    colours = dict(ArrayFile(folder / _COLOURS)) if (folder / _COLOURS).exists() else {}
    time = motion["time"].astype(np.float64)
    return Episode(
        name=manifest.name,
        task=manifest.task,
        time=time,
        state=motion["state"].astype(np.float32),
        action=motion["action"].astype(np.float32),
        videos={
            key: VideoFile(
                folder / f"camera-{number}.mp4",
                len(time),
                colours=colours.get(str(number)),
                episode=manifest.name,
            )
            for number, key in enumerate(manifest.cameras)
        },
        side=ArrayFile(folder / "side.npz"),
        group=manifest.group,
        provenance=manifest.provenance,
    )
