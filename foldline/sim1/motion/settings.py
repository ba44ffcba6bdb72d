"""The recipe's `[motion]` section."""

from typing import Annotated, Literal, get_args

from pydantic import Field

from foldline.settings import Range, Settings, within
from foldline.sim1.disturbance import Kind

PRESS_DEPTH = 0.003  # m, in a new recipe


class DemoSettings(Settings):
    """Where demonstrations come from, and how they are varied."""

    path: str = ""
    """A LeRobot folder, a run or a Hub id. Empty takes the fitting part of the reference."""
    rig: str = ""
    """The rig that recorded them, if it is not the recipe's. They are then retargeted."""
    grasps: Literal["twin", "task"] = "twin"
    """Where the object is taken: as `reference.twin` saw it, if there is one, or as the task expects."""
    warp: Literal["nonrigid", "rigid"] = "nonrigid"
    """`rigid` only turns and shifts a demonstration. It is there for comparison."""
    slowness: Annotated[Range, within(0.5, 3, "times")] = (0.85, 1.15)
    """How long each part takes, over what it took in the demonstration."""
    waiting: Annotated[Range, within(0, 0.7, "as a share of a move's time")] = (0, 0)
    """The share of the first and the last move's time for which the hands rest, at the episode's ends."""
    variety: Annotated[Range, within(0, 2, "standard deviations")] = (0, 0)
    """How far poses stray from the demonstration's, in the ways that the demonstrations differ."""
    displacement: Annotated[Range, within(0, 1, "as a share of the way")] = (1, 1)
    """How far the object may lie from the demonstration's, towards the ends of its ranges in `[scene]`."""


class RecoverySettings(Settings):
    """Episodes in which something goes wrong, and the hands put it right."""

    share: float = Field(0, ge=0, le=1)
    """Of the attempts, which are disturbed once each."""
    kinds: tuple[Kind, ...] = Field(get_args(Kind), min_length=1)
    """Each disturbed attempt gets one of these. A task with no grasp gets only the nudges."""
    distance: Annotated[Range, within(0.005, 0.1, "m")] = (0.02, 0.04)
    """How far a hand or the object is nudged."""


class MotionSettings(Settings):
    """How the arms move. From `duration` to `arm_delay`, the keys are the scripts'."""

    source: Literal["script", "demos"] = "script"
    """The task's scripted demonstrator, or motion taken from demonstrations."""
    demos: DemoSettings = DemoSettings()
    recovery: RecoverySettings = RecoverySettings()
    duration: Annotated[Range, within(3, 120, "s")] = (6, 9)
    """About how long one pick-and-place takes, with the moves from and to the start pose."""
    lift: Annotated[Range, within(0.1, 1.5, "times the distance carried")] = (0.3, 0.45)
    """The height of the carrying arc."""
    hover: Annotated[Range, within(0.01, 0.3, "m")] = (0.04, 0.08)
    """How far above a grasp the hand turns to come down, and how far it rises after letting go."""
    opening: Annotated[Range, within(0.015, 0.15, "m")] = (0.03, 0.05)
    """Between the open fingertips."""
    pitch_deg: Annotated[Range, within(20, 90, "degrees")] = (55, 75)
    """How far below the horizontal the fingers point at the table."""
    sway: Annotated[Range, within(0, 0.1, "m")] = (0, 0.015)
    """How far a move bows away from its plain path."""
    arm_delay: Annotated[Range, within(0, 0.5, "s")] = (0, 0.1)
    """How far one arm, either one, runs behind the other."""
    start_spread_deg: Annotated[Range, within(0, 20, "degrees")] = (0, 4)
    """The most by which a joint starts away from the rig's start pose."""
    undershoot: Annotated[Range, within(0, 0.1, "m")] = (0, 0)
    """How far short of a release the hands stop, to creep the rest. Policies learn to correct from it."""
    press_depth: float = Field(0, ge=0, le=0.01)
    """m by which fingers at the table are sent lower, so that a policy that errs upwards still takes hold."""
