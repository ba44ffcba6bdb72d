"""What an MP4 file says about itself, and where its frames are."""

import functools
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from foldline import limits
from foldline.errors import BadInput
from foldline.storage.files import refuse_lfs_pointer, revision_of

# A stream can change its size after the header, so the decoder is told the limit too.
DECODING = {"max_pixels": str(limits.FRAME_SIDE.most**2)}


@dataclass(frozen=True, kw_only=True)
class VideoHeader:
    """What a video file says about itself."""

    codec: str
    pixel_format: str
    height: int
    width: int
    frames: int
    """0 if the container does not say. Of a truncated file, those that are left."""
    fps: float
    reordered: bool
    """Whether it has B-frames."""
    truncated: bool = False


@dataclass(frozen=True, kw_only=True)
class Timeline:
    """Where a file's frames are. Counting packets keeps frame n on row n even if the rate is irregular."""

    stamps: list[int]
    """Each frame's presentation time in ticks, in display order."""
    keyframes: list[int]
    """Frame numbers."""
    tick: float
    """s."""


def read_header(path: Path) -> VideoHeader:
    """Describe a video file without reading its frames."""
    return _header(Path(path), _revision(path))


@functools.lru_cache(maxsize=limits.CAMERAS.most)
def _header(path: Path, revision: tuple[int, ...]) -> VideoHeader:
    with opened(path) as container:
        truncated = _is_truncated(path)
        stream = container.streams.video[0]
        context = stream.codec_context
        return VideoHeader(
            codec=context.codec.canonical_name,
            pixel_format=context.pix_fmt or "",
            height=context.height,
            width=context.width,
            frames=frame_count(path) if truncated else stream.frames,
            fps=float(stream.average_rate or 0),
            reordered=bool(context.has_b_frames),
            truncated=truncated,
        )


def _is_truncated(path: Path) -> bool:
    """Whether an MP4's boxes run past its end. A file with its index first still opens when they do."""
    size, at = path.stat().st_size, 0
    with path.open("rb") as handle:
        while at + 8 <= size:
            handle.seek(at)
            box = handle.read(16)
            length = int.from_bytes(box[8:] if box[:4] == b"\0\0\0\1" else box[:4], "big")
            if length < 8:  # It runs to the end, wherever that is.
                return False
            at += length
    return at > size


def frame_count(path: Path) -> int:
    """How many frames a file holds, which its header may not say."""
    return len(read_timeline(path).stamps)


def frame_times(path: Path) -> NDArray[np.float64]:
    """[frames] s: when each of a file's frames is shown."""
    timeline = read_timeline(path)
    return np.multiply(timeline.stamps, timeline.tick, dtype=np.float64)


def damaged(path: Path, cause: str) -> BadInput:
    """The error for a video that cannot be read."""
    return BadInput(f"{path}: the video is truncated or damaged ({cause}). Copy or download it again.")


@contextmanager
def opened(path: Path) -> Iterator[InputContainer]:
    """Open a video that is within the limits. Damage that is met inside the block is reported too."""
    if not Path(path).is_file():
        raise BadInput(f"{path}: the video file is missing. Copy or download it again.")
    with Path(path).open("rb") as handle:
        refuse_lfs_pointer(handle, path)
    try:
        # Naming the format stops FFmpeg from following a playlist in disguise to other files or hosts.
        with av.open(
            str(Path(path).absolute()), "r", format="mp4", options=dict(DECODING), metadata_errors="ignore"
        ) as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise damaged(path, "it has no video stream")
            stream = container.streams.video[0]
            limits.FRAME_SIDE.check(max(stream.codec_context.height, stream.codec_context.width), path)
            limits.VIDEO_FRAMES.check(stream.frames, path)
            yield container
    except av.FFmpegError as error:
        raise damaged(path, f"not a readable MP4: {error.strerror}") from error


def _revision(path: Path) -> tuple[int, ...]:
    try:
        return revision_of(Path(path))
    except OSError as error:
        cause = "the video file is missing" if isinstance(error, FileNotFoundError) else error.strerror
        raise BadInput(f"{path}: {cause}. Copy or download it again.") from error


def read_timeline(path: Path) -> Timeline:
    """Find a file's frames, or remember them."""
    return _scan(Path(path), _revision(path))


@functools.lru_cache(maxsize=16)
def _scan(path: Path, revision: tuple[int, ...]) -> Timeline:
    """List a file's packets without decoding them. `revision` only keys the cache."""
    with opened(path) as container:
        stream = container.streams.video[0]
        packets = sorted(
            (packet.pts, packet.is_keyframe)
            for packet in container.demux(stream)
            if packet.pts is not None and not packet.is_discard and not packet.is_corrupt
        )
        return Timeline(
            stamps=[stamp for stamp, _ in packets],
            keyframes=[number for number, (_, key) in enumerate(packets) if key or number == 0],
            tick=float(stream.time_base or 0),
        )
