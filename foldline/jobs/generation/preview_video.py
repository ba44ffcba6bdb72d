"""A short video of a run's first rollouts: a column for each camera, plain above and restyled below."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.datasets import load_episode, write_video
from foldline.datasets.video.decoding import as_file
from foldline.jobs.job import Job
from foldline.jobs.runs.run import Run, Style

ROLLOUTS = 4
_TILE_HEIGHT = 240
_MOST_FPS = 15

Picture = NDArray[np.uint8]


def write_preview(job: Job, run: Run, accepted: Sequence[int], out: Path) -> None:
    """Write the run's preview in the folder `out`, unless the job has no cameras."""
    if job.schema.cameras:
        restyled = [index for index in accepted[:ROLLOUTS] if run.episode(index, "restyled").exists()]
        styles: tuple[Style, ...] = ("plain", "restyled") if restyled else ("plain",)
        stride = math.ceil(job.schema.fps / _MOST_FPS)
        frames = _frames(run, restyled or accepted[:ROLLOUTS], styles, stride)
        write_video(out / run.preview.name, frames, job.schema.fps / stride)


def _frames(run: Run, indices: Sequence[int], styles: Sequence[Style], stride: int) -> Iterator[Picture]:
    for index in indices:
        rows = [_row(run, index, style, stride) for style in styles]
        yield from map(np.vstack, zip(*rows, strict=True))


def _row(run: Run, index: int, style: Style, stride: int) -> Iterator[Picture]:
    videos = load_episode(run.episode(index, style)).videos.values()
    files = filter(None, map(as_file, videos))
    for pictures in zip(*(file.decode(range(0, len(file), stride)) for file in files), strict=True):
        row = np.hstack([_tile(picture) for picture in pictures])
        label = f"simulated attempt {index}, {style}"
        (width, _), _ = cv2.getTextSize(label, cv2.FONT_HERSHEY_SIMPLEX, 0.45, 1)
        row[:22, : width + 12] //= 3
        cv2.putText(row, label, (6, 15), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 255), 1, cv2.LINE_AA)
        yield row


def _tile(picture: Picture) -> Picture:
    height, width = picture.shape[:2]
    size = 2 * max(round(width * _TILE_HEIGHT / height / 2), 1), _TILE_HEIGHT
    method = cv2.INTER_AREA if height > _TILE_HEIGHT else cv2.INTER_CUBIC
    tile = np.asarray(cv2.resize(picture, size, interpolation=method), np.uint8)
    tile[:, [0, -1]] = 255
    return tile
