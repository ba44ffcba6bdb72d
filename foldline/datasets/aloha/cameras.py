"""An HDF5 episode's pictures: raw frames, or a JPEG for each."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import h5py
import numpy as np
from numpy.typing import NDArray

from foldline import limits
from foldline.datasets.aloha.hdf5 import Recording, open_recording
from foldline.datasets.cameras import ONE_CHANNEL, is_one_channel, left_out, named_kind
from foldline.datasets.episode import CameraFormat
from foldline.datasets.faults import Faults
from foldline.datasets.video.decoding import frame_numbers, gathered
from foldline.datasets.video.pictures import decode_picture, picture_format
from foldline.errors import BadInput
from foldline.storage.folder import File, contained

_OBSERVED = ("observations", "observation", "obs")
_COLOUR = ("rgb", "color", "colour", "colors", "image", "images")


@dataclass(frozen=True, kw_only=True, slots=True)
class Hdf5Video:
    """A `Video` of one camera's array."""

    file: File
    episode: str
    path: str
    length: int
    size: tuple[int, int]
    """(height, width)."""
    bgr: bool
    """Whether the recorder had blue first."""

    def __len__(self) -> int:
        return self.length

    def frames(self) -> Iterator[NDArray[np.uint8]]:
        return self._decode(range(self.length))

    def read(self, indices: Sequence[int] | None = None) -> NDArray[np.uint8]:
        return gathered(self._decode, frame_numbers(indices, self.length), self.size, self.file.name)

    def _decode(self, rows: Iterable[int]) -> Iterator[NDArray[np.uint8]]:
        with open_recording(self.file, self.episode, whole=True) as recording:
            if (array := recording.array(self.path)) is None:
                raise BadInput(f"{self.file.name}: {self.path} has gone. Open the dataset again.")
            for row in rows:
                if _is_encoded(array):
                    where = f"{self.file.name}: frame {row} of {self.path}"
                    # Recorders hand their frames to OpenCV's encoder, which takes the first channel for blue.
                    frame = decode_picture(_bytes(array, row), where, self.size)[..., ::-1]
                else:
                    frame = (np.moveaxis(array[row], 0, 2) if _channel_first(array) else array[row])[..., :3]
                yield np.ascontiguousarray(frame[..., ::-1] if self.bgr else frame)


class CameraFinder:
    """Finds each episode's cameras. The first episode that has one decides its size."""

    def __init__(self, faults: Faults, bgr: bool) -> None:
        self.formats: dict[str, CameraFormat] = {}
        self.left_out: set[str] = set()
        self.encoded = False
        """Whether any camera is stored as JPEG."""
        self._faults, self._bgr = faults, bgr

    def videos(self, recording: Recording, file: File, episode: str, length: int) -> dict[str, Hdf5Video]:
        """The cameras that can be read, by feature key. The others are reported."""
        paths, videos = _streams(recording), {}
        limits.CAMERAS.check(len(paths), file.name)
        for name, path in paths.items():
            contained(name, file.name)  # It names a folder in an export.
            key = f"observation.images.{name}"
            if key in self.left_out or not (size := self._size(recording, path, key, episode, length)):
                continue
            video = Hdf5Video(file=file, episode=episode, path=path, length=length, size=size, bgr=self._bgr)
            if key not in self.formats and (kind := named_kind(name, paths, partial(_first_frame, video))):
                self._leave_out(key, kind)
                continue
            first = self.formats.setdefault(key, CameraFormat(height=size[0], width=size[1], codec="image"))
            limits.CAMERAS.check(len(self.formats), file.name)
            if size == (first.height, first.width):
                videos[key] = video
                self.encoded |= _is_encoded(recording.array(path))
            else:
                sizes = f"{file.name} is {size[1]}x{size[0]}, not {first.width}x{first.height}."
                self._faults.add(f"Video of another size is left out for {key}", episode, sizes)
        return videos

    def _size(
        self, recording: Recording, path: str, key: str, episode: str, length: int
    ) -> tuple[int, int] | None:
        array, where = recording.array(path), f"{recording.name}, {path}"
        if array is None or not (_is_encoded(array) or _is_raw(array)):
            self._faults.add(f"{key} is depth or is not 8-bit colour, so it is left out")
            return None
        counts = f"{recording.name} has {len(array)} frames for {length} rows."
        if len(array) < length:
            self._faults.add(f"Video that is too short is left out for {key}", episode, counts)
            return None
        if len(array) > length:
            self._faults.add(f"Frames past the last row are ignored for {key}", episode, counts)
        if not _is_encoded(array):
            height, width = array.shape[2:] if _channel_first(array) else array.shape[1:3]
            limits.FRAME_SIDE.check(max(height, width), where)
            return height, width
        limits.IMAGE_FILE.check(math.prod(array.shape[1:]) * array.dtype.itemsize, where)
        try:
            size, mode = picture_format(_bytes(array, 0), f"{recording.name}: frame 0 of {path}")
        except limits.TooLarge:
            raise
        except BadInput as error:
            self._faults.add(f"Unreadable video is left out for {key}", episode, str(error))
            return None
        if is_one_channel(mode) and key not in self.formats:
            self._leave_out(key, ONE_CHANNEL)
            return None
        return size

    def _leave_out(self, key: str, kind: str) -> None:
        self.left_out.add(key)
        self._faults.add(left_out(key, kind))


def _streams(recording: Recording) -> dict[str, str]:
    """Each stream's path by its name: all of a group `images`, and whatever else is called a picture."""
    paths = {}
    for top in (*(f"{name}/" for name in _OBSERVED), ""):
        listed = {name: f"{top}images/{name}" for name in recording.names(f"{top}images")}
        for name in recording.names(top) if top and not listed else ():
            inner = set(recording.names(top + name)).intersection(_COLOUR)
            if name != "images" and (inner or name.rpartition("_")[2] in _COLOUR):
                listed[name] = top + name
        for name, path in listed.items():
            streams = recording.names(path)  # As RoboTwin's head_camera/rgb and head_camera/depth
            colour = next((stream for stream in _COLOUR if stream in streams), None)
            paths[name] = f"{path}/{colour}" if colour else path
            paths |= {f"{name}_{s}": f"{path}/{s}" for s in streams if named_kind(s, (), lambda: None)}
    return paths


def _first_frame(video: Hdf5Video) -> NDArray[np.uint8]:
    return np.asarray(video.read([0])[0])


def _is_encoded(array: h5py.Dataset) -> bool:
    """Rows of bytes: padded with zeros to one length, or each of its own."""
    return (array.ndim, array.dtype) == (2, np.uint8) or (array.ndim == 1 and array.dtype.kind in "SOV")


def _is_raw(array: h5py.Dataset) -> bool:
    if array.ndim != 4 or array.dtype != np.uint8 or not array.size:
        return False
    return array.shape[1 if _channel_first(array) else 3] in (3, 4)


def _channel_first(array: h5py.Dataset) -> bool:
    return bool(array.shape[1] <= 4 < array.shape[3])


def _bytes(array: h5py.Dataset, row: int) -> bytes:
    """With any padding. A JPEG marks its own end, so `compress_len` is not needed.

    Nor could it be used: its rows are in the recorder's order of cameras, which the file does not keep.
    """
    cell = array[row]
    return (
        cell.tobytes() if isinstance(cell, np.ndarray | np.void) else cell if isinstance(cell, bytes) else b""
    )
