"""Lining up two tables: which descriptors can be compared, and which episodes count as independent."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foldline.alignment.arrays import Floats, Ints, even_mixture, is_constant, mean_of_known, sd_of_known
from foldline.alignment.descriptors import OTHER, Descriptor, Descriptors
from foldline.alignment.wording import counted, listed
from foldline.errors import BadInput

FEWEST = 3
"""Independent episodes that a side needs before it has a spread."""

_UNIT_FACTORS = {
    180 / np.pi: "degrees and radians",
    100.0: "centimetres and metres, or percentages and fractions",
    2048 / np.pi: "servo ticks and radians",
    1000.0: "millimetres and metres, or milliseconds and seconds",
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    """One side of a comparison."""

    episodes: tuple[str, ...]
    values: Floats
    """[episodes, descriptors]."""
    groups: Ints
    """[episodes], numbered from 0 in order of appearance."""
    drawn: Ints
    """[groups] the row of one member of each group, drawn at random.

    These rows are exchangeable with fresh episodes whatever the groups' sizes, which group means are not.
    """

    @property
    def independent(self) -> Floats:
        """[groups, descriptors]."""
        return self.values[self.drawn]

    @property
    def measured(self) -> Floats:
        """The independent rows with any value. Empty ones would make their side look different."""
        return self.independent[np.isfinite(self.independent).any(axis=1)]


@dataclass(frozen=True, kw_only=True, eq=False)
class Pair:
    """Synthetic and real episodes on the same descriptors."""

    columns: tuple[Descriptor, ...]
    synthetic: Sample
    real: Sample

    def family(self, name: str) -> Self:
        """The same episodes on one family's descriptors."""
        kept = [n for n, column in enumerate(self.columns) if column.family == name]
        return replace(
            self,
            columns=tuple(self.columns[n] for n in kept),
            synthetic=replace(self.synthetic, values=self.synthetic.values[:, kept]),
            real=replace(self.real, values=self.real.values[:, kept]),
        )

    def balanced(self) -> tuple[Floats, Floats]:
        """Every synthetic and real row, standardised on an even mixture of the two sides.

        On the pooled rows, a descriptor that thousands of rollouts hold constant would swamp the rest.
        """
        centre, sd = even_mixture(self.synthetic.values, self.real.values)
        return (self.synthetic.values - centre) / sd, (self.real.values - centre) / sd


@dataclass(frozen=True, kw_only=True)
class Unchecked:
    """Descriptors that could not be compared, for one reason."""

    reason: str
    descriptors: tuple[Descriptor, ...]


def pair_up(
    synthetic: Descriptors, real: Descriptors, rng: np.random.Generator
) -> tuple[Pair, tuple[Unchecked, ...]]:
    """Match descriptors by name, setting aside those that a side cannot speak to."""
    ours, theirs = _sample("synthetic", synthetic, rng), _sample("real", real, rng)
    in_synthetic, in_real = _usable(synthetic, ours), _usable(real, theirs)
    columns, aside = [], dict[str, list[Descriptor]]()
    for name, column in {column.name: column for column in synthetic.columns + real.columns}.items():
        a, b = in_synthetic.get(name), in_real.get(name)
        if a is None or b is None:
            lacking = "real episodes" if a else "synthetic episodes" if b else "episodes on either side"
            aside.setdefault(f"too few {lacking} have them", []).append(column)
        elif a.unit and b.unit and a.unit != b.unit:
            aside.setdefault(f"their units differ (synthetic {a.unit}, real {b.unit})", []).append(column)
        else:
            family = b.family if a.family == OTHER else a.family
            columns.append(Descriptor(name=name, family=family, unit=a.unit or b.unit))
    unchecked = tuple(Unchecked(reason=reason, descriptors=tuple(found)) for reason, found in aside.items())
    if not columns:
        causes = "; ".join(f"{listed([d.name for d in u.descriptors])}: {u.reason}" for u in unchecked)
        raise BadInput(
            f"the synthetic and real episodes have no shared descriptors ({causes}). "
            f"Use the same column names and units on both sides, with values for at least {FEWEST} episodes."
        )

    def shared(table: Descriptors, sample: Sample) -> Sample:
        return replace(sample, values=table.values[:, [table.names.index(column.name) for column in columns]])

    return Pair(
        columns=tuple(columns), synthetic=shared(synthetic, ours), real=shared(real, theirs)
    ), unchecked


def unit_suspicions(pair: Pair) -> list[str]:
    """Name descriptors whose size and spread both differ by one large factor. If most do, refuse."""
    sides = pair.synthetic.values, pair.real.values
    sizes = [np.sqrt(mean_of_known(side**2)) for side in sides]
    spreads = [sd_of_known(side) for side in sides]
    found = []
    for n in np.flatnonzero(~is_constant(sides[0]) & ~is_constant(sides[1])):
        factor, widening = sizes[1][n] / sizes[0][n], spreads[1][n] / spreads[0][n]
        larger = max(factor, 1 / factor)
        if larger < 30 or abs(np.log(widening / factor)) > np.log(3):
            continue
        nearest = min(_UNIT_FACTORS, key=lambda known: abs(np.log(larger / known)))
        like = f", as between {_UNIT_FACTORS[nearest]}" if abs(np.log(larger / nearest)) < 0.25 else ""
        found.append(
            f"real values of {pair.columns[n].name} are about {float(f'{larger:.2g}'):g} times "
            f"{'larger' if factor > 1 else 'smaller'} than synthetic ones{like}"
        )
    if 2 * len(found) > len(pair.columns):
        raise BadInput(
            f"the units seem to differ in {len(found)} of {counted(len(pair.columns), 'descriptor')}: "
            f"{found[0]}. Convert one side to the other's units."
        )
    return [f"Check the units: {text}. The figures here take them as given." for text in found]


def _sample(side: str, table: Descriptors, rng: np.random.Generator) -> Sample:
    numbers = {group: number for number, group in enumerate(dict.fromkeys(table.groups))}
    if len(numbers) < FEWEST:
        grouped = f" in {counted(len(numbers), 'group')}" if len(numbers) < len(table) else ""
        raise BadInput(
            f"too few {side} episodes: {len(table)}{grouped}. A comparison needs at least {FEWEST} "
            "independent episodes on each side, and 10 or more to show much."
        )
    groups = np.array([numbers[group] for group in table.groups])
    shuffled = rng.permutation(len(groups))
    drawn = shuffled[np.unique(groups[shuffled], return_index=True)[1]]
    return Sample(episodes=table.episodes, values=table.values, groups=groups, drawn=drawn)


def _usable(table: Descriptors, sample: Sample) -> dict[str, Descriptor]:
    known = np.isfinite(sample.independent).sum(axis=0)
    return {
        column.name: column for column, count in zip(table.columns, known, strict=True) if count >= FEWEST
    }
