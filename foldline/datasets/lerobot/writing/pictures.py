"""An episode's pictures in the form that the export declares, encoded at most once."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from foldline.datasets.episode import CameraFormat, Video
from foldline.datasets.lerobot.writing.remux import Clip, ClipReader
from foldline.datasets.video.decoding import as_file
from foldline.datasets.video.encoding import colour_counts, pixel_format, write_video
from foldline.errors import BadInput

Colours = NDArray[np.int64]
"""[3, 256], from `colour_counts`."""


@dataclass(frozen=True, kw_only=True)
class Stills:
    """PNG images, end to end in a scratch file. An episode's worth can be larger than memory."""

    path: Path
    offsets: list[int]

    def column(self, start: int, stop: int) -> pa.Array:
        """These rows, as Hugging Face's `datasets` stores images."""
        with self.path.open("rb") as file:
            file.seek(self.offsets[start])
            cells = [{"bytes": file.read(size)} for size in np.diff(self.offsets[start : stop + 1]).tolist()]
        return pa.array(cells, pa.struct({"bytes": pa.binary(), "path": pa.string()}))


class Camera:
    """Takes one camera's pictures from each episode in turn. A result is good until the next call."""

    def __init__(self, camera: CameraFormat, feature: Mapping[str, Any], fps: int, scratch: Path) -> None:
        self._camera, self._fps, self._scratch = camera, fps, scratch
        details = feature.get("info") or feature.get("video_info") or {}
        self._pixels = details.get("video.pix_fmt") or pixel_format(camera.height, camera.width)
        self._reader = ClipReader(camera.codec, self._pixels, camera.height, camera.width)

    def clip(self, video: Video) -> tuple[Clip, Colours]:
        """The frames as they are encoded now, if that will do, and otherwise encoded afresh."""
        file = as_file(video)
        if not (file and (clip := self._reader.read(file))):
            self._reader.close()
            file = write_video(
                self._scratch, self._frames(video), self._fps, self._camera.codec, self._pixels
            )
            if not (clip := self._reader.read(file)):
                raise RuntimeError(f"{self._scratch}: the encoder did not write {self._camera}")
        return clip, colour_counts(file.frames()) if file.colours is None else file.colours

    def stills(self, video: Video) -> tuple[Stills, Colours]:
        """The frames as PNG images."""
        import cv2  # Slow to import, and most datasets hold video.

        offsets, colours = [0], colour_counts([])
        with self._scratch.open("wb") as file:
            for frame in self._frames(video):
                file.write(cv2.imencode(".png", frame[..., ::-1])[1].tobytes())
                offsets.append(file.tell())
                colours += colour_counts([frame])
        return Stills(path=self._scratch, offsets=offsets), colours

    def close(self) -> None:
        self._reader.close()

    def _frames(self, video: Video) -> Iterator[NDArray[np.uint8]]:
        height, width = self._camera.height, self._camera.width
        for frame in video.frames():
            if frame.shape[:2] != (height, width):
                raise BadInput(
                    f"it is {frame.shape[1]}x{frame.shape[0]}, "
                    f"and the dataset's size for it is {width}x{height}."
                )
            yield frame
