"""The least-covered real episodes, each beside the synthetic episode that is most like it."""

import numpy as np

from foldline.alignment.arrays import distances
from foldline.alignment.findings import Findings
from foldline.alignment.report.tables import varied_order
from foldline.alignment.statistics.pairing import Pair
from foldline.settings import Settings

_EPISODES, _DIFFERENCES = 3, 4
_MOST_REAL = 300


class Contrast(Settings):
    """One descriptor of two episodes."""

    descriptor: str
    unit: str
    real: float
    synthetic: float


class Neighbour(Settings):
    """A real episode and its nearest synthetic one."""

    real: str
    synthetic: str
    covered: bool | None
    """None where coverage is not given."""
    differences: tuple[Contrast, ...]
    """Largest first, in standard deviations."""


def neighbours(report: Findings, pair: Pair) -> tuple[Neighbour, ...]:
    """Where coverage is not given, they are those furthest from any synthetic episode."""
    synthetic, real = pair.balanced()
    misses = {miss.episode: miss for miss in (report.coverage.uncovered if report.coverage else ())}
    verdicts = (
        [each for each in report.coverage.verdicts if each.inside is not None] if report.coverage else []
    )
    strangest = [each.episode for each in sorted(verdicts, key=lambda each: -each.strangeness)]
    first = [
        pair.real.episodes.index(name) for name in list(dict.fromkeys([*misses, *strangest]))[:_EPISODES]
    ]
    rows = list(dict.fromkeys(first + np.flatnonzero(np.isfinite(real).any(axis=1))[:_MOST_REAL].tolist()))
    apart = distances(real[rows], synthetic)
    # A row that is nearly blank can be near anything.
    known = np.isfinite(synthetic).sum(axis=1)
    apart[:, known < known.max() / 2] = np.inf
    order = sorted(
        range(len(rows)), key=lambda n: n - len(rows) if n < len(first) else 1 / (1 + apart[n].min())
    )
    found = []
    for n in order[:_EPISODES]:
        row, nearest, name = rows[n], int(np.argmin(apart[n])), pair.real.episodes[rows[n]]
        sizes = np.nan_to_num(np.abs(real[row] - synthetic[nearest]))
        if name in misses and sizes[worst := pair.columns.index(misses[name].descriptor)]:
            sizes[worst] = np.inf
        differences = tuple(
            Contrast(
                descriptor=pair.columns[column].name,
                unit=pair.columns[column].unit,
                real=pair.real.values[row, column],
                synthetic=pair.synthetic.values[nearest, column],
            )
            for column in _varied(np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)].tolist(), pair)
        )
        covered = name not in misses if report.coverage else None
        other = pair.synthetic.episodes[nearest]
        found.append(Neighbour(real=name, synthetic=other, covered=covered, differences=differences))
    return tuple(found)


def _varied(columns: list[int], pair: Pair) -> list[int]:
    """The first few, with no more than two of a family while others near the top are left."""
    leading = columns[: 3 * _DIFFERENCES]
    chosen = varied_order([pair.columns[column].family for column in leading])[:_DIFFERENCES]
    return [leading[n] for n in sorted(chosen)]
