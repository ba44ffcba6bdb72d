"""The few frames of a video that descriptors look at. They are read in one call, and only if asked for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from foldline.datasets import Video
from foldline.datasets.cameras import camera_name
from foldline.errors import BadInput

_MOMENTS, _BURST = 5, 3
_BLACK = 3
"""Of 255. A camera that shows nothing brighter was not working."""


@dataclass(frozen=True, kw_only=True, eq=False)
class FrameSample:
    """Three frames in a row, at each of five evenly spread moments."""

    key: str
    """The camera's feature key."""
    video: Video

    @property
    def camera(self) -> str:
        """What its descriptors' names start with."""
        return camera_name(self.key)

    @property
    def bursts(self) -> list[NDArray[np.uint8]]:
        """Each [frames, height, width, 3] RGB. There are none if the video is black or unreadable."""
        return self._read or []

    @property
    def unreadable(self) -> bool:
        """Whether reading it failed, which another try may not."""
        return self._read is None

    @cached_property
    def _read(self) -> list[NDArray[np.uint8]] | None:
        length = len(self.video)
        if length == 0:
            return []
        starts = np.unique(((np.arange(_MOMENTS) + 0.5) / _MOMENTS * length).astype(int)).tolist()
        runs = [range(start, min(start + _BURST, length)) for start in starts]
        rows = sorted({row for run in runs for row in run})
        try:
            frames = self.video.read(rows)
        except BadInput:
            return None
        bursts = [frames[rows.index(run.start) :][: len(run)] for run in runs]
        return bursts if any(reduced(burst[0], 48).max() > _BLACK for burst in bursts) else []

    @property
    def stills(self) -> list[NDArray[np.uint8]]:
        """The first frame of each burst."""
        return [burst[0] for burst in self.bursts]


def reduced(frame: NDArray[np.uint8], side: int) -> NDArray[np.float32]:
    """[side, side, 3] levels: the whole frame at one size, so that its resolution does not show."""
    import cv2  # Scoring tables does not need it.

    return np.asarray(cv2.resize(frame.astype(np.float32), (side, side), interpolation=cv2.INTER_AREA))
