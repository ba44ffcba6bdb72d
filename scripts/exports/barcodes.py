"""Pictures that say which row they belong to. LeRobot's interpreter imports this too."""

import numpy as np

BITS = 16
BAND = (200, 60, 20)
REAL = 50_000
"""Rows of a reference are numbered from here, and synthetic ones from 0."""


def draw(code: int, height: int, width: int) -> np.ndarray:
    """Bars for `code` above a red band, which shows if the channels are swapped."""
    picture = np.empty((height, width, 3), np.uint8)
    picture[:] = 255 * ((code >> (np.arange(width) * BITS // width)) & 1)[:, None]
    picture[3 * height // 4 :] = BAND
    return picture


def read(picture: np.ndarray) -> int:
    """The code in [height, width, 3] from 0 to 255, or -1 if the band is not red."""
    height, width = picture.shape[:2]
    bars = picture[: height // 2, (2 * np.arange(BITS) + 1) * width // (2 * BITS)].mean(axis=(0, 2)) > 127
    return int(bars @ (1 << np.arange(BITS))) if np.abs(picture[-2].mean(axis=0) - BAND).max() < 25 else -1


def odd_lengths(count: int, longest: int, seed: int) -> list[int]:
    """Uneven, from 1 frame up."""
    return (2 * np.random.default_rng(seed).integers((longest + 1) // 2, size=count) + 1).tolist()
