"""Telling which end of a gripper's range is closed, from how it is used."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

End = Literal["low", "high"]
Floats = NDArray[np.float64]

_FEWEST_EPISODES = 3
_MOST = 0.75  # The share of episodes that must agree
_NOTICEABLE = 0.03  # Of the gripper's travel
_SWING = 0.2  # Of an episode's range. Less is not an opening or a closing.
_CLEARLY = 3.0  # One end's figure over the other's


@dataclass(frozen=True, kw_only=True)
class _Visit:
    """A stay at one end of the range."""

    end: End
    rows: slice


def closed_end(
    states: Sequence[Floats], actions: Sequence[Floats], arms: Sequence[Floats]
) -> tuple[End | None, str]:
    """The closed end and the reason, or None and why not. The gripper must move in some episode.

    Each episode gives the gripper's state [T] and action [T], and its arm's angles [T, N]. Any one sign can
    mislead, as when a task ends with the object still held, so two must agree and none may differ.
    """
    travel = float(np.ptp(np.concatenate(states)))
    visits = [_visits(state) if np.ptp(state) > 0.2 * travel else [] for state in states]
    if sum(map(bool, visits)) < _FEWEST_EPISODES:
        return None, f"it is worked in fewer than {_FEWEST_EPISODES} episodes"
    signs = {
        "it stays there in the middle of each episode, while its arm moves": _carries(visits, arms),
        "it stops at the same value there every time": _repeats(visits, states, travel),
        "it is commanded past where it stops there": _squeezes(visits, states, actions, travel),
    }
    shown = {reason: end for reason, end in signs.items() if end}
    if len(set(shown.values())) > 1:
        return None, "the signs in its motion disagree"
    if len(shown) < 2:
        return None, "its motion shows too little"
    return next(iter(shown.values())), ", and ".join(shown)


def _visits(state: Floats) -> list[_Visit]:
    """Found by swings and not by levels, because a release may open far less than the approach did."""
    from scipy.signal import find_peaks  # It is slow to import, and most readers of data never need it.

    swing = _SWING * np.ptp(state)
    turns: list[tuple[int, End]] = []
    ends: tuple[tuple[End, int], ...] = (("low", -1), ("high", 1))
    for end, sign in ends:
        # The slope parts equal peaks, and the padding lets the first and last stays count as peaks.
        signal = sign * state + np.linspace(0, 1e-6 * swing, len(state))
        peaks, _ = find_peaks(np.pad(signal, 1, constant_values=signal.min()), prominence=swing)
        turns += [(peak - 1, end) for peak in peaks.tolist()]
    visits = []
    for row, end in sorted(turns):
        away = np.flatnonzero(np.abs(state - state[row]) > swing)
        rows = slice(away[away < row].max(initial=-1) + 1, away[away > row].min(initial=len(state)))
        visits.append(_Visit(end=end, rows=rows))
    return visits


def _carries(visits: Sequence[list[_Visit]], arms: Sequence[Floats]) -> End | None:
    """With one grasp, the middle stay is the carry, whether the gripper is parked open or closed."""
    votes = []
    for stays, arm in zip(visits, arms, strict=True):
        if len(stays) in (3, 5):
            middle = stays[len(stays) // 2]
            if np.linalg.norm(np.ptp(arm[middle.rows], axis=0)) > 0.1 * np.linalg.norm(np.ptp(arm, axis=0)):
                votes.append(middle.end)
    return next((end for end in votes if votes.count(end) >= _MOST * sum(map(bool, visits))), None)


def _repeats(visits: Sequence[list[_Visit]], states: Sequence[Floats], travel: float) -> End | None:
    """Fingers that meet, or nearly, always stop at one value. Open ones stop wherever they are put."""
    used = [state for stays, state in zip(visits, states, strict=True) if stays]
    low, high = (
        np.subtract(*np.percentile([extreme(state) for state in used], [75, 25])) / travel
        for extreme in (np.min, np.max)
    )
    return _clearly_larger(low=high, high=low)


def _squeezes(
    visits: Sequence[list[_Visit]], states: Sequence[Floats], actions: Sequence[Floats], travel: float
) -> End | None:
    """What is held stops the fingers short of their command. Actions in other units cannot show it."""
    beyond: dict[End, list[float]] = {"low": [], "high": []}
    for stays, state, action in zip(visits, states, actions, strict=True):
        for stay in stays:
            gap = float(np.median(action[stay.rows] - state[stay.rows])) / travel
            beyond[stay.end].append(gap if stay.end == "high" else -gap)
    low, high = (float(np.percentile(gaps, 75)) for gaps in beyond.values())
    if min(abs(low), abs(high)) > _NOTICEABLE:
        return None
    return _clearly_larger(low=low, high=high)


def _clearly_larger(*, low: float, high: float) -> End | None:
    if low > max(_NOTICEABLE, _CLEARLY * high):
        return "low"
    return "high" if high > max(_NOTICEABLE, _CLEARLY * low) else None
