"""What steering did, on episodes that it never saw."""

from dataclasses import replace

import numpy as np

from foldline.alignment.descriptors.table import UMBRELLAS, Descriptors
from foldline.alignment.envelope.region import Envelope
from foldline.alignment.statistics.coverage import cover, precision
from foldline.alignment.statistics.energy import Scale, energy_distance
from foldline.alignment.statistics.pairing import pair_up
from foldline.alignment.steering.record import Closeness, Score
from foldline.errors import BadInput

ALL = "all"


def score(
    before: Descriptors, after: Descriptors, fitting: Descriptors, scoring: Descriptors, level: float = 0.05
) -> dict[str, Score]:
    """By family, umbrella and `ALL`, of those that can be compared. The scale owes nothing to `after`."""
    families = list(dict.fromkeys(column.family for column in before.columns))
    parts = {ALL: families, **UMBRELLAS, **{name: [name] for name in families if name not in UMBRELLAS}}
    scores = {}
    for name, members in parts.items():
        names = {column.name for column in before.columns if column.family in members}
        first, last, real, goal = (_only(table, names) for table in (before, after, fitting, scoring))
        try:
            scale = Scale.of(first, goal)
            found = [_closeness(table, goal, scale, level) for table in (first, last)]
        except BadInput:  # One side cannot speak to this family.
            continue
        try:
            scores[name] = Score(before=found[0], after=found[1], real=_closeness(real, goal, scale, level))
        except BadInput:
            scores[name] = Score(before=found[0], after=found[1], real=Closeness())
    return scores


def _only(table: Descriptors, names: set[str]) -> Descriptors:
    kept = [n for n, name in enumerate(table.names) if name in names]
    return replace(table, columns=tuple(table.columns[n] for n in kept), values=table.values[:, kept])


def _closeness(table: Descriptors, goal: Descriptors, scale: Scale, level: float) -> Closeness:
    rng = np.random.default_rng(0)
    pair = pair_up(table, goal, rng)[0]
    coverage = cover(Envelope.around(pair.synthetic, pair.columns, level, rng), pair.real)
    return Closeness(
        distance=energy_distance(table, goal, scale),
        coverage=coverage.value if coverage else None,
        precision=precision(pair, rng),
    )
