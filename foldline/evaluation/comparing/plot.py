"""An evaluation as one picture."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from foldline.alignment.stress.figure import plain_style
from foldline.evaluation.comparing.conditions import DEMONSTRATIONS
from foldline.evaluation.comparing.record import Evaluation, Rate
from foldline.evaluation.comparing.starts import Region
from foldline.storage import atomic

_COLOURS: dict[Region, str] = {"inside": "#1f6fb2", "outside": "#d9730d"}
_SHARES = (-0.03, 1.03)


def save_plot(evaluation: Evaluation, path: Path) -> None:
    """Success by condition, against the dataset's size, and by the envelope."""
    with plain_style(), atomic.new_file(path) as scratch:
        figure = Figure(figsize=(12, 4.1), layout="constrained")
        widths = {_conditions: 5.0}
        widths |= {_sizes: 4.0} if evaluation.sizes else {}
        widths |= {_envelope: 2.6} if evaluation.envelope else {}
        (panels,) = figure.subplots(1, len(widths), width_ratios=list(widths.values()), squeeze=False)
        for draw, axes in zip(widths, panels, strict=True):
            draw(axes, evaluation)
            axes.spines[["top", "right"]].set_visible(False)
        title = f"{Path(evaluation.task).stem}, sim-to-sim: success in a simulated world, with 95% intervals"
        figure.suptitle(title, parse_math=False)
        figure.legend(
            *panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
        )
        figure.savefig(scratch, dpi=110)


def _spread(rates: Sequence[Rate]) -> tuple[np.ndarray, np.ndarray]:
    value, low, high = np.array([(each.value, each.low, each.high) for each in rates]).T
    return value, np.array([value - low, high - value])


def _conditions(axes: Axes, evaluation: Evaluation) -> None:
    titles = evaluation.titles
    for (region, colour), shift in zip(_COLOURS.items(), (-0.16, 0.16), strict=True):
        rates, rows = [evaluation.rates[name][region] for name in titles], np.arange(len(titles)) + shift
        value, bars = _spread(rates)
        axes.errorbar(
            value, rows, xerr=bars, fmt="o", color=colour, label=f"Starts {region} the demonstrations' range"
        )
        axes.plot(np.array([each.by_seed for each in rates], float), rows, "|", color=colour, alpha=0.6)
    axes.set_yticks(range(len(titles)), list(titles.values()))
    label = "Success" + ". Ticks are training seeds" * (evaluation.protocol.seeds > 1)
    axes.set(xlim=_SHARES, ylim=(len(titles) - 0.5, -0.5), xlabel=label)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(axis="x", alpha=0.25)


def _sizes(axes: Axes, evaluation: Evaluation) -> None:
    counts = [size.episodes for size in evaluation.sizes]
    for (region, colour), shift in zip(_COLOURS.items(), (0.97, 1.03), strict=True):
        value, bars = _spread([getattr(size, region) for size in evaluation.sizes])
        axes.errorbar(np.multiply(counts, shift), value, bars, fmt="o-", color=colour)
        axes.axhline(evaluation.success[DEMONSTRATIONS][region], color=colour, linestyle="--", linewidth=1)
    shown = evaluation.protocol.demonstrations
    axes.set(xscale="log", ylim=_SHARES, xlabel=f"Aligned episodes. Dashed: {shown} demonstrations")
    axes.set_xticks(counts, list(map(str, counts)))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _envelope(axes: Axes, evaluation: Evaluation) -> None:
    labels = []
    for place, (side, label) in enumerate((("inside", "In it"), ("outside", "Out of it"))):
        if rate := getattr(evaluation.envelope, side, None):
            axes.errorbar([place], *_spread([rate]), fmt="o", color="#333333")
        labels.append(f"{label}\nn = {rate.tried if rate else 0}")
    axes.set_xticks(range(2), labels)
    axes.set(xlim=(-0.6, 1.6), ylim=_SHARES, xlabel="By the validity envelope")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
