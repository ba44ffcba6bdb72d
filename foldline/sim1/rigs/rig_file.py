"""A user's rig file: an arm's model, and what Foldline needs to know that the model does not say."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, NonNegativeFloat, PositiveFloat, ValidationError

from foldline.errors import BadInput, unknown_name
from foldline.settings import Settings, parse_toml
from foldline.sim1.rigs.description import Base, Point, Recording, Setup, Table, View, Workspace
from foldline.sim1.rigs.sources import mjcf

FORMAT_VERSION = 1
_MENAGERIE = "menagerie:"


class Gains(Settings):
    """A position servo, in N m and rad, or in N and m if it slides. What is left out is the model's."""

    kp: PositiveFloat | None = None
    kv: NonNegativeFloat | None = None
    most_force: PositiveFloat | None = None


class RigFile(Settings):
    """Names are the model's. The hand is the body that both fingers hang from. What is None is derived."""

    format_version: Literal[1]
    arm: str = Field(min_length=1)
    """An MJCF or URDF file, relative to this one, or `menagerie:ROBOT` or `menagerie:ROBOT/FILE`."""
    fingers: tuple[str, ...] = ()
    """The two bodies that pinch. It is required, but its error waits until it can list the bodies."""
    root: str | None = None
    """The body that stands on the table. Whatever does not hang from it is left out."""
    prefix: str | None = None
    """Left off the model's names, here and in the dataset."""
    packages: dict[str, str] = Field(default_factory=dict)
    """The folder of each package in a URDF's `package://` paths."""
    joints: tuple[str, ...] | None = Field(None, min_length=1)
    """From the base outwards. Any others in the arm are locked."""
    gripper: str | dict[str, tuple[float, float]] | None = None
    """The joint that drives the fingers, or `[closed, open]` for each that does."""
    pinch: str | Point | None = None
    """Where the closed fingertips meet: a site, a body, or a point in the hand's frame."""
    pointing: Point | None = None
    """The way that the fingers point, in the hand's frame."""
    finger_radius: float | None = Field(None, ge=0.001, le=0.02)
    tip: str | Point | None = None
    """The tool point that descriptors measure, given as `pinch` is."""
    wrist_camera: str | View | None = None
    """One of the model's, or a view in the hand's frame."""
    servos: dict[str, Gains] = Field(default_factory=dict)
    """By joint, or `gripper`."""
    most_speed: PositiveFloat | dict[str, PositiveFloat] = Field(default_factory=dict)
    """rad/s for all the arm's joints, or by joint. `gripper` is in openings/s."""
    easy_roll_deg: float | None = Field(None, ge=-180, le=180)
    table: Table | None = None
    setup: Setup = Setup()
    workspace: Workspace | None = None
    views: dict[str, View] = Field(default_factory=dict)
    recording: Recording = Recording()


_SECTIONS: dict[str, type[BaseModel]] = {
    "setup": Setup,
    "base": Base,
    "left_base": Base,
    "right_base": Base,
    "workspace": Workspace,
    "views": View,
    "wrist_camera": View,
    "servos": Gains,
    "recording": Recording,
}
_PLACE = "the name of a site or a body, or [x, y, z] in m"
_FORMS = {
    "gripper": "a joint's name, or { JOINT = [closed, open] }",
    "pinch": _PLACE,
    "tip": _PLACE,
    "wrist_camera": "a camera's name, or { eye = [x, y, z], target = [x, y, z], fovy_deg = 5 to 150 }",
    "most_speed": "a number above 0, or { JOINT = number }",
}


def parse_rig_file(text: str, path: Path) -> RigFile:
    """Check the `text` of the rig file at `path`, as far as can be done without its model."""
    fields = parse_toml(text, path, "rig file", FORMAT_VERSION)
    try:
        given = RigFile.model_validate(fields)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing, and is the better thing to be told.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise BadInput(f"{path}: {_explain(fault, fields)}") from error
    if given.setup.meshes:
        raise BadInput(f"{path}: setup.meshes is for the built-in rigs, in a recipe. Remove it.")
    return given


def find_arm(given: RigFile, path: Path) -> Path:
    """The model that the rig file at `path` names."""
    if given.arm.startswith(_MENAGERIE):
        robot, _, file = given.arm.removeprefix(_MENAGERIE).partition("/")
        return mjcf.fetch(robot, file, f"{path}: arm")
    file_path = path.parent / Path(given.arm.replace("\\", "/")).expanduser()
    if not file_path.is_file():
        raise BadInput(
            f"{path}: arm: there is no file {file_path}. Give its path from the rig file's folder."
        )
    return file_path.absolute()


def _explain(fault: Any, fields: dict[str, Any]) -> str:
    first, *_ = place = [str(part) for part in fault["loc"]]
    key = ".".join(place)
    if fault["type"] == "extra_forbidden":
        section = next((name for name in reversed(place[:-1]) if name in _SECTIONS), None)
        valid = _SECTIONS[section].model_fields if section else RigFile.model_fields
        return (f"in {section}, " if section else "") + unknown_name("key", place[-1], valid)
    if first == "format_version":
        return f"a rig file begins with the line `format_version = {FORMAT_VERSION}`. Add it."
    if first in _FORMS:
        return f"{first} cannot be {fields[first]!r}. Give {_FORMS[first]}."
    if fault["type"] == "missing":
        return f"{key} is missing. Add it." if not place[-1].isdigit() else f"{first}: a list is too short."
    cause = fault["msg"].removeprefix("Value error, ").rstrip(".")
    if fault["type"] == "tuple_type":
        cause = "write a list in square brackets"
    return f"{key} cannot be {fault['input']!r}: {cause[0].lower()}{cause[1:]}."
