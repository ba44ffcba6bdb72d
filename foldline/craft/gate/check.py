"""The gate itself: measure some instants of a clip, and judge them together."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from foldline.craft.clip import Clip
from foldline.craft.gate.consistency import Consistency, first_fault
from foldline.craft.gate.flicker import flicker, jumps
from foldline.craft.gate.frames import Array, Frames
from foldline.craft.gate.matching import Match, match_outlines, outline_error, outline_found
from foldline.craft.gate.motion import Tally, agreement, movement
from foldline.craft.gate.outlines import outlines
from foldline.craft.gate.settings import GateSettings
from foldline.craft.gate.timing import REACH, lag_scores, time_offset

_FEWEST_INSTANTS, _MOST_INSTANTS, _STRIDE = 12, 24, 6
_STRETCH, _LEAST_STRETCH = 1 / 3, 5  # A share of the instants, and a count of them
_LEAST_PIXELS, _LEAST_TRACKS = 100, 40


@dataclass(frozen=True, kw_only=True, eq=False)
class _Instant:
    """What one frame and its neighbours show."""

    matches: list[Match]
    lags: Array | None
    jumps: dict[int, float]
    moved: Tally
    on_object: Tally
    on_background: Tally


def check_clip(
    render: Clip,
    restyled: NDArray[np.uint8],
    settings: GateSettings = GateSettings(),  # noqa: B008 (it is immutable)
) -> Consistency:
    """Measure [T, H, W, 3] RGB frames against the render that they were made from."""
    if restyled.shape != render.rgb.shape:
        raise ValueError(f"restyled frames must be {list(render.rgb.shape)}, but are {list(restyled.shape)}")
    plain, styled = Frames(render), Frames(Clip(rgb=restyled))
    instants = [_measure(plain, styled, row) for row in _rows(plain.length)]
    measured = _summary(instants, has_masks=render.mask is not None)
    return replace(measured, reason=first_fault(measured, settings, restyled.shape[2]))


def _measure(render: Frames, restyled: Frames, row: int) -> _Instant:
    expected, later = outlines(render, row), min(row + REACH, render.length - 1)
    on_object, on_background = agreement(render, restyled, row, later)
    return _Instant(
        matches=list(match_outlines(expected, render, restyled, row)),
        lags=lag_scores(expected, render, restyled, row),
        jumps=jumps(render, restyled, row),
        moved=movement(render, restyled, row, later),
        on_object=on_object,
        on_background=on_background,
    )


def _summary(instants: list[_Instant], *, has_masks: bool) -> Consistency:
    """Each figure is that of the worst stretch, so a good start does not hide a bad end."""
    matches = [match for instant in instants for match in instant.matches]
    length = min(len(instants), max(_LEAST_STRETCH, round(_STRETCH * len(instants))))
    stretches = [instants[start : start + length] for start in range(len(instants) - length + 1)]
    offsets = (time_offset([i.lags for i in stretch if i.lags is not None]) for stretch in stretches)
    flickers = (flicker([i.jumps for i in stretch]) for stretch in stretches)
    moved = (sum((i.moved for i in stretch), Tally()).share(_LEAST_PIXELS) for stretch in stretches)
    return Consistency(
        gripper_error_px=outline_error(matches, "gripper"),
        object_error_px=outline_error(matches, "object"),
        scene_error_px=outline_error(matches, "scene"),
        gripper_found=outline_found(matches, "gripper"),
        object_found=outline_found(matches, "object"),
        scene_found=None if has_masks else outline_found(matches, "scene"),
        time_offset_frames=max((offset for offset in offsets if offset is not None), key=abs, default=None),
        movement=min((share for share in moved if share is not None), default=None),
        object_motion=sum((i.on_object for i in instants), Tally()).share(_LEAST_TRACKS),
        background_motion=sum((i.on_background for i in instants), Tally()).share(_LEAST_TRACKS),
        flicker=max((jump for jump in flickers if jump is not None), default=None),
    )


def _rows(length: int) -> list[int]:
    count = int(np.clip(length // _STRIDE, _FEWEST_INSTANTS, _MOST_INSTANTS))
    return sorted({int((n + 0.5) * length / count) for n in range(count)})
