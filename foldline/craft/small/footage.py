"""Taking a bounded sample of short clips from the reference's videos."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldline.craft.small.control import colour_sample, control_frame
from foldline.datasets import Video
from foldline.errors import BadInput

CLIP_FRAMES = 3
MOST_VIDEOS = 48
"""For each camera."""
MOST_BYTES = 96 * 2**20
"""For all the clips together."""

_BLACK = 16  # Grey levels that nearly all of a black frame stays under.
_MOTION = 12  # Grey levels by which compression alone does not change a pixel.


@dataclass(frozen=True, kw_only=True, eq=False)
class Take:
    """What is kept of one video."""

    camera: str
    video: int
    """Its place among its camera's."""
    clips: NDArray[np.uint8]
    """[N, CLIP_FRAMES, 4, R, R] control frames."""
    colours: NDArray[np.float32]
    """[P, 3] a sample of its colours."""


def gather(
    videos: Mapping[str, Sequence[Video]], resolution: int, rng: np.random.Generator
) -> tuple[list[Take], list[str]]:
    """Takes from every camera, and a sentence about each video that was skipped."""
    expected = sum(min(len(group), MOST_VIDEOS) for group in videos.values())
    clips_each = max(MOST_BYTES // (max(expected, 1) * CLIP_FRAMES * 4 * resolution**2), 2)
    takes, skipped = [], []
    for camera, group in videos.items():
        found: dict[int, Take] = {}
        for index in rng.permutation(len(group)).tolist():
            clips = _sample(group[index], clips_each, resolution)
            lit = clips[[_is_lit(clip) for clip in clips]]
            if len(lit) and _moves(lit):
                found[index] = Take(camera=camera, video=index, clips=lit, colours=colour_sample(lit))
            else:
                fault = "empty" if len(clips) == 0 else "frozen" if len(lit) else "black"
                skipped.append(f"video {index} of {camera} is {fault}")
            if len(found) == MOST_VIDEOS:
                break
        takes += [found[index] for index in sorted(found)]
    if not takes:
        cause = "; ".join(sorted(skipped)[:3]) or "it has none"
        raise BadInput(
            f"the reference has no video that restyling can learn from ({cause}). "
            "Use a reference with video, or set craft.backend to 'none'."
        )
    return takes, sorted(skipped)


def _sample(video: Video, most: int, resolution: int) -> NDArray[np.uint8]:
    """Up to `most` clips, evenly spaced. Only one frame is held at full size at a time."""
    length = len(video)
    count = min(most, -(-length // CLIP_FRAMES))
    starts = np.linspace(0, max(length - CLIP_FRAMES, 0), count).astype(int)
    wanted = np.minimum(starts[:, None] + np.arange(CLIP_FRAMES), length - 1)
    clips = np.zeros((count, CLIP_FRAMES, 4, resolution, resolution), np.uint8)
    for index, frame in enumerate(video.frames() if count else ()):
        if index in wanted:
            clips[wanted == index] = control_frame(frame, resolution)
    return clips


def _is_lit(clip: NDArray[np.uint8]) -> bool:
    return bool(((clip[:, :3] > _BLACK).mean(axis=(1, 2, 3)) > 0.01).all())


def _moves(clips: NDArray[np.uint8]) -> bool:
    change = np.ptp(clips[:, :, :3], axis=(0, 1)).max(axis=0)
    return bool((change > _MOTION).mean() > 0.002)
