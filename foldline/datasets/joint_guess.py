"""A first joint map for a dataset, from its column names and the size of its values."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldline.datasets.episode import Dataset
from foldline.datasets.joint_map import JointColumn, action_column, require_a_column_per_joint

_FILLER = {"pos", "position", "joint", "arm", "follower", "main"}
_SIDES = {"l": "left", "r": "right"}
_MOST_EPISODES = 100


@dataclass(frozen=True, kw_only=True)
class _Unit:
    reading: str
    """Completes 'Joint angles run from A to B, so ...'."""
    scale: float = 1.0
    offset: float = 0.0
    step: float | None = None


def propose_joint_map(dataset: Dataset, joints: Sequence[str]) -> tuple[list[JointColumn], list[str]]:
    """A map in the dataset's column order, and sentences on everything guessed or left undecided."""
    schema = dataset.schema
    require_a_column_per_joint(schema, joints)
    matched, notes = _match(schema.state_names, joints, "State")
    entries = [JointColumn(column=column, joint=joint) for column, joint in matched.items()]
    if set(schema.action_names) != set(schema.state_names):
        commanded, more = _match(schema.action_names, joints, "Action")
        notes += more
        by_joint = {joint: column for column, joint in commanded.items()}
        entries = [entry.model_copy(update={"action_column": by_joint[entry.joint]}) for entry in entries]

    stride = math.ceil(len(dataset.episodes) / _MOST_EPISODES)
    episodes = [dataset.episodes[index] for index in range(0, len(dataset.episodes), stride)]
    order = [schema.action_names.index(action_column(entry, schema)) for entry in entries]
    state = np.concatenate([episode.state for episode in episodes]).astype(np.float64)
    action = np.concatenate([episode.action[:, order] for episode in episodes]).astype(np.float64)

    angles = np.array([not entry.joint.endswith("gripper") for entry in entries])
    unit, action_unit, more = _angle_units(state[:, angles], action[:, angles])
    notes += more
    columns = []
    for index, entry in enumerate(entries):
        if angles[index]:
            fields = {"scale": unit.scale, "offset": unit.offset}
            if action_unit is not unit:
                fields |= {"action_scale": action_unit.scale, "action_offset": action_unit.offset}
        else:
            fields, note = _gripper(entry.column, state[:, index], action[:, index])
            notes.append(note)
        whole = (state[:, index] % 1 == 0).all() and (action[:, index] % 1 == 0).all()
        columns.append(entry.model_copy(update={**fields, "step": unit.step if whole else None}))
    return columns, notes


def _words(name: str) -> frozenset[str]:
    words = re.findall(r"[a-z]+|[0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    return frozenset(_SIDES.get(word, word) for word in words) - _FILLER


def _match(columns: Sequence[str], joints: Sequence[str], kind: str) -> tuple[dict[str, str], list[str]]:
    """Each column's joint: by name, else the next free joint on the same side, else the next free joint."""
    free, matched = list(joints), {}

    def assign(column: str, candidates: list[str]) -> None:
        if candidates and column not in matched:
            matched[column] = candidates[0]
            free.remove(candidates[0])

    for column in columns:
        assign(column, [joint for joint in free if _words(joint) == _words(column)])
    guessed = [column for column in columns if column not in matched]
    for column in guessed:
        assign(column, [joint for joint in free if _words(joint) & _words(column) & set(_SIDES.values())])
    for column in guessed:
        assign(column, free)

    notes = []
    if guessed:
        pairs = ", ".join(f"{column} as {matched[column]}" for column in guessed)
        notes.append(
            f"{kind} columns that do not name a joint are matched by position: {pairs}. "
            "Check the order, and which arm is the left one."
        )
    elif "right" in _words(columns[0]):
        notes.append(
            f"{kind} columns name the right arm first. Some converters label them so although the values "
            "are the left arm's: check against a video."
        )
    return {column: matched[column] for column in columns}, notes


def _angle_unit(values: NDArray[np.float64]) -> _Unit:
    largest = np.abs(values).max()
    degrees = round(180 / math.pi, 6)
    if largest <= 2 * math.pi + 0.1:
        return _Unit(reading="they are taken as radians")
    if largest <= 100.5:
        return _Unit(
            reading="they are taken as degrees, but cannot be told from LeRobot's -100 to 100 range. For "
            "that range, set each scale to 200 divided by the joint's travel in radians",
            scale=degrees,
        )
    if largest <= 361:
        return _Unit(reading="they are taken as degrees", scale=degrees)
    if values.min() >= 0 and largest <= 4096:
        return _Unit(
            reading="they are taken as servo ticks, 4096 to a turn with zero at 2048. Each servo's true zero "
            "depends on its calibration",
            scale=round(2048 / math.pi, 6),
            offset=2048.0,
            step=1.0,
        )
    return _Unit(reading="their unit is unknown. Each scale is left at 1: set it to the units in a radian")


def _angle_units(state: NDArray[np.float64], action: NDArray[np.float64]) -> tuple[_Unit, _Unit, list[str]]:
    """The units of the states and of the actions: one object if actions stay near the states."""
    unit = action_unit = _angle_unit(state)
    notes = [
        f"Joint angles run from {state.min():.4g} to {state.max():.4g}, so {unit.reading}.",
        "Directions and zero positions cannot be seen in the values, and are taken to be the rig's. "
        "Make a scale negative for a joint that turns the other way, and set its offset if zero differs.",
    ]

    def follows(candidate: _Unit) -> bool:
        gap = (action - candidate.offset) / candidate.scale - (state - unit.offset) / unit.scale
        return bool(np.abs(gap).mean() < 0.2)  # rad: far more than a servo lags

    if not follows(unit):
        if follows(other := _angle_unit(action)):
            action_unit = other
            notes.append(f"Actions run from {action.min():.4g} to {action.max():.4g}, so {other.reading}.")
        else:
            notes.append(
                "The actions are far from the states, so they may be velocities, increments or poses. "
                "A joint map needs them to be joint targets."
            )
    return unit, action_unit, notes


def _gripper(
    column: str, state: NDArray[np.float64], action: NDArray[np.float64]
) -> tuple[dict[str, float], str]:
    low, travel = _rounded(state.min()), _rounded(np.ptp(state))
    if travel == 0:
        note = f"{column} stays at {low:g}, so its range is unknown. Set offset to its closed value, "
        return {}, note + "and scale to open minus closed."
    fields = {"scale": travel, "offset": low}
    note = f"{column} is taken as closed at {low:g} and fully open at {low + travel:g}, the extremes recorded"
    action_low, action_travel = _rounded(action.min()), _rounded(np.ptp(action))
    if action_travel and max(abs(action_low - low), abs(action_travel - travel)) > 0.05 * travel:
        fields |= {"action_scale": action_travel, "action_offset": action_low}
        note += f" ({action_low:g} and {action_low + action_travel:g} for its action)"
    return fields, note + ". Which end is closed is a guess."


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")
