"""`report.json`, which the page is made from. Add to its keys freely, and raise the version to change one."""

import json
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from foldline.alignment.findings import Figures
from foldline.alignment.report.advice.step import flags
from foldline.alignment.report.result import Report
from foldline.alignment.report.sections.distributions import Bins, distributions
from foldline.alignment.report.tables import family_title
from foldline.alignment.statistics.pairing import unchecked_records
from foldline.alignment.stress.sentences import headline
from foldline.storage.privacy import without_places

FORMAT_VERSION = 1


def as_json(report: Report) -> str:
    """Strict JSON, with null for whatever was not measured."""
    return json.dumps(_record(report), indent=2, allow_nan=False) + "\n"


def _record(report: Report) -> dict[str, Any]:
    told, evidence, sweep = report.explanation, report.evidence, report.evidence.stress
    settings = [each for step in told.advice.steps for each in step.settings]
    # The script's ranges mean nothing once motion is taken from demonstrations, so one run tries the ranges.
    if any(each.startswith("motion.") and each.endswith("]") for each in settings):
        settings = [each for each in settings if each != "motion.source=demos"]
    settings = list(dict.fromkeys(settings))
    return {
        "format_version": FORMAT_VERSION,
        "verdict": told.verdict,
        "reading": told.reading,
        "reference_simulated": report.reference_simulated,
        **_figures(report, told.advice.intended),
        # Reports are shared, so paths lose their folders. A closing tag in a user's text is no path.
        "warnings": ["</".join(without_places(text.split("</"))) for text in told.warnings],
        "steps": _each(told.advice.steps),
        "command": f"foldline generate RECIPE --out NEW_RUN {flags(settings)}" if settings else None,
        "extrapolation": _each(told.advice.extrapolation),
        "families": _families(report),
        "unchecked": unchecked_records(report.unchecked),
        "weights": _weights(report),
        "steering": _one(evidence.steering),
        "stress": sweep.model_dump(mode="json") | {"headline": headline(sweep)} if sweep else None,
        "workspace": _one(told.survey.workspace if told.survey else None),
        "neighbours": _each(told.neighbours),
        "filter": _one(told.filtering),
        "duplicates": _one(told.duplicates),
        "limits": _one(told.limits),
        "distributions": _each(distributions(report)),
        # A path would make the same comparison read differently from one machine to the next.
        "settings": report.settings.model_dump(mode="json", exclude={"steering"}) | {"seed": report.seed},
    }


def _one(part: BaseModel | None) -> dict[str, Any] | None:
    return None if part is None else part.model_dump(mode="json")


def _each(parts: Iterable[BaseModel]) -> list[dict[str, Any]]:
    return [part.model_dump(mode="json") for part in parts]


def _families(report: Report) -> dict[str, Any]:
    advice = report.explanation.advice
    found = {
        name: _figures(family, advice.intended)
        | {"on_purpose": advice.explains(family), "checked": True, "members": family.members, "reason": None}
        for name, family in report.families.items()
    }
    for name in report.unchecked_families:
        groups = [each for each in report.unchecked if any(d.family == name for d in each.descriptors)]
        largest = max(groups, key=lambda each: sum(d.family == name for d in each.descriptors), default=None)
        stated = report.real.family_reasons.get(name) or report.synthetic.family_reasons.get(name)
        reason = stated or (largest.reason if largest else "neither side has a descriptor of this family")
        found[name] = _no_figures() | {"on_purpose": False, "checked": False, "members": (), "reason": reason}
    return {name: {"title": family_title(name)} | figures for name, figures in found.items()}


def _weights(report: Report) -> dict[str, Any]:
    weighting = report.weighting
    bins = Bins(low=0, high=1.02 * weighting.values.max(), number=24)
    return {
        "applied": weighting.applied,
        "reason": weighting.reason,
        "cross_fitted_gain": weighting.gain,
        "effective_sample_size": weighting.effective_size,
        "episodes": len(weighting.values),
        "bins": _one(bins),
        "shares": bins.shares(weighting.values),
    }


def _figures(figures: Figures, intended: set[str]) -> dict[str, Any]:
    coverage, difference = figures.coverage, figures.difference
    record = _no_figures() | {
        "n_real": figures.n_real,
        "n_synthetic": figures.n_synthetic,
        "differs": figures.differs,
        "p_value": figures.p_value,
        "precision": figures.precision,
        "real_precision": figures.real_precision,
        "energy_distance": {
            "value": difference.energy,
            "by_chance": difference.energy_by_chance,
            "real_against_real": difference.real_against_real,
        },
        "gaps": [
            {
                "descriptor": gap.descriptor.name,
                "side": gap.side,
                "family": gap.descriptor.family,
                "unit": gap.descriptor.unit,
                "conditional": gap.conditional,
                "p_value": gap.p_value,
                "size": gap.size,
                "intended": gap.descriptor.name in intended,
                "sentence": gap.sentence,
            }
            for gap in figures.gaps
        ],
        "descriptors": [descriptor.name for descriptor in figures.descriptors],
    }
    if coverage:
        record["coverage"] = {"value": coverage.value, "low": coverage.low, "high": coverage.high}
        record["uncovered"] = [
            {
                "episode": miss.episode,
                "descriptor": miss.descriptor.name,
                "value": miss.value,
                "sentence": miss.sentence,
            }
            for miss in coverage.uncovered
        ]
    return record


def _no_figures() -> dict[str, Any]:
    return {
        "n_real": 0,
        "n_synthetic": 0,
        "differs": None,
        "p_value": None,
        "coverage": {"value": None, "low": None, "high": None},
        "precision": None,
        "real_precision": None,
        "energy_distance": None,
        "gaps": [],
        "uncovered": [],
        "descriptors": [],
    }
