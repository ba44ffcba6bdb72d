"""Filling the templates. Every figure comes from the record, so the page and report.json cannot disagree."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jinja2

from foldline.alignment.cautions import STAND_IN
from foldline.alignment.report.page import pictures
from foldline.alignment.report.result import Report
from foldline.alignment.report.tables import family_title, varied_order
from foldline.alignment.stress.record import ParameterResult
from foldline.alignment.wording import beside, capitalised, counted, roughly

_MARGIN, _LABEL_WIDTH = 0.08, 0.14


_URGENT = ("Check the units", "joint map is a guess", "less varied than its size")
"""Warnings that put the figures themselves in doubt. They go above those."""


def place(value: float, low: float, high: float) -> str:
    """Where a value lies along an axis, as a length in %."""
    return f"{100 * min(max((value - low) / (high - low or 1), 0), 1):.2f}%"


def ticks(low: float, high: float, most: int = 4) -> list[tuple[float, str]]:
    """Round values and their labels, clear of the axis's ends."""
    width = high - low
    if not width > 0:
        return []
    decade = 10.0 ** math.floor(math.log10(width / most))
    step = next(decade * factor for factor in (1, 2, 5, 10) if width / (decade * factor) <= most + 0.5)
    first, last = math.ceil((low + 0.04 * width) / step), math.floor((high - 0.04 * width) / step)
    return [(n * step, f"{n * step:.9g}".replace("-", "\N{MINUS SIGN}")) for n in range(first, last + 1)]


def stairs(heights: Sequence[float], top: float) -> str:
    """A histogram's outline, in a box as wide as its bins are many and 100 high, without its empty ends."""
    used = [n for n, height in enumerate(heights) if height > 0]
    if not used:
        return ""
    # A bin with one episode in thousands must still show.
    levels = (max(97 * height / top, 2) if height else 0 for height in heights[used[0] : used[-1] + 1])
    return f"M{used[0]} 100" + "".join(f"V{100 - level:.0f}h1" for level in levels) + "V100"


@dataclass(frozen=True, kw_only=True)
class SweepAxis:
    """Places on one parameter's line."""

    key: str
    recipe: tuple[float, float]
    held: tuple[float, float]
    collapses: list[float]
    disputes: list[float]
    labels: list[tuple[float, str]]


def ladder(parameter: ParameterResult) -> SweepAxis:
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
    return SweepAxis(
        key=parameter.key,
        recipe=(place(parameter.span[0]), place(parameter.span[1])),
        held=(place(min(held)), place(max(held))),
        collapses=[place(edge.last.value) for edge in edges if edge.ending == "collapse"],
        disputes=[place(level.value) for edge in edges for level in edge.disputed],
        labels=labels,
    )


def render(report: Report, record: Mapping[str, Any]) -> str:
    """The page, with all text escaped. `report` gives only the pictures."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("foldline.alignment.report.page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "percent": "{:z.0%}".format,
        "whole": "{:,.0f}".format,
        "label": lambda name: name.replace("_", " "),
        "counted": counted,
        "beside": beside,
        "capitalised": capitalised,
        "family_title": family_title,
        "recipe_value": _recipe_value,
        "frame": pictures.frame,
        "roughly": roughly,
        "place": place,
        "stairs": stairs,
    }
    templates.globals |= {"ticks": ticks}
    survey, film, sweep = report.explanation.survey, report.evidence.film, report.evidence.stress
    warnings = [warning for warning in record["warnings"] if warning != STAND_IN]
    urgent = [warning for warning in warnings if any(sign in warning for sign in _URGENT)]
    return templates.get_template("page.html").render(
        r=record,
        stand_in=STAND_IN,
        urgent=urgent,
        warnings=[warning for warning in warnings if warning not in urgent],
        gaps={gap["descriptor"]: gap for gap in record["gaps"]},
        plots={each["descriptor"]: each for each in record["distributions"]},
        most_aligned=_most_aligned(record["distributions"]),
        views=pictures.views(survey) if survey else [],
        films=[film(each["real"], each["synthetic"]) if film else None for each in record["neighbours"]],
        ladders=[ladder(parameter) for parameter in sweep.parameters] if sweep else [],
    )


def _most_aligned(distributions: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    """The six that alignment moved most, either way, with at most two of a family if there is a choice."""
    changed = [each for each in distributions if each["unsteered"] or each["weighted"]]
    changed.sort(
        key=lambda each: (
            -abs(each["distance_before"] - each["distance_after"])
            / (each["bins"]["high"] - each["bins"]["low"])
        )
    )
    order = varied_order([each["family"] for each in changed])
    return [changed[n] for n in order[:6]]


def _recipe_value(value: Sequence[float | str]) -> str:
    parts = [each if isinstance(each, str) else f"{each:.4g}" for each in value]
    return f"[{', '.join(parts)}]" if parts else "not set"
