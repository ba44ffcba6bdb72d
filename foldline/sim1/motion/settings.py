"""The recipe's `[motion]` section."""

from typing import Annotated, Any, Literal

from pydantic import field_validator

from foldline.settings import Range, Settings, within


class MotionSettings(Settings):
    """How the scripted demonstrator varies between attempts."""

    source: Literal["script"] = "script"
    duration: Annotated[Range, within(3, 120, "s")] = (6, 9)
    """Of the whole episode. Each phase's share of it varies too."""
    lift: Annotated[Range, within(0.1, 1.5, "times the towel's length")] = (0.3, 0.45)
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

    @field_validator("source", mode="before")
    @classmethod
    def _refuse_demos(cls, source: Any) -> Any:
        if source == "demos":
            raise ValueError("this release cannot take motion from demonstrations: use 'script'")
        return source
