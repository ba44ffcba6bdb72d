"""GR00T's `meta/modality.json`, which names the parts of the state and the action."""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

from foldline.datasets.episode import Schema

MODALITY = "meta/modality.json"


def modality(schema: Schema, joints: Mapping[str, str]) -> dict[str, Any]:
    """`joints` gives the rig's joint for a column whose own name may not say which it is."""
    state = [joints.get(name, name) for name in schema.state_names]
    # An action with a name of its own is for the joint in the same position, as in a joint map.
    placed = state if len(state) == len(schema.action_names) else schema.action_names
    action = [joints.get(name, other) for name, other in zip(schema.action_names, placed, strict=True)]
    short = {key: re.sub(r"^observation\.images?\.", "", key).replace(".", "_") for key in schema.cameras}
    distinct = len(set(short.values())) == len(short)
    task = {"original_key": "task_index"}
    return {
        "state": _slices(state),
        "action": _slices(action),
        "video": {short[key] if distinct else key.replace(".", "_"): {"original_key": key} for key in short},
        # GR00T's data configurations use both names.
        "annotation": {"human.task_description": task, "human.action.task_description": task},
    }


def _slices(joints: Sequence[str]) -> dict[str, dict[str, int]]:
    """A part whose columns are not side by side has several slices: `left_arm`, `left_arm_2` and so on."""
    slices: dict[str, dict[str, int]] = {}
    start = 0
    for part, run in itertools.groupby(joints, _part):
        names = itertools.chain([part], (f"{part}_{number}" for number in itertools.count(2)))
        end = start + len(list(run))
        slices[next(name for name in names if name not in slices)] = {"start": start, "end": end}
        start = end
    return slices


def _part(joint: str) -> str:
    side = re.search("left|right", joint.lower())
    return (f"{side[0]}_" if side else "") + ("gripper" if "grip" in joint.lower() else "arm")
