"""The sweep as a picture: a row for each parameter, on an axis of its own."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from foldline.alignment.stress.record import CAUSES, Cause, Edge, ParameterResult, Sweep

_RECIPE, _HOLDS, _UNSURE, _MUTED = "#1f4e8c", "#a9c4e4", "#e4e7ec", "#667085"
_FAILS: dict[Cause, str] = {"task": "#d9622b", "arms": "#475467", "solver": "#9b59b6", "layout": "#c9a227"}
_DISPUTE: dict[str, Any] = {"marker": "D", "color": "black", "markerfacecolor": "#ffe14d", "linestyle": ""}
_COST: dict[str, Any] = {"marker": "$\\$$", "color": _MUTED, "linestyle": "", "markeredgewidth": 0.3}
_WIDTH, _ROW, _LEGEND = 8.6, 0.5, 0.75  # Inches
_MARGIN = 0.09  # Of an axis, beyond the furthest levels


@contextmanager
def plain_style() -> Iterator[None]:
    """Draw and save inside this, so that a user's matplotlibrc cannot restyle a figure or ask for LaTeX."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        yield


def draw_sweep(sweep: Sweep) -> Figure:
    """Where each parameter holds and collapses. Its text is only recipe keys, units and numbers."""
    height = _LEGEND + _ROW * len(sweep.parameters)
    figure = Figure(figsize=(_WIDTH, height))
    for row, parameter in enumerate(sweep.parameters, 1):
        bottom = height - _LEGEND - _ROW * row + 0.26
        _draw_row(figure.add_axes((0.24, bottom / height, 0.74, 0.17 / height)), parameter)
    edges = [edge for parameter in sweep.parameters for edge in parameter.edges]
    causes = {edge.cause for edge in edges if edge.ending == "collapse"}
    handles = [
        Patch(color=_RECIPE, label="the recipe's range"),
        Patch(color=_HOLDS, label="holds"),
        Patch(color=_UNSURE, label="some fail"),
        *(Patch(color=_FAILS[cause], label=text) for cause, text in CAUSES.items() if cause in causes),
        Line2D([], [], label="the solvers disagree", markersize=5, **_DISPUTE),
        Line2D([], [], label="too costly to go on", markersize=7, **_COST),
    ]
    figure.legend(handles=handles, loc="upper center", ncols=4, frameon=False, fontsize=8)
    return figure


def _draw_row(axes: Axes, parameter: ParameterResult) -> None:
    values = [*parameter.span, *(level.value for edge in parameter.edges for level in edge.levels)]
    least = min((value for value in values if value > 0), default=1.0)
    if parameter.scaling:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1,) if max(values) > 100 * least else (1, 2, 5)))
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(8))
    zero = least / 30 if parameter.scaling else 0.0  # Where 0 stands, since a log axis has no place for it

    scale = axes.xaxis.get_transform()
    low, high = scale.transform([min(values) or zero, max(values)])
    room = _MARGIN * (high - low or 1.0)
    ends = scale.inverted().transform([low - room, high + room])
    for edge in parameter.edges:
        above = edge.side == "above"
        _draw_edge(axes, edge, parameter.span[above], float(ends[int(above)]), zero)
    axes.axvspan(*parameter.span, color=_RECIPE, linewidth=2)

    axes.set(xlim=tuple(ends), ylim=(0, 1), yticks=[])
    if parameter.scaling and not min(values):
        ticks = [tick for tick in axes.get_xticks() if 3 * zero < tick <= ends[1]]
        axes.set_xticks([zero, *ticks])
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: "0" if value == zero else f"{value:zg}"))
    name = parameter.key + (f" ({parameter.unit})" if parameter.unit else "")
    axes.set_ylabel(name, rotation=0, ha="right", va="center", fontsize=8.5, parse_math=False)
    axes.spines[["left", "right", "top"]].set_visible(False)
    axes.spines["bottom"].set_color("#d0d5dd")
    axes.tick_params(color="#d0d5dd", labelcolor=_MUTED, length=2, pad=1.5, labelsize=7.5)


def _draw_edge(axes: Axes, edge: Edge, start: float, end: float, zero: float) -> None:
    held, last = (edge.held.value or zero) if edge.held else start, edge.last.value or zero
    axes.axvspan(start, held, color=_HOLDS, linewidth=0)
    axes.axvspan(held, last, color=_UNSURE, linewidth=0)
    if edge.ending == "collapse" and edge.cause:
        axes.axvspan(last, end, color=_FAILS[edge.cause], linewidth=0)
    elif edge.ending == "cost":
        scale = axes.xaxis.get_transform()
        beside = scale.inverted().transform([scale.transform([last, end]) @ (0.75, 0.25)])
        axes.plot(beside, [0.5], markersize=7, **_COST)
    for level in edge.disputed:
        axes.plot([level.value or zero], [0.5], markersize=5, zorder=5, **_DISPUTE)
