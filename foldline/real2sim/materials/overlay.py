"""A picture of replays over the recordings that they follow."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.spatial import KDTree

from foldline.datasets import Track
from foldline.storage import atomic

_RECORDED, _REPLAYED = "#222222", "#e8590c"
_MOMENTS = (0.33, 0.66, 1.0)


def draw_overlay(
    path: Path, tracks: Sequence[Track], replays: Sequence[NDArray[np.float64]], *, held_out: bool
) -> None:
    """A row each for the best, the median and the worst clip: three moments, and one point over time."""
    errors = [float(track.error(points)) for track, points in zip(tracks, replays, strict=True)]
    order = np.argsort(errors)
    shown = {order[-1]: "worst", order[0]: "best", order[len(order) // 2]: "median"}
    figure = Figure(figsize=(13, 0.6 + 2.9 * len(shown)), layout="constrained")
    rows = figure.subfigures(len(shown), squeeze=False)[:, 0]
    for row, index in zip(rows, sorted(shown, key=errors.__getitem__), strict=True):
        track, grid = tracks[index], row.add_gridspec(1, len(_MOMENTS) + 2)
        title = f"{Path(track.name).name}: {shown[index]} of {len(tracks)}, {1000 * errors[index]:.1f} mm"
        row.suptitle(title, x=0.01, ha="left", fontsize=10, parse_math=False)
        for column, moment in enumerate(_MOMENTS):
            _moment(row.add_subplot(grid[column], projection="3d"), track, replays[index], moment)
        _course(row.add_subplot(grid[len(_MOMENTS) :]), track, replays[index])
    which = (
        "clips that the material was not fitted to"
        if held_out
        else "the clip that the material was fitted to"
    )
    figure.suptitle(f"Recorded (black) and simulated open loop (orange), on {which}")
    with atomic.new_file(path) as scratch:
        figure.savefig(scratch, dpi=90)


def _moment(axes: Any, track: Track, replay: NDArray[np.float64], moment: float) -> None:
    frame = round(moment * (len(track.time) - 1))
    if track.kind == "rope":
        order = np.argsort(track.rest[:, 0])
        links = np.column_stack([order[:-1], order[1:]])
    else:
        tree = KDTree(track.rest)
        links = tree.query_pairs(1.3 * np.median(tree.query(track.rest, [2])[0]), output_type="ndarray")
    for points, colour in ((track.points[frame], _RECORDED), (replay[frame], _REPLAYED)):
        lines = np.pad(points[links], ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 3)
        axes.plot(*lines.T, ".-", color=colour, linewidth=1, markersize=3)
    middle = (replay[frame].min(axis=0) + replay[frame].max(axis=0)) / 2
    reach = 0.55 * np.ptp(replay[frame], axis=0).max()
    axes.set(**{f"{name}lim": (at - reach, at + reach) for name, at in zip("xyz", middle, strict=True)})
    axes.set(xticklabels=[], yticklabels=[], zticklabels=[], box_aspect=(1, 1, 1))
    axes.set_title(f"{track.time[frame] - track.time[0]:.1f} s", fontsize=9)


def _course(axes: Any, track: Track, replay: NDArray[np.float64]) -> None:
    """The point that is farthest along the object from any that is held."""
    held = track.rest[track.held.any(axis=0)]
    seen = np.isfinite(track.points[2:, :, 0]).mean(axis=0)
    point = (seen * (KDTree(held).query(track.rest)[0] if len(held) else 1)).argmax()
    time, start = track.time - track.time[0], replay[0, point]
    for axis, name in enumerate("xyz"):
        for points, colour in ((track.points, _RECORDED), (replay, _REPLAYED)):
            axes.plot(time, points[:, point, axis] - start[axis], color=colour, linewidth=1)
        axes.annotate(f" {name}", (time[-1], replay[-1, point, axis] - start[axis]), va="center")
    axes.set(xlabel="s", ylabel=f"point {point}, m from its start")
