"""Lining up two tables: which descriptors can be compared, and which episodes count as independent."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from foldline.alignment.arrays import Floats, Ints, even_mixture, is_constant, sd_of_known
from foldline.alignment.descriptors.table import OTHER, UMBRELLAS, Descriptor, Descriptors
from foldline.alignment.wording import counted, listed
from foldline.errors import BadInput

FEWEST = 3
"""Independent episodes that a side needs before it has a spread."""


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

    @classmethod
    def of(cls, side: str, table: Descriptors, rng: np.random.Generator) -> Self:
        """Refuses too few independent episodes, calling them `side`."""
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
        return cls(episodes=table.episodes, values=table.values, groups=groups, drawn=drawn)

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
        """The same episodes on the descriptors of one family or umbrella."""
        return self.only([column for column in self.columns if column.family in UMBRELLAS.get(name, (name,))])

    def only(self, columns: Sequence[Descriptor]) -> Self:
        """The same episodes on some of the descriptors."""
        kept = [self.columns.index(column) for column in columns]
        return replace(
            self,
            columns=tuple(self.columns[n] for n in kept),
            synthetic=replace(self.synthetic, values=self.synthetic.values[:, kept]),
            real=replace(self.real, values=self.real.values[:, kept]),
        )

    def spread_ratios(self) -> tuple[Ints, Floats]:
        """The columns whose real values vary, and each one's synthetic standard deviation over its real."""
        varies = np.flatnonzero(~is_constant(self.real.values))
        return varies, sd_of_known(self.synthetic.values)[varies] / sd_of_known(self.real.values)[varies]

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

    @property
    def sentence(self) -> str:
        """How many, why and which."""
        return (
            f"{counted(len(self.descriptors), 'descriptor')} unchecked, because {self.reason}: "
            f"{listed([descriptor.name for descriptor in self.descriptors])}."
        )


def unchecked_records(unchecked: Iterable[Unchecked]) -> list[dict[str, str]]:
    """As JSON, with an entry for each descriptor."""
    return [
        {"descriptor": descriptor.name, "family": descriptor.family, "reason": group.reason}
        for group in unchecked
        for descriptor in group.descriptors
    ]


def pair_up(
    synthetic: Descriptors, real: Descriptors, rng: np.random.Generator
) -> tuple[Pair, tuple[Unchecked, ...]]:
    """Match descriptors by name, setting aside those that a side cannot speak to."""
    real = spelled_like(synthetic.columns, real)
    ours, theirs = Sample.of("synthetic", synthetic, rng), Sample.of("real", real, rng)
    in_synthetic, in_real = _usable(synthetic, ours), _usable(real, theirs)
    columns, clashes, aside = [], [], dict[str, list[Descriptor]]()
    for name, column in {column.name: column for column in synthetic.columns + real.columns}.items():
        a, b = in_synthetic.get(name), in_real.get(name)
        if a is None or b is None:
            lacking = "real episodes" if a else "synthetic episodes" if b else "episodes on either side"
            given = (None if b else real.reason_for(column)) or (None if a else synthetic.reason_for(column))
            where = " (in the reference)" if a else " (in the synthetic data)" if b else ""
            aside.setdefault(given + where if given else f"too few {lacking} have them", []).append(column)
        elif clash := _clash(a, b):
            aside.setdefault(clash, []).append(column)
            clashes.append(column)
        else:
            family = b.family if a.family == OTHER else a.family
            columns.append(Descriptor(name=name, family=family, unit=a.unit or b.unit))
    unchecked = _listed(aside)
    if not columns:
        raise BadInput(
            f"the synthetic and real episodes have no shared descriptors ({causes(unchecked)}). "
            f"Use the same column names and units on both sides, with values for at least {FEWEST} episodes."
        )
    _refuse_clashes(clashes, len(columns), unchecked)

    def shared(table: Descriptors, sample: Sample) -> Sample:
        return replace(sample, values=table.values[:, [table.names.index(column.name) for column in columns]])

    return Pair(
        columns=tuple(columns), synthetic=shared(synthetic, ours), real=shared(real, theirs)
    ), unchecked


def spelled_like(columns: tuple[Descriptor, ...], table: Descriptors) -> Descriptors:
    """`table`, with a name that differs from just one of `columns` only in letter case changed to that."""
    wanted, own = {column.name for column in columns}, set(table.names)
    spare = {name.casefold(): name for name in sorted(wanted - own)}
    counts = Counter(name.casefold() for name in wanted ^ own)
    names = {
        name: spare[key] for name in own - wanted if (key := name.casefold()) in spare and counts[key] == 2
    }
    if not names:
        return table
    return replace(table, columns=tuple(replace(c, name=names.get(c.name, c.name)) for c in table.columns))


def line_up(
    columns: tuple[Descriptor, ...], real: Descriptors, ignored: tuple[Descriptor, ...] = ()
) -> tuple[Floats, tuple[Unchecked, ...]]:
    """[episodes, columns] the values of `real`, however few, and what is set aside but for `ignored`."""
    real = spelled_like(columns, real)
    given = {column.name: column for column in real.columns if np.isfinite(real.column(column.name)).any()}
    values, clashes, aside = np.full((len(real), len(columns)), np.nan), [], dict[str, list[Descriptor]]()
    for n, column in enumerate(columns):
        if (theirs := given.pop(column.name, None)) is None:
            aside.setdefault(real.reason_for(column) or "these episodes lack them", []).append(column)
        elif clash := _clash(column, theirs):
            aside.setdefault(clash, []).append(column)
            clashes.append(column)
        else:
            values[:, n] = real.column(column.name)
    if extra := [column for name, column in given.items() if name not in {c.name for c in ignored}]:
        aside["the report did not compare them"] = extra
    unchecked, shared = _listed(aside), int(np.isfinite(values).any(axis=0).sum())
    if not shared:
        raise BadInput(
            f"these episodes and the envelope have no shared descriptors ({causes(unchecked)}). "
            "Use the column names and units of the report's real.csv."
        )
    _refuse_clashes(clashes, shared, unchecked)
    return values, unchecked


def causes(unchecked: Iterable[Unchecked]) -> str:
    """`a, b: one reason; c: another`."""
    return "; ".join(f"{listed([d.name for d in group.descriptors])}: {group.reason}" for group in unchecked)


def _clash(synthetic: Descriptor, real: Descriptor) -> str | None:
    if synthetic.unit and real.unit and synthetic.unit != real.unit:
        return f"their units differ (synthetic {synthetic.unit}, real {real.unit})"
    return None


def _refuse_clashes(clashes: list[Descriptor], shared: int, unchecked: tuple[Unchecked, ...]) -> None:
    """A figure on the few descriptors that remain would pass for one on them all."""
    if len(clashes) > shared:
        which = causes(group for group in unchecked if group.descriptors[0] in clashes)
        raise BadInput(
            f"the units differ in {len(clashes)} of {len(clashes) + shared} shared descriptors ({which}). "
            "Convert one side to the other's units."
        )


def _listed(aside: dict[str, list[Descriptor]]) -> tuple[Unchecked, ...]:
    return tuple(Unchecked(reason=reason, descriptors=tuple(found)) for reason, found in aside.items())


def _usable(table: Descriptors, sample: Sample) -> dict[str, Descriptor]:
    known = np.isfinite(sample.independent).sum(axis=0)
    return {
        column.name: column for column, count in zip(table.columns, known, strict=True) if count >= FEWEST
    }
