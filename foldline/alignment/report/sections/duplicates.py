"""Rollouts that nearly repeat another, or a demonstration. Restyled copies are one rollout."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from foldline.alignment.arrays import Floats, Ints, distances, is_constant
from foldline.alignment.descriptors.table import UMBRELLAS, Descriptors
from foldline.alignment.findings import Findings
from foldline.alignment.report.tables import first_rows, names_with_paths
from foldline.alignment.statistics.pairing import Pair
from foldline.settings import Settings

NEAR = 0.2
"""Of the usual distance from a real episode to the next. Two real takes are hardly ever so alike."""
_FEWEST_DESCRIPTORS = 8
"""With fewer, thousands of rollouts come that near by chance."""
_MOST_ROLLOUTS, _MOST_REAL, _LISTED, _BLOCK = 10_000, 1000, 10, 500

Role = Literal["synthetic", "scored", "fitting", "source"]


class NearDuplicate(Settings):
    """A synthetic episode, and the one that it is nearest to."""

    episode: str
    other: str
    role: Role
    """Of the other."""
    distance: float


class Duplicates(Settings):
    """Distances are root mean squares: in m between tip paths, or else in standard deviations."""

    basis: Literal["paths", "descriptors"]
    examined: int
    """Rollouts."""
    real_spacing: float
    threshold: float
    redundant: int
    """Rollouts that could go, leaving one of each set of near-duplicates."""
    pairs: tuple[NearDuplicate, ...]
    """The nearest few."""
    copying: int
    """Rollouts within the threshold of a demonstration."""
    copies: tuple[NearDuplicate, ...]
    nearest_to_real: float


def duplicates(report: Findings, pair: Pair) -> Duplicates | None:
    """None where the two sides give too little to tell by."""
    evidence = report.evidence
    tables: dict[Role, Descriptors | None] = {
        "synthetic": report.synthetic,
        "scored": report.real,
        "fitting": evidence.fitting,
        "source": evidence.sources,
    }
    by_paths = bool(report.synthetic.paths and report.real.paths)
    sides = {
        role: _paths(table) if by_paths else _standardised(table, pair)
        for role, table in tables.items()
        if table is not None
    }
    names, made = sides.pop("synthetic")
    names, made, scored = names[:_MOST_ROLLOUTS], made[:_MOST_ROLLOUTS], sides["scored"][1][:_MOST_REAL]
    if min(len(made), len(scored)) < 3 or made.shape[1] < _FEWEST_DESCRIPTORS:
        return None
    spacing = float(np.median(_nearest(scored)[1]))
    threshold = max(NEAR * spacing, 1e-6)

    twins, apart = _nearest(made)
    close = np.flatnonzero(apart <= threshold)
    links = coo_matrix((np.ones(len(close)), (close, twins[close])), shape=(len(made), len(made)))
    once = [n for n in close[np.argsort(apart[close], kind="stable")] if twins[twins[n]] != n or n > twins[n]]

    shown = [(role, name) for role, (episodes, _) in sides.items() for name in episodes[:_MOST_REAL]]
    originals, off = _nearest(made, np.vstack([rows[:_MOST_REAL] for _, rows in sides.values() if len(rows)]))
    copying = [n for n in np.argsort(off, kind="stable") if off[n] <= threshold]
    return Duplicates(
        basis="paths" if by_paths else "descriptors",
        examined=len(made),
        real_spacing=spacing,
        threshold=threshold,
        redundant=len(made) - connected_components(links, directed=False)[0],
        pairs=tuple(
            NearDuplicate(episode=names[n], other=names[twins[n]], role="synthetic", distance=apart[n])
            for n in once[:_LISTED]
        ),
        copying=len(copying),
        copies=tuple(
            NearDuplicate(
                episode=names[n], other=shown[originals[n]][1], role=shown[originals[n]][0], distance=off[n]
            )
            for n in copying[:_LISTED]
        ),
        nearest_to_real=off.min(),
    )


def _paths(table: Descriptors) -> tuple[Sequence[str], Floats]:
    """Rows between which the Euclidean distance is the tips' RMS distance at equal shares of the episode."""
    names = names_with_paths(table)
    tips = [table.paths[name].tips.astype(float) for name in names[:_MOST_ROLLOUTS]]
    return names, np.array([each.ravel() / np.sqrt(each.size / 3) for each in tips])


def _standardised(table: Descriptors, pair: Pair) -> tuple[Sequence[str], Floats]:
    """Looks are left out where there is more: the same motion in another light teaches nothing new."""
    real = pair.real.values
    varies = ~is_constant(real)
    moving = varies & [column.family not in UMBRELLAS["appearance"] for column in pair.columns]
    used = np.flatnonzero(moving if moving.sum() >= _FEWEST_DESCRIPTORS else varies)
    rows = first_rows(table)
    values = table.columns_named([pair.columns[n].name for n in used])[rows]
    z = (values - np.nanmean(real[:, used], axis=0)) / np.nanstd(real[:, used], axis=0)
    full = np.isfinite(z).sum(axis=1) > len(used) / 2
    return [table.episodes[row] for row in rows[full]], np.nan_to_num(z[full]) / np.sqrt(max(len(used), 1))


def _nearest(rows: Floats, others: Floats | None = None) -> tuple[Ints, Floats]:
    """For each row, its nearest in `others`, or among the other rows, and the distance to that."""
    places, apart = [], []
    for start in range(0, len(rows), _BLOCK):
        block = distances(rows[start : start + _BLOCK], rows if others is None else others)
        if others is None:
            np.fill_diagonal(block[:, start:], np.inf)
        places.append(block.round(6).argmin(axis=1))
        apart.append(block.min(axis=1).round(6))
    return np.concatenate(places), np.concatenate(apart)
