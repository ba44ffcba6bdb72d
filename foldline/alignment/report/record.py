"""`report.json`. Its keys are a public contract: add to them, and raise the version to change one."""

import json
from typing import Any

from foldline.alignment.findings import Figures, Report

FORMAT_VERSION = 1


def as_json(report: Report) -> str:
    """Strict JSON, with null for whatever was not measured."""
    weighting = report.weighting
    record = {
        "format_version": FORMAT_VERSION,
        "verdict": report.verdict,
        "reference_simulated": report.reference_simulated,
        **_figures(report),
        "warnings": report.warnings,
        "families": {
            **{name: _figures(family) | {"checked": True} for name, family in report.families.items()},
            **{name: _no_figures() | {"checked": False} for name in report.unchecked_families},
        },
        "unchecked": [
            {"descriptor": descriptor.name, "family": descriptor.family, "reason": group.reason}
            for group in report.unchecked
            for descriptor in group.descriptors
        ],
        "weights": {
            "applied": weighting.applied,
            "reason": weighting.reason,
            "cross_fitted_gain": weighting.gain,
            "effective_sample_size": weighting.effective_size,
        },
        "settings": report.settings.model_dump() | {"seed": report.seed},
    }
    return json.dumps(record, indent=2, allow_nan=False) + "\n"


def _figures(figures: Figures) -> dict[str, Any]:
    coverage, difference = figures.coverage, figures.difference
    record = _no_figures() | {
        "n_real": figures.n_real,
        "n_synthetic": figures.n_synthetic,
        "differs": figures.differs,
        "p_value": figures.p_value,
        "precision": figures.precision,
        "energy_distance": {"value": difference.energy, "by_chance": difference.energy_by_chance},
        "gaps": [
            {
                "descriptor": gap.descriptor.name,
                "side": gap.side,
                "family": gap.descriptor.family,
                "unit": gap.descriptor.unit,
                "conditional": gap.conditional,
                "p_value": gap.p_value,
                "size": gap.size,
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
        "energy_distance": None,
        "gaps": [],
        "uncovered": [],
        "descriptors": [],
    }
