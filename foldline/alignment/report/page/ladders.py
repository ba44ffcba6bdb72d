"""A stress sweep's parameters, each laid along a line from 0 to 1."""

import math
from dataclasses import dataclass

from foldline.alignment.stress.record import ParameterResult

_MARGIN, _LABEL_WIDTH = 0.08, 0.14


@dataclass(frozen=True, kw_only=True)
class Ladder:
    """Places on one parameter's line."""

    key: str
    recipe: tuple[float, float]
    held: tuple[float, float]
    collapses: list[float]
    disputes: list[float]
    labels: list[tuple[float, str]]


def ladder(parameter: ParameterResult) -> Ladder:
    """On a logarithmic line, if the parameter was moved by factors."""
    edges = parameter.edges
    values = [*(edge.last.value for edge in edges), *parameter.span]
    warp = math.log if parameter.scaling and min(values) > 0 else float
    low, high = warp(min(values)), warp(max(values))

    def place(value: float) -> float:
        return _MARGIN + (1 - 2 * _MARGIN) * (warp(value) - low) / (high - low or 1)

    labels: list[tuple[float, str]] = []
    for value in values:
        if all(abs(place(value) - taken) > _LABEL_WIDTH for taken, _ in labels):
            labels.append((place(value), f"{value:.3g}"))
    held = [*parameter.span, *(edge.held.value for edge in edges if edge.held)]
    return Ladder(
        key=parameter.key,
        recipe=(place(parameter.span[0]), place(parameter.span[1])),
        held=(place(min(held)), place(max(held))),
        collapses=[place(edge.last.value) for edge in edges if edge.ending == "collapse"],
        disputes=[place(level.value) for edge in edges for level in edge.disputed],
        labels=labels,
    )
