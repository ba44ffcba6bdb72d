"""A first joint map for a dataset, from its names, the size of its values and what its episodes show."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from foldline.datasets.episode import Dataset, Episode, Schema, spaced_episodes
from foldline.datasets.joints.gripper_ends import closed_end
from foldline.datasets.joints.joint_map import JointColumn, action_column, require_a_column_per_joint
from foldline.datasets.joints.wrist_video import carrying_arm
from foldline.errors import BadInput

_FILLER = {"pos", "position", "joint", "arm", "follower", "main"}
_SIDES = {"l": "left", "r": "right"}
_OTHER_SIDE = {"left": "right", "right": "left"}
_ON_AN_ARM = {"wrist", "hand", "gripper"}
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
    if max(len(schema.state_names), len(schema.action_names)) > len(joints):
        raise BadInput(
            f"The reference has {len(schema.state_names)} columns, and the rig {len(joints)} joints."
        )
    matched = _match(schema.state_names, joints)
    entries = [JointColumn(column=column, joint=joint) for column, joint in matched.items()]
    if set(schema.action_names) != set(schema.state_names):
        by_joint = {joint: column for column, joint in _match(schema.action_names, joints).items()}
        entries = [entry.model_copy(update={"action_column": by_joint[entry.joint]}) for entry in entries]

    episodes = spaced_episodes(dataset, _MOST_EPISODES)
    entries, more = _settle_arms(entries, episodes, schema)
    notes = _match_notes(entries, schema) + more
    order = [schema.action_names.index(action_column(entry, schema, len(entries))) for entry in entries]
    state = np.concatenate([episode.state for episode in episodes]).astype(np.float64)
    action = np.concatenate([episode.action[:, order] for episode in episodes]).astype(np.float64)

    angles = np.array([not entry.joint.endswith("gripper") for entry in entries])
    unit, action_unit, more = _angle_units(state[:, angles], action[:, angles])
    notes += more
    starts = np.cumsum([len(episode) for episode in episodes])[:-1]
    columns = []
    for index, entry in enumerate(entries):
        if angles[index]:
            fields = {"scale": unit.scale, "offset": unit.offset}
            if action_unit is not unit:
                fields |= {"action_scale": action_unit.scale, "action_offset": action_unit.offset}
        else:
            own = angles & [_side(other.joint) == _side(entry.joint) for other in entries]
            signals = (np.split(s, starts) for s in (state[:, index], action[:, index], state[:, own]))
            fields, note = _gripper(entry.column, *signals)
            notes.append(note)
        whole = (state[:, index] % 1 == 0).all() and (action[:, index] % 1 == 0).all()
        columns.append(entry.model_copy(update={**fields, "step": unit.step if whole else None}))
    return columns, notes


def _words(name: str) -> frozenset[str]:
    words = re.findall(r"[a-z]+|[0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    return frozenset(_SIDES.get(word, word) for word in words) - _FILLER


def _side(name: str) -> str | None:
    sides = _words(name) & _OTHER_SIDE.keys()
    return next(iter(sides)) if len(sides) == 1 else None


def _match(columns: Sequence[str], joints: Sequence[str]) -> dict[str, str]:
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
    return {column: matched[column] for column in columns}


def _match_notes(entries: Sequence[JointColumn], schema: Schema) -> list[str]:
    kinds = {"State": {entry.column: entry.joint for entry in entries}}
    if set(schema.action_names) != set(schema.state_names):
        kinds["Action"] = {action_column(entry, schema, len(entries)): entry.joint for entry in entries}
    notes = []
    for kind, matched in kinds.items():
        guessed = [
            f"{column} as {joint}"
            for column, joint in matched.items()
            if not _side(column) or _words(column) ^ _words(joint) not in (set(), _OTHER_SIDE.keys())
        ]
        if guessed:
            pairs = ", ".join(guessed)
            notes.append(
                f"{kind} columns that do not name a joint are matched by position: {pairs}. Check the order."
            )
    return notes


def _settle_arms(
    entries: list[JointColumn], episodes: Sequence[Episode], schema: Schema
) -> tuple[list[JointColumn], list[str]]:
    """Exchange the arms if wrist cameras that are named for a side show them to be the other way round.

    Joint values cannot show it: two arms exchanged look like two arms whose joints turn the other way.
    """
    arms = [
        [k for k, e in enumerate(entries) if _side(e.joint) == side and not e.joint.endswith("gripper")]
        for side in _OTHER_SIDE
    ]
    if not all(arms):
        return entries, []
    named = [key for key in schema.cameras if _side(key) and _words(key) & _ON_AN_ARM]
    agrees = {
        key.rpartition(".")[2]: list(_OTHER_SIDE)[arm] == _side(key)
        for key in named
        if (arm := carrying_arm(episodes, key, arms)) is not None
    }
    left, right = (entries[arm[0]].column for arm in arms)
    labelled, right_first = _side(left) is not None, _side(entries[0].column) == "right"
    seen = f"the video of {' and '.join(agrees)}"
    if set(agrees.values()) == {True}:
        return entries, [] if labelled else [f"The arm of {left} is the left one, as {seen} shows."]
    if set(agrees.values()) == {False}:
        if labelled and not right_first:
            return entries, [
                f"The columns' names and {seen} disagree on which arm is the left one. The columns are "
                "believed: check that the cameras' names, and so their mounts, are not exchanged."
            ]
        exchanged = [entry.model_copy(update={"joint": _across(entry.joint)}) for entry in entries]
        despite = ", whatever its name says" if labelled else ""
        return exchanged, [f"The arm of {right} is the left one{despite}, as {seen} shows."]
    if right_first:
        return entries, [
            "State columns name the right arm first. Some converters label them so although the values "
            "are the left arm's: check against a video."
        ]
    why = "the wrist cameras' video does not show it" if named else "no wrist camera is named for a side"
    undecided = (
        f"Which arm is the left one cannot be decided: the columns do not say, and {why}. "
        f"It is taken as the arm of {left}. If it is not, exchange left and right in reference.joints."
    )
    return entries, [] if labelled else [undecided]


def _across(joint: str) -> str:
    return re.sub("left|right", lambda side: _OTHER_SIDE[side[0]], joint, count=1)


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
    column: str,
    states: Sequence[NDArray[np.float64]],
    actions: Sequence[NDArray[np.float64]],
    arms: Sequence[NDArray[np.float64]],
) -> tuple[dict[str, float], str]:
    """Each argument has an entry for each episode. `arms` are the angles of the gripper's own arm."""
    state, action = np.concatenate(states), np.concatenate(actions)
    if _rounded(np.ptp(state)) == 0:
        note = f"{column} stays at {state[0]:g}, so its range is unknown. Set offset to its closed value, "
        return {}, note + "and scale to open minus closed."
    end, reason = closed_end(states, actions, arms)

    def from_closed(values: NDArray[np.float64], low: bool) -> tuple[float, float]:
        closed, opened = (values.min(), values.max()) if low else (values.max(), values.min())
        return _rounded(closed), _rounded(opened - closed)

    closed, travel = from_closed(state, end != "high")
    fields = {"scale": travel, "offset": closed}
    note = f"{column} is taken as closed at {closed:g} and fully open at {closed + travel:g}"
    note += ", the extremes recorded"
    opposed = np.ptp(action) > 0 and np.corrcoef(state, action)[0, 1] < -0.5
    action_closed, action_travel = from_closed(action, (end != "high") != opposed)
    if action_travel and max(abs(action_closed - closed), abs(action_travel - travel)) > 0.05 * abs(travel):
        fields |= {"action_scale": action_travel, "action_offset": action_closed}
        note += f" ({action_closed:g} and {action_closed + action_travel:g} for its action)"
    if end:
        return fields, f"{note}. That end is the closed one because {reason}."
    return fields, (
        f"{note}. Which end is closed cannot be decided: {reason}. If it is the other, set offset to "
        f"{closed + travel:g} and scale to {-travel:g}{', and likewise for its action' * (len(fields) > 2)}."
    )


def _rounded(value: float) -> float:
    return float(f"{value:.6g}") + 0.0  # Never -0
