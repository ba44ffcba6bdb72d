"""A rollout's video, of which only the frames that are read are drawn. Descriptors read very few."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldline.datasets import Video, VideoFile
from foldline.datasets.cameras import feature_key
from foldline.datasets.video import video_writer
from foldline.datasets.video.decoding import frame_numbers
from foldline.jobs.attempts.render import shots
from foldline.jobs.job import Job
from foldline.jobs.runs.plan import Plan
from foldline.sim1.render import Frame
from foldline.sim1.rigs import Rig
from foldline.sim1.rollout import Rollout
from foldline.sim1.sensors import CameraSensor
from foldline.sim1.sensors.faults import CameraFaults
from foldline.sim1.video import film


class _SparseVideo:
    """Each unbroken stretch of frames passes through the camera's faults and the dataset's codec."""

    def __init__(
        self,
        draw: Callable[[list[int]], list[Frame]],
        length: int,
        faults: CameraFaults,
        fps: float,
        codec: str,
    ) -> None:
        self._draw, self._length, self._faults, self._fps, self._codec = draw, length, faults, fps, codec

    def __len__(self) -> int:
        return self._length

    def frames(self) -> Iterator[NDArray[np.uint8]]:
        return iter(self.read())

    def read(self, indices: Sequence[int] | None = None) -> NDArray[np.uint8]:
        rows, places = np.unique(frame_numbers(indices, len(self)), return_inverse=True)
        late = round(self._faults.latency * self._fps)
        scenes, pictures = iter(self._draw(np.maximum(rows - late, 0).tolist())), []
        for before, stretch in groupby(enumerate(rows.tolist()), lambda pair: pair[1] - pair[0]):
            faults = self._faults.model_copy(update={"latency": 0.0, "seed": self._faults.seed + before})
            sensor = CameraSensor(faults, self._fps)
            pictures += self._encoded([sensor(next(scenes)).rgb for _ in stretch])
        return np.array(pictures)[places]

    def _encoded(self, pictures: list[NDArray[np.uint8]]) -> list[NDArray[np.uint8]]:
        with tempfile.TemporaryDirectory(prefix="foldline-") as scratch:
            with video_writer(path := Path(scratch, "stretch.mp4"), self._fps, self._codec) as write:
                for picture in pictures:
                    write(picture)
            return list(VideoFile(path, len(pictures)).frames())


def sparse_videos(job: Job, plan: Plan, rollout: Rollout, rig: Rig) -> dict[str, Video]:
    """By feature key."""

    @lru_cache(maxsize=1)  # The cameras are asked for the same rows, and setting up the scene is the cost.
    def filmed(rows: tuple[int, ...]) -> list[dict[str, Frame]]:
        return list(
            film(rig, plan.tabletop, plan.look, rollout, shots(job, rig, plan.camera_group), list(rows))
        )

    def video(name: str) -> Video:
        key, faults = feature_key(name), plan.sensors.cameras.get(name, CameraFaults())
        return _SparseVideo(
            lambda rows: [frames[key] for frames in filmed(tuple(rows))],
            len(rollout.state),
            faults,
            job.schema.fps,
            job.schema.cameras[key].codec,
        )

    return {feature_key(name): video(name) for name in job.recipe.cameras or ()}
