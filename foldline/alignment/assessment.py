"""The whole comparison, from two tables of descriptors to a report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from foldline.alignment import cautions
from foldline.alignment.arrays import Floats
from foldline.alignment.descriptors.table import FAMILIES, UMBRELLAS, Descriptor, Descriptors
from foldline.alignment.envelope.coverage import cover, precision, real_precision
from foldline.alignment.envelope.region import Envelope
from foldline.alignment.findings import Figures
from foldline.alignment.report.result import Report
from foldline.alignment.settings import AlignmentSettings
from foldline.alignment.statistics.difference import compare
from foldline.alignment.statistics.gaps import find_gaps
from foldline.alignment.statistics.pairing import Pair, Unchecked, pair_up, spelled_like
from foldline.alignment.statistics.permutations import Pool
from foldline.alignment.statistics.units import foreign_units, surely_foreign
from foldline.alignment.statistics.weights import Weighting, uniform, weigh
from foldline.settings import Progress
from foldline.threads import sharing_cores

_DEFAULTS = AlignmentSettings()
_MOST_PERMUTATIONS = 20_000


@sharing_cores()
def assess(
    synthetic: Descriptors,
    real: Descriptors,
    settings: AlignmentSettings = _DEFAULTS,
    *,
    seed: int = 0,
    stand_in: bool = False,
    notes: Sequence[str] = (),
    progress: Progress = lambda done, total: None,
) -> Report:
    """Compare synthetic episodes with real ones that had no part in making them.

    `stand_in` says that the reference is itself simulated. `notes` are added to the warnings.
    """
    rng, level = np.random.default_rng(seed), settings.error_level
    real = spelled_like(synthetic.columns, real)
    pair, unchecked, foreign = _paired(synthetic, real, rng)
    suspicions = [
        *(f"Check the units: {text}. It is left out of the figures." for text in foreign.values()),
        *foreign_units(pair.columns, pair.synthetic.values, pair.real.values),
    ]
    apart = (Unchecked(reason="their units seem to differ", descriptors=tuple(foreign)),) if foreign else ()
    envelope, whole, weighting = _weighed(pair, settings, seed, rng)
    warnings = [
        *([cautions.STAND_IN] if stand_in else []),
        *suspicions,
        *notes,
        *cautions.about_sizes(pair, level),
        *cautions.about_width(pair, whole.difference, level),
        *cautions.about_drift(pair, level, settings.permutations, rng),
        *_from_tables(synthetic, real),
        *(group.sentence for group in _unexpected(unchecked)),
        *cautions.about_blanks(pair),
    ]
    return Report(
        **vars(whole),
        synthetic=synthetic,
        real=real,
        families=_families(pair, envelope, whole, settings.permutations, seed, progress),
        envelope=envelope,
        unchecked=(*unchecked, *apart),
        weighting=weighting,
        warnings=tuple(dict.fromkeys(warnings)),
        reference_simulated=stand_in,
        settings=settings,
        seed=seed,
    )


def weights_for(
    synthetic: Descriptors, real: Descriptors, settings: AlignmentSettings = _DEFAULTS, *, seed: int = 0
) -> Floats:
    """The weights that `assess` would give, without the rest of its work."""
    rng = np.random.default_rng(seed)
    pair = _paired(synthetic, spelled_like(synthetic.columns, real), rng)[0]
    return _weighed(pair, settings, seed, rng)[2].values


def _paired(
    synthetic: Descriptors, real: Descriptors, rng: np.random.Generator
) -> tuple[Pair, tuple[Unchecked, ...], dict[Descriptor, str]]:
    pair, unchecked = pair_up(synthetic, real, rng)
    foreign = surely_foreign(pair.columns, pair.synthetic.values, pair.real.values)
    return pair.only([column for column in pair.columns if column not in foreign]), unchecked, foreign


def _weighed(
    pair: Pair, settings: AlignmentSettings, seed: int, rng: np.random.Generator
) -> tuple[Envelope, Figures, Weighting]:
    envelope = Envelope.around(pair.synthetic, pair.columns, settings.error_level, rng)
    whole = _figures(pair, envelope, settings.permutations, seed)
    if whole.differs:
        return envelope, whole, weigh(pair, settings.min_effective_share, rng)
    return envelope, whole, uniform(pair, "with no difference detected, weighting would only add noise")


def _figures(pair: Pair, envelope: Envelope, permutations: int, seed: int) -> Figures:
    # Starting from the same seed gives every family the same split and relabellings.
    rng = np.random.default_rng([seed, 1])
    pool = Pool.of(pair, permutations, rng)
    gaps, largest_gap = find_gaps(pair, pool, envelope.level)
    difference = compare(pool, largest_gap)
    return Figures(
        descriptors=pair.columns,
        n_real=int(np.isfinite(pair.real.values).any(axis=1).sum()),
        n_synthetic=int(np.isfinite(pair.synthetic.values).any(axis=1).sum()),
        differs=difference.p_value <= envelope.level,
        p_value=difference.p_value,
        difference=difference,
        coverage=cover(envelope, pair.real),
        precision=precision(pair, rng),
        real_precision=real_precision(pair, rng),
        gaps=gaps,
    )


def _families(
    pair: Pair, envelope: Envelope, whole: Figures, permutations: int, seed: int, progress: Progress
) -> dict[str, Figures]:
    """Each family and umbrella, with one error level between them all."""
    present = list(dict.fromkeys(column.family for column in pair.columns))
    members = {
        name: tuple(family for family in UMBRELLAS.get(name, (name,)) if family in present)
        for name in (*FAMILIES, *present)
    }
    members = {name: found for name, found in members.items() if found}
    # A family's share of the error level must be within the reach of its relabellings.
    permutations = max(permutations, min(round(5 * len(present) / envelope.level) - 1, _MOST_PERMUTATIONS))
    measured = {frozenset(present): whole}
    for done, (name, found) in enumerate(members.items(), 1):
        if frozenset(found) not in measured:
            measured[frozenset(found)] = _figures(
                pair.family(name), envelope.family(name), permutations, seed
            )
        progress(done, len(members))
    p_values = shared_p_values(
        {name: measured[frozenset(found)].p_value for name, found in members.items()}, members
    )
    return {
        name: replace(
            measured[frozenset(found)],
            p_value=p_values[name],
            differs=p_values[name] <= envelope.level,
            # Gaps are named once, against all descriptors, so that the families do not add false ones.
            gaps=tuple(gap for gap in whole.gaps if gap.descriptor.family in found),
            members=() if found == (name,) else found,
        )
        for name, found in members.items()
    }


def shared_p_values(own: Mapping[str, float], members: Mapping[str, tuple[str, ...]]) -> dict[str, float]:
    """Meinshausen's hierarchical test (Biometrika, 2008): umbrellas cost the families none of their level.

    Each gets the level in proportion to the families that it holds, and differs only if its umbrella does.
    """
    count = len({family for found in members.values() for family in found})
    alone = {name: min(1.0, own[name] * count / len(found)) for name, found in members.items()}
    return {
        name: max(alone[over] for over in members if set(found) <= set(members[over]))
        for name, found in members.items()
    }


def _unexpected(unchecked: tuple[Unchecked, ...]) -> tuple[Unchecked, ...]:
    """Recordings seldom hold the object's state, so its absence is listed but is no cause for a warning."""
    return tuple(group for group in unchecked if any(d.family != "object" for d in group.descriptors))


def _from_tables(synthetic: Descriptors, real: Descriptors) -> list[str]:
    both = set(synthetic.warnings) & set(real.warnings)
    return [
        warning if warning in both else f"{side}: {warning}"
        for side, table in (("Synthetic", synthetic), ("Reference", real))
        for warning in table.warnings
    ]
