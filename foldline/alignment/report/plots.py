"""The page's plots, as SVG data URIs. They hold only numbers: users' text stays in the HTML around them."""

import base64
import io
from collections.abc import Callable

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from foldline.alignment.arrays import Floats

SYNTHETIC, WEIGHTED, REAL = "#a9c4e4", "#1f4e8c", "#d9622b"
_MUTED = "#667085"
_BINS = 36


def distribution(synthetic: Floats, weights: Floats | None, real: Floats) -> str:
    """A histogram of one descriptor, outlined after weighting, over a dot for each real episode."""
    known, real = np.isfinite(synthetic), real[np.isfinite(real)]
    synthetic = synthetic[known]
    edges = _edges(np.concatenate([synthetic, real]), _BINS if len(synthetic) > 200 else _BINS * 2 // 3)

    def draw(axes: Axes) -> None:
        before = np.histogram(synthetic, edges)[0] / len(synthetic)
        axes.stairs(before, edges, fill=True, color=SYNTHETIC)
        top = before.max()
        if weights is not None:
            after = np.histogram(synthetic, edges, weights=weights[known])[0] / weights[known].sum()
            used = np.flatnonzero(before)
            first, last = used[0], used[-1] + 1
            axes.stairs(after[first:last], edges[first : last + 1], color=WEIGHTED, linewidth=1.2)
            top = max(top, after.max())
        shown = np.sort(real)[np.unique(np.linspace(0, len(real) - 1, 150).astype(int))]
        rows = -top * (0.14 + 0.11 * (np.arange(len(shown)) % 3))
        axes.plot(shown, rows, "o", color=REAL, markersize=4.5, markeredgecolor="white", markeredgewidth=0.5)
        axes.set(xlim=(edges[0], edges[-1]), ylim=(-0.48 * top, 1.06 * top))

    return _svg(draw, height=1.15)


def weight_histogram(weights: Floats) -> str:
    """How many episodes have each weight, with a line at 1."""

    def draw(axes: Axes) -> None:
        counts, edges = np.histogram(weights, bins=24, range=(0, 1.02 * weights.max()))
        axes.stairs(counts, edges, fill=True, color=SYNTHETIC)
        axes.axvline(1, color=WEIGHTED, linewidth=1, linestyle=":")

    return _svg(draw, height=1.3)


def _edges(values: Floats, bins: int) -> Floats:
    low, high = values.min(), values.max()
    margin = max(0.06 * (high - low), 1e-6 * abs(high)) if high > low else 0.1 * abs(high) or 1.0
    return np.linspace(low - margin, high + margin, bins + 1)


def _svg(draw: Callable[[Axes], None], height: float) -> str:
    # A user's matplotlibrc must not restyle the page, or ask for LaTeX.
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(
            {
                "svg.fonttype": "none",
                "svg.hashsalt": "foldline",
                "axes.formatter.useoffset": False,
                "font.size": 8,
            }
        )
        figure = Figure(figsize=(3.4, height))
        axes = figure.add_axes((0.04, 0.27 / height, 0.92, 1 - 0.29 / height))
        draw(axes)
        axes.set_yticks([])
        axes.xaxis.set_major_locator(MaxNLocator(5))
        axes.spines[["left", "right", "top"]].set_visible(False)
        axes.spines["bottom"].set_color("#d0d5dd")
        axes.tick_params(color="#d0d5dd", labelcolor=_MUTED, length=3)
        buffer = io.BytesIO()
        figure.savefig(buffer, format="svg", transparent=True, metadata={"Date": None, "Creator": None})
    return "data:image/svg+xml;base64," + base64.b64encode(buffer.getvalue()).decode()
