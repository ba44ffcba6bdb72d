"""The table that every comparison reads: a row for each episode, a column for each descriptor."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from foldline.alignment.descriptors.tip_paths import TipPaths
from foldline.datasets import Table, write_csv
from foldline.errors import BadInput, unknown_name

OTHER = "other"
"""The family of a column whose header names none."""


FAMILIES = {
    "timing": "Timing",
    "joints": "Joints",
    "paths": "End-effector paths",
    "grasps": "Grasps and releases",
    "coordination": "Two-arm coordination",
    "smoothness": "Smoothness",
    "sensors": "Sensors",
    "appearance": "Appearance",
    "embeddings": "Image embeddings",
    "object": "Object",
    "motion": "Motion",
    OTHER: "Other",
}
"""The titles of the built-in families and umbrellas, in the order of showing. Users may name others."""

UMBRELLAS = {
    "motion": ("joints", "paths", "grasps", "coordination", "smoothness", "motion"),
    "appearance": ("appearance", "embeddings"),
}
"""Families that are also reported together. Each includes the columns that bear its own name."""

_HEADER = re.compile(r"(?:(?P<family>[a-z][a-z_]*):)?(?P<name>.+?)(?: \[(?P<unit>[^\[\]]*)\])?", re.DOTALL)


@dataclass(frozen=True, kw_only=True)
class Descriptor:
    """One thing that is measured once for each episode."""

    name: str
    family: str = OTHER
    unit: str = ""

    @property
    def label(self) -> str:
        """The name as words. It is derived, so that it survives a trip through a table."""
        return self.name.replace("_", " ")

    @property
    def header(self) -> str:
        """`family:name [unit]`, as in a table's first row."""
        family = "" if self.family == OTHER else f"{self.family}:"
        return family + self.name + (f" [{self.unit}]" if self.unit else "")

    @classmethod
    def from_header(cls, header: str) -> Self:
        """The inverse of `header`. The family and the unit are optional."""
        parts = _HEADER.fullmatch(header)
        if parts is None:
            raise BadInput("a descriptor's column has no name. Name it in the table's first row.")
        return cls(name=parts["name"], family=parts["family"] or OTHER, unit=parts["unit"] or "")


@dataclass(frozen=True, kw_only=True, eq=False)
class Descriptors:
    """Descriptors of a set of episodes, in recording order."""

    episodes: tuple[str, ...]
    groups: tuple[str, ...]
    """One for each episode. Episodes that share one are not independent, and count once."""
    columns: tuple[Descriptor, ...]
    values: NDArray[np.float64]
    """[episodes, columns], NaN where an episode cannot speak. Read-only."""
    warnings: tuple[str, ...] = ()
    reasons: Mapping[str, str] = field(default_factory=dict)
    """By descriptor name, why this side lacks values of it, where that is known. Each follows "because"."""
    family_reasons: Mapping[str, str] = field(default_factory=dict)
    """By family, why this side has no column for some or all of it, such as `object` with no object state."""
    paths: Mapping[str, TipPaths] = field(default_factory=dict)
    """By episode name. A table has none, nor has data with no rig."""

    def __post_init__(self) -> None:
        values = np.array(self.values, dtype=np.float64)
        if values.shape != (len(self.episodes), len(self.columns)) or len(self.groups) != len(self.episodes):
            raise ValueError(
                "descriptors need a group and a row for each episode, and a value for each column"
            )
        for kind, names in (("episode", self.episodes), ("descriptor", self.names)):
            if repeated := [name for name, count in Counter(names).items() if count > 1]:
                raise BadInput(f"more than one {kind} is named '{repeated[0]}'. Give each its own name.")
        values[np.isinf(values)] = np.nan
        values.flags.writeable = False
        object.__setattr__(self, "values", values)

    def __len__(self) -> int:
        return len(self.episodes)

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each column."""
        return tuple(column.name for column in self.columns)

    def column(self, name: str) -> NDArray[np.float64]:
        """[episodes] values of one descriptor."""
        if name not in self.names:
            raise BadInput(unknown_name("descriptor", name, self.names))
        return self.values[:, self.names.index(name)]

    def columns_named(self, names: Iterable[str]) -> NDArray[np.float64]:
        """[episodes, names], NaN for a descriptor that the table lacks."""
        places = {name: n for n, name in enumerate(self.names)}
        padded = np.column_stack([self.values, np.full(len(self), np.nan)])
        return padded[:, [places.get(name, -1) for name in names]]

    def reason_for(self, descriptor: Descriptor) -> str | None:
        """Why this side lacks values of a descriptor, which may be the other side's. None if not known."""
        if descriptor.name in self.names:
            return self.reasons.get(descriptor.name)
        return self.reasons.get(descriptor.name) or self.family_reasons.get(descriptor.family)

    @classmethod
    def from_table(cls, table: Table) -> Self:
        """Wrap a user's table, reading families and units from headers such as `motion:lift [m]`."""
        return cls(
            episodes=table.episodes,
            groups=table.groups or table.episodes,
            columns=tuple(map(Descriptor.from_header, table.columns)),
            values=table.values,
            warnings=table.warnings,
        )

    def select(self, names: Iterable[str]) -> Self:
        """The rows of the named episodes, which stay in recording order."""
        wanted = set(names)
        if unknown := sorted(wanted.difference(self.episodes)):
            raise BadInput(unknown_name("episode", unknown[0], self.episodes))
        rows = [row for row, name in enumerate(self.episodes) if name in wanted]
        return replace(
            self,
            episodes=tuple(self.episodes[row] for row in rows),
            groups=tuple(self.groups[row] for row in rows),
            values=self.values[rows],
            paths={name: path for name, path in self.paths.items() if name in wanted},
        )

    def write(self, path: Path) -> None:
        """Write a CSV that `read_table` and `from_table` read back."""
        rows = (
            [episode, group, *("" if np.isnan(value) else value for value in row.tolist())]
            for episode, group, row in zip(self.episodes, self.groups, self.values, strict=True)
        )
        write_csv(path, ["episode", "group", *(column.header for column in self.columns)], rows)
