"""The statistics that LeRobot's policies normalise by, computed exactly from every frame."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Stats = dict[str, list[Any]]
QUANTILES = {"q01": 0.01, "q10": 0.10, "q50": 0.50, "q90": 0.90, "q99": 0.99}
_LEAST_SPREAD = 5e-4
"""The spread reported for a constant column, as a share of its value."""


def vector_stats(values: NDArray[Any]) -> Stats:
    """The statistics of [frames, ..., columns]. As in LeRobot, only the last axis is kept."""
    rows = np.asarray(values, np.float64).reshape(-1, values.shape[-1])
    moments = {name: getattr(rows, name)(axis=0).tolist() for name in ("min", "max", "mean", "std")}
    quantiles = np.quantile(rows, list(QUANTILES.values()), axis=0).tolist()
    return moments | dict(zip(QUANTILES, quantiles, strict=True)) | {"count": [len(values)]}


def is_normalised(key: str) -> bool:
    """Whether LeRobot's policies would take this feature as an input or an output."""
    return key.startswith(("observation", "action"))


def constant_columns(stats: Stats) -> list[int]:
    """The columns that never change. A camera's channels are not columns."""
    extremes = enumerate(zip(stats["min"], stats["max"], strict=True))
    return [column for column, (low, high) in extremes if low == high and not isinstance(low, list)]


def with_spread(stats: Stats, columns: Sequence[int] | None = None) -> Stats:
    """Give `columns`, by default the constant ones, a small spread about their value.

    LeRobot divides by the spread plus 1e-8, so at deployment one encoder tick in a column that never moved
    would become an input of 1e8. A column of zeros has no size to take a share of, and stays as it is.
    """
    widened = {name: list(values) for name, values in stats.items()}
    for column in constant_columns(stats) if columns is None else columns:
        value = stats["min"][column]
        widened["std"][column] = spread = _LEAST_SPREAD * abs(value)
        for below, above in (("min", "max"), ("q01", "q99"), ("q10", "q90")):
            if below in widened:
                widened[below][column], widened[above][column] = value - spread, value + spread
    return widened


def for_training(stats: Mapping[str, Stats]) -> dict[str, Stats]:
    """A dataset's statistics by feature key, with a spread wherever a policy would divide by it."""
    return {key: with_spread(values) if is_normalised(key) else values for key, values in stats.items()}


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
