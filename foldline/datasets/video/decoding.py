"""Reading video whose frame n belongs to row n of an episode."""

import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from foldline import limits
from foldline.datasets.episode import Video
from foldline.datasets.video.mp4 import DECODING, damaged, opened, read_header, read_timeline
from foldline.errors import BadInput
from foldline.storage.folder import File, fetched


@dataclass(frozen=True)
class VideoFile:
    """`length` frames of a video file, from frame `start`: several episodes may share one file."""

    path: Path
    length: int
    start: int = 0
    colours: NDArray[np.int64] | None = field(default=None, compare=False)
    """Its frames' `colour_counts` as they were before encoding, if that is known."""
    episode: str | None = field(default=None, compare=False)
    """The episode that errors name."""

    def __len__(self) -> int:
        return self.length

    def frames(self) -> Iterator[NDArray[np.uint8]]:
        return self.decode(range(self.length))

    def read(self, indices: Sequence[int] | None = None) -> NDArray[np.uint8]:
        with self._naming_the_episode():
            header = read_header(self.path)
        rows = frame_numbers(indices, self.length)
        return gathered(self.decode, rows, (header.height, header.width), self.path)

    @contextmanager
    def _naming_the_episode(self) -> Iterator[None]:
        try:
            yield
        except BadInput as error:
            if self.episode is None:
                raise
            raise type(error)(f"{error} It holds episode {self.episode}.") from error

    def decode(self, rows: Iterable[int]) -> Iterator[NDArray[np.uint8]]:
        """The frames at increasing `rows`, one at a time."""
        with self._naming_the_episode():
            yield from self._seek_and_decode(rows)

    def _seek_and_decode(self, rows: Iterable[int]) -> Iterator[NDArray[np.uint8]]:
        """It seeks whenever a key frame lies between one row and the next."""
        timeline = read_timeline(self.path)
        if len(timeline.stamps) < self.start + self.length:
            raise damaged(
                self.path, f"it has {len(timeline.stamps)} frames where {self.start + self.length} are needed"
            )
        with opened(self.path) as container:
            stream = container.streams.video[0]
            stream.codec_context.thread_count = 1
            stream.codec_context.options = dict(DECODING)
            converter = VideoReformatter()
            decoded, upcoming = container.decode(stream), 0
            for number in (self.start + row for row in rows):
                key = timeline.keyframes[bisect.bisect_right(timeline.keyframes, number) - 1]
                if key > upcoming:
                    container.seek(timeline.stamps[key], stream=stream)
                    decoded = container.decode(stream)
                stamp = timeline.stamps[number]
                frame = next((f for f in decoded if f.pts is not None and f.pts >= stamp), None)
                if frame is None or frame.pts != stamp:
                    raise damaged(self.path, f"frame {number} cannot be decoded")
                upcoming = number + 1
                picture = converter.reformat(frame, format="rgb24", threads=1).to_ndarray()
                yield np.ascontiguousarray(picture, dtype=np.uint8)


@dataclass(frozen=True, eq=False)
class SelectedFrames:
    """Frames of a file that do not follow one another, because rows were dropped or have another rate."""

    file: VideoFile
    numbers: NDArray[np.intp]
    """Each row's frame of `file`, never decreasing."""

    def __len__(self) -> int:
        return len(self.numbers)

    def frames(self) -> Iterator[NDArray[np.uint8]]:
        distinct, counts = np.unique(self.numbers, return_counts=True)
        for frame, count in zip(self.file.decode(distinct.tolist()), counts, strict=True):
            yield from (frame.copy() for _ in range(count))

    def read(self, indices: Sequence[int] | None = None) -> NDArray[np.uint8]:
        return self.file.read(self.numbers[frame_numbers(indices, len(self))].tolist())


def frames_of(path: Path, numbers: NDArray[np.intp], episode: str | None) -> VideoFile | SelectedFrames:
    """A file's frames at `numbers`, which never decrease. Consecutive ones can be copied without decoding."""
    file = VideoFile(path, int(numbers[-1] - numbers[0]) + 1, int(numbers[0]), episode=episode)
    return file if (np.diff(numbers) == 1).all() else SelectedFrames(file, numbers - numbers[0])


@dataclass(frozen=True, kw_only=True)
class RemoteVideo:
    """An episode's part of a video file that is fetched when a frame is first read."""

    file: File
    episode: str
    length: int
    locate: Callable[[Path], NDArray[np.intp]]
    """Each row's frame in the file, once that is at hand."""
    size: tuple[int, int]
    """(height, width), as declared."""

    def __len__(self) -> int:
        return self.length

    def frames(self) -> Iterator[NDArray[np.uint8]]:
        with fetched(self.file, self.episode) as path:
            yield from self._at(path).frames()

    def read(self, indices: Sequence[int] | None = None) -> NDArray[np.uint8]:
        with fetched(self.file, self.episode) as path:
            return self._at(path).read(indices)

    def local(self) -> Video:
        """The same frames, in the cache."""
        with fetched(self.file, self.episode) as path:
            return self._at(path, self.episode)

    def _at(self, path: Path, episode: str | None = None) -> Video:
        header = read_header(path)
        if (header.height, header.width) != self.size:
            raise BadInput(
                f"{path}: the video is {header.width}x{header.height}, and is declared as {self.size[1]}x"
                f"{self.size[0]}. Download the dataset and give its folder, where files are believed."
            )
        return frames_of(path, self.locate(path), episode)


class VideoArray:
    """Frames held in memory, [frames, height, width, 3] RGB."""

    def __init__(self, frames: NDArray[np.uint8]) -> None:
        self._frames = np.asarray(frames)
        shape, dtype = self._frames.shape, self._frames.dtype
        if len(shape) != 4 or shape[3] != 3 or dtype != np.uint8:
            raise ValueError(f"a video is uint8 [frames, height, width, 3], not {dtype} {shape}")

    def __len__(self) -> int:
        return len(self._frames)

    def frames(self) -> Iterator[NDArray[np.uint8]]:
        return iter(self._frames)

    def read(self, indices: Sequence[int] | None = None) -> NDArray[np.uint8]:
        return self._frames[frame_numbers(indices, len(self))]


def as_file(video: Video) -> VideoFile | None:
    """The file that holds `video`, fetched if it is remote. None unless it is a run of frames there."""
    if isinstance(video, RemoteVideo):
        video = video.local()
    return video if isinstance(video, VideoFile) else None


def gathered(
    decode: Callable[[list[int]], Iterator[NDArray[np.uint8]]],
    rows: NDArray[np.intp],
    size: tuple[int, int],
    where: object,
) -> NDArray[np.uint8]:
    """[rows, height, width, 3], from a function that decodes increasing rows."""
    limits.ARRAY.check(len(rows) * size[0] * size[1] * 3, where)
    distinct, order = np.unique(rows, return_inverse=True)
    frames = np.empty((len(distinct), *size, 3), np.uint8)
    for number, frame in enumerate(decode(distinct.tolist()) if len(rows) else ()):
        if frame.shape[:2] != size:
            raise BadInput(f"{where}: its frames differ in size. Encode them again, all alike.")
        frames[number] = frame
    return frames if np.array_equal(distinct, rows) else frames[order]


def frame_numbers(indices: Sequence[int] | None, length: int) -> NDArray[np.intp]:
    """Resolve the argument of `Video.read`. Negative indices count from the end."""
    rows = np.arange(length)
    return rows if indices is None else rows[np.asarray(indices, dtype=np.intp)]


def is_black(frames: NDArray[np.uint8]) -> bool:
    """Whether 99% of them is below video's black level, as from a camera that failed to start."""
    return bool(np.percentile(frames, 99) < 16)
