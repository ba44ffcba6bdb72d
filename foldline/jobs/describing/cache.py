"""Measuring only those episodes whose descriptors are not cached under a hash of their contents."""

import base64
import functools
import zipfile
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

import foldline
from foldline.alignment.descriptors.built_in import Measured
from foldline.alignment.descriptors.cache import Cache, cache_folder, digest
from foldline.alignment.descriptors.frames import FrameSample
from foldline.alignment.descriptors.object_state import SIDE_ARRAYS
from foldline.alignment.descriptors.table import Descriptor
from foldline.alignment.descriptors.tip_paths import SAMPLES, TipPaths
from foldline.datasets import Episode
from foldline.datasets.arrays import ArrayFile
from foldline.datasets.video.decoding import as_file
from foldline.datasets.video.mp4 import opened
from foldline.errors import BadInput
from foldline.sim1.rigs import Rig


@functools.cache
def code_digest() -> str:
    """The descriptors' version. It is all of Foldline's source, so that no change or move can be missed."""
    files = sorted(Path(foldline.__file__).parent.rglob("*.py"))
    return digest(foldline.__version__, *(path.read_bytes() for path in files))


def rig_digest(rig: Rig) -> str:
    """Where the tips are in a few poses: that covers the links and the bases, from whatever files."""
    poses = np.random.default_rng(0).uniform(0, 1, (4, len(rig.joints)))
    return _arrays_digest(rig.tip_positions(poses).round(7))


def motion_digest(episode: Episode) -> str:
    """Of its times, joints and object. In the rig's joints, it covers the joint map too."""
    side, names = episode.side, [name for name in SIDE_ARRAYS if name in episode.side]
    if names and isinstance(side, ArrayFile):
        with zipfile.ZipFile(side.path) as archive:  # Its index has checksums, so nothing is unpacked.
            members = [archive.getinfo(f"{name}.npy") for name in names]
        points = repr([(member.filename, member.CRC, member.file_size) for member in members])
    else:
        points = _arrays_digest(*(side[name] for name in names))
    return digest(_arrays_digest(episode.time, episode.state, episode.action), points)


def _scan(path: Path) -> list[str]:
    with opened(path) as container:
        stream = container.streams.video[0]
        packets = sorted(
            (packet.pts, zlib.crc32(bytes(packet)), packet.is_keyframe)
            for packet in container.demux(stream)
            if packet.pts is not None and not packet.is_discard and not packet.is_corrupt
        )
        codec = stream.codec_context
        form = (codec.name, codec.height, codec.width, codec.color_range, codec.colorspace)
        header = digest(repr(form), codec.extradata or b"")
    return [header, base64.b64encode(np.array([each[1:] for each in packets], "<u4").tobytes()).decode()]


def _arrays_digest(*arrays: NDArray[np.generic]) -> str:
    return digest(*(part for a in map(np.asarray, arrays) for part in (f"{a.dtype} {a.shape}", a.tobytes())))


class MeasurementCache:
    """A cache of `Measured`."""

    def __init__(self, cache: Cache) -> None:
        self._cache, self.close = cache, cache.close
        self._packets = functools.lru_cache(maxsize=32)(self._scanned)

    @classmethod
    def open(cls) -> Self | None:
        """The user's, or None if they have no home."""
        return cls(Cache(folder)) if (folder := cache_folder()) else None

    def recall(self, inputs: str, seen: Sequence[FrameSample], measure: Callable[[], Measured]) -> Measured:
        """What `measure` gives. It may depend on the pictures `seen`, and on what `inputs` is a hash of."""
        try:
            key = digest(code_digest(), inputs, *map(self._video_digest, seen))
        except (BadInput, OSError):  # Measuring says what is wrong with the video.
            return measure()
        if (record := self._cache.get(key)) is not None:
            return _from_record(record)
        measured = measure()
        if not any(frame_sample.unreadable for frame_sample in seen):
            self._cache.put(key, _to_record(measured))
        return measured

    def _video_digest(self, frame_sample: FrameSample) -> str:
        """Of an episode's own packets, so that it is still known when its file is joined to new episodes.

        Pictures that are not in a video file have to be decoded for this.
        """
        if (video := as_file(frame_sample.video)) is None:
            return digest(frame_sample.key, _arrays_digest(*frame_sample.bursts))
        header, packets = self._packets(video.path)
        # A frame also depends on those since the last key frame, which may be another episode's.
        first = np.flatnonzero(packets[: video.start + 1, 1]).max(initial=0)
        own = packets[first : video.start + video.length]
        return digest(frame_sample.key, header, f"{video.start - first} {video.length}", own.tobytes())

    def _scanned(self, path: Path) -> tuple[str, NDArray[np.uint32]]:
        """A hash of a file's format, and [frames, 2] each one's checksum and whether it is a key frame."""
        status = path.stat()
        revision = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        key = digest("packets", code_digest(), str(path.resolve()), repr(revision))
        if (record := self._cache.get(key)) is None:
            self._cache.put(key, record := _scan(path))
        return record[0], np.frombuffer(base64.b64decode(record[1]), "<u4").reshape(-1, 2)


def _to_record(measured: Measured) -> list[Any]:
    values = [[column.family, column.name, column.unit, value] for column, value in measured.values.items()]
    paths = measured.paths
    arrays = (paths.time.astype("<f4"), paths.tips.astype("<f4"), paths.phases) if paths else ()
    return [values, measured.faults, [base64.b64encode(array.tobytes()).decode() for array in arrays]]


def _from_record(record: list[Any]) -> Measured:
    values, faults, arrays = record
    paths = None
    if arrays:
        time, tips, phases = (bytearray(base64.b64decode(text)) for text in arrays)
        paths = TipPaths(
            time=np.frombuffer(time, "<f4"),
            tips=np.frombuffer(tips, "<f4").reshape(SAMPLES, -1, 3),
            phases=np.frombuffer(phases, np.int8).reshape(SAMPLES, -1),
        )
    return Measured(
        values={_descriptor(family, name, unit): value for family, name, unit, value in values},
        faults=tuple(faults),
        paths=paths,
    )


@functools.lru_cache(maxsize=4096)
def _descriptor(family: str, name: str, unit: str) -> Descriptor:
    """One object for a column, and not one for each of its thousands of cells."""
    return Descriptor(name=name, family=family, unit=unit)
