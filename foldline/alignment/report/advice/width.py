"""Synthetic data that reaches the real episodes only by spreading far beyond them."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import f as variance_ratio

from foldline.alignment.arrays import is_constant, sd_of_known
from foldline.alignment.findings import Findings
from foldline.alignment.report.advice.extrapolation import kept_keys, spanned
from foldline.alignment.report.advice.ranges import narrower_ranges
from foldline.alignment.report.advice.reach import Reach
from foldline.alignment.report.advice.step import STEER, Step, flags, setting
from foldline.alignment.report.tables import columns_named
from foldline.alignment.statistics.gaps import Gap
from foldline.alignment.statistics.pairing import Pair

_VARIED_ON_PURPOSE = ("appearance", "embeddings", "sensors")


def overspread(report: Findings, pair: Pair) -> set[str]:
    """Descriptors of families that differ, which surely spread over twice as far as the real ones do."""
    sizes = len(pair.synthetic.drawn) - 1, len(pair.real.drawn) - 1
    least = max(2, np.sqrt(variance_ratio.isf(report.settings.error_level / len(pair.columns), *sizes)))
    wider = sd_of_known(pair.synthetic.values) > least * sd_of_known(pair.real.values)
    return {
        column.name
        for column, wide in zip(pair.columns, wider & ~is_constant(pair.real.values), strict=True)
        if wide and report.families[column.family].differs and column.family not in _VARIED_ON_PURPOSE
    }


def widest(pair: Pair) -> set[str]:
    """The three descriptors that most outspread the real ones, if they do by half."""
    varies, ratios = pair.spread_ratios()
    return {pair.columns[varies[n]].name for n in np.argsort(-ratios)[:3] if ratios[n] > 1.5}


def is_diluted(report: Findings, gap: Gap) -> bool:
    """Whether the real values are all reached, and scarce only because the synthetic spread so far."""
    name = gap.descriptor.name
    wider = np.nanstd(report.synthetic.column(name)) > 2 * np.nanstd(report.real.column(name))
    return bool(wider) and gap.side in ("above", "below") and spanned(report, name)


def narrowing(
    reach: Reach,
    steps: Sequence[Step],
    gaps: Sequence[Gap],
    widened: set[str],
) -> Step:
    """The step for diluted `gaps`, or else for the `widened` descriptors. It spares keys that `steps` set."""
    report, pair, response = reach.report, reach.pair, reach.response
    spared = kept_keys(report) | {each.partition("=")[0] for step in steps for each in step.settings}
    fitting = report.evidence.fitting
    basis = columns_named(fitting, [column.name for column in pair.columns]) if fitting else pair.real.values
    named = {gap.descriptor.name for gap in gaps} or widened
    wide = [n for n, column in enumerate(pair.columns) if column.name in named]
    narrower = narrower_ranges(response, wide, basis, spared) if response else []
    settings = tuple(setting(*each) for each in narrower)
    if response and narrower:  # The finding is of a gap that these ranges bear on.
        moved = np.max(
            [response.shares(response.parameters.index(parameter)) for parameter, _ in narrower], axis=0
        )
        gaps = sorted(gaps, key=lambda gap: -moved[pair.columns.index(gap.descriptor)])
    steers = bool(wide) and all(reach.narrows(pair.columns[n]) for n in wide)
    return Step(
        kind="narrow",
        title="Too wide",
        finding=gaps[0].sentence
        if gaps
        else f"{report.precision:.0%} of synthetic episodes lie among real ones.",
        gaps=tuple(gap.descriptor.name for gap in gaps),
        advice="Unless the extra variation is meant, narrow what is generated.",
        settings=settings,
        command=flags(settings) or (STEER if steers else ""),
        from_scored=bool(settings) and not fitting,
    )
