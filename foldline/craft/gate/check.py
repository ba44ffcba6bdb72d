"""The gate itself: measure some instants of a clip, and judge them together."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from foldline.craft.clip import Clip
from foldline.craft.gate.consistency import Consistency, first_fault
from foldline.craft.gate.flicker import flicker, jumps
from foldline.craft.gate.frames import Frames
from foldline.craft.gate.matching import Match, match_outlines, outline_error, outline_found
from foldline.craft.gate.motion import Tally, agreement, movement
from foldline.craft.gate.outlines import outlines
from foldline.craft.gate.settings import GateSettings
from foldline.craft.gate.timing import REACH, lag_scores, time_offset

_FEWEST_INSTANTS, _MOST_INSTANTS, _STRIDE = 8, 32, 6
_LEAST_PIXELS, _LEAST_TRACKS = 100, 30


def check_clip(
    render: Clip,
    restyled: NDArray[np.uint8],
    settings: GateSettings = GateSettings(),  # noqa: B008 (it is immutable)
) -> Consistency:
    """Measure [T, H, W, 3] RGB frames against the render that they were made from."""
    if restyled.shape != render.rgb.shape:
        raise ValueError(f"restyled frames must be {list(render.rgb.shape)}, but are {list(restyled.shape)}")
    measured = _measure(Frames(render), Frames(Clip(rgb=restyled)))
    return replace(measured, reason=first_fault(measured, settings, restyled.shape[2]))


def _measure(render: Frames, restyled: Frames) -> Consistency:
    matches: list[Match] = []
    lags, flickers, moved, on_object, on_background = [], [], Tally(), Tally(), Tally()
    for row in _instants(render.length):
        expected, last = outlines(render, row), render.length - 1
        matches += match_outlines(expected, render, restyled, row)
        if (scores := lag_scores(expected, restyled, row)) is not None:
            lags.append(scores)
        flickers.append(jumps(render, restyled, row))
        moved += movement(render, restyled, row, min(row + REACH, last))
        tracked = agreement(render, restyled, row, min(row + 1, last))
        on_object, on_background = on_object + tracked[0], on_background + tracked[1]
    return Consistency(
        gripper_error_px=outline_error(matches, "gripper"),
        object_error_px=outline_error(matches, "object"),
        scene_error_px=outline_error(matches, "scene"),
        gripper_found=outline_found(matches, "gripper"),
        object_found=outline_found(matches, "object"),
        scene_found=outline_found(matches, "scene") if render.clip.mask is None else None,
        time_offset_frames=time_offset(lags),
        movement=moved.share(_LEAST_PIXELS),
        object_motion=on_object.share(_LEAST_TRACKS),
        background_motion=on_background.share(_LEAST_TRACKS),
        flicker=flicker(flickers),
    )


def _instants(length: int) -> list[int]:
    count = int(np.clip(length // _STRIDE, _FEWEST_INSTANTS, _MOST_INSTANTS))
    return sorted({int((n + 0.5) * length / count) for n in range(count)})
