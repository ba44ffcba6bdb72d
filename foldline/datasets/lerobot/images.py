"""Frames that are embedded in a data file, as `dtype: image` stores them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldline import limits
from foldline.datasets.lerobot.columns import read_cells
from foldline.datasets.parquet import open_parquet
from foldline.datasets.storage.folder import File, Folder, fetched
from foldline.datasets.video.decoding import frame_numbers, gathered
from foldline.datasets.video.pictures import decode_picture, picture_format
from foldline.errors import BadInput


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
