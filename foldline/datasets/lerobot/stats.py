"""The statistics that LeRobot's policies normalise by, computed exactly from every frame."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Stats = dict[str, list[Any]]
QUANTILES = {"q01": 0.01, "q10": 0.10, "q50": 0.50, "q90": 0.90, "q99": 0.99}
_LEAST_SPREAD = 5e-4
"""The spread reported for a constant column, as a share of its value."""


def vector_stats(values: NDArray[Any]) -> Stats:
    """The statistics of [frames, columns]. It takes a column at a time, so `values` may be a memory map."""
    columns = [_column_stats(np.asarray(column, dtype=np.float64)) for column in values.T]
    return {name: [column[name] for column in columns] for name in columns[0]} | {"count": [len(values)]}


def with_spread(stats: Stats) -> Stats:
    """Give constant columns a small spread about their value.

    LeRobot divides by the spread plus 1e-8, so at deployment one encoder tick in a column that never moved
    would become an input of 1e8. A column of zeros has no size to take a share of, and stays as it is.
    """
    widened = {name: list(values) for name, values in stats.items()}
    for column, (value, high) in enumerate(zip(stats["min"], stats["max"], strict=True)):
        if value == high:
            widened["std"][column] = spread = _LEAST_SPREAD * abs(value)
            for below, above in (("min", "max"), ("q01", "q99"), ("q10", "q90")):
                widened[below][column], widened[above][column] = value - spread, value + spread
    return widened


def image_stats(counts: NDArray[np.int64], frames: int) -> Stats:
    """Statistics from `colour_counts`, each [3, 1, 1], RGB, from 0 to 1."""
    levels = np.arange(256) / 255
    shares = counts / counts.sum(axis=1, keepdims=True)
    mean = shares @ levels
    channels = {
        "min": levels[(counts > 0).argmax(axis=1)],
        "max": levels[::-1][(counts[:, ::-1] > 0).argmax(axis=1)],
        "mean": mean,
        "std": np.sqrt((shares * (levels - mean[:, None]) ** 2).sum(axis=1)),
    } | {name: levels[(shares.cumsum(axis=1) >= q).argmax(axis=1)] for name, q in QUANTILES.items()}
    return {name: values.reshape(3, 1, 1).tolist() for name, values in channels.items()} | {"count": [frames]}


def _column_stats(column: NDArray[np.float64]) -> dict[str, float]:
    quantiles = dict(zip(QUANTILES, np.quantile(column, list(QUANTILES.values())).tolist(), strict=True))
    return {name: float(getattr(column, name)()) for name in ("min", "max", "mean", "std")} | quantiles
