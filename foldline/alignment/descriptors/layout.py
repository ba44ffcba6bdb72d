"""What the columns of `Episode.state` are."""

from dataclasses import dataclass
from typing import Self

from foldline.datasets import Schema

DATASET_UNITS = "dataset units"


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Names and units of the state's columns, and which of them are grippers.

    Episodes of a layout with arms carry `side["tip_position"]`, [T, arms, 3] m in the table frame:
    x right, y away from the robot, z up.
    """

    joints: tuple[str, ...]
    """One name a column, grippers included."""
    units: tuple[str, ...]
    grippers: tuple[int, ...]
    """The column of each arm's gripper, from 0 (closed) to 100 (open)."""
    arms: tuple[str, ...]

    def __post_init__(self) -> None:
        if len(self.units) != len(self.joints) or len(self.grippers) != len(self.arms):
            raise ValueError("a layout has one unit for each joint and one gripper for each arm")
        if not all(0 <= column < len(self.joints) for column in self.grippers):
            raise ValueError(f"gripper columns {self.grippers} are not among {len(self.joints)} joints")

    @classmethod
    def from_schema(cls, schema: Schema) -> Self:
        """The layout of data with no rig: its own names and units, with no grippers or tips."""
        names = schema.state_names
        joints = tuple(name if names.count(name) == 1 else f"{name}_{n}" for n, name in enumerate(names))
        return cls(joints=joints, units=(DATASET_UNITS,) * len(joints), grippers=(), arms=())

    @property
    def arm_joints(self) -> list[int]:
        """The columns that are not grippers."""
        return [column for column in range(len(self.joints)) if column not in self.grippers]

    @property
    def joint_unit(self) -> str:
        """The unit of a figure that pools the arm joints."""
        units = {self.units[column] for column in self.arm_joints}
        return units.pop() if len(units) == 1 else DATASET_UNITS
