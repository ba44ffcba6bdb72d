"""A track: one recorded motion of a rope or a cloth, as `.npz`, in seconds and metres with z up."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from foldline import limits
from foldline.datasets.arrays import ArrayFile, write_arrays
from foldline.errors import BadInput
from foldline.storage import atomic

_SIZES = (0.02, 10.0)  # m, of an object
_LONGEST_FRAME = 1.0  # s


@dataclass(frozen=True, kw_only=True, eq=False)
class Track:
    """T frames of N marked points."""

    name: str
    """What errors call it."""
    time: NDArray[np.float64]
    """[T] s."""
    points: NDArray[np.float64]
    """[T, N, 3] m, NaN where unseen."""
    held: NDArray[np.bool_]
    """[T, N], true while a point is carried."""
    rest: NDArray[np.float64]
    """[N, 1] m of arc length along a rope, or [N, 2] m of flat coordinates on a cloth."""
    table_height: float | None = None

    @property
    def kind(self) -> str:
        """`rope` or `cloth`."""
        return "rope" if self.rest.shape[1] == 1 else "cloth"

    def given(self) -> Self:
        """Only what a replay may read: the first two frames, and the held points."""
        known = self.held | (np.arange(len(self.time)) < 2)[:, None]
        return replace(self, points=np.where(known[..., None], self.points, np.nan))

    @property
    def measured(self) -> bool:
        """Whether it has anything beyond that to score a replay by."""
        return bool(np.isfinite(self.points[2:][~self.held[2:]]).any())

    def error(self, points: NDArray[np.floating], most: float = np.inf) -> NDArray[np.float64]:
        """m: the mean absolute error per coordinate of `points` [..., T, N, 3], over all that were seen.

        No one error counts for more than `most`.
        """
        seen = np.isfinite(self.points[..., 0])
        return np.minimum(np.abs(points[..., seen, :] - self.points[seen]), most).mean(axis=(-1, -2))


def read_track(path: Path) -> Track:
    """Read and check a track file."""
    if not path.is_file():
        raise BadInput(f"{path}: there is no such file. Give a track, as .npz.")
    arrays = ArrayFile(path, limits.BLOCK)
    if missing := [key for key in ("time", "points", "held", "rest") if key not in arrays]:
        raise BadInput(
            f"{path}: this track has no {' or '.join(missing)}. It needs time [T], points [T, N, 3], "
            f"held [T, N] and rest [N, 1] or [N, 2], and has {', '.join(arrays) or 'nothing'}."
        )
    keys = [key for key in ("time", "points", "held", "rest", "table_height") if key in arrays]
    if "table_height" not in keys and (near := [key for key in arrays if key.lower().startswith("table")]):
        raise BadInput(f"{path}: it has '{near[0]}', but the table's key is table_height. Rename it.")
    values = {key: arrays[key] for key in keys if key != "table_height"}
    with suppress(BadInput):  # Saving None for no table leaves a pickled object, which is never opened.
        values |= {key: arrays[key] for key in keys[4:]}
    try:
        return _checked(str(path), **{key: _numbers(key, array) for key, array in values.items()})
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def write_track(path: Path, track: Track, *, simulated: bool = False) -> None:
    """Write a track file. One that was not recorded is marked with an array named `simulated`."""
    arrays = {"time": track.time, "points": track.points, "held": track.held, "rest": track.rest}
    table = {} if track.table_height is None else {"table_height": np.array(track.table_height)}
    with atomic.new_file(path) as scratch:
        write_arrays(scratch, {**arrays, **table, **({"simulated": np.array(True)} if simulated else {})})


def _numbers(key: str, array: NDArray[Any]) -> NDArray[np.float64]:
    if array.dtype.kind not in "biuf":
        raise BadInput(f"{key} holds {array.dtype}. Save it as numbers.")
    return array.astype(np.float64)


def _checked(
    name: str,
    time: NDArray[np.float64],
    points: NDArray[np.float64],
    held: NDArray[np.float64],
    rest: NDArray[np.float64],
    table_height: NDArray[np.float64] | None = None,
) -> Track:
    time, rest = time.ravel(), rest[:, None] if rest.ndim == 1 else rest
    if rest.ndim != 2 or rest.shape[1] not in (1, 2) or not np.isfinite(rest).all():
        raise BadInput(
            f"rest is {list(rest.shape)}. Give finite [N, 1] arc lengths or [N, 2] flat coordinates."
        )
    shape = len(time), len(rest)
    if points.shape != (*shape, 3):
        raise BadInput(f"points is {list(points.shape)}, but time and rest call for {[*shape, 3]}.")
    if held.shape not in (shape, shape[1:]) or not np.isin(held, (0, 1)).all():
        raise BadInput(f"held must be true or false for each of {list(shape)}, or for each point throughout.")
    if len(time) < 3 or not np.isfinite(time).all() or not (np.diff(time) > 0).all():
        raise BadInput("time must rise at each of three or more frames. Drop repeated or unordered ones.")
    if (step := np.median(np.diff(time))) > _LONGEST_FRAME:
        raise BadInput(f"its frames are {step:g} apart. Give time in seconds.")
    if len(rest) < 3 or len(np.unique(rest, axis=0)) < len(rest):
        raise BadInput("rest must give three or more points, each a place of its own.")
    if rest.shape[1] == 2 and np.linalg.matrix_rank(rest - rest[0], tol=1e-4) < 2:
        raise BadInput("rest lies along one line. For a rope, give [N, 1] arc lengths.")
    if not _SIZES[0] <= (size := np.ptp(rest, axis=0).max()) <= _SIZES[1]:
        raise BadInput(f"rest spans {size:g}. Give it in metres.")
    if table_height is not None and table_height.size != 1:
        raise BadInput("table_height must be one number, or be left out.")

    points = np.where(np.isfinite(points).all(axis=2, keepdims=True), points, np.nan)
    _check_start(points, rest)
    height = np.nan if table_height is None else table_height.item()
    if (depth := height - np.nanmedian(points[:2, :, 2])) > 0.03:
        raise BadInput(f"the object starts {depth:.2f} m under table_height. Check it, and that z is up.")
    holds = np.broadcast_to(held.astype(bool), shape)
    if (
        never_seen := np.flatnonzero(holds.any(axis=0) & ~(holds & np.isfinite(points[..., 0])).any(axis=0))
    ).size:
        raise BadInput(
            f"point {never_seen[0]} is never seen while it is held. Give its path, or do not hold it."
        )
    table = float(height) if np.isfinite(height) else None
    return Track(name=name, time=time, points=points, held=holds, rest=rest, table_height=table)


def _check_start(points: NDArray[np.float64], rest: NDArray[np.float64]) -> None:
    start = np.where(np.isnan(points[0]), points[1], points[0])
    seen = np.isfinite(start[:, 0])
    if seen.sum() < max(3, len(rest) / 3):
        raise BadInput(
            f"only {seen.sum()} of {len(rest)} points are seen in its first two frames. Start it later."
        )
    start, rest = start[seen][:: 1 + len(rest) // 500], rest[seen][:: 1 + len(rest) // 500]
    apart = np.linalg.norm(rest[:, None] - rest, axis=2) + np.diag(np.full(len(rest), np.inf))
    ratio = np.median(np.linalg.norm(start - start[apart.argmin(axis=1)], axis=1) / apart.min(axis=1))
    if not 0.4 < ratio < 2:
        raise BadInput(
            f"neighbouring points start {ratio:.3g} times as far apart as rest says. "
            "Give both in metres, and in the same order."
        )
