"""Filling the templates. Every figure comes from the record, so the page and report.json cannot disagree."""

from collections.abc import Mapping, Sequence
from typing import Any

import jinja2

from foldline.alignment.report.page import axes, pictures
from foldline.alignment.report.page.ladders import ladder
from foldline.alignment.report.result import Report
from foldline.alignment.report.tables import family_title, varied_order
from foldline.alignment.statistics.cautions import STAND_IN
from foldline.alignment.wording import beside, capitalised, counted, roughly

_URGENT = ("Check the units", "joint map is a guess", "less varied than its size")
"""Warnings that put the figures themselves in doubt. They go above those."""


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
        "place": axes.place,
        "stairs": axes.stairs,
    }
    templates.globals |= {"ticks": axes.ticks}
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
