"""Each descriptor's histogram, before and after alignment, beside the real values."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import scipy

from foldline.alignment.arrays import Floats
from foldline.alignment.descriptors.table import Descriptor, Descriptors
from foldline.alignment.findings import Findings
from foldline.settings import Settings

MOST_PLOTS = 200
"""A table may have thousands of columns."""
_MOST_DOTS = 60


class Bins(Settings):
    """Equal bins. Values beyond them count in the outermost."""

    low: float
    high: float
    number: int

    @classmethod
    def over(cls, values: Floats, number: int) -> Self:
        """Bins that hold `values`, with a margin."""
        low, high = float(values.min()), float(values.max())
        margin = max(0.06 * (high - low), 1e-6 * abs(high)) if high > low else 0.1 * abs(high) or 1.0
        return cls(low=low - margin, high=high + margin, number=number)

    def count(self, values: Floats, weights: Floats | None = None) -> Floats:
        """[number] of the known values."""
        known = np.isfinite(values)
        inside, span = values[known].clip(self.low, self.high), (self.low, self.high)
        return np.histogram(inside, self.number, span, weights=None if weights is None else weights[known])[0]

    def shares(self, values: Floats, weights: Floats | None = None) -> tuple[float, ...]:
        """`count`, summing to 1."""
        counts = self.count(values, weights)
        return tuple((counts / counts.sum()).round(4).tolist())


class Distribution(Settings):
    """One descriptor. Histograms are shares of the episodes."""

    descriptor: str
    family: str
    unit: str
    bins: Bins
    unsteered: tuple[float, ...] | None
    synthetic: tuple[float, ...]
    weighted: tuple[float, ...] | None
    real: tuple[float, ...]
    """The values themselves: all of them, or evenly spaced ranks."""
    distance_before: float
    """With `distance_after`, the Wasserstein distance to the real values, around steering and weights."""
    distance_after: float


def distributions(report: Findings) -> tuple[Distribution, ...]:
    """Those with a gap come first."""
    ordered: Sequence[Descriptor] = [*(gap.descriptor for gap in report.gaps), *report.descriptors]
    weights = report.weighting.values if report.weighting.applied else None
    return tuple(
        _distribution(descriptor, report.evidence.unsteered, report.synthetic, weights, report.real)
        for descriptor in list(dict.fromkeys(ordered))[:MOST_PLOTS]
    )


def _distribution(
    descriptor: Descriptor,
    unsteered: Descriptors | None,
    synthetic: Descriptors,
    weights: Floats | None,
    reference: Descriptors,
) -> Distribution:
    name = descriptor.name
    known = np.isfinite(synthetic.column(name))
    made, weights = synthetic.column(name)[known], None if weights is None else weights[known]
    weights = weights if weights is not None and weights.sum() > 0 else None
    real = np.sort(reference.column(name)[np.isfinite(reference.column(name))])
    first = unsteered.column(name) if unsteered and name in unsteered.names else np.zeros(0)
    first = first[np.isfinite(first)]
    # One wild rollout in thousands would squeeze the rest into a bin.
    ends = [np.quantile(side, [0.002, 0.998], method="nearest") for side in (made, first) if len(side)]
    bins = Bins.over(np.concatenate([*ends, real]), int(np.clip(2.5 * np.sqrt(len(made)), 16, 32)))
    return Distribution(
        descriptor=name,
        family=descriptor.family,
        unit=descriptor.unit,
        bins=bins,
        unsteered=bins.shares(first) if len(first) else None,
        synthetic=bins.shares(made),
        weighted=None if weights is None else bins.shares(made, weights),
        real=tuple(real[np.unique(np.linspace(0, len(real) - 1, _MOST_DOTS).round().astype(int))].tolist()),
        distance_before=scipy.stats.wasserstein_distance(first if len(first) else made, real),
        distance_after=scipy.stats.wasserstein_distance(made, real, weights),
    )
