"""What a rig is: which arms it has, where they stand, and how it usually records."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self
from xml.etree import ElementTree

import numpy as np
from numpy.typing import ArrayLike
from pydantic import AfterValidator, Field, PositiveFloat, model_validator

from foldline.errors import BadInput
from foldline.settings import Range, Settings, within
from foldline.sim1.arrays import Floats

Point = tuple[float, float, float]

MOST_GIVE = 0.05  # m
ONE_ARM, TWO_ARMS = ("arm",), ("left", "right")
"""What `Rig.arms` may be."""


def _has_area(table: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    if table[0] >= table[1] or table[2] >= table[3]:
        raise ValueError("write it as [x_min, x_max, y_min, y_max], with each min below its max")
    return table


Table = Annotated[tuple[float, float, float, float], AfterValidator(_has_area)]
"""x_min, x_max, y_min, y_max in m."""


class Base(Settings):
    """Where an arm stands in the table frame, in m. At a yaw of 0 it faces +x."""

    x: float = Field(ge=-2, le=2)
    """To the robot's right, in m."""
    y: float = Field(ge=-2, le=2)
    """Away from the robot, in m."""
    z: float = Field(0.0, ge=-0.5, le=1)
    """Above the table, in m."""
    yaw_deg: float
    """Its turn about the vertical. At 0 the arm faces +x."""


class JointLimit(Settings):
    """How far one joint turns, where a real arm goes beyond its model or stops short of it."""

    joint: str
    """The rig's joint, such as `left_wrist_flex`."""
    range_deg: Annotated[Range, within(-720, 720, "degrees")]
    """Its limits, in place of the model's."""


class Setup(Settings):
    """The recipe's `[setup]` section. What is left out is the rig's own."""

    arms: Literal[1, 2] | None = None
    """How many arms there are. One stands at `base`, and two at `left_base` and `right_base`."""
    base: Base | None = None
    left_base: Base | None = None
    right_base: Base | None = None
    table: Table | None = None
    """The table top's edges, as [x_min, x_max, y_min, y_max] in m."""
    start_deg: tuple[float, ...] | None = None
    """Each arm's joint angles at the start and end of an episode, without the gripper."""
    meshes: str | None = None
    """Draws a built-in rig with its published meshes: `menagerie`, or the path of the published model."""
    limits: tuple[JointLimit, ...] = ()
    """In place of the model's own."""
    finger_give: float = Field(0, ge=0, le=MOST_GIVE)
    """m by which the fingers bend or sink in when they bear on the table. A hand can go that much lower."""
    grip_force: float | None = Field(None, ge=0.01, le=500)
    """N with which each finger presses on what it holds. Left out, it is 5: chosen, not measured."""

    def with_bases(self, bases: Mapping[str, Base]) -> Self:
        """With these arms, named as in `Rig.arms`, standing elsewhere."""
        return self.model_copy(update={base_key(arm): base for arm, base in bases.items()})


def base_key(arm: str) -> str:
    """The field of `Setup` that places one of `Rig.arms`."""
    return "base" if arm in ONE_ARM else f"{arm}_base"


def checked_start(start_deg: Sequence[float], joints: Sequence[str], limits: ArrayLike) -> Floats:
    """`Setup.start_deg` in rad, if it suits an arm whose `joints` have the `limits` [joints, 2] rad."""
    if len(start_deg) != len(joints):
        raise BadInput(f"setup.start_deg needs {len(joints)} angles on this rig: {', '.join(joints)}.")
    for joint, angle, (low, high) in zip(joints, start_deg, np.degrees(limits), strict=True):
        if not low <= angle <= high:
            raise BadInput(f"setup.start_deg: {joint} turns from {low:.0f} to {high:.0f}, not to {angle:g}.")
    return np.radians(start_deg)


class Workspace(Settings):
    """Objects that the arms can work on: their side and their centre in m, and their turn."""

    size: Annotated[Range, within(0.08, 1, "m")]
    x: Annotated[Range, within(-1, 1, "m")]
    y: Annotated[Range, within(-1, 1, "m")]
    yaw_deg: Annotated[Range, within(-45, 45, "degrees")]


class View(Settings):
    """Where a camera is and what it looks at, in m."""

    eye: Point
    target: Point
    fovy_deg: float = Field(ge=5, le=150)

    @model_validator(mode="after")
    def _looks_somewhere(self) -> Self:
        if self.eye == self.target:
            raise ValueError("its eye and its target are the same point: move one")
        return self


class Recording(Settings):
    """How datasets from this rig usually look. A reference's own conventions replace these."""

    robot_type: str = ""
    fps: int = Field(30, ge=5, le=200)
    height: int = Field(480, ge=16, le=2160)
    width: int = Field(640, ge=16, le=3840)
    cameras: dict[str, str] = Field(
        {"top": "overhead", "left_wrist": "left_wrist", "right_wrist": "right_wrist"}
    )
    """Each camera's mount, by its name."""
    column_suffix: str = ""
    gripper_column: str = Field("gripper", min_length=1)
    """A gripper's column, between its arm's prefix and `column_suffix`."""
    angle_scale: PositiveFloat = 1.0
    """Units in a radian."""
    gripper_scale: PositiveFloat = 1.0
    """The value when fully open."""
    gripper_inverted: bool = False
    """Whether 0 is fully open instead, and `gripper_scale` is closed."""

    def with_arms(self, arms: Sequence[str]) -> Self:
        """For these `Rig.arms`, where it was written for the other number of them."""
        wrists = {f"{arm}_wrist" for arm in (*ONE_ARM, *TWO_ARMS)}
        own = {f"{arm}_wrist".removeprefix("arm_"): f"{arm}_wrist" for arm in arms}
        cameras = self.cameras
        if wrists.intersection(cameras.values()) - set(own.values()):
            cameras = {name: mount for name, mount in cameras.items() if mount not in wrists} | own
        robot_type = self.robot_type.removeprefix("bi_") if len(arms) == 1 else self.robot_type
        return self.model_copy(update={"cameras": cameras, "robot_type": robot_type})


class Published(Settings):
    """The maker's model of a built-in arm, or of its gripper."""

    menagerie: str
    """Its folder in MuJoCo Menagerie."""
    files: tuple[str, ...]
    """What its file may be called."""
    prefix: str = ""
    joints: tuple[str, ...] = ()
    """Its names for the built-in's arm joints, after `prefix`, if they differ."""
    zeros_deg: tuple[float, ...] = ()
    """Their angles when the built-in's are 0, if they differ."""
    gripper_joints: tuple[str, ...] = ()
    """Its names for the built-in's, unless it has no gripper."""
    closed: float | tuple[float, ...] = 0.0
    """Their positions when the fingertips touch."""
    on: str | None = None
    """For a gripper, the built-in's body that it is bolted to."""
    yaw_deg: float = 0.0
    """Its turn about z, on that body or on the table."""
    colour: Point | None = None
    """RGB from 0 to 1, for a model whose colour is all in its texture."""
    leave_out: tuple[str, ...] = ()
    """Bodies that would block the built-in's wrist camera."""


def _self_contained(text: str) -> str:
    try:
        elements = list(ElementTree.fromstring(text).iter())
    except ElementTree.ParseError as error:
        raise ValueError(f"this is not XML ({error})") from error
    if any("plugin" in e.tag or any(key.startswith("file") for key in e.attrib) for e in elements):
        raise ValueError("an arm in a report may name no file and no plugin")
    return text


Mjcf = Annotated[str, AfterValidator(_self_contained)]
"""An arm's model, which is safe to load even if it came in someone else's report."""


class RightArm(Settings):
    """A two-arm model's own right arm. Its joints have the names of the left's."""

    mjcf: Mjcf
    most_speed: tuple[PositiveFloat, ...]
    easy_roll_deg: float
    start_deg: tuple[float, ...]
    """While the left arm is at the description's own start."""
    signs: tuple[float, ...]
    """How each joint's start follows the left's: 1, -1 if it mirrors it, or 0 if the arms are unlike."""


class RigDescription(Settings):
    """A rig with nothing left out. Two arms are copies of one, unless there is a `right_arm`."""

    arm: str
    """The arm's file."""
    joints: tuple[str, ...]
    """From the base outwards, without the gripper's."""
    gripper_joints: tuple[str, ...]
    """In `Rig.model` they are closed at the bottom of their ranges and open at the top."""
    most_speed: tuple[PositiveFloat, ...]
    """rad/s for each of `joints`, and then openings/s for the gripper."""
    easy_roll_deg: float = 0.0
    """The fingers' roll, from level, about which the wrist has room to turn a quarter turn either way."""
    inward_roll_deg: float = 0.0
    """Added to that for a left arm, and taken from it for a right one. Arms that stand side by side need it
    to pinch a rope that runs from one to the other."""
    table: Table
    setup: Setup
    workspace: Workspace
    views: dict[str, View]
    recording: Recording
    published: Published | None = None
    published_gripper: Published | None = None
    """If it is another maker's."""
    right_arm: RightArm | None = None
