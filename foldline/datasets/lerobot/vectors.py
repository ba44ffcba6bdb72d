"""The features that hold the state and the action, which datasets name and divide in several ways."""

import re
from collections.abc import Iterable

from foldline.datasets.lerobot.layout import ACTION, STATE

_JOINTS = r"(qpos|joints?([._](pos|positions?|angles?|states?))?)"
_WHOLE = {
    STATE: (r"observation\.state", r"((observations?|obs)[._])?(states?|proprio|agent_pos|robot_state)"),
    ACTION: ("action", r"actions|joint_actions?"),
}
_PREFIXES = {
    STATE: (r"((observations?|obs)[._])?states?[._]", r"(observations?|obs)\.", ""),
    ACTION: (r"(joint_)?actions?[._]",),
}
_A_PART = rf"arm|grip|finger|effector|hand|left|right|{_JOINTS}"
_NOT_POSITIONS = re.compile(
    r"(?<!swi)vel|speed|effort|torque|force|current|acc(el)?\b|temp|wrench|pose|cartesian|tcp|\bee[f]?\b|\bend\b|"
    r"xyz|quat|rpy|euler|orient|rot6d|rotation|delta|base|pad\b|mask|time|tactile|image|depth|action"
)


def vector_parts(vector: str, numeric: Iterable[str]) -> tuple[str, ...]:
    """The `numeric` features that make up `STATE` or `ACTION`, in the order in which they are declared."""
    keys = list(numeric)
    for name in _WHOLE[vector]:
        if whole := [key for key in keys if re.fullmatch(name, key, re.IGNORECASE)]:
            return (whole[0],)
    for prefix in _PREFIXES[vector]:
        named = {key: key[found.end() :] for key in keys if (found := re.match(prefix, key, re.IGNORECASE))}
        words = {key: re.sub(r"[._]", " ", part.lower()) for key, part in named.items()}
        parts = [key for key in named if not _NOT_POSITIONS.search(words[key])]
        if prefix != _PREFIXES[vector][0]:  # Much else is observed.
            parts = [key for key in parts if re.search(_A_PART, words[key])]
        if parts:
            return tuple(parts)
    return ()


def part_name(key: str) -> str:
    """`left_arm` for `observation.state.left_arm` and for `action.left_arm`."""
    prefix = r"^((observations?|obs)[._])?((joint_)?(states?|actions?)[._])?"
    return re.sub(prefix, "", key, flags=re.IGNORECASE).replace(".", "_")
