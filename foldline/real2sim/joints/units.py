"""The units and zeros of a dataset's joint angles: from evidence, or else from the user."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldline.datasets.joint_map import Units
from foldline.errors import BadInput
from foldline.real2sim.joints.calibration import Motor

_SO_JOINTS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll")


_FEWEST_VALUES = 15
_OFF_GRID = 0.1  # Steps, as a root mean square. Values that lie anywhere are 0.29 off.
_FINEST = 8  # Of float32's own steps
_SIZES_APART = 8  # Ticks are 11 times degrees, and degrees 57 times radians.


TICKS = 2048 / math.pi
"""In a radian, for Feetech's and Dynamixel's servos."""

_DEGREES = 180 / math.pi
_TICK_DEG, _OLD_TICK_DEG = 360 / 4095, 360 / 4096  # As LeRobot has divided a turn since PR 777, and before
_LIFT, _ELBOW, _ROLL = 1, 2, 4  # Of an SO arm
_AT_THE_STOPS = "stop at exactly 100"
_MEANING: dict[Units, str] = {
    "radians": "radians",
    "degrees": "degrees",
    "old_degrees": "degrees from the arm stretched out level, as LeRobot recorded before its PR 777",
    "normalised": "LeRobot's -100 to 100 over each joint's calibrated range",
    "ticks": "servo ticks, 4096 to a turn",
}


@dataclass(frozen=True, kw_only=True)
class ArmModel:
    """One of a rig's arms."""

    joints: tuple[str, ...]
    """From the base outwards, without the gripper."""
    limits: tuple[tuple[float, float], ...]
    """rad, for each of `joints`."""
    finger_travel: float
    """From closed to open: m if the fingers slide, and rad if they turn."""
    fingers_slide: bool
    widest_gap: float
    """m between the open fingertips."""
    usual_open: float
    """The open gripper's value in this rig's usual recordings, or the closed one's if `usually_inverted`."""
    usually_inverted: bool = False
    """Whether those recordings have 0 for open, as Robotiq's grippers report."""

    @property
    def is_so_arm(self) -> bool:
        """Whether it is an SO-100 or SO-101, whose conventions LeRobot has changed twice."""
        return self.joints == _SO_JOINTS


def find_step(readings: NDArray[np.float32]) -> float:
    """The spacing of the grid that they lie on, wherever its zero is, and even if they were rounded since."""
    values = np.unique(readings[np.isfinite(readings)]).astype(np.float64)
    if len(values) < _FEWEST_VALUES:
        return math.nan
    gaps = np.diff(values)
    closest = gaps[gaps < 1.4 * gaps.min()].mean()
    for parts in (1, 2, 3):  # A joint that never creeps has no two readings one step apart.
        step = closest / parts
        if step < _FINEST * np.spacing(np.float32(np.abs(values).max())):
            break
        # Short gaps fix the step well enough to count the steps in longer ones.
        for most in 2.0 ** np.arange(2, math.log2(gaps.max() / step) + 3):
            short = gaps[gaps < most * step]
            step = short.sum() / np.round(short / step).sum()
        counts = np.append(0, np.round(gaps / step).cumsum())
        step, zero = np.polyfit(counts, values, 1)
        if np.std(values - zero - step * counts) < _OFF_GRID * step:
            return float(step)
    return math.nan


class UnknownUnits(BadInput):
    """The data does not show its units, and the user has not said."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Angles:
    """A dataset's arm joints: each arm's from the base outwards, and the left arm's first."""

    state: NDArray[np.float32]
    """[T, N]."""
    action: NDArray[np.float32]
    arm: ArmModel | None
    arms: int = 2
    motors: Sequence[Motor | None]
    """[N] from calibration files."""
    lerobot_names: bool
    """Whether the columns end in `.pos`, as LeRobot's have since PR 777."""
    old_calibration: bool
    """Whether the dataset holds calibration files from before that, and none from after."""

    @property
    def so_arm(self) -> bool:
        return bool(self.arm and self.arm.is_so_arm)


def units_by_size(values: NDArray[np.float32]) -> Units | None:
    """Radians, degrees or ticks. Degrees here may yet be normalised, or have the old zero."""
    largest = np.nanmax(np.abs(values))
    if largest <= 2 * math.pi + 0.1:
        return "radians"
    if largest <= 361:
        return "degrees"
    return "ticks" if np.nanmin(values) >= 0 and largest <= 4096 else None


def find_units(angles: Angles, stated: Units | None) -> tuple[Units, str]:
    """The units, and a sentence on what shows them."""
    run = f"Joint angles run from {np.nanmin(angles.state):.4g} to {np.nanmax(angles.state):.4g}"
    by_size, largest = units_by_size(angles.state), np.nanmax(np.abs(angles.state))
    if stated:
        possible = by_size == (stated if stated in ("radians", "ticks") else "degrees")
        if not possible or (stated == "normalised" and largest > 100.5):
            raise BadInput(f"{run}, so they are not {stated}. Correct --units or reference.units.")
        if stated == "old_degrees" and not angles.so_arm:
            raise BadInput(
                "old_degrees are the SO-100's and SO-101's alone. Correct --units or reference.units."
            )
        return stated, f"{run}, and are read as {_MEANING[stated]}, as you said."
    if by_size is None:
        raise UnknownUnits(
            f"{run}, which is not radians, degrees or servo ticks. Write a recipe whose reference.joints "
            "give each column's scale, in units a radian, and run `foldline init NEW --from` that recipe."
        )
    units, why = _among_degrees(angles, run) if by_size == "degrees" else (by_size, "")
    return units, f"{run}{why and f' and {why}'}, so they are read as {_MEANING[units]}."


def refuse_mixed_units(episodes: Mapping[str, Angles]) -> None:
    """Refuse episodes, given by name, that show different units, as after an upgrade of LeRobot."""
    shown: dict[Units, list[str]] = {}
    largest = {name: float(np.nanmax(np.abs(angles.state))) for name, angles in episodes.items()}
    unlike_in_size = max(largest.values(), default=0) > _SIZES_APART * min(largest.values(), default=0)
    for name, angles in episodes.items():
        units = units_by_size(angles.state)
        if units == "degrees" and not unlike_in_size:
            with suppress(UnknownUnits):
                units, why = _among_degrees(angles, "")
                if why != _AT_THE_STOPS:  # One episode in rounded degrees may do that by chance.
                    shown.setdefault(units, []).append(name)
        elif units and unlike_in_size and largest[name] > 0:
            shown.setdefault(units, []).append(name)
    # An episode that is taken as degrees may only have stayed where both zeros fit.
    both_zeros = shown.keys() == {"degrees", "old_degrees"}
    if len(shown) > 1 and not (
        both_zeros and not any(_zero_by_limits(episodes[n]) for n in shown["degrees"])
    ):
        kinds = "; ".join(
            f"{len(names)} from episode {names[0]} in {_MEANING[units]}" for units, names in shown.items()
        )
        raise BadInput(
            f"its episodes' joint angles are not all in the same units: {kinds}. Convert them to one, "
            "or keep each kind in a dataset of its own."
        )


def _among_degrees(angles: Angles, run: str) -> tuple[Units, str]:
    if not (angles.so_arm or angles.lerobot_names):
        return "degrees", ""
    steps = np.array([step for column in angles.state.T if np.isfinite(step := find_step(column))])
    in_ticks = steps / _TICK_DEG
    whole = np.abs(in_ticks / np.maximum(np.round(in_ticks), 1) - 1) < 0.002
    on_ticks = 2 * len(steps) >= angles.state.shape[1] and whole.all()
    zero = _zero_by_limits(angles) if angles.so_arm else "degrees"
    why = "lie one servo tick in degrees apart" if on_ticks else ""
    if np.nanmax(np.abs([angles.state, angles.action])) <= 100.5 and not on_ticks:
        # Rounded values lie on a grid too, but on the same one in every column.
        travels = 200 / steps[~whole & (steps > 200 / 4200) & (steps < 200 / 500)]
        if len(travels) > 1 and np.ptp(travels) > 0.02 * travels.max():
            return "normalised", "step by a different amount in each joint"
        stops = (
            (np.abs(np.abs([angles.state, angles.action]) - 100) < 1e-5)
            .any(axis=(0, 1))
            .reshape(angles.arms, -1)
        )
        # A simulated SO arm's lift stops at 100 degrees too.
        if np.delete(stops, _LIFT if angles.so_arm else slice(0), axis=1).any():
            return "normalised", _AT_THE_STOPS
        if not angles.old_calibration:
            old: list[Units] = [] if zero or angles.lerobot_names else ["old_degrees"]
            raise _asking(run, ["degrees", "normalised", *old])
    if zero == "old_degrees":
        return zero, "fit the arm's limits only with the old zero"
    if zero or angles.lerobot_names:
        return "degrees", why
    if angles.old_calibration:
        return "old_degrees", "come with calibration files of the old format"
    if on_ticks and len(single := steps[np.round(in_ticks) == 1]):
        ticks: dict[Units, float] = {"degrees": _TICK_DEG, "old_degrees": _OLD_TICK_DEG}
        for units, tick in ticks.items():
            if abs(np.median(single) / tick - 1) < 5e-5:
                return units, f"step by 360/{round(360 / tick)}"
    raise _asking(run, ["degrees", "old_degrees"])


def _asking(run: str, choices: Sequence[Units]) -> UnknownUnits:
    meanings = "; ".join(f"'{units}' for {_MEANING[units]}" for units in choices)
    return UnknownUnits(
        f"{run}, and nothing in the dataset shows their units. Say which with `foldline init --units`, or a "
        f"recipe's reference.units: {meanings}. LeRobot's SO arms record degrees if use_degrees is true, "
        "which up to its release 0.4.3 it was not by default."
    )


def _zero_by_limits(angles: Angles) -> Units | None:
    """The old zero puts an SO arm's lift and elbow near 0 to 190 degrees, and the new near -100 to 100."""
    assert angles.arm
    lift, elbow = (
        angles.state.reshape(len(angles.state), angles.arms, -1)[..., joint] for joint in (_LIFT, _ELBOW)
    )
    limits = np.degrees(angles.arm.limits)

    def beyond(*values: NDArray[np.floating]) -> float:
        pairs = zip(values, limits[[_LIFT, _ELBOW]], strict=True)
        return max(0, *(max(low - np.nanmin(v), np.nanmax(v) - high) for v, (low, high) in pairs))

    new, old = beyond(lift, elbow), beyond(90 - lift, elbow - 90)
    # Arms are parked against their stops, which a rough calibration puts some way past the model's.
    return "old_degrees" if new > old + 25 else "degrees" if old > new + 5 else None


def scales_and_offsets(angles: Angles, units: Units) -> tuple[list[tuple[float, float]], list[str]]:
    """For each joint, value = rad * scale + offset. Also sentences on what had to be assumed."""
    count = angles.state.shape[1]
    if units == "normalised":
        return _normalised(angles)
    if units == "ticks":
        note = "With no calibration file, each servo's zero is taken as 2048."
        return [_ticks(angles, k) for k in range(count)], [note] * (None in angles.motors)
    if units == "old_degrees":
        return [_from_old_zero(k % (count // angles.arms), _DEGREES, 0) for k in range(count)], []
    return [(1.0 if units == "radians" else _DEGREES, 0.0)] * count, []


def _from_old_zero(joint: int, scale: float, zero: float) -> tuple[float, float]:
    """By LeRobot's guide to PR 777, in degrees: new lift = 90 - old, and new elbow = old - 90."""
    return -scale if joint == _LIFT else scale, zero + scale * math.pi / 2 * (joint in (_LIFT, _ELBOW))


def _ticks(angles: Angles, column: int) -> tuple[float, float]:
    if not (motor := angles.motors[column]):
        return TICKS, 2048.0
    sign = -1 if motor.drive_mode else 1
    if motor.range:
        return sign * TICKS, sum(motor.range) / 2
    scale, zero = sign * TICKS, -sign * motor.homing_offset
    if angles.so_arm:
        scale, zero = _from_old_zero(column % (len(angles.motors) // angles.arms), scale, zero)
    return scale, zero + 4096 * round((float(np.nanmedian(angles.state[:, column])) - zero) / 4096)


def _normalised(angles: Angles) -> tuple[list[tuple[float, float]], list[str]]:
    """One tick is 200 over a joint's range in ticks, so the values' own spacing gives that range."""
    if not (arm := angles.arm):
        raise BadInput("Normalised joints cannot be read without the rig's limits. Give the rig.")
    found, assumed = [], []
    for column, motor in enumerate(angles.motors):
        joint = column % len(arm.joints)
        low, high = arm.limits[joint]
        usual = 2 * math.pi if arm.is_so_arm and joint == _ROLL else high - low
        travel = 200 / find_step(angles.state[:, column]) / TICKS
        ticks_whole = abs(travel * TICKS - np.round(travel * TICKS)) < 0.2
        if not (ticks_whole and 0.6 * usual < travel < 1.5 * usual) or _is_rounding(200 / (travel * TICKS)):
            if motor and motor.range:
                travel = (motor.range[1] - motor.range[0]) / TICKS
            else:
                travel = usual
                assumed.append(arm.joints[joint])
        found.append((200 / travel, 0.0 if arm.is_so_arm else -100 * (low + high) / travel))
    note = (
        "Neither a calibration file nor the values' spacing gives the range of "
        f"{', '.join(dict.fromkeys(assumed))}, so the rig's is taken. For the true one, put the arms' files "
        "in the dataset's calibration/ folder as left.json and right.json."
    )
    return found, [note] * bool(assumed)


def _is_rounding(step: float) -> bool:
    return math.isclose(step, 0.1, rel_tol=1e-4) or math.isclose(step, 0.05, rel_tol=1e-4)
