"""Finding an episode's pictures, in video files or embedded in its Parquet file."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldline import limits
from foldline.datasets.cameras import ONE_CHANNEL, is_one_channel, left_out, named_kind
from foldline.datasets.episode import CameraFormat, Video
from foldline.datasets.faults import Faults
from foldline.datasets.lerobot.catalog import Entry
from foldline.datasets.lerobot.frames import RowTimes, Span, match_frames
from foldline.datasets.lerobot.info import Info
from foldline.datasets.lerobot.rows import Rows, read_cells
from foldline.datasets.parquet import open_parquet
from foldline.datasets.video.decoding import RemoteVideo, VideoFile, frame_numbers, frames_of, gathered
from foldline.datasets.video.mp4 import damaged, frame_count, read_header
from foldline.datasets.video.pictures import decode_picture, picture_format
from foldline.errors import BadInput
from foldline.limits import TooLarge
from foldline.storage.folder import File, Folder, fetched

_CODEC_NAMES = {"mp4v": "mpeg4", "avc1": "h264", "libx264": "h264", "libsvtav1": "av1", "h265": "hevc"}


@dataclass(frozen=True, kw_only=True, eq=False)
class EmbeddedImages:
    """A `Video` of the PNG or JPEG images in some rows of a Parquet column."""

    folder: Folder
    file: File
    episode: int
    key: str
    rows: NDArray[np.intp]
    size: tuple[int, int]
    """(height, width)."""

    def __len__(self) -> int:
        return len(self.rows)

    def frames(self) -> Iterator[NDArray[np.uint8]]:
        return self._decode(self.rows)

    def read(self, indices: Sequence[int] | None = None) -> NDArray[np.uint8]:
        return gathered(self._decode, self.rows[frame_numbers(indices, len(self))], self.size, self.file.name)

    def stored_format(self) -> tuple[tuple[int, int], str]:
        """(height, width) and Pillow's mode, of the first image."""
        with fetched(self.file, self.episode) as path, open_parquet(path) as parquet:
            (cell,) = read_cells(parquet, self.key, self.rows[:1], self.file.name)
            return picture_format(self._bytes(cell), self._where(self.rows[0]))

    def _decode(self, rows: Sequence[int] | NDArray[np.intp]) -> Iterator[NDArray[np.uint8]]:
        with fetched(self.file, self.episode) as path, open_parquet(path) as parquet:
            cells = read_cells(parquet, self.key, np.asarray(rows), self.file.name)
            for row, cell in zip(rows, cells, strict=True):
                yield decode_picture(self._bytes(cell), self._where(row), self.size)

    def _where(self, row: int) -> str:
        return f"{self.file.name}: row {row} of {self.key}"

    def _bytes(self, cell: object) -> bytes:
        """A cell holds the image's bytes or its path, or `{bytes, path}` with either filled in."""
        if isinstance(cell, dict):
            cell = cell.get("bytes") or cell.get("path")
        if isinstance(cell, str):
            if not (file := self.folder.find(cell, self.file.name)):
                raise BadInput(f"{self.folder.shown(cell)}: the image is missing. Copy the dataset again.")
            limits.IMAGE_FILE.check(file.size, file.name)
            return file.fetch().read_bytes()
        return cell if isinstance(cell, bytes) else b""


class CameraFinder:
    """Checks each episode's pictures against the metadata. Files at hand are believed over declarations."""

    def __init__(self, folder: Folder, info: Info, declared: dict[str, CameraFormat], faults: Faults) -> None:
        self._folder, self._info, self._declared, self._faults = folder, info, declared, faults
        self._embedded = [key for key, camera in declared.items() if info.features[key].dtype == "image"]
        self._found: dict[str, CameraFormat] = {}
        self._counted = False
        """Whether the timestamps of any episode were seen not to keep its video's time."""
        for key in list(declared):
            self._is_colour(key, "", lambda: None)

    def formats(self) -> dict[str, CameraFormat]:
        """Each camera as its first readable file has it, or as declared if there is none."""
        return {
            key: self._found.get(key) or replace(camera, codec=_CODEC_NAMES.get(camera.codec, camera.codec))
            for key, camera in self._declared.items()
        }

    def usable(self, entry: Entry, rows: RowTimes, faults: Faults) -> dict[str, Video]:
        """The episode's video files that can be read, as far as is known. The others go in `faults`."""
        videos = {key: self._video(key, entry, rows, faults) for key in entry.videos if key in self._declared}
        return {key: video for key, video in videos.items() if video is not None}

    def check_embedded(self, episode: int, file: File, rows: Rows) -> None:
        """Report an episode's missing columns of images, and learn each camera's size from the first."""
        videos = self.embedded(episode, file, rows)
        for key in [key for key in self._embedded if key in self._declared]:
            if key not in videos:
                self._faults.add(f"The data has no column of images for {key}", episode)
            elif key not in self._found:
                size, mode = videos[key].stored_format()
                if self._is_colour(key, mode, partial(_first_frame, replace(videos[key], size=size))):
                    self._adopt(key, CameraFormat(height=size[0], width=size[1], codec="image"))

    def embedded(self, episode: int, file: File, rows: Rows) -> dict[str, EmbeddedImages]:
        """The episode's cameras that are columns of its data file."""
        formats = self.formats()
        return {
            key: EmbeddedImages(
                folder=self._folder,
                file=file,
                episode=episode,
                key=key,
                rows=rows.numbers,
                size=(formats[key].height, formats[key].width),
            )
            for key in self._embedded
            if key in rows.columns and key in formats
        }

    def _video(self, key: str, entry: Entry, rows: RowTimes, faults: Faults) -> Video | None:
        located, episode, length = entry.videos[key], str(entry.index), len(rows.stamps)
        if not located.file:
            faults.add(f"Video is missing for {key}", episode, f"The first file is {located.relative}.")
            return None
        if self._folder.remote:
            size = self._declared[key].height, self._declared[key].width
            locate = partial(_locate, located.span, rows)
            return RemoteVideo(file=located.file, episode=episode, length=length, locate=locate, size=size)
        try:
            header = read_header(path := located.file.fetch())
            match = match_frames(path, located.span, rows, counted=self._counted)
        except TooLarge as error:
            raise TooLarge(f"{error} It holds episode {episode}.") from error
        except BadInput as error:
            faults.add(f"Unreadable video is left out for {key}", episode, str(error))
            return None
        frame = partial(_first_frame, VideoFile(path, 1))
        if key not in self._found and not self._is_colour(key, header.pixel_format, frame):
            return None
        name = located.relative
        if not match:
            fault = "truncated" if header.truncated else "too short"
            counts = f"{name} has {_shortfall(path, located.span, rows)}."
            faults.add(f"Video that is {fault} is left out for {key}", episode, counts)
            return None
        self._counted |= match.counted
        if match.spare > 0:
            how = "counting rows, whose clock is not the video's" if match.counted else "timestamp"
            shown = f"Its rows show frames {match.numbers[0]} to {match.numbers[-1]} of {name}."
            faults.add(f"{key} has more frames than rows, so they are found by {how}", episode, shown)
        stored = CameraFormat(height=header.height, width=header.width, codec=header.codec)
        first = self._found.get(key) or self._adopt(key, stored)
        if (header.height, header.width) != (first.height, first.width):
            sizes = f"{name} is {header.width}x{header.height}, not {first.width}x{first.height}."
            faults.add(f"Video of another size is left out for {key}", episode, sizes)
            return None
        return frames_of(path, match.numbers, episode)

    def _is_colour(self, key: str, pixels: str, frame: Callable[[], NDArray[np.uint8] | None]) -> bool:
        """A stream that is not is reported, and forgotten."""
        kind = named_kind(key, self._info.features, frame) or (is_one_channel(pixels) and ONE_CHANNEL)
        if kind:
            self._faults.add(left_out(key, kind))
            del self._declared[key]
        return not kind

    def _adopt(self, key: str, stored: CameraFormat) -> CameraFormat:
        declared = self.formats()[key]
        same_size = (stored.height, stored.width) == (declared.height, declared.width)
        if not same_size or declared.codec not in (stored.codec, "unknown"):
            self._faults.add(
                f"{key} is declared as {declared.width}x{declared.height} {declared.codec}, "
                f"but its video is {stored.width}x{stored.height} {stored.codec}"
            )
        self._found[key] = stored
        return stored


def _first_frame(video: Video) -> NDArray[np.uint8] | None:
    with suppress(BadInput):  # Damage is reported when the frames are used.
        return np.asarray(video.read([0])[0])
    return None


def _locate(span: Span, rows: RowTimes, path: Path) -> NDArray[np.intp]:
    if not (match := match_frames(path, span, rows)):
        raise damaged(path, f"it has {_shortfall(path, span, rows)}")
    return match.numbers


def _shortfall(path: Path, span: Span, rows: RowTimes) -> str:
    frames, ends = frame_count(path), span.begins + rows.stamps[-1]
    return f"{frames} frames, and the last of the episode's {len(rows.stamps)} rows is at {ends:.2f} s"
