"""Finding an episode's pictures, in video files or embedded in its Parquet file."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldline.datasets.episode import CameraFormat, Video
from foldline.datasets.files import open_parquet
from foldline.datasets.lerobot import layout
from foldline.datasets.lerobot.catalog import Entry
from foldline.datasets.lerobot.faults import Faults
from foldline.datasets.lerobot.info import Info
from foldline.datasets.lerobot.rows import DataFile
from foldline.datasets.video import VideoFile, VideoHeader, frame_numbers, read_header
from foldline.errors import BadInput

_CODEC_NAMES = {"mp4v": "mpeg4", "avc1": "h264", "libx264": "h264", "libsvtav1": "av1", "h265": "hevc"}


@dataclass(frozen=True, kw_only=True, eq=False)
class EmbeddedImages:
    """A `Video` of the PNG or JPEG images in some rows of a Parquet column."""

    root: Path
    path: Path
    key: str
    rows: NDArray[np.intp]

    def __len__(self) -> int:
        return len(self.rows)

    def frames(self) -> Iterator[NDArray[np.uint8]]:
        return self._decode(self.rows.tolist())

    def read(self, indices: Sequence[int] | None = None) -> NDArray[np.uint8]:
        rows = self.rows[frame_numbers(indices, len(self))]
        frames = list(self._decode(rows.tolist() or [self.rows[0]]))
        if len({frame.shape for frame in frames}) > 1:
            raise BadInput(f"{self.path}: the images of {self.key} differ in size. Resize them alike.")
        return np.stack(frames)[: len(rows)]

    def _decode(self, rows: Iterable[int]) -> Iterator[NDArray[np.uint8]]:
        import cv2  # Slow to import, and most datasets hold video.

        with open_parquet(self.path) as file:
            starts = np.cumsum(
                [0, *(file.metadata.row_group(n).num_rows for n in range(file.num_row_groups))]
            )
            loaded = None
            for row in rows:
                group = int(np.searchsorted(starts, row, side="right")) - 1
                if group != loaded:
                    loaded, cells = group, file.read_row_group(group, [self.key])[self.key]
                encoded = self._bytes(cells[int(row - starts[group])].as_py())
                image = cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_COLOR) if encoded else None
                if image is None:
                    raise BadInput(
                        f"{self.path}: row {row} of {self.key} is not a readable image. Copy the file again."
                    )
                yield np.ascontiguousarray(image[..., ::-1], dtype=np.uint8)

    def _bytes(self, cell: object) -> bytes:
        """A cell holds the image's bytes, or `{bytes, path}` with either filled in."""
        if isinstance(cell, dict):
            if not cell.get("bytes") and cell.get("path"):
                path = layout.locate(self.root, str(cell["path"]), {})
                return path.read_bytes() if path.is_file() else b""
            cell = cell.get("bytes")
        return cell if isinstance(cell, bytes) else b""


class CameraFinder:
    """Checks each episode's pictures against the metadata. Files are believed over declarations."""

    def __init__(self, root: Path, info: Info, declared: dict[str, CameraFormat], faults: Faults) -> None:
        self._root, self._info, self._declared, self._faults = root, info, declared, faults
        self._found: dict[str, CameraFormat] = {}
        self._headers: dict[Path, VideoHeader] = {}

    def formats(self) -> dict[str, CameraFormat]:
        """Each camera as its first readable file has it, or as declared if there is none."""
        return self._declared | self._found

    def videos(self, entry: Entry, file: DataFile, rows: NDArray[np.intp]) -> dict[str, Video]:
        """The episode's cameras that can be read. The others are reported."""
        videos = {
            key: self._video(key, entry, len(rows))
            if key in entry.videos
            else self._images(key, entry, file, rows)
            for key in self._declared
        }
        return {key: video for key, video in videos.items() if video is not None}

    def _images(self, key: str, entry: Entry, file: DataFile, rows: NDArray[np.intp]) -> Video | None:
        if key in file.columns:
            return EmbeddedImages(root=self._root, path=file.path, key=key, rows=rows)
        self._faults.add(f"The data has no column of images for {key}", entry.index)
        return None

    def _video(self, key: str, entry: Entry, length: int) -> Video | None:
        path, begins = entry.videos[key]
        name = path.relative_to(self._root).as_posix()
        if not path.is_file():
            self._faults.add(f"Video is missing for {key}", entry.index, f"The first file is {name}.")
            return None
        try:
            header = self._headers[path] = self._headers.get(path) or read_header(path)
        except BadInput as error:
            self._faults.add(f"Unreadable video is left out for {key}", entry.index, str(error))
            return None
        start = round(begins * (header.fps or self._info.fps))
        counts = f"{name} has {header.frames} frames, and the episode ends at frame {start + length}."
        if 0 < header.frames < start + length:
            self._faults.add(f"Video that is too short is left out for {key}", entry.index, counts)
            return None
        if header.frames > length and self._info.codebase_version != "v3.0":
            self._faults.add(f"Frames past the last row are ignored for {key}", entry.index, counts)
        first = self._found.get(key) or self._adopt(key, header)
        if (header.height, header.width) != (first.height, first.width):
            sizes = f"{name} is {header.width}x{header.height}, not {first.width}x{first.height}."
            self._faults.add(f"Video of another size is left out for {key}", entry.index, sizes)
            return None
        return VideoFile(path, length, start)

    def _adopt(self, key: str, header: VideoHeader) -> CameraFormat:
        declared = self._declared[key]
        codec = _CODEC_NAMES.get(declared.codec, declared.codec)
        same_size = (header.height, header.width) == (declared.height, declared.width)
        if not same_size or codec not in (header.codec, "unknown"):
            self._faults.add(
                f"{key} is declared as {declared.width}x{declared.height} {declared.codec}, "
                f"but its video is {header.width}x{header.height} {header.codec}"
            )
        self._found[key] = CameraFormat(height=header.height, width=header.width, codec=header.codec)
        return self._found[key]
