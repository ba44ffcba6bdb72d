"""The values at which a parameter may be tried."""

from collections.abc import Callable
from dataclasses import dataclass

from foldline.alignment.stress.record import Side
from foldline.parameters import Parameter

RUNGS = 20
_NEARLY_NOTHING = 1e-3  # Of the recipe's value. Factors never reach a limit of 0, so they jump from here.
_HALVINGS = 8


@dataclass(frozen=True, kw_only=True)
class Ladder:
    """Values from one end of a parameter's range outwards."""

    parameter: Parameter
    side: Side
    values: tuple[float, ...]
    """The first is the recipe's own end."""
    cut_short: bool
    """Whether cost ends it before the limit."""
    gauge: Callable[[float], str]
    """The object at a value, as a lab would make sure of it. Empty if ruler and scales cannot."""


def ladders(
    parameter: Parameter,
    *,
    affordable: Callable[[float], bool] = lambda value: True,
    gauge: Callable[[float], str] = lambda value: "",
) -> list[Ladder]:
    """One for each side on which the recipe leaves room, as far as an attempt is `affordable`."""
    sides: tuple[Side, Side] = ("below", "above")
    return [
        _ladder(parameter, side, start, limit, affordable, gauge)
        for side, start, limit in zip(sides, parameter.span, parameter.limits, strict=True)
        if start != limit
    ]


def _ladder(
    parameter: Parameter,
    side: Side,
    start: float,
    limit: float,
    affordable: Callable[[float], bool],
    gauge: Callable[[float], str],
) -> Ladder:
    def at(share: float) -> float:
        if share == 1:
            return limit
        if parameter.scaling:
            value = start * ((limit or start * _NEARLY_NOTHING) / start) ** share
        else:  # Limits are generous, so most edges lie near the start.
            value = start + (limit - start) * share**2
        return sorted((start, float(f"{value:.3g}"), limit))[1]  # Rounding must not leave the ladder.

    reach = 1.0
    if cut_short := not affordable(limit):
        reach, beyond = 0.0, 1.0
        for _ in range(_HALVINGS):
            middle = (reach + beyond) / 2
            reach, beyond = (middle, beyond) if affordable(at(middle)) else (reach, middle)
    values = [start, *(at(reach * rung / RUNGS) for rung in range(1, RUNGS + 1) if reach)]
    return Ladder(
        parameter=parameter, side=side, values=tuple(dict.fromkeys(values)), cut_short=cut_short, gauge=gauge
    )
