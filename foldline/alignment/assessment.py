"""The whole comparison, from two tables of descriptors to a report."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foldline.alignment import cautions
from foldline.alignment.coverage import cover, precision
from foldline.alignment.descriptors import Descriptors
from foldline.alignment.difference import compare
from foldline.alignment.findings import Figures, Report
from foldline.alignment.gaps import find_gaps
from foldline.alignment.pairing import Pair, pair_up, unit_suspicions
from foldline.alignment.relabelling import Pool
from foldline.alignment.settings import AlignmentSettings
from foldline.alignment.weights import uniform, weigh

_DEFAULTS = AlignmentSettings()


def assess(
    synthetic: Descriptors,
    real: Descriptors,
    settings: AlignmentSettings = _DEFAULTS,
    *,
    seed: int = 0,
    stand_in: bool = False,
    notes: Sequence[str] = (),
) -> Report:
    """Compare synthetic episodes with real ones that had no part in making them.

    `stand_in` says that the reference is itself simulated. `notes` are added to the warnings.
    """
    rng, level = np.random.default_rng(seed), settings.error_level
    pair, unchecked = pair_up(synthetic, real, rng)
    suspicions = unit_suspicions(pair)
    whole = _figures(pair, settings, seed)
    if whole.differs:
        weighting = weigh(pair, settings.min_effective_share, rng)
    else:
        weighting = uniform(pair, "with no difference detected, weighting would only add noise")
    warnings = [
        *([cautions.STAND_IN] if stand_in else []),
        *suspicions,
        *notes,
        *cautions.about_sizes(pair, level),
        *cautions.about_width(pair, whole.difference, level),
        *cautions.about_drift(pair, level, settings.permutations, rng),
        *_from_tables(synthetic, real),
        *cautions.about_unchecked(unchecked),
        *cautions.about_blanks(pair),
    ]
    return Report(
        **vars(whole),
        synthetic=synthetic,
        real=real,
        families=_families(pair, whole, settings, seed),
        unchecked=unchecked,
        weighting=weighting,
        warnings=tuple(dict.fromkeys(warnings)),
        reference_simulated=stand_in,
        settings=settings,
        seed=seed,
    )


def _figures(pair: Pair, settings: AlignmentSettings, seed: int) -> Figures:
    # Starting from the same seed gives every family the same split and relabellings.
    rng = np.random.default_rng([seed, 1])
    pool = Pool.of(pair, settings.permutations, rng)
    gaps, largest_gap = find_gaps(pair, pool, settings.error_level)
    difference = compare(pool, largest_gap)
    return Figures(
        descriptors=pair.columns,
        n_real=int(np.isfinite(pair.real.values).any(axis=1).sum()),
        n_synthetic=int(np.isfinite(pair.synthetic.values).any(axis=1).sum()),
        differs=difference.p_value <= settings.error_level,
        p_value=difference.p_value,
        difference=difference,
        coverage=cover(pair, settings.error_level, rng),
        precision=precision(pair, rng),
        gaps=gaps,
    )


def _families(pair: Pair, whole: Figures, settings: AlignmentSettings, seed: int) -> dict[str, Figures]:
    names = list(dict.fromkeys(column.family for column in pair.columns))
    if len(names) == 1:
        return {names[0]: whole}
    families = {}
    for name in names:
        figures = _figures(pair.family(name), settings, seed)
        p_value = min(1.0, figures.p_value * len(names))
        # Gaps are named once, against all descriptors, so that the families do not add false ones.
        gaps = tuple(gap for gap in whole.gaps if gap.descriptor.family == name)
        families[name] = replace(figures, p_value=p_value, differs=p_value <= settings.error_level, gaps=gaps)
    return families


def _from_tables(synthetic: Descriptors, real: Descriptors) -> list[str]:
    both = set(synthetic.warnings) & set(real.warnings)
    return [
        warning if warning in both else f"{side}: {warning}"
        for side, table in (("Synthetic", synthetic), ("Reference", real))
        for warning in table.warnings
    ]
