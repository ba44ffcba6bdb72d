"""A whole dataset's statistics, exact, in a fixed amount of memory. The values wait on disk."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from foldline.datasets.lerobot.stats import QUANTILES, Stats, image_stats, vector_stats

BLOCK_BYTES = 2**19
_SIGN = np.uint64(1 << 63)

Blocks = Callable[[], Iterator[NDArray[np.float64]]]
"""Reads one column from its start, a block at a time."""


class _Spool:
    """Rows of numbers, kept in blocks. A block lies on disk column by column."""

    def __init__(self, path: Path, width: int) -> None:
        self._path, self._blocks, self._filled = path, 0, 0
        self._block = np.empty((width, max(BLOCK_BYTES // (8 * width), 16)))

    def add(self, rows: NDArray[Any]) -> None:
        while len(rows):
            taken, rows = np.split(rows, [self._block.shape[1] - self._filled])
            self._block[:, self._filled : self._filled + len(taken)] = taken.T
            self._filled += len(taken)
            if self._filled == self._block.shape[1]:
                with self._path.open("ab") as file:
                    file.write(self._block.data)
                self._blocks, self._filled = self._blocks + 1, 0

    def stats(self) -> Stats:
        if not self._blocks:
            return vector_stats(self._block[:, : self._filled].T)
        count = self._blocks * self._block.shape[1] + self._filled
        columns = [_column_stats(self._column(column), count) for column in range(len(self._block))]
        return {name: [column[name] for column in columns] for name in columns[0]}

    def _column(self, column: int) -> Blocks:
        def blocks() -> Iterator[NDArray[np.float64]]:
            size = self._block[column].nbytes
            with self._path.open("rb") as file:
                for block in range(self._blocks):
                    file.seek(block * self._block.nbytes + column * size)
                    yield np.frombuffer(file.read(size))
            if self._filled:
                yield self._block[column, : self._filled]

        return blocks


class Tally:
    """Takes episodes, each any number of times, and gives the statistics of all their frames together."""

    def __init__(self, scratch: Path) -> None:
        scratch.mkdir(parents=True, exist_ok=True)
        self._scratch, self._frames = scratch, 0
        self._spools: dict[str, _Spool] = {}
        self._colours: dict[str, NDArray[np.int64]] = {}

    def add(
        self, columns: Mapping[str, NDArray[Any]], colours: Mapping[str, NDArray[np.int64]], times: int = 1
    ) -> None:
        """`columns` are each [frames, ...], and `colours` are `colour_counts`, by feature key."""
        self._frames += times * len(next(iter(columns.values())))
        for key, values in columns.items():
            if key not in self._spools:
                self._spools[key] = _Spool(self._scratch / str(len(self._spools)), values.shape[-1])
            for _ in range(times):
                self._spools[key].add(values.reshape(-1, values.shape[-1]))
        for key, counts in colours.items():
            self._colours[key] = self._colours.get(key, 0) + times * counts

    def stats(self) -> dict[str, Stats]:
        """By feature key."""
        return {key: spool.stats() | {"count": [self._frames]} for key, spool in self._spools.items()} | {
            key: image_stats(counts, self._frames) for key, counts in self._colours.items()
        }


def _column_stats(blocks: Blocks, count: int) -> dict[str, float]:
    mean = sum(block.sum() for block in blocks()) / count
    variance = sum(np.square(block - mean).sum() for block in blocks()) / count
    # As in NumPy, a quantile lies between the two values on either side of its place in the order.
    places = np.array([0, 1, *QUANTILES.values()]) * (count - 1)
    below, above = _ranked(blocks, np.r_[np.floor(places), np.ceil(places)].astype(int)).reshape(2, -1)
    low, high, *quantiles = (below + (above - below) * (places % 1)).tolist()
    moments = {"min": low, "max": high, "mean": float(mean), "std": float(np.sqrt(variance))}
    return moments | dict(zip(QUANTILES, quantiles, strict=True))


def _ranked(blocks: Blocks, ranks: NDArray[np.int64]) -> NDArray[np.float64]:
    """The values at these places in sorted order, by radix selection: each pass fixes one more byte."""
    found, ranks = np.zeros(len(ranks), np.uint64), ranks.copy()
    for shift in map(np.uint64, range(56, -1, -8)):
        counts = {prefix: np.zeros(256, np.int64) for prefix in found.tolist()}
        for block in blocks():
            bits = block.view(np.uint64)
            keys = np.where(bits & _SIGN, ~bits, bits | _SIGN) >> shift  # They sort as the numbers do.
            prefixes, digits = keys >> np.uint64(8), keys.astype(np.uint8)
            for prefix, counted in counts.items():
                counted += np.bincount(digits[prefixes == prefix], minlength=256)
        for wanted, prefix in enumerate(found.tolist()):
            before = np.r_[0, counts[prefix].cumsum()]
            digit = int(np.searchsorted(before, ranks[wanted], side="right")) - 1
            ranks[wanted] -= before[digit]
            found[wanted] = prefix << 8 | digit
    return np.where(found & _SIGN, found ^ _SIGN, ~found).view(np.float64)
