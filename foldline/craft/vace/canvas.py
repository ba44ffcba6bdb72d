"""Tiling views of any sizes into one picture that the model takes, and cutting them out again."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

BLOCK = 16
"""Pixels a side of one of the model's tokens. No token lies across two views."""
_WIDE = 832 / 480

Picture = NDArray[np.uint8]


def resized(picture: Picture, height: int, width: int, enlarging: int = cv2.INTER_CUBIC) -> Picture:
    """Stretched corner to corner, which resizing back undoes without a shift."""
    shrinks = height * width < picture.shape[0] * picture.shape[1]
    method = cv2.INTER_AREA if shrinks else enlarging
    return np.asarray(cv2.resize(picture, (width, height), interpolation=method), np.uint8)


@dataclass(frozen=True, kw_only=True)
class Tile:
    """One view's place, in pixels."""

    top: int
    left: int
    height: int
    width: int

    def of(self, picture: Picture) -> Picture:
        """Its part of a canvas's picture, as a view."""
        return picture[self.top : self.top + self.height, self.left : self.left + self.width]


@dataclass(frozen=True, kw_only=True)
class Canvas:
    """Rows of equally high tiles: two views side by side, three or four in a square, and so on."""

    height: int
    width: int
    tiles: Mapping[str, Tile]

    @classmethod
    def fit(cls, sizes: Mapping[str, tuple[int, int]], resolution: int) -> Self:
        """The largest for views of these (height, width) within the pixels of a wide `resolution`."""
        most = round(resolution**2 * _WIDE)
        tried = (cls._with_rows_of(sizes, height) for height in range(4 * resolution // BLOCK, 0, -1))
        return next((one for one in tried if one.height * one.width <= most), cls._with_rows_of(sizes, 1))

    @classmethod
    def _with_rows_of(cls, sizes: Mapping[str, tuple[int, int]], blocks: int) -> Self:
        columns, tiles, left = math.ceil(math.sqrt(len(sizes))), {}, 0
        for number, (key, (height, width)) in enumerate(sizes.items()):
            row, column = divmod(number, columns)
            left, across = left if column else 0, BLOCK * max(round(blocks * width / height), 1)
            tiles[key] = Tile(top=row * blocks * BLOCK, left=left, height=blocks * BLOCK, width=across)
            left += across
        return cls(
            height=max(tile.top + tile.height for tile in tiles.values()),
            width=max(tile.left + tile.width for tile in tiles.values()),
            tiles=tiles,
        )

    def join(self, pictures: Mapping[str, Picture]) -> Picture:
        """[height, width, 3] from each view's picture at its tile's size. Spare room is black."""
        whole = np.zeros((self.height, self.width, 3), np.uint8)
        for key, tile in self.tiles.items():
            tile.of(whole)[:] = np.atleast_3d(pictures[key])
        return whole

    def covered(self) -> Picture:
        """[height, width, 3] white wherever there is a view."""
        return self.join({key: np.full((1, 1), 255, np.uint8) for key in self.tiles})
