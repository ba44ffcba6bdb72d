"""One attempt's settled shape on each side of every collapse, to see that the collapse is real."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from foldline.alignment.stress.figure import plain_style
from foldline.alignment.stress.record import Sweep
from foldline.alignment.stress.trials import Trial
from foldline.datasets.arrays import ArrayFile
from foldline.jobs.stressing.folder import is_rope
from foldline.storage.atomic import new_file

_TILE = (2.3, 1.75)  # Inches
_TURN, _TILT = np.radians(55), np.radians(25)  # The eye is to the robot's right, and above the table.


def write_shapes(sweep: Sweep, path_of: Callable[[Trial], Path], path: Path) -> None:
    """A row for each edge where the object fails or the solvers disagree. With none, there is no file."""
    rows = [
        (parameter.key, edge)
        for parameter in sweep.parameters
        for edge in parameter.edges
        if edge.disputed or (edge.ending == "collapse" and edge.cause in ("task", "solver"))
    ]
    if not rows:
        return
    with plain_style(), new_file(path) as scratch:
        figure = Figure(figsize=(4 * _TILE[0], len(rows) * _TILE[1]))
        grid = figure.subplots(len(rows), 4, squeeze=False, sharex="row", sharey="row")
        figure.subplots_adjust(0.01, 0.01 / len(rows), 0.99, 1 - 0.2 / len(rows), 0.05, 0.3)
        for (key, edge), tiles in zip(rows, grid, strict=True):
            # Of the attempts that fail there, the first, and not the most striking.
            failed = (
                i for i in sweep.attempts if _reason(path_of(Trial(index=i, key=key, value=edge.last.value)))
            )
            index = next(failed, sweep.attempts[0])
            near = Trial(index=index, key=key, value=edge.held.value) if edge.held else Trial(index=index)
            if near.value == edge.last.value:
                near = Trial(index=index)
            for at, pair in (
                (near, tiles[:2]),
                (Trial(index=index, key=key, value=edge.last.value), tiles[2:]),
            ):
                for solver, axes in zip((sweep.solver, sweep.other_solver), pair, strict=True):
                    kept = path_of(
                        Trial(index=index, key=at.key, value=at.value, second=solver != sweep.solver)
                    )
                    level = f"{key} = {at.value:g}" if at.key else "the recipe"
                    _draw(axes, kept, f"{level}\n{solver}, attempt {index}")
        figure.savefig(scratch, dpi=110)


def _reason(path: Path) -> str:
    return str(ArrayFile(path)["reason"]) if path.is_file() else ""


def _draw(axes: Axes, path: Path, title: str) -> None:
    axes.set_axis_off()
    if not path.is_file():
        return
    arrays, reason = ArrayFile(path), _reason(path)
    colour = "#d9622b" if reason else "#1f4e8c"
    axes.set_title(f"{title}: {reason or 'accepted'}", fontsize=8, color=colour, pad=2, parse_math=False)
    if str(arrays["stopped"]):
        return
    right = np.array([np.cos(_TURN), np.sin(_TURN), 0])
    to_eye = np.array([np.sin(_TURN) * np.cos(_TILT), -np.cos(_TURN) * np.cos(_TILT), np.sin(_TILT)])
    settled, elements = arrays["settled"], arrays["elements"]
    if is_rope(elements):  # From above
        axes.plot(*settled[:, :2].T, color=colour, linewidth=2.5)
    else:
        corners = (settled @ np.array([right, np.cross(to_eye, right)]).T)[elements]
        # Along a ray from above, higher is nearer. Unlike depth, height also tells thin layers apart.
        corners = corners[np.argsort(settled[elements, 2].mean(axis=1))]
        facing = np.linalg.det(corners[:, 1:] - corners[:, :1]) > 0
        faces = np.where(facing, "#dfe7f2", "#a9c4e4").tolist()
        axes.add_collection(
            PolyCollection(list(corners), facecolors=faces, edgecolors=colour, linewidths=0.2)
        )
    axes.autoscale_view()
    axes.set_aspect("equal")
