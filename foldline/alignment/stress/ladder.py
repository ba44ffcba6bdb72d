"""The values at which a parameter may be tried."""

from collections.abc import Callable
from dataclasses import dataclass

from foldline.alignment.stress.record import Side

RUNGS = 20
_NEARLY_NOTHING = 1e-3  # Of the recipe's value. Factors never reach a limit of 0, so they jump from here.
_HALVINGS = 8


@dataclass(frozen=True, kw_only=True)
class Dial:
    """A parameter that can be moved."""

    key: str
    span: tuple[float, float]
    """The recipe's range."""
    limits: tuple[float, float]
    unit: str = ""
    scaling: bool = False
    """Whether it moves by factors. Its range is then above 0."""
    affordable: Callable[[float], bool] = lambda value: True
    """Whether an attempt at this value costs little enough."""
    gauge: Callable[[float], str] = lambda value: ""
    """The object at this value, as a lab would make sure of it. Empty if ruler and scales cannot."""


@dataclass(frozen=True, kw_only=True)
class Ladder:
    """Values from one end of a dial's range outwards."""

    dial: Dial
    side: Side
    values: tuple[float, ...]
    """The first is the recipe's own end."""
    cut_short: bool
    """Whether cost ends it before the limit."""


def ladders(dial: Dial) -> list[Ladder]:
    """One for each side on which the recipe leaves room."""
    sides: tuple[Side, Side] = ("below", "above")
    return [
        _ladder(dial, side, start, limit)
        for side, start, limit in zip(sides, dial.span, dial.limits, strict=True)
        if start != limit
    ]


def _ladder(dial: Dial, side: Side, start: float, limit: float) -> Ladder:
    def at(share: float) -> float:
        if share == 1:
            return limit
        if dial.scaling:
            value = start * ((limit or start * _NEARLY_NOTHING) / start) ** share
        else:  # Limits are generous, so most edges lie near the start.
            value = start + (limit - start) * share**2
        return sorted((start, float(f"{value:.3g}"), limit))[1]  # Rounding must not leave the ladder.

    reach = 1.0
    if cut_short := not dial.affordable(limit):
        reach, beyond = 0.0, 1.0
        for _ in range(_HALVINGS):
            middle = (reach + beyond) / 2
            reach, beyond = (middle, beyond) if dial.affordable(at(middle)) else (reach, middle)
    values = [start, *(at(reach * rung / RUNGS) for rung in range(1, RUNGS + 1) if reach)]
    return Ladder(dial=dial, side=side, values=tuple(dict.fromkeys(values)), cut_short=cut_short)
