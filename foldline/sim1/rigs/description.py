"""A rig's TOML file: which arm it has two of, where they stand, and how it usually records."""

import tomllib
from pathlib import Path

from pydantic import Field

from foldline.errors import BadInput, unknown_name
from foldline.settings import Range, Settings

MODELS = Path(__file__).with_name("models")

Point = tuple[float, float, float]


class Base(Settings):
    """Where an arm stands in the table frame, in m. At a yaw of 0 it faces +x."""

    x: float = Field(ge=-2, le=2)
    y: float = Field(ge=-2, le=2)
    z: float = Field(0.0, ge=-0.5, le=1)
    yaw_deg: float


class Setup(Settings):
    """The recipe's `[setup]` section. What is left out is the rig's own."""

    left_base: Base | None = None
    right_base: Base | None = None
    start_deg: tuple[float, ...] | None = None
    """Each arm's joint angles at the start and end of an episode, without the gripper."""


class Workspace(Settings):
    """Objects that both arms can work on: their side and their centre in m, and their turn."""

    size: Range
    x: Range
    y: Range
    yaw_deg: Range


class View(Settings):
    """A camera that does not move."""

    eye: Point
    target: Point
    fovy_deg: float


class Recording(Settings):
    """How datasets from this rig usually look. A reference's own conventions replace these."""

    robot_type: str
    fps: int
    height: int
    width: int
    cameras: dict[str, str]
    """Each camera's mount, by its name."""
    column_suffix: str = ""
    angle_scale: float = 1.0
    """Units in a radian."""
    gripper_scale: float = 1.0
    """The value when fully open."""


class RigDescription(Settings):
    """Two copies of one arm."""

    arm: str
    """An MJCF file beside this one."""
    joints: tuple[str, ...]
    """From the base outwards, without the gripper's."""
    gripper_joints: tuple[str, ...]
    """Closed at the bottom of their ranges and open at the top."""
    easy_roll_deg: float = 0.0
    """The fingers' roll, from level, about which the wrist has room to turn a quarter turn either way."""
    table: tuple[float, float, float, float]
    """x_min, x_max, y_min, y_max in m."""
    setup: Setup
    workspace: Workspace
    views: dict[str, View]
    recording: Recording


def rig_names() -> list[str]:
    """The built-in rigs."""
    return sorted(path.stem for path in MODELS.glob("*.toml"))


def describe_rig(name: str) -> RigDescription:
    """Read a built-in rig's file."""
    if name not in rig_names():
        raise BadInput(unknown_name("rig", name, rig_names()))
    return RigDescription.model_validate(tomllib.loads((MODELS / f"{name}.toml").read_text(encoding="utf-8")))
