"""Moving encoded frames from one MP4 to another without decoding them."""

import itertools
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from foldline.datasets.video.decoding import VideoFile
from foldline.datasets.video.mp4 import frame_times, opened, read_header


@dataclass(frozen=True, kw_only=True, eq=False)
class Clip:
    """One episode's frames, still encoded. The first is a key frame, and none refers to a later one."""

    packets: list[av.Packet]
    stream: av.VideoStream
    """Where they came from. It is good until the `ClipReader` reads again."""

    @property
    def size(self) -> int:
        """Bytes."""
        return sum(packet.size for packet in self.packets)

    @property
    def setup(self) -> bytes:
        """What the decoder is told before the first frame. An MP4 has room for only one."""
        return self.stream.codec_context.extradata or b""


class ClipReader:
    """Keeps its last file open, because consecutive episodes usually lie one after another in it."""

    def __init__(self, codec: str, pixel_format: str, height: int, width: int) -> None:
        self._wanted = (codec, pixel_format, height, width, False)
        self._revision: tuple[Path, int, int, int] | None = None
        self._container: InputContainer | None = None
        self._packets: Iterator[av.Packet] = iter(())
        self._times: NDArray[np.float64] = np.empty(0)
        self._next, self._open_file = 0, ExitStack()

    def read(self, video: VideoFile) -> Clip | None:
        """None if the frames are not in the wanted form, or cannot be cut out without decoding them."""
        end = video.start + video.length
        if (container := self._open(video.path)) is None or end > len(self._times):
            return None
        stream, packets = container.streams.video[0], []
        stamps = np.rint(self._times[video.start : end] / float(stream.time_base or 1)).astype(int).tolist()
        with suppress(av.FFmpegError):  # Decoding it will name the damage.
            if video.start != self._next:
                container.seek(stamps[0], stream=stream)
                self._packets = container.demux(stream)
            later = itertools.dropwhile(lambda p: p.pts is not None and p.pts < stamps[0], self._packets)
            packets = list(itertools.islice(later, video.length))
        whole = [packet.pts for packet in packets] == stamps
        self._next = end if whole else -1
        if not whole or not packets[0].is_keyframe or any(packet.is_corrupt for packet in packets):
            return None
        return Clip(packets=packets, stream=stream)

    def close(self) -> None:
        self._open_file.close()
        self._container = self._revision = None

    def _open(self, path: Path) -> InputContainer | None:
        if not path.is_file():
            return None
        status = path.stat()
        revision = (path, status.st_ino, status.st_size, status.st_mtime_ns)
        if revision != self._revision or self._next == len(self._times):
            self.close()
            header = read_header(path)
            self._revision, self._next = revision, -1
            found = (header.codec, header.pixel_format, header.height, header.width, header.reordered)
            if found == self._wanted:
                self._container = self._open_file.enter_context(opened(path))
                self._times = frame_times(path)
        return self._container


def decoding_lead(path: Path) -> int:
    """How many frames before it is shown a file's first frame is stamped for decoding."""
    fps = read_header(path).fps
    with opened(path) as container:
        first = next(container.demux(container.streams.video[0]))
        return round(((first.pts or 0) - (first.dts or 0)) * float(first.time_base or 0) * fps)


class Remuxer:
    """An MP4 that clips are appended to. Frame n is shown at exactly n / fps, whatever its time was."""

    def __init__(self, path: Path, first: Clip, fps: int, lead: int = 0) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.path, self.setup, self.frames, self.size = path, first.setup, 0, 0
        self._tick, self._lead = Fraction(1, fps), lead
        self._container = av.open(str(path.absolute()), "w", format="mp4")
        self._stream = self._container.add_stream_from_template(first.stream, opaque=True)
        self._stream.time_base = self._tick

    def append(self, clip: Clip) -> None:
        self.size += clip.size
        for packet in clip.packets:
            packet.stream, packet.time_base = self._stream, self._tick
            packet.pts, packet.dts, packet.duration = self.frames, self.frames - self._lead, 1
            self._container.mux(packet)
            self.frames += 1

    def close(self) -> None:
        self._container.close()
