"""What an envelope says of new episodes."""

import math
from dataclasses import dataclass
from typing import Literal

from foldline.alignment.descriptors.table import Descriptor
from foldline.alignment.statistics.pairing import Unchecked
from foldline.alignment.wording import amount, listed, span

Where = Literal["above", "below", "between", "between_clusters", "at_odds"]

_PHRASES: dict[Where, str] = {
    "above": "above",
    "below": "below",
    "between": "rare within",
    "between_clusters": "which with its other descriptors falls between two clusters, though within",
    "at_odds": "at odds with its other descriptors, though within",
}


@dataclass(frozen=True, kw_only=True)
class Departure:
    """A descriptor on which an episode is outside. The numbers are in the descriptor's unit."""

    descriptor: Descriptor
    value: float
    side: Where
    low: float
    """With `high`, the whole range of the synthetic episodes."""
    high: float

    @property
    def sentence(self) -> str:
        """`Its lift is 0.29 m, above the synthetic 0.10 to 0.14 m.`"""
        unit, numbers = self.descriptor.unit, [self.low, self.high, self.value]
        return (
            f"Its {self.descriptor.label} is {amount(self.value, unit, numbers)}, "
            f"{_PHRASES[self.side]} the synthetic {span(self.low, self.high, unit, numbers)}."
        )


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """Where one episode lies. It does not depend on which others were checked with it."""

    episode: str
    inside: bool | None
    """None if the episode has no value for any of the envelope's descriptors."""
    strangeness: float
    """1 at the envelope's edge. Infinite off a value that simulation never varies, and NaN if unchecked."""
    departures: tuple[Departure, ...]
    """Plainest first. Empty unless it is outside."""
    blank: tuple[Descriptor, ...]
    """Those that it could not be checked on."""

    @property
    def sentence(self) -> str:
        """Why it is outside. Empty if it is not."""
        if not self.departures:
            return ""
        others = listed([departure.descriptor.label for departure in self.departures[1:]], most=2)
        return self.departures[0].sentence + (f" It is also out on {others}." if others else "")


@dataclass(frozen=True, kw_only=True)
class Check:
    """New episodes against an envelope."""

    verdicts: tuple[Verdict, ...]
    """In the episodes' order."""
    descriptors: tuple[Descriptor, ...]
    """Those on which any episode was checked."""
    unchecked: tuple[Unchecked, ...]
    level: float
    expected_outside: float
    """How many would be outside by chance, were they drawn like the synthetic ones."""
    p_value: float
    """The chance of at least this many outside, were that so."""
    warnings: tuple[str, ...] = ()

    @property
    def checked(self) -> tuple[Verdict, ...]:
        """Those that are inside or outside."""
        return tuple(verdict for verdict in self.verdicts if verdict.inside is not None)

    @property
    def outside(self) -> tuple[Verdict, ...]:
        """Furthest first."""
        found = [verdict for verdict in self.checked if not verdict.inside]
        return tuple(sorted(found, key=lambda verdict: -verdict.strangeness))

    @property
    def more_than_chance(self) -> bool:
        """Whether so many are outside that the episodes are unlike the synthetic ones as a whole."""
        return self.p_value <= self.level + 1e-9

    @property
    def share_inside(self) -> float:
        """Of those checked."""
        return (len(self.checked) - len(self.outside)) / len(self.checked) if self.checked else math.nan
