"""From the setting that steering chose to the keys that are written down, and the words for them."""

import json
from collections.abc import Iterator

from foldline.alignment.steering.record import Move, SteeringRecord, Value
from foldline.alignment.steering.rounds import Steered
from foldline.jobs.steering.controls import CHOICES, PALETTES, Controls, is_named, key_of

_SHOWN = 3


def moves_of(steered: Steered, controls: Controls) -> tuple[Move, ...]:
    """Each key that the reference moved. One that `alignment.keep` names also keeps what it had."""
    moves = []
    for key, fitted in controls.changes(steered.steps[steered.chosen].setting).items():
        before, kept = controls.given(key), is_named(key, controls.recipe.alignment.keep)
        shown = (d.name for name, found in steered.shown_by.items() if key_of(name) == key for d in found)
        moves.append(
            Move(
                key=key,
                before=before,
                after=_both(key, before, fitted) if kept else fitted,
                fitted=fitted,
                kept=kept,
                shown_by=tuple(dict.fromkeys(shown))[:_SHOWN],
            )
        )
    return tuple(moves)


def _both(key: str, before: Value, fitted: Value) -> Value:
    if key in PALETTES or key in CHOICES:  # An empty palette is every colour.
        return tuple(dict.fromkeys(map(str, (*before, *fitted)))) if before else ()
    ends = [float(end) for end in (*(before or (0,)), *fitted)]
    return min(ends), max(ends)


def sentences(record: SteeringRecord) -> Iterator[str]:
    """One for each move."""
    for move in record.moves:
        seen = f" It shows in {', '.join(move.shown_by)}." if move.shown_by else ""
        if move in record.extrapolated:
            yield (
                f"{move.key} is kept at {_brief(move.key, move.after)}. The reference shows only "
                f"{_brief(move.key, move.fitted)}, so the rest is extrapolation.{seen}"
            )
        else:
            yield f"{move.key}: {_brief(move.key, move.before)} to {_brief(move.key, move.after)}.{seen}"


def _brief(key: str, value: Value) -> str:
    if not value:
        return "any colour" if key in PALETTES else "off"
    if key in PALETTES and len(value) > _SHOWN:
        return f"{len(value)} colours around {value[len(value) // 2]}"
    return json.dumps(value)
