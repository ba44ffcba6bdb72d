"""The values at which a gripper is closed and fully open. Demonstrations seldom open it all the way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from foldline.datasets.joint_map import Units
from foldline.real2sim.joints.matching import words
from foldline.real2sim.joints.units import TICKS, ArmModel

End = Literal["low", "high"]
Floats = NDArray[np.float64]

_FEWEST_EPISODES = 3
_MOST = 0.75  # The share of episodes that must agree
_NOTICEABLE = 0.03  # Of the gripper's travel
_SWING = 0.2  # Of an episode's range. Less is not an opening or a closing.
_CLEARLY = 3.0  # One end's figure over the other's


_OVERSHOOT = 1.15  # Of a range. Calibrations are rough.
_NEARLY_CLOSED = 0.15  # Of a range. Fingers that hold cloth or rope stop within this of meeting.
_NOISE = 0.05  # Of a range. A gripper that goes further past its zero has its zero elsewhere.
_LONGEST_STROKE = 0.15  # m
_WIDTHS = {"width", "opening", "open", "finger"}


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


def gripper_range(
    column: str,
    signals: tuple[Sequence[Floats], Sequence[Floats], Sequence[Floats]],
    units: Units,
    arm: ArmModel | None,
) -> tuple[dict[str, float], str]:
    """A `JointColumn`'s scales and offsets, and a sentence on them.

    `signals` have an entry for each episode: the gripper's state and action, and its arm's angles in `units`.
    """
    state, action = np.concatenate(signals[0]), np.concatenate(signals[1])
    low, high = float(np.nanmin(state)), float(np.nanmax(state))
    full, basis = _full_range(column, low, high, units, arm) if arm else (None, "")
    # A width or one finger's travel grows as the gripper opens, whoever records it.
    inverted = bool(arm and arm.usually_inverted and not _WIDTHS.intersection(words(column)))
    if _rounded(high - low) == 0:
        if full and units != "ticks":
            shut, wide = (full, 0) if inverted else (0, full)
            ends = {"scale": _rounded(wide - shut)} | ({"offset": _rounded(shut)} if shut else {})
            return ends, f"{column} stays at {low:g}. It is taken as {shut:g} closed to {wide:g} open."
        note = f"{column} stays at {low:g}, so its range is unknown. Set offset to its closed value, "
        return {}, note + "and scale to open minus closed."
    end, reason = closed_end(*signals)
    sign = -1 if end == "high" or (inverted and not end) else 1
    least, most = (low, high)[::sign]
    closed, travel = least, most - least
    if full:
        nominal = 0 if sign > 0 else full
        travel = sign * full
        # A gripper that counts from open has a true scale, however thick the thing that it closed on.
        from_open = inverted and sign < 0 and abs(most / full) < _NOISE
        if units != "ticks" and (from_open or -_NOISE < (least - nominal) / travel < _NEARLY_CLOSED):
            closed = nominal
    closed, travel = _rounded(closed), _rounded(travel)
    fields = {"scale": travel, "offset": closed}
    note = f"{column} is taken as closed at {closed:g} and fully open at {closed + travel:g}, "
    note += basis or "the extremes recorded, because its units are unknown"

    opposed = np.ptp(action) > 0 and np.corrcoef(state, action)[0, 1] < -0.5
    first, last = (float(np.nanmin(action)), float(np.nanmax(action)))[:: -sign if opposed else sign]
    ratio, apart = (last - first) / (most - least), max(abs(first - least), abs(last - most)) / abs(travel)
    # A leader's gripper goes somewhat past the follower's, and what is held stops only the follower.
    if ratio and not (apart < 0.25 and 0.5 < ratio < 3 if full else apart <= 0.05):
        action_closed, action_travel = _rounded(first + ratio * (closed - least)), _rounded(ratio * travel)
        fields |= {"action_scale": action_travel, "action_offset": action_closed}
        note += f" ({action_closed:g} and {action_closed + action_travel:g} for its action)"
    if end:
        return fields, f"{note}. That end is the closed one because {reason}."
    other = closed + travel if closed == 0 or closed + travel == 0 else _rounded(most)
    reason += ", so it is as this rig usually records it" * inverted
    return fields, (
        f"{note}. Which end is closed cannot be decided: {reason}. If it is the other, set offset to "
        f"{other:g} and scale to {-travel:g}{', and likewise for its action' * (len(fields) > 2)}."
    )


def _full_range(
    column: str, low: float, high: float, units: Units, arm: ArmModel
) -> tuple[float | None, str]:
    """Open minus closed, in the first of the usual units that holds the values, and what those are."""
    size, span, slides = max(abs(low), abs(high)), high - low, arm.fingers_slide
    named = set(words(column))
    jaw = "the travel of the rig's jaw"

    def holds(full: float) -> bool:
        return low >= (1 - _OVERSHOOT) * full and high <= _OVERSHOOT * full

    if units == "ticks" and size > 100 * _OVERSHOOT:
        # A servo that drives sliding fingers does so through a linkage, which the model does not have.
        return (None, "") if slides else (max(arm.finger_travel * TICKS, span), f"{jaw} in ticks")
    if (slides or "width" in named) and 0 < size < _LONGEST_STROKE:
        if slides and named & {"finger", "carriage"} and span <= _OVERSHOOT * arm.finger_travel:
            return arm.finger_travel, "the travel of one of the rig's fingers in metres"
        if span <= _OVERSHOOT * arm.widest_gap:
            return arm.widest_gap, "the rig's widest gap in metres"
        return None, ""
    in_percent = units == "normalised" or (arm.usual_open == 100 and units.endswith("degrees"))
    if not in_percent and holds(1):
        return 1, "as a share of its travel"
    if not in_percent and units == "radians" and size <= 2 * np.pi:
        fits = not slides and span <= _OVERSHOOT * arm.finger_travel
        return (arm.finger_travel, f"{jaw} in radians") if fits else (None, "")
    if in_percent and size > 0.05 and holds(1):
        return 1, "as a share of its travel"
    if arm.usual_open != 1 and holds(arm.usual_open):
        return arm.usual_open, "as this rig usually records it"
    if slides and not in_percent and not named & {"percent", "pct"} and holds(1000 * arm.widest_gap):
        return 1000 * arm.widest_gap, "the rig's widest gap in millimetres"
    return (100, "as a percentage of its travel") if holds(100) else (None, "")


def _rounded(value: float) -> float:
    return float(f"{value:.6g}") + 0.0  # Never -0
