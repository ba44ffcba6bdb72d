"""Reading and writing video whose frame n belongs to row n of an episode."""

import bisect
import functools
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from foldline.atomic import new_file
from foldline.datasets.episode import Video
from foldline.errors import BadInput, unknown_name
from foldline.stopwatch import timed

# A key frame every second frame keeps a trainer's random access cheap, and B-frames break LeRobot's merge.
_ENCODERS = {
    "h264": ("libx264", {"g": "2", "bf": "0", "crf": "20", "preset": "veryfast", "mbtree": "0"}),
    "av1": ("libsvtav1", {"g": "2", "crf": "26", "preset": "10", "svtav1-params": "lp=1"}),
}
CODECS = tuple(_ENCODERS)
"""The codecs that `write_video` writes."""

AV1_SMALLEST_SIDE = 64
"""Pixels. Depending on its version, SVT-AV1 refuses smaller frames or hangs on them."""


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


def pixel_format(height: int, width: int) -> str:
    """The usual 4:2:0 stores colour once for 2x2 pixels, so a frame with an odd side needs 4:4:4."""
    return "yuv444p" if height % 2 or width % 2 else "yuv420p"


def can_write(codec: str, height: int, width: int) -> bool:
    """Whether `write_video` can store frames of this size with this codec."""
    if codec == "av1":
        return pixel_format(height, width) == "yuv420p" and min(height, width) >= AV1_SMALLEST_SIDE
    return codec in CODECS


@contextmanager
def video_writer(
    path: Path, fps: float, codec: str = "h264"
) -> Iterator[Callable[[NDArray[np.uint8]], None]]:
    """Yield a function that encodes one [height, width, 3] RGB frame, into an MP4 with a constant rate."""
    if codec not in CODECS:
        raise BadInput(f"{path}: {unknown_name('codec', codec, CODECS)}")
    os.environ.setdefault("SVT_LOG", "1")  # Errors only. SVT-AV1 bypasses FFmpeg's log.
    encoder, options = _ENCODERS[codec]
    rate = Fraction(fps).limit_denominator(1001)
    converter, count = VideoReformatter(), 0
    with new_file(path) as scratch, av.open(str(scratch), "w", format="mp4") as container:
        stream = cast(av.VideoStream, container.add_stream(encoder, rate=rate, options=dict(options)))
        stream.codec_context.thread_count = 1

        @timed("encode")
        def write(picture: NDArray[np.uint8]) -> None:
            nonlocal count
            if count == 0:
                _take_size(stream, path, codec, *picture.shape[:2])
            if picture.shape != (stream.height, stream.width, 3) or picture.dtype != np.uint8:
                raise ValueError(
                    f"{path}: frame {count} is {picture.dtype} {picture.shape}, "
                    f"not uint8 {(stream.height, stream.width, 3)}"
                )
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
            frame = converter.reformat(frame, format=stream.pix_fmt, threads=1)
            frame.pts, frame.time_base = count, 1 / rate
            container.mux(stream.encode(frame))
            count += 1

        yield write
        if count == 0:
            raise ValueError(f"{path}: a video needs at least one frame")
        container.mux(stream.encode(None))


def _take_size(stream: av.VideoStream, path: Path, codec: str, height: int, width: int) -> None:
    if not can_write(codec, height, width):
        raise BadInput(
            f"{path}: AV1 needs even sides of at least {AV1_SMALLEST_SIDE} pixels, and the frames are "
            f"{width}x{height}. Use h264."
        )
    stream.height, stream.width, stream.pix_fmt = height, width, pixel_format(height, width)


def write_video(
    path: Path, frames: Iterable[NDArray[np.uint8]], fps: float, codec: str = "h264"
) -> VideoFile:
    """Encode frames as they come, as `video_writer` does."""
    count = 0
    with video_writer(path, fps, codec) as write:
        for picture in frames:
            write(picture)
            count += 1
    return VideoFile(path, count)


def colour_counts(frames: Iterable[NDArray[np.uint8]]) -> NDArray[np.int64]:
    """[3, 256]: how many pixels have each level of red, green and blue."""
    import cv2  # Reading a dataset does not need it.

    counts = np.zeros((3, 256), np.int64)
    for frame in frames:
        for channel in range(3):
            counts[channel] += (
                cv2.calcHist([frame], [channel], None, [256], [0, 256]).ravel().astype(np.int64)
            )
    return counts


def save_video(path: Path, video: Video, fps: float, codec: str | None = None) -> VideoFile:
    """Put `video` in a file of its own, copying it if it already is one such as `write_video` makes.

    Without a `codec`, a copy keeps its own and anything else becomes H.264.
    """
    if isinstance(video, VideoFile) and _can_copy(video, fps, [codec] if codec else CODECS):
        with new_file(path) as scratch:
            shutil.copyfile(video.path, scratch)
        return VideoFile(path, len(video), colours=video.colours)
    return write_video(path, video.frames(), fps, codec or "h264")


def _can_copy(video: VideoFile, fps: float, codecs: Sequence[str]) -> bool:
    header, timeline = read_header(video.path), _timeline(video.path)
    return (
        video.start == 0
        and video.length == len(timeline.stamps)
        and header.codec in codecs
        and header.pixel_format == pixel_format(header.height, header.width)
        and not header.reordered
        # LeRobot looks frames up by time, within 1e-4 s.
        and np.allclose(np.multiply(timeline.stamps, timeline.tick), np.arange(len(video)) / fps, 0, 5e-5)
    )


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
