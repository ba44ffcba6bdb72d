"""The values at which a gripper is closed and fully open. Demonstrations seldom open it all the way."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from foldline.datasets.joints.arm_model import ArmModel
from foldline.datasets.joints.gripper_ends import closed_end
from foldline.datasets.joints.joint_map import Units
from foldline.datasets.joints.matching import words
from foldline.datasets.joints.units import TICKS

Floats = NDArray[np.float64]

_OVERSHOOT = 1.15  # Of a range. Calibrations are rough.
_NEARLY_CLOSED = 0.15  # Of a range. Fingers that hold cloth or rope stop within this of meeting.
_NOISE = 0.05  # Of a range. A gripper that goes further past its zero has its zero elsewhere.
_LONGEST_STROKE = 0.15  # m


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
    if _rounded(high - low) == 0:
        if full and units != "ticks":
            return {
                "scale": _rounded(full)
            }, f"{column} stays at {low:g}. It is taken as 0 closed to {full:g} open."
        note = f"{column} stays at {low:g}, so its range is unknown. Set offset to its closed value, "
        return {}, note + "and scale to open minus closed."
    end, reason = closed_end(*signals)
    sign = -1 if end == "high" else 1
    least, most = (low, high)[::sign]
    closed, travel = least, most - least
    if full:
        nominal = 0 if sign > 0 else full
        travel = sign * full
        if units != "ticks" and -_NOISE < (least - nominal) / travel < _NEARLY_CLOSED:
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
    other = closed + travel if closed == 0 else _rounded(most)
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
    if slides and 0 < size < _LONGEST_STROKE:
        if named & {"finger", "carriage"} and span <= _OVERSHOOT * arm.finger_travel:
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
