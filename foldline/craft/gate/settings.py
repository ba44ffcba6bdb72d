"""The recipe's `[craft.gate]` section."""

from pydantic import Field

from foldline.settings import Settings


class GateSettings(Settings):
    """How far a restyled clip may stray from its render."""

    max_outline_error: float = Field(default=0.015, gt=0, le=1)
    """For the grippers, the object and the scene, as a share of the picture's width."""
    min_outline_found: float = Field(default=0.3, ge=0, le=1)
    """How clear an outline must be, where 1 is as clear as in the render."""
    max_outline_change: float = Field(default=0.065, gt=0)
    """The longest stretch of the object's outline that may be cut off or covered, as a share of the width."""
    max_added_object: float = Field(default=0.06, gt=0, le=1)
    """The size of a thing that the render lacks: the square root of its area, as a share of the width."""
    max_time_offset: float = Field(default=1.5, gt=0)
    """Frames early or late."""
    min_movement: float = Field(default=0.3, ge=0, le=1)
    """How much of the render's movement must show at all."""
    min_motion_agreement: float = Field(default=0.1, ge=0, le=1)
    """The share of points on the object, and on the background, that must move as in the render.
    It is low because a gripper's shadow travels with a wrist camera, even in honest clips."""
    max_flicker: float = Field(default=6.0, gt=0)
    """Levels out of 255."""
