"""Converting between a dataset's columns and units and a rig's joints.

A rig's values are radians, and 0 closed to 1 open for a gripper.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from foldline.datasets.episode import Episode, Schema
from foldline.errors import BadInput, unknown_name
from foldline.settings import Settings

_SECTION = "reference.joints"

Units = Literal["radians", "degrees", "old_degrees", "normalised", "ticks"]
"""Of a dataset's joint angles. `old_degrees` have the SO arms' zero from before LeRobot's PR 777."""


class JointColumn(Settings):
    """One `[[reference.joints]]` entry: dataset value = rig value * scale + offset."""

    column: str
    """A name in the dataset's `observation.state`."""
    joint: str
    """The rig's joint, such as `left_shoulder_pan`."""
    scale: float = 1.0
    """Negative if the column turns the other way."""
    offset: float = 0.0
    """The column's value when the joint is at zero."""
    action_column: str | None = None
    """A name in the dataset's `action`. By default the same name, or failing that the same position."""
    action_scale: float | None = None
    """For an action in other units than the state. By default `scale`."""
    action_offset: float | None = None
    """By default `offset`."""
    step: float | None = Field(default=None, gt=0)
    """Values written to the dataset are rounded to a multiple of this: 1 for encoder ticks."""


class DerivedColumn(Settings):
    """One `[[reference.derived]]` entry: a column that is no joint, and that synthetic episodes can have."""

    feature: Literal["state", "action"]
    """The vector that holds the column."""
    column: str
    """Its name there."""
    value: float = 0.0
    """What it always holds, unless it is a velocity."""
    velocity_of: str | None = None
    """The joint's column in the state of which it is the change in a second."""
    scale: float = 1.0
    """For a velocity in other units than that column's."""
    difference: Literal["backward", "central", "forward"] = "backward"
    """Which rows a velocity is taken between."""


def velocity(
    values: NDArray[np.floating], time: NDArray[np.floating], difference: str
) -> NDArray[np.float64]:
    """[T] the change of `values` [T] in a second. It is 0 where no time passes."""
    rows = np.arange(len(values))
    before = np.maximum(rows - (difference != "forward"), 0)
    after = np.minimum(rows + (difference != "backward"), len(rows) - 1)
    change, seconds = values[after].astype(np.float64) - values[before], time[after] - time[before]
    return np.divide(change, seconds, out=np.zeros(len(rows)), where=seconds > 0)


@dataclass(frozen=True, kw_only=True, eq=False)
class _Conversion:
    """The map for either states or actions. Every array is [joints], in the rig's order."""

    position: NDArray[np.intp]
    scale: NDArray[np.float64]
    offset: NDArray[np.float64]
    step: NDArray[np.float64]
    """0 for no rounding."""
    names: tuple[str, ...]
    """All of the dataset's columns."""
    derived: tuple[DerivedColumn, ...]

    def to_rig(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        return ((values[:, self.position] - self.offset) / self.scale).astype(np.float32)

    def as_stored(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        """A rig's values as they are read back once a dataset has held them."""
        stored = self._scaled(values.astype(np.float32))
        return ((stored - self.offset) / self.scale).astype(np.float32).astype(np.float64)

    def to_dataset(
        self, values: NDArray[np.float32], time: NDArray[np.float64] | None = None
    ) -> NDArray[np.float32]:
        """Without the rows' `time`, each row is a robot at rest."""
        if len(self.position) + len(self.derived) != len(self.names):
            raise ValueError("columns that are neither joints nor derived must be taken out of the schema")
        rows = np.empty((len(values), len(self.names)), np.float32)
        rows[:, self.position] = self._scaled(values)
        for entry in self.derived:
            place = self.names.index(entry.column)
            if entry.velocity_of is None:
                rows[:, place] = entry.value
            else:
                joint, clock = rows[:, self.names.index(entry.velocity_of)], np.zeros(len(rows))
                rows[:, place] = entry.scale * velocity(
                    joint, clock if time is None else time, entry.difference
                )
        return rows

    def latest(self, values: NDArray[np.float32], fps: float) -> NDArray[np.float32]:
        """[columns] the last of the rows `values`. The next is not known yet, so velocities look back."""
        derived = tuple(entry.model_copy(update={"difference": "backward"}) for entry in self.derived)
        return np.asarray(replace(self, derived=derived).to_dataset(values, np.arange(len(values)) / fps)[-1])

    def bounds(self, limits: NDArray[np.floating]) -> NDArray[np.float32]:
        """[2, columns] the least and greatest values, for a rig that keeps within `limits` [2, joints]."""
        ends = np.sort(self.to_dataset(limits.astype(np.float32)), axis=0)
        ends[:, [self.names.index(e.column) for e in self.derived if e.velocity_of]] = [[-np.inf], [np.inf]]
        return ends

    def _scaled(self, values: NDArray[np.float32]) -> NDArray[np.float32]:
        scaled = values * self.scale + self.offset
        stepped = self.step > 0
        scaled[:, stepped] = np.round(scaled[:, stepped] / self.step[stepped]) * self.step[stepped]
        return scaled.astype(np.float32)


@dataclass(frozen=True, kw_only=True, eq=False)
class JointMap:
    """A checked one-to-one map between a rig's joints and some or all of a dataset's columns."""

    state: _Conversion
    action: _Conversion

    @classmethod
    def build(
        cls,
        columns: Sequence[JointColumn],
        schema: Schema,
        joints: Sequence[str],
        derived: Sequence[DerivedColumn] = (),
    ) -> Self:
        """Check `columns` against the dataset's `schema` and the rig's `joints`."""
        require_a_column_per_joint(schema, joints)
        _require_each_once("joint", [entry.joint for entry in columns], joints)
        if missing := [joint for joint in joints if all(entry.joint != joint for entry in columns)]:
            raise BadInput(f"{_SECTION}: no entry has joint {', '.join(missing)}. Add one for each.")
        _require_each_once("column", [entry.column for entry in columns], schema.state_names)
        entries = sorted(columns, key=lambda entry: joints.index(entry.joint))
        actions = [action_column(entry, schema, len(joints)) for entry in entries]
        _require_each_once("action_column", actions, schema.action_names)
        for entry in entries:
            if 0 in (entry.scale, entry.action_scale):
                raise BadInput(
                    f"{_SECTION}: column '{entry.column}' has a scale of 0, which cannot be undone. "
                    "Give the dataset's units per radian: 1 for radians, 57.2958 for degrees."
                )
        step = np.array([entry.step or 0.0 for entry in entries])
        return cls(
            state=_Conversion(
                position=np.array([schema.state_names.index(entry.column) for entry in entries]),
                scale=np.array([entry.scale for entry in entries]),
                offset=np.array([entry.offset for entry in entries]),
                step=step,
                names=schema.state_names,
                derived=tuple(e for e in derived if e.feature == "state" and e.column in schema.state_names),
            ),
            action=_Conversion(
                position=np.array([schema.action_names.index(name) for name in actions]),
                scale=np.array([e.scale if e.action_scale is None else e.action_scale for e in entries]),
                offset=np.array([e.offset if e.action_offset is None else e.action_offset for e in entries]),
                step=step,
                names=schema.action_names,
                derived=tuple(
                    e for e in derived if e.feature == "action" and e.column in schema.action_names
                ),
            ),
        )

    def to_rig(self, episode: Episode) -> Episode:
        """The same episode, with states and actions in the rig's order and units."""
        state, action = self.state.to_rig(episode.state), self.action.to_rig(episode.action)
        return replace(episode, state=state, action=action)

    def to_dataset(self, episode: Episode) -> Episode:
        """The same episode, with states and actions in the dataset's order and units."""
        state = self.state.to_dataset(episode.state, episode.time)
        return replace(episode, state=state, action=self.action.to_dataset(episode.action))


def require_a_column_per_joint(schema: Schema, joints: Sequence[str]) -> None:
    """Refuse a dataset that cannot have been recorded on a rig with these joints."""
    for feature, names in (("observation.state", schema.state_names), ("action", schema.action_names)):
        if len(names) < len(joints):
            raise BadInput(
                f"The reference's {feature} has {len(names)} columns ({', '.join(names)}), but the rig has "
                f"{len(joints)} joints ({', '.join(joints)}). Choose the rig that recorded the dataset."
            )


def action_column(entry: JointColumn, schema: Schema, joints: int) -> str:
    """The name in `action` that commands this entry's joint, on a rig with so many `joints`."""
    if entry.action_column is not None:
        return entry.action_column
    if entry.column in schema.action_names:
        return entry.column
    if max(len(schema.state_names), len(schema.action_names)) > joints:
        raise BadInput(
            f"{_SECTION}: the action has no column '{entry.column}', and not every column is a joint. "
            f"Set that entry's action_column to one of {', '.join(schema.action_names)}."
        )
    return schema.action_names[schema.state_names.index(entry.column)]


def _require_each_once(kind: str, given: Sequence[str], valid: Sequence[str]) -> None:
    for name in given:
        if name not in valid:
            raise BadInput(f"{_SECTION}: {unknown_name(kind, name, valid)}")
        if given.count(name) > 1:
            raise BadInput(f"{_SECTION}: {kind} '{name}' is used {given.count(name)} times. Use each once.")
