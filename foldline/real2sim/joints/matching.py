"""Which of a dataset's columns are which of a rig's joints, by their names.

Columns are first gathered into arms, each with its gripper, and only then given sides. So an arm and its
gripper are never on different sides.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from foldline.datasets.episode import Episode, Schema
from foldline.datasets.joint_map import JointColumn
from foldline.errors import BadInput

SIDES = ("left", "right")

Item = TypeVar("Item")

_FILLER = {"pos", "qpos", "position", "positions", "joint", "joints", "arm", "follower", "main", "rad", "deg"}
_GRIPPER = {"gripper", "grip", "jaw", "finger", "fingers", "claw", "carriage"}
_RATES = {"vel", "qvel", "velocity", "velocities", "speed", "dq", "acc", "accel", "acceleration"}
_LOADS = {"torque", "torques", "tau", "effort", "eff", "current", "force", "load", "temp", "temperature"}
_AXES = {"x", "y", "z", "rx", "ry", "rz", "qx", "qy", "qz", "qw", "vx", "vy", "vz", "quat", "euler", "rotvec"}
_HAND = {"eef", "ee", "tcp", "pose", "cartesian", "end", "effector"}
_BODY = {"base", "chassis", "odom", "wheel", "head", "neck", "torso", "spine", "linear", "angular", "theta"}
_TURNS = {"roll", "pitch", "yaw"}
_SAME_SIGNAL = 0.9  # The correlation of a joint with its own command


@dataclass(frozen=True, kw_only=True)
class _Arm:
    columns: tuple[str, ...]
    """In the order of the rig's joints, so the gripper is last."""
    side: str | None
    """If the names say."""


def words(name: str) -> list[str]:
    """The words and numbers that tell a column from others: `left`, `waist` for `leftArm_waist.pos`."""
    spaced = re.sub("(left|right)(?=arm|joint|grip|hand|wrist|cam)", r"\1_", name, flags=re.IGNORECASE)
    found = re.findall("[a-z]+|[0-9]+", re.sub("(?<=[a-z])(?=[A-Z])", "_", spaced).lower())
    short = {} if set(SIDES).intersection(found) else {"l": "left", "r": "right"}
    return [short.get(word, word) for word in found if word not in _FILLER]


def arms_in(joints: Sequence[str]) -> int:
    """How many arms a rig's `joints` are of."""
    return 2 if side_of(joints[0].partition("_")[0]) else 1


def by_arm(items: Sequence[Item], arms: int) -> list[Sequence[Item]]:
    """`items` in the order of a rig's joints, cut into each arm's."""
    each = len(items) // arms
    return [items[arm * each : (arm + 1) * each] for arm in range(arms)]


def side_of(name: str) -> str | None:
    """The first side in a name, because `right_left_finger` is on the right arm."""
    return next((word for word in words(name) if word in SIDES), None)


def names_joint(column: str, joint: str) -> bool:
    """Whether the two have the same words, in any order."""
    return sorted(words(column)) == sorted(words(joint))


def joint_columns(names: Sequence[str], joints: Sequence[str]) -> list[str]:
    """The names that may be joints. Velocities, loads, poses and a mobile base's columns are not."""
    named = [name for name in names if any(names_joint(name, joint) for joint in joints)]
    if len(named) == len(joints):
        return named
    own = {word for joint in joints for word in words(joint)}

    def says(name: str, these: set[str]) -> bool:
        return bool(set(words(name)) & (these - own))

    kept = [name for name in names if not says(name, _RATES | _LOADS)]
    if len(kept) > len(joints) or any(len(name) > 1 for name in kept):  # Lone letters may be mere labels.
        kept = [name for name in kept if not says(name, _AXES)]
    if any(map(side_of, kept)):
        kept = [name for name in kept if side_of(name) or not says(name, _BODY)]
    # These may be in a joint's name too, so they count only while there are too many columns.
    for doubtful in (
        lambda name: says(name, _HAND) and not _is_gripper(name),
        lambda name: set(words(name)) <= _TURNS.union(SIDES) and bool(set(words(name)) & _TURNS),
        lambda name: says(name, _BODY) and not side_of(name),
        lambda name: says(name, _HAND),
        lambda name: not side_of(name),
    ):
        fewer = [name for name in kept if not doubtful(name)]
        kept = fewer if len(fewer) >= len(joints) else kept
    return kept


def match_columns(schema: Schema, joints: Sequence[str], episodes: Sequence[Episode]) -> list[JointColumn]:
    """An entry for each joint, in the state's order and with no units. `joints` are the left arm's first."""
    state = dict(zip(schema.state_names, np.concatenate([e.state for e in episodes]).T, strict=True))
    action = dict(zip(schema.action_names, np.concatenate([e.action for e in episodes]).T, strict=True))
    measured, commanded = (joint_columns(list(columns), joints) for columns in (state, action))
    if len(commanded) == len(joints) < len(measured):
        measured = _following(measured, state, commanded, action)
    _require_one_each("observation.state", measured, schema.state_names, joints)
    arms = _arms(measured, joints)
    # Columns that are only numbered need not be the same under the same name.
    numbered = not any(side_of(name) or _is_gripper(name) for name in commanded)
    if len(commanded) > len(joints) and (numbered or not set(measured) <= action.keys()):
        commanded = _following(commanded, action, measured, state)
    if set(measured) <= set(commanded) or (not numbered and set(measured) <= action.keys()):
        commands = arms
    else:
        _require_one_each("action", commanded, schema.action_names, joints)
        if not numbered:
            commands = _paired(arms, _arms(commanded, joints), state, action)
        else:
            in_place = dict(zip(measured, commanded, strict=True))
            commands = [
                _Arm(columns=tuple(in_place[name] for name in arm.columns), side=None) for arm in arms
            ]
    if (arms[0].side or commands[0].side) == "right":
        arms, commands = arms[::-1], commands[::-1]
    columns, actions = ([name for arm in each for name in arm.columns] for each in (arms, commands))
    entries = [
        JointColumn(column=column, joint=joint, action_column=None if command == column else command)
        for column, command, joint in zip(columns, actions, joints, strict=True)
    ]
    return sorted(entries, key=lambda entry: schema.state_names.index(entry.column))


def _is_gripper(name: str) -> bool:
    return bool(_GRIPPER.intersection(words(name)))


def _require_one_each(
    feature: str, found: Sequence[str], names: Sequence[str], joints: Sequence[str]
) -> None:
    if len(found) != len(joints):
        of_which = f", of which {len(found)} may be joints" * (len(found) < len(names))
        listing = ", or say in a recipe's reference.joints which columns they are" * (
            len(names) >= len(joints)
        )
        other = 3 - arms_in(joints)
        counting = f", or set setup.arms to {other}" * (len(found) * arms_in(joints) == len(joints) * other)
        raise BadInput(
            f"The reference's {feature} has {len(names)} columns ({', '.join(names)}){of_which}, but the "
            f"rig has {len(joints)} joints ({', '.join(joints)}). Choose the rig that recorded the "
            f"dataset{counting}{listing}."
        )


def _correlation(first: NDArray[np.float32], second: NDArray[np.float32]) -> float:
    known = np.isfinite(first + second)
    moves = known.any() and np.ptp(first[known]) > 0 and np.ptp(second[known]) > 0
    return abs(float(np.corrcoef(first[known], second[known])[0, 1])) if moves else 0.0


Values = dict[str, NDArray[np.float32]]


def _following(names: list[str], values: Values, known: list[str], known_values: Values) -> list[str]:
    """Those of `names` that move as the `known` joints do, in their order. All, unless each has one."""
    from scipy.optimize import linear_sum_assignment  # It is slow to import.

    alike = np.array([[_correlation(known_values[one], values[other]) for other in names] for one in known])
    apart = np.array(
        [[np.nanmean(abs(known_values[one] - values[other])) for other in names] for one in known]
    )
    # Joints often move in step, so among columns that correlate the nearest in value is taken.
    rows, chosen = linear_sum_assignment((alike < _SAME_SIGNAL) + apart / (apart + np.median(apart) + 1e-9))
    moving = [np.ptp(known_values[one]) > 0 for one in known]
    return [names[k] for k in chosen] if (alike[rows, chosen] >= _SAME_SIGNAL)[moving].all() else names


def _paired(arms: list[_Arm], commands: list[_Arm], state: Values, action: Values) -> list[_Arm]:
    """`commands` in the order of `arms`: by their sides, or else by which they move with."""
    if arms[0].side and commands[0].side:
        return commands if arms[0].side == commands[0].side else commands[::-1]

    def misfit(order: list[_Arm]) -> float:
        pairs = [
            pair for a, b in zip(arms, order, strict=True) for pair in zip(a.columns, b.columns, strict=True)
        ]
        return sum(1 - _correlation(state[column], action[command]) for column, command in pairs)

    return commands[::-1] if misfit(commands[::-1]) < 0.5 * misfit(commands) - 1e-6 else commands


def _arms(columns: list[str], joints: Sequence[str]) -> list[_Arm]:
    """The arms, in the order in which the columns come."""
    grippers = [name for name in columns if _is_gripper(name)]
    if arms_in(joints) == 1:
        grippers = grippers if len(grippers) == 1 else []
        rest = [name for name in columns if name not in grippers]
        return [_Arm(columns=(*_along_the_arm(rest, joints[: len(rest)]), *grippers), side=None)]
    grippers = grippers if len(grippers) == len(SIDES) else []
    groups = _halves([name for name in columns if name not in grippers])
    if grippers:
        grippers = _in_order(grippers)
        marks = [arm_words(own, other) for own, other in (groups, groups[::-1])]

        def agreement(order: list[str]) -> tuple[int, int]:
            sides = sum(side_of(g) in mark for g, mark in zip(order, marks, strict=True))
            return sides, sum(len(mark.intersection(words(g))) for g, mark in zip(order, marks, strict=True))

        grippers = max(grippers, grippers[::-1], key=agreement)
    arms, names = [], joints[: len(joints) // 2]
    for number, group in enumerate(groups):
        own = grippers[number : number + 1]
        sides = {side for name in (*group, *own) if (side := side_of(name))}
        ordered = _along_the_arm(group, names[: len(group)]) + own
        arms.append((tuple(ordered), sides))
    (first, ours), (second, theirs) = arms
    if len(ours) > 1 or len(theirs) > 1 or ours & theirs:
        raise BadInput(
            f"The reference's columns ({', '.join(columns)}) do not divide into a left and a right arm of "
            f"{len(names)} joints each. Say in a recipe's reference.joints which joint each one is."
        )
    ours, theirs = (
        own or (set(SIDES) - other if other else set()) for own, other in ((ours, theirs), (theirs, ours))
    )
    return [
        _Arm(columns=first, side=min(ours, default=None)),
        _Arm(columns=second, side=min(theirs, default=None)),
    ]


def arm_words(own: Sequence[str], other: Sequence[str]) -> set[str]:
    """The words that all of one arm's columns have, and not all of the other's."""
    ours, theirs = (set.intersection(*(set(words(name)) for name in names)) for names in (own, other))
    return ours - theirs


def _halves(columns: list[str]) -> list[list[str]]:
    """By side, or by a word such as the 1 and 2 of `arm1_j3` and `arm2_j3`, or else down the middle."""
    spelled = [words(name) for name in columns]
    shortest = min(map(len, spelled))
    tags: list[Sequence[str | None]] = [[side_of(name) for name in columns]]
    tags += [[each[place] for each in spelled] for place in (*range(shortest), *range(-1, -shortest - 1, -1))]
    for tag in tags:
        if list(Counter(tag).values()) == [len(columns) // 2] * 2:
            values = list(dict.fromkeys(tag))
            if all(value and value.isdigit() for value in values):
                values.sort(key=lambda value: int(value or 0))
            return [
                [name for name, its in zip(columns, tag, strict=True) if its == value] for value in values
            ]
    ordered = _in_order(columns)
    return [ordered[: len(columns) // 2], ordered[len(columns) // 2 :]]


def _in_order(columns: list[str]) -> list[str]:
    """By their numbers if only those differ, wherever the count starts. Otherwise as they come."""
    if len({tuple(word for word in words(name) if not word.isdigit()) for name in columns}) > 1:
        return columns
    return sorted(columns, key=lambda name: [int(word) for word in words(name) if word.isdigit()])


def _along_the_arm(columns: list[str], joints: Sequence[str]) -> list[str]:
    """One arm's columns in the order of its `joints`. A number names a joint only if all of them match."""
    theirs = dict(zip(_distinctive(columns), columns, strict=True))
    wanted = _distinctive(joints)
    if len(theirs) == len(columns) and theirs.keys() == set(wanted):
        return [theirs[name] for name in wanted]
    named = {name: theirs[name] for name in wanted if name in theirs and name and all(map(str.isalpha, name))}
    rest = iter(_in_order([column for column in columns if column not in named.values()]))
    return [named.pop(name, "") or next(rest) for name in wanted]


def _distinctive(names: Sequence[str]) -> list[tuple[str, ...]]:
    """Each name's words without those that all have."""
    counts = [Counter(words(name)) for name in names]
    common = counts[0]
    for count in counts:
        common = common & count
    return [tuple(sorted((count - common).elements())) for count in counts]
