"""What an envelope says of new episodes."""

import json
import math
from dataclasses import dataclass
from typing import Any, Literal

from foldline.alignment.descriptors.table import Descriptor
from foldline.alignment.statistics.pairing import Unchecked, unchecked_records
from foldline.alignment.wording import amount, counted, listed, span

Where = Literal["above", "below", "between", "between_clusters", "at_odds"]

_PHRASES: dict[Where, str] = {
    "above": "above",
    "below": "below",
    "between": "rare within",
    "between_clusters": "which with its other descriptors falls between two clusters, though within",
    "at_odds": "at odds with its other descriptors, though within",
}


FORMAT_VERSION = 1
_MOST_LISTED = 20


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
