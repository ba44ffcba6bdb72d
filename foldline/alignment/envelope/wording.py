"""A check against an envelope, as text for the terminal and as JSON."""

import json
import math
from typing import Any

from foldline.alignment.envelope.verdicts import Check, Verdict
from foldline.alignment.statistics.pairing import unchecked_records
from foldline.alignment.wording import counted, listed

FORMAT_VERSION = 1
_MOST_LISTED = 20


def as_text(check: Check) -> str:
    """The count beside chance, then each episode outside, then what could not be checked."""
    checked, outside = check.checked, check.outside
    on = f"with {counted(len(check.descriptors), 'descriptor')} checked"
    if len(checked) == 1:
        where = "outside" if outside else "inside"
        lines = [
            f"Episode {checked[0].episode} lies {where} the envelope, {on}.",
            f"By chance, {check.expected_outside:.0%} of episodes like the synthetic ones lie outside.",
        ]
    else:
        judgement = "more than chance explains" if check.more_than_chance else "within chance"
        lines = [
            f"{len(outside):,} of {len(checked):,} episodes {'lies' if len(outside) == 1 else 'lie'} "
            f"outside the envelope, {on}.",
            f"By chance about {check.expected_outside:,.1f} would"
            + (f", so this is {judgement} (p = {check.p_value:.2g})." if outside else "."),
        ]
    lines += [f"  Episode {verdict.episode}: {verdict.sentence}" for verdict in outside[:_MOST_LISTED]]
    if len(outside) > _MOST_LISTED:
        lines.append(f"  ...and {len(outside) - _MOST_LISTED:,} more, which --json lists.")
    if empty := [verdict.episode for verdict in check.verdicts if verdict.inside is None]:
        lines.append(f"{counted(len(empty), 'episode')} unchecked, for lack of any value: {listed(empty)}.")
    compared = set(check.descriptors)
    if partly := [verdict for verdict in checked if compared.intersection(verdict.blank)]:
        names = [column.name for column in check.descriptors if any(column in v.blank for v in partly)]
        lines.append(f"{counted(len(partly), 'episode')} checked without some of these: {listed(names)}.")
    lines += [group.sentence for group in check.unchecked]
    return "\n".join(lines + [f"Warning: {warning}" for warning in check.warnings])


def as_json(check: Check) -> str:
    """Strict JSON. Its keys are a public contract: add to them, and raise the version to change one."""
    record = {
        "format_version": FORMAT_VERSION,
        "n_episodes": len(check.verdicts),
        "n_checked": len(check.checked),
        "n_outside": len(check.outside),
        "expected_outside": check.expected_outside,
        "error_level": check.level,
        "p_value": check.p_value,
        "more_than_chance": check.more_than_chance,
        "outside": [_episode(verdict) for verdict in check.outside],
        "episodes": [_episode(verdict) for verdict in check.verdicts],
        "descriptors": [descriptor.name for descriptor in check.descriptors],
        "unchecked": unchecked_records(check.unchecked),
        "warnings": check.warnings,
    }
    return json.dumps(record, indent=2, allow_nan=False)


def _episode(verdict: Verdict) -> dict[str, Any]:
    return {
        "episode": verdict.episode,
        "inside": verdict.inside,
        "strangeness": verdict.strangeness if math.isfinite(verdict.strangeness) else None,
        "descriptor": verdict.departures[0].descriptor.name if verdict.departures else None,
        "sentence": verdict.sentence or None,
        "departures": [
            {
                "descriptor": departure.descriptor.name,
                "family": departure.descriptor.family,
                "unit": departure.descriptor.unit,
                "value": departure.value,
                "side": departure.side,
                "low": departure.low,
                "high": departure.high,
            }
            for departure in verdict.departures
        ],
        "blank": [descriptor.name for descriptor in verdict.blank],
    }
