"""What steering may change, a `Setting` that gives each a value, and the trials that are drawn from one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from pydantic import Field

from foldline.alignment.arrays import Floats
from foldline.alignment.descriptors.table import Descriptor, Descriptors
from foldline.parameters import Parameter
from foldline.settings import Settings

_LEAST_BLUR, _LEAST_SPREAD = 0.05, 0.3
"""In steps. Between sharp ranges that do not nest, the KL divergence would be infinite. So each is
blurred a little, and a narrow one until its starting range has this standard deviation."""


def _anywhere(_: Descriptor) -> bool:
    return True


@dataclass(frozen=True, kw_only=True)
class Dimension:
    """A parameter that steering may move, and how."""

    parameter: Parameter
    step: float
    """A change that is worth trying."""
    risky: bool = True
    """Whether it can make an attempt fail. A colour cannot."""
    shows_in: Callable[[Descriptor], bool] = _anywhere
    """The descriptors that it could have a part in."""

    @property
    def name(self) -> str:
        return self.parameter.key


@dataclass(frozen=True, kw_only=True)
class Switch:
    """A list that each rollout picks from. Steering only takes options away."""

    name: str
    options: tuple[str, ...]
    shows_in: Callable[[Descriptor], bool] = _anywhere


@dataclass(frozen=True, kw_only=True, eq=False)
class Setting:
    """One distribution of rollouts."""

    spans: Floats
    """[dimensions, 2] low and high."""
    options: tuple[tuple[str, ...], ...]
    """What is left of each switch's."""

    def with_span(self, dimension: int, span: Floats) -> Self:
        """With one dimension changed."""
        spans = self.spans.copy()
        spans[dimension] = span
        return replace(self, spans=spans)

    def with_options(self, switch: int, options: tuple[str, ...]) -> Self:
        """With one switch changed."""
        return replace(self, options=(*self.options[:switch], options, *self.options[switch + 1 :]))


class Space:
    """All of a generator's dimensions and switches. The arrays have a row for each dimension."""

    def __init__(self, dimensions: tuple[Dimension, ...], switches: tuple[Switch, ...] = ()) -> None:
        self.dimensions, self.switches = dimensions, switches
        self.steps = np.array([dimension.step for dimension in dimensions]).reshape(-1, 1)
        self.limits = np.array([dimension.parameter.limits for dimension in dimensions], float).reshape(-1, 2)
        self.start = Setting(
            spans=np.array([dimension.parameter.span for dimension in dimensions], float).reshape(-1, 2),
            options=tuple(switch.options for switch in switches),
        )
        own = (np.diff(self.start.spans) / self.steps)[:, 0] ** 2 / 12
        self._blur = np.maximum(_LEAST_SPREAD**2 - own, _LEAST_BLUR**2)

    def clipped(self, spans: Floats) -> Floats:
        """Within each dimension's limits."""
        return np.clip(spans, self.limits[:, :1], self.limits[:, 1:])

    def divergence(self, setting: Setting) -> float:
        """KL(setting, start) in nats, taking each range as the Gaussian of its mean and variance."""
        (mean, variance), (usual_mean, usual) = (self._moments(each) for each in (setting, self.start))
        ranges = np.log(usual / variance) + (variance + (mean - usual_mean) ** 2) / usual - 1
        lists = [np.log(len(a) / len(b)) for a, b in zip(self.start.options, setting.options, strict=True)]
        return float(ranges.sum() / 2 + sum(lists))

    def _moments(self, setting: Setting) -> tuple[Floats, Floats]:
        spans = setting.spans / self.steps
        return spans.mean(axis=1), (spans[:, 1] - spans[:, 0]) ** 2 / 12 + self._blur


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
