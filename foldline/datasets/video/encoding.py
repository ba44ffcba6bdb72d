"""Writing video as LeRobot wants it: a constant rate, and frame n on row n."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from foldline.datasets.episode import Video
from foldline.datasets.video.decoding import VideoFile
from foldline.datasets.video.mp4 import frame_times, read_header
from foldline.errors import BadInput, unknown_name
from foldline.stopwatch import timed
from foldline.storage.atomic import new_file

IMAGE = "image"
"""The codec of pictures that a dataset embeds one by one. Until then they are kept as lossless video."""

# A key frame every second frame keeps a trainer's random access cheap, and B-frames break LeRobot's merge.
_X265 = "keyint=2:bframes=0:open-gop=0:repeat-headers=1:pools=none:frame-threads=1:info=0:log-level=error"
_ENCODERS = {
    # For the same PSNR, `veryfast` takes three times as long, and makes files that are a quarter smaller.
    "h264": (
        "libx264",
        {"g": "2", "bf": "0", "crf": "22", "preset": "ultrafast", "x264-params": "deblock=0,0"},
    ),
    "av1": ("libsvtav1", {"g": "2", "crf": "26", "preset": "10", "svtav1-params": "lp=1"}),
    "hevc": ("libx265", {"crf": "22", "preset": "veryfast", "x265-params": _X265}),
    IMAGE: ("libx264rgb", {"g": "2", "bf": "0", "qp": "0", "preset": "ultrafast"}),
}
CODECS = tuple(_ENCODERS)
"""The codecs that `write_video` writes."""

# From (R, G, B, 1) to (Y, Cb, Cr) in the limited range, which is what a decoder assumes.
_BT601 = np.array(
    [
        [0.256788, 0.504129, 0.097906, 16],
        [-0.148223, -0.290993, 0.439216, 128],
        [0.439216, -0.367788, -0.071427, 128],
    ]
)

AV1_SMALLEST_SIDE = 32 if int(av.__version__.partition(".")[0]) >= 18 else 64
"""Pixels. Depending on its version, SVT-AV1 refuses smaller frames or hangs on them."""


def pixel_format(height: int, width: int) -> str:
    """The usual 4:2:0 stores colour once for 2x2 pixels, so a frame with an odd side needs 4:4:4."""
    return "yuv444p" if height % 2 or width % 2 else "yuv420p"


def can_write(codec: str, height: int, width: int, pixels: str | None = None) -> bool:
    """Whether `write_video` can store frames of this size with this codec, and in this pixel format."""
    usual = pixel_format(height, width)
    if codec == "av1":
        return usual == "yuv420p" and pixels in (None, usual) and min(height, width) >= AV1_SMALLEST_SIDE
    fits = codec != "hevc" or min(height, width) >= AV1_SMALLEST_SIDE
    return codec in CODECS and fits and pixels in (None, usual, "yuv444p")


@contextmanager
def video_writer(
    path: Path, fps: float, codec: str = "h264", pixels: str | None = None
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
                _take_size(stream, path, codec, pixels, *picture.shape[:2])
            if picture.shape != (stream.height, stream.width, 3) or picture.dtype != np.uint8:
                raise ValueError(
                    f"{path}: frame {count} is {picture.dtype} {picture.shape}, "
                    f"not uint8 {(stream.height, stream.width, 3)}"
                )
            if stream.pix_fmt == "yuv420p":
                frame = av.VideoFrame.from_numpy_buffer(_yuv420(picture), format="yuv420p")
            else:
                frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), format="rgb24")
                frame = converter.reformat(frame, format=stream.pix_fmt, threads=1)
            frame.pts, frame.time_base = count, 1 / rate
            with _keeping_priority():
                container.mux(stream.encode(frame))
            count += 1

        yield write
        if count == 0:
            raise ValueError(f"{path}: a video needs at least one frame")
        container.mux(stream.encode(None))


def _yuv420(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """[1.5 height, width]: the three planes. FFmpeg's own converter takes over twice as long."""
    import cv2  # Reading a dataset does not need it.

    height, width = picture.shape[:2]
    planes = np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2YUV_I420), np.uint8)
    # OpenCV takes the colour of four pixels from the first of them, which frays edges.
    means = cv2.resize(picture, (width // 2, height // 2), interpolation=cv2.INTER_AREA)
    _, *chroma = cv2.split(cv2.transform(means, _BT601))
    planes[height:].reshape(2, height // 2, width // 2)[:] = chroma
    return planes


@contextmanager
def _keeping_priority() -> Iterator[None]:
    """Run as root, SVT-AV1 gives its caller real-time priority for good, and other processes starve."""
    if sys.platform != "linux":
        yield
        return
    policy, priority = os.sched_getscheduler(0), os.sched_getparam(0)
    yield
    if os.sched_getscheduler(0) != policy:
        os.sched_setscheduler(0, policy, priority)


def _take_size(
    stream: av.VideoStream, path: Path, codec: str, pixels: str | None, height: int, width: int
) -> None:
    if not can_write(codec, height, width):
        raise BadInput(f"{path}: {why_not(codec)}, and the frames are {width}x{height}. Use h264.")
    stream.height, stream.width = height, width
    stream.pix_fmt = "rgb24" if codec == IMAGE else pixels or pixel_format(height, width)


def why_not(codec: str) -> str:
    """Why `can_write` refuses some or all frames in this codec."""
    return {
        "av1": f"AV1 needs even sides of at least {AV1_SMALLEST_SIDE} pixels",
        "hevc": f"HEVC needs sides of at least {AV1_SMALLEST_SIDE} pixels",
        "unknown": "its codec is not declared",
    }.get(codec, f"Foldline does not write {codec}")


def write_video(
    path: Path,
    frames: Iterable[NDArray[np.uint8]],
    fps: float,
    codec: str = "h264",
    pixels: str | None = None,
) -> VideoFile:
    """Encode frames as they come, as `video_writer` does."""
    count = 0
    with video_writer(path, fps, codec, pixels) as write:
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


def save_video(path: Path, video: Video, fps: float) -> VideoFile:
    """Put `video` in a file of its own: a copy if it is one such as `write_video` makes, or else H.264."""
    if isinstance(video, VideoFile) and _can_copy(video, fps):
        with new_file(path) as scratch:
            shutil.copyfile(video.path, scratch)
        return VideoFile(path, len(video), colours=video.colours)
    return write_video(path, video.frames(), fps, "h264")


def _can_copy(video: VideoFile, fps: float) -> bool:
    header, times = read_header(video.path), frame_times(video.path)
    lossless = (header.codec, header.pixel_format) == ("h264", "gbrp")
    return (
        video.start == 0
        and video.length == len(times)
        and (IMAGE if lossless else header.codec) in CODECS
        and (lossless or header.pixel_format == pixel_format(header.height, header.width))
        and not header.reordered
        # LeRobot looks frames up by time, within 1e-4 s.
        and np.allclose(times, np.arange(len(video)) / fps, 0, 5e-5)
    )
