"""What the success filter removed, and whether it made any of the gaps."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy.stats import hypergeom

from foldline.alignment.arrays import Floats, Mask, is_constant, standardise
from foldline.alignment.descriptors.table import Descriptor, Descriptors
from foldline.alignment.evidence import ACCEPTED, Attempts
from foldline.alignment.report.sections.distributions import Bins
from foldline.alignment.statistics.gaps import Gap
from foldline.alignment.wording import amount
from foldline.settings import Settings

_CUTS = np.array([0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9])
_MOST_PLACES = 3


class Reason(Settings):
    """One reason for rejection."""

    reason: str
    count: int
    meaning: str


class Place(Settings):
    """A recipe key or a descriptor, towards one end of which attempts were rejected more often."""

    name: str
    space: Literal["scene", "descriptor"]
    unit: str
    side: Literal["above", "below"]
    cut: float
    rejected_there: float
    rejected_elsewhere: float
    sentence: str
    bins: Bins
    attempted: tuple[int, ...]
    accepted: tuple[int, ...]


class FilteredGap(Settings):
    """A gap that attempts did reach, but were rejected in."""

    descriptor: str
    attempts: int
    rejected: int
    reason: str
    """The commonest."""
    sentence: str


class Filtering(Settings):
    """The success filter's effect on a run."""

    attempted: int
    accepted: int
    examined: int
    """The attempts behind `places` and `gaps`."""
    reasons: tuple[Reason, ...]
    barren_sources: tuple[str, ...]
    """Demonstrations that were followed three times or more, and never with success."""
    places: tuple[Place, ...]
    gaps: tuple[FilteredGap, ...]


def filtering(attempts: Attempts, gaps: Sequence[Gap], real: Descriptors, level: float) -> Filtering:
    """Compare rejected attempts with accepted ones."""
    verdicts, table = np.array(attempts.verdicts, dtype=str), attempts.descriptors
    blamed = (
        _blame(gap, table.column(name), verdicts, real.column(name), level / len(gaps))
        for gap in gaps
        if (name := gap.descriptor.name) in table.names and not gap.conditional
    )
    return Filtering(
        attempted=sum(attempts.counts.values()),
        accepted=attempts.counts.get(ACCEPTED, 0),
        examined=len(verdicts),
        reasons=tuple(
            Reason(reason=reason, count=count, meaning=attempts.meanings.get(reason, "the task's own reason"))
            for reason, count in Counter(attempts.counts).most_common()
            if reason != ACCEPTED
        ),
        barren_sources=tuple(
            name for name, (tried, kept) in attempts.sources.items() if tried >= 3 and not kept
        ),
        places=(
            *_places(attempts.drawn, "scene", verdicts, level),
            *_places(table, "descriptor", verdicts, level),
        ),
        gaps=tuple(filter(None, blamed)),
    )


def _p_value(there: Mask, rejected: Mask) -> Floats:
    """[...] Fisher's one-sided test that more of the attempts `there` [..., attempts] were rejected."""
    count = (there & rejected).sum(axis=-1)
    return np.asarray(hypergeom.sf(count - 1, len(rejected), rejected.sum(), there.sum(axis=-1)))


def _commonest(verdicts: np.ndarray) -> str:
    return str(Counter(verdicts[verdicts != ACCEPTED].tolist()).most_common(1)[0][0])


def _places(
    table: Descriptors, space: Literal["scene", "descriptor"], verdicts: np.ndarray, level: float
) -> list[Place]:
    if len(set(verdicts == ACCEPTED)) < 2:
        return []
    varying, found = np.flatnonzero(~is_constant(table.values)), []
    for n in varying.tolist():
        known = np.isfinite(table.values[:, n])
        values = table.values[known, n]
        cuts = np.quantile(values, _CUTS)
        p = _p_value(np.stack([values > cuts[:, None], values < cuts[:, None]]), verdicts[known] != ACCEPTED)
        side, cut = np.unravel_index(np.argmin(p), p.shape)
        if p.min() * p.size * len(varying) <= level:
            found.append((p.min(), n, not side, cuts[cut]))
    z, chosen, places = np.nan_to_num(standardise(table.values)), list[int](), list[Place]()
    for _, n, above, cut_at in sorted(found):
        # A dozen descriptors may all be saying that the towel was too wide.
        if len(places) < _MOST_PLACES and all(abs(np.mean(z[:, n] * z[:, m])) < 0.6 for m in chosen):
            chosen.append(n)
            places.append(_place(table.columns[n], space, table.values[:, n], verdicts, above, cut_at))
    return places


def _place(
    column: Descriptor,
    space: Literal["scene", "descriptor"],
    values: Floats,
    verdicts: np.ndarray,
    above: bool,
    cut: float,
) -> Place:
    verdicts, values = verdicts[np.isfinite(values)], values[np.isfinite(values)]
    rejected, there = verdicts != ACCEPTED, values > cut if above else values < cut
    bins, side = Bins.over(np.quantile(values, [0.005, 0.995]), 16), ("below", "above")[above]
    rates = rejected[there].mean(), rejected[~there].mean()
    return Place.model_validate(
        {
            "name": column.name,
            "space": space,
            "unit": column.unit,
            "side": side,
            "cut": cut,
            "rejected_there": rates[0],
            "rejected_elsewhere": rates[1],
            "sentence": f"{side.title()} {amount(cut, column.unit, [bins.low, bins.high])}, {rates[0]:.0%} "
            f"were rejected, against {rates[1]:.0%} of the rest. Most often: {_commonest(verdicts[there])}.",
            "bins": bins,
            "accepted": bins.count(values[~rejected]).tolist(),
            "attempted": bins.count(values).tolist(),
        }
    )


def _blame(gap: Gap, values: Floats, verdicts: np.ndarray, real: Floats, level: float) -> FilteredGap | None:
    """The filter made a gap if attempts span the real values in it, and were rejected there above all."""
    verdicts, values = verdicts[np.isfinite(values)], values[np.isfinite(values)]
    rejected = verdicts != ACCEPTED
    if rejected.sum() < 3 or (~rejected).sum() < 3:
        return None
    low, high = np.quantile(values[~rejected], [0.05, 0.95])
    if gap.side == "between":
        missed = real[(real > low) & (real < high)]
        there = (values >= missed.min(initial=np.inf)) & (values <= missed.max(initial=-np.inf))
    else:
        low, high = -np.inf if gap.side == "above" else low, np.inf if gap.side == "below" else high
        missed = real[(real < low) | (real > high)]
        there = ((values < low) | (values > high)) & (values >= np.nanmin(real)) & (values <= np.nanmax(real))
    reach = np.quantile(values, [0.02, 0.98])
    if not len(missed) or np.mean((missed >= reach[0]) & (missed <= reach[1])) < 0.6:
        return None
    if _p_value(there, rejected) > level or rejected[there].mean() < 0.6:
        return None
    count, reason = int(rejected[there].sum()), _commonest(verdicts[there])
    return FilteredGap(
        descriptor=gap.descriptor.name,
        attempts=int(there.sum()),
        rejected=count,
        reason=reason,
        sentence=f"{there.sum()} attempts reached the real {gap.descriptor.label}, and {count} of them were "
        f"rejected, most often as {reason}.",
    )
