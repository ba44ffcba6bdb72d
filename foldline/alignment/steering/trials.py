"""Pilot rollouts, as steering sees them: what each drew, and what came of it."""

from collections.abc import Sequence

import numpy as np
from pydantic import Field

from foldline.alignment.arrays import Floats
from foldline.alignment.descriptors.table import Descriptor, Descriptors
from foldline.settings import Settings


class Trial(Settings):
    """One attempt."""

    draws: dict[str, tuple[float, ...]]
    """By dimension, each value that it took. Some are drawn once for each arm or move."""
    picks: dict[str, str] = Field(default_factory=dict)
    """By switch."""
    rejected: str | None = None
    measured: dict[str, float] = Field(default_factory=dict)
    """An accepted one's descriptors, by `Descriptor.header`."""


def accepted(trials: Sequence[Trial]) -> list[Trial]:
    """Those that a dataset would keep."""
    return [trial for trial in trials if trial.rejected is None]


def values_of(trials: Sequence[Trial], columns: Sequence[Descriptor]) -> Floats:
    """[trials, columns], NaN where one has none."""
    headers = [column.header for column in columns]
    rows = [[trial.measured.get(header, np.nan) for header in headers] for trial in trials]
    return np.reshape(rows, (len(trials), len(columns)))


def table_of(trials: Sequence[Trial]) -> Descriptors:
    """The accepted ones' descriptors."""
    kept = accepted(trials)
    headers = dict.fromkeys(header for trial in kept for header in trial.measured)
    columns = tuple(map(Descriptor.from_header, headers))
    names = tuple(f"pilot {number}" for number in range(len(kept)))
    return Descriptors(episodes=names, groups=names, columns=columns, values=values_of(kept, columns))
