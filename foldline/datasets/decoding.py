"""Reading video whose frame n belongs to row n of an episode."""

import bisect
import functools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from foldline.datasets.episode import Video
from foldline.errors import BadInput


@dataclass(frozen=True, kw_only=True)
class VideoHeader:
    """What a video file says about itself."""

    codec: str
    pixel_format: str
    height: int
    width: int
    frames: int
    """0 if the container does not say."""
    fps: float
    reordered: bool
    """Whether it has B-frames."""


@dataclass(frozen=True, kw_only=True)
class _Timeline:
    """Where a file's frames are. Counting packets keeps frame n on row n even if the rate is irregular."""

    stamps: list[int]
    """Each frame's presentation time in ticks, in display order."""
    keyframes: list[int]
    """Frame numbers."""
    tick: float
    """s."""


@dataclass(frozen=True)
class VideoFile:
    """`length` frames of a video file, from frame `start`: several episodes may share one file."""

    path: Path
    length: int
    start: int = 0
    colours: NDArray[np.int64] | None = field(default=None, compare=False)
    """Its frames' `colour_counts` as they were before encoding, if that is known."""

    def __len__(self) -> int:
        return self.length

    def frames(self) -> Iterator[NDArray[np.uint8]]:
        return self._decode(range(self.length))

    def read(self, indices: Sequence[int] | None = None) -> NDArray[np.uint8]:
        rows = frame_numbers(indices, self.length)
        if not len(rows):
            header = read_header(self.path)
            return np.empty((0, header.height, header.width, 3), np.uint8)
        distinct, order = np.unique(rows, return_inverse=True)
        frames = np.stack(list(self._decode(distinct.tolist())))
        return frames if np.array_equal(distinct, rows) else frames[order]

    def _decode(self, rows: Iterable[int]) -> Iterator[NDArray[np.uint8]]:
        """The frames at increasing `rows`, seeking whenever a key frame lies between one and the next."""
        timeline = _timeline(self.path)
        if len(timeline.stamps) < self.start + self.length:
            raise _damaged(
                self.path, f"it has {len(timeline.stamps)} frames where {self.start + self.length} are needed"
            )
        with _opened(self.path) as container:
            stream = container.streams.video[0]
            stream.codec_context.thread_count = 1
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
                    raise _damaged(self.path, f"frame {number} cannot be decoded")
                upcoming = number + 1
                picture = converter.reformat(frame, format="rgb24", threads=1).to_ndarray()
                yield np.ascontiguousarray(picture, dtype=np.uint8)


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
    """The file that holds `video`, fetched if it is remote. None if its frames are not in a video file."""
    return video if isinstance(video, VideoFile) else None


def frame_numbers(indices: Sequence[int] | None, length: int) -> NDArray[np.intp]:
    """Resolve the argument of `Video.read`. Negative indices count from the end."""
    rows = np.arange(length)
    return rows if indices is None else rows[np.asarray(indices, dtype=np.intp)]


def read_header(path: Path) -> VideoHeader:
    """Describe a video file without reading its frames."""
    with _opened(path) as container:
        stream = container.streams.video[0]
        context = stream.codec_context
        return VideoHeader(
            codec=context.codec.canonical_name,
            pixel_format=context.pix_fmt or "",
            height=context.height,
            width=context.width,
            frames=stream.frames,
            fps=float(stream.average_rate or 0),
            reordered=bool(context.has_b_frames),
        )


def frame_count(path: Path) -> int:
    """How many frames a file holds, which its header may not say."""
    return len(_timeline(path).stamps)


def frame_times(path: Path) -> NDArray[np.float64]:
    """[frames] s: when each of a file's frames is shown."""
    timeline = _timeline(path)
    return np.multiply(timeline.stamps, timeline.tick, dtype=np.float64)


def _damaged(path: Path, cause: str) -> BadInput:
    return BadInput(f"{path}: the video is truncated or damaged ({cause}). Copy or download it again.")


@contextmanager
def _opened(path: Path) -> Iterator[InputContainer]:
    if not Path(path).is_file():
        raise BadInput(f"{path}: the video file is missing. Copy or download it again.")
    try:
        # Naming the format stops FFmpeg from following a playlist in disguise to other files or hosts.
        with av.open(str(Path(path).absolute()), "r", format="mp4", metadata_errors="ignore") as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise _damaged(path, "it has no video stream")
            yield container
    except av.FFmpegError as error:
        raise _damaged(path, f"not a readable MP4: {error.strerror}") from error


def _timeline(path: Path) -> _Timeline:
    try:
        status = Path(path).stat()
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}. Copy or download the video again.") from error
    return _scan(Path(path), (status.st_ino, status.st_size, status.st_mtime_ns))


@functools.lru_cache(maxsize=16)
def _scan(path: Path, revision: tuple[int, int, int]) -> _Timeline:
    """List a file's packets without decoding them. `revision` only keys the cache."""
    with _opened(path) as container:
        stream = container.streams.video[0]
        packets = sorted(
            (packet.pts, packet.is_keyframe)
            for packet in container.demux(stream)
            if packet.pts is not None and not packet.is_discard and not packet.is_corrupt
        )
        return _Timeline(
            stamps=[stamp for stamp, _ in packets],
            keyframes=[number for number, (_, key) in enumerate(packets) if key or number == 0],
            tick=float(stream.time_base or 0),
        )
