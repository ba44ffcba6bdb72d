"""What the estimates need from one camera's episode, gathered in one pass over its video."""

from dataclasses import dataclass
from itertools import islice

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter

from foldline.datasets import Video

_LONGEST = 600  # Frames
_SIZE = (64, 48)  # Small enough that noise and a codec's errors average out
_NOISE_EVERY, _NOISE_APART = 10, 3  # Frames. Those next to each other may be one frame repeated.
_BLOCK = 8  # Pixels
UNCLIPPED = (20, 235)
_LUMA_SHARE = float(np.linalg.norm((0.299, 0.587, 0.114)))  # Of noise that each colour has independently


@dataclass(frozen=True, kw_only=True, eq=False)
class Footage:
    """The start of one camera's episode."""

    greys: NDArray[np.float32]
    """[T, h, w] small, blurred copies of its frames."""
    mean: NDArray[np.float64]
    """[h, w, 3] their mean in colour."""
    noise: float
    """Levels, as `CameraFaults.noise`, that are left after the video's compression. NaN if all is clipped."""

    @property
    def blank(self) -> bool:
        """Whether it shows nothing, as from a camera that failed."""
        return bool(self.greys.std(axis=(1, 2)).max() < 2)


def watch(video: Video) -> Footage:
    """Read a video that has at least one frame."""
    smalls, noises, earlier = [], [], None
    for row, picture in enumerate(islice(video.frames(), _LONGEST)):
        smalls.append(cv2.resize(picture, _SIZE, interpolation=cv2.INTER_AREA))
        if row % _NOISE_EVERY == 0:
            earlier = picture
        elif row % _NOISE_EVERY == _NOISE_APART and earlier is not None:
            noises.append(_noise(earlier, picture))
    colours = np.array(smalls, np.float32)
    known = [noise for noise in noises if np.isfinite(noise)]
    return Footage(
        greys=gaussian_filter(colours.mean(axis=3), (0, 1, 1)),
        mean=colours.mean(axis=0, dtype=np.float64),
        noise=float(np.quantile(known, 0.25)) if known else np.nan,
    )


def _noise(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> float:
    """From the blocks that change least between two frames. Motion only adds to the change."""
    rows, columns = (side // _BLOCK for side in first.shape[:2])
    a, b = (
        cv2.cvtColor(each, cv2.COLOR_RGB2GRAY)[: rows * _BLOCK, : columns * _BLOCK]
        .reshape(rows, _BLOCK, columns, _BLOCK)
        .astype(np.float32)
        for each in (first, second)
    )
    level = a.mean(axis=(1, 3))
    spreads = (a - b).std(axis=(1, 3))[(level > UNCLIPPED[0]) & (level < UNCLIPPED[1])]
    return float(np.quantile(spreads, 0.35) / np.sqrt(2) / _LUMA_SHARE) if spreads.size else np.nan
