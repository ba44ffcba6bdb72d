"""What a replay keeps of each episode's simulation, so that it can be viewed in 3D."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, Self

import numpy as np

from foldline.datasets.arrays import ArrayFile, write_arrays
from foldline.real2sim.replay.motion import Motion
from foldline.settings import Settings
from foldline.sim1.cameras import CameraSettings
from foldline.sim1.render import Look
from foldline.sim1.render.photos import Photo
from foldline.sim1.rigs import Setup
from foldline.sim1.tabletop import Tabletop
from foldline.storage import atomic
from foldline.storage.files import read_record

_FOLDER = "scenes"


class ReplayedScene(Settings):
    """The contents of `scenes/episode_NNNNNN.json`. Its states and its photos are beside it."""

    format_version: Literal[1] = 1
    rig: str
    setup: Setup
    cameras: dict[str, CameraSettings]
    tabletop: Tabletop | None
    look: Look

    def save(self, replay: Path, number: int, motion: Motion, rows: Sequence[int]) -> None:
        """With `motion` in the `rows` that the page's video has."""
        path = _path(replay, number)
        atomic.write_text(path, self.model_dump_json() + "\n")
        arrays: dict[str, np.ndarray] = {"state": motion.state[list(rows)].astype(np.float32)}
        arrays |= {"vertices": motion.played.vertices[list(rows)]} if motion.played else {}
        write_arrays(path.with_suffix(".npz"), arrays)
        for photo in filter(None, (self.look.fabric_photo, self.look.back_photo, self.look.table_photo)):
            with atomic.new_file(path.with_name(f"{photo.digest}.jpg")) as scratch:
                scratch.write_bytes(photo.jpeg())

    @classmethod
    def load(cls, replay: Path, number: int) -> tuple[Self, Mapping[str, np.ndarray]]:
        """With its `state`, and any `vertices`. Its look can then be drawn."""
        scene = read_record(cls, path := _path(replay, number), "replay", 1, "Run `foldline replay` again.")
        for file in path.parent.glob("*.jpg"):
            Photo(file.name, file.stem, file.read_bytes())
        return scene, ArrayFile(path.with_suffix(".npz"))


def _path(replay: Path, number: int) -> Path:
    return replay / _FOLDER / f"episode_{number:06d}.json"
