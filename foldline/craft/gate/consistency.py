"""What the gate measures of a clip, and its verdict."""

from dataclasses import dataclass

from foldline.craft.gate.settings import GateSettings

REASONS = {
    "frozen": "the render moves and the clip does not",
    "out_of_time": "the clip runs early or late",
    "scene_moved": "the table and props, or the edges of a clip with no masks, are out of place",
    "gripper_moved": "a gripper or its arm is out of place",
    "object_moved": "the cloth or rope is out of place",
    "gripper_missing": "a gripper or its arm is not there",
    "object_missing": "the cloth or rope is not there",
    "scene_missing": "the edges of a clip with no masks are not there",
    "object_motion": "the object's surface does not move as in the render",
    "background_motion": "the background does not move as in the render",
    "flicker": "colours jump from frame to frame",
}
"""Why a clip is rejected. One with several faults gets the first."""

_LEAST_LIMIT_PX = 1.5  # A mask places an outline only to the nearest pixel.


@dataclass(frozen=True, kw_only=True)
class Consistency:
    """A restyled clip against its render. A figure is None if the clip cannot show it."""

    gripper_error_px: float | None = None
    """How far the worst gripper's or arm's outline is from its place, in the clip's own pixels."""
    object_error_px: float | None = None
    scene_error_px: float | None = None
    """For the table's edge and the props or, with no masks, for all the render's edges."""
    gripper_found: float | None = None
    """How clear the outline is, from 0 (absent) to 1 (as clear as in the render)."""
    object_found: float | None = None
    scene_found: float | None = None
    """Only with no masks. With them, a backdrop may blend into the table."""
    time_offset_frames: float | None = None
    """Positive if the restyled clip is late."""
    movement: float | None = None
    """How much of the render's movement shows, from 0 (frozen) to 1."""
    object_motion: float | None = None
    """The share of tracked points that move as in the render."""
    background_motion: float | None = None
    flicker: float | None = None
    """How far colours jump from frame to frame beyond the render's, in levels out of 255."""
    reason: str | None = None
    """One of `REASONS`, or None if the clip passes."""


def first_fault(measured: Consistency, settings: GateSettings, width: int) -> str | None:
    """The first of `REASONS` that holds for a clip `width` pixels wide."""
    limit_px, offset = max(settings.max_outline_error * width, _LEAST_LIMIT_PX), measured.time_offset_frames
    faults = {
        "frozen": _under(measured.movement, settings.min_movement),
        "out_of_time": offset is not None and abs(offset) > settings.max_time_offset,
        "scene_moved": _over(measured.scene_error_px, limit_px),
        "gripper_moved": _over(measured.gripper_error_px, limit_px),
        "object_moved": _over(measured.object_error_px, limit_px),
        "gripper_missing": _under(measured.gripper_found, settings.min_outline_found),
        "object_missing": _under(measured.object_found, settings.min_outline_found),
        "scene_missing": _under(measured.scene_found, settings.min_outline_found),
        "object_motion": _under(measured.object_motion, settings.min_motion_agreement),
        "background_motion": _under(measured.background_motion, settings.min_motion_agreement),
        "flicker": _over(measured.flicker, settings.max_flicker),
    }
    return next((reason for reason in REASONS if faults[reason]), None)


def _over(value: float | None, limit: float) -> bool:
    return value is not None and value > limit


def _under(value: float | None, limit: float) -> bool:
    return value is not None and value < limit
