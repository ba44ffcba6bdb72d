"""The gate itself: measure some instants of a clip, and judge them together."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from foldline.craft.clip import Clip
from foldline.craft.gate.frames import Array, Frames
from foldline.craft.gate.matching import (
    REACH,
    Match,
    lag_scores,
    lasting,
    match_outlines,
    outline_error,
    outline_found,
    time_offset,
)
from foldline.craft.gate.motion import Tally, agreement, movement
from foldline.craft.gate.outlines import outlines
from foldline.craft.gate.regions import added_size, reshaped_length
from foldline.craft.gate.settings import GateSettings
from foldline.datasets.episode import Label

_LEAST_FLICKER_PIXELS, _MOST_PIXELS = 16, 300
_LEAST_INSTANTS = 3
_SMOOTHING = 5  # px. Grain is not flicker.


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
    "object_reshaped": "a part of the cloth or rope is cut off, or a part is added to it",
    "added_object": "the clip shows a thing that the render does not",
}
"""Why a clip is rejected. One with several faults gets the first."""

_LEAST_LIMIT_PX = 1.5  # A mask places an outline only to the nearest pixel.


_FEWEST_INSTANTS, _MOST_INSTANTS, _STRIDE = 12, 24, 6
_STRETCH, _LEAST_STRETCH = 1 / 3, 5  # A share of the instants, and a count of them
_LEAST_PIXELS, _LEAST_TRACKS = 100, 40
_REGION_STRIDE = 2  # Instants. Only a lasting patch counts, so half of them are enough.


def jumps(render: Frames, restyled: Frames, row: int) -> dict[int, float]:
    """For each surface's label, the levels by which a frame strays from the mean of its two neighbours."""
    if not 0 < row < render.length - 1:
        return {}
    rows = row - 1, row, row + 1
    found = {
        label: _bias(restyled, rows, pixels) - _bias(render, rows, pixels)
        for label, pixels in _surfaces(render, rows).items()
    }
    for label, boiling in _boiling(render, restyled, rows).items():
        found[label] = max(found.get(label, 0.0), boiling)
    return found


def _surfaces(render: Frames, rows: Sequence[int]) -> dict[int, tuple[Array, ...]]:
    """Pixels that keep their label. They are the clip's own: reduced, a rope would mix with the table."""
    step, mask = max(1, int(render.scale / 2)), render.clip.mask
    if mask is None:
        labels = np.zeros(render.clip.rgb[0, ::step, ::step].shape[:2], np.uint8)
        kept = labels == 0
    else:
        before, labels, after = (mask[row, ::step, ::step] for row in rows)
        kept = (before == labels) & (labels == after)
    surfaces: dict[int, tuple[Array, ...]] = {}
    for label in range(int(labels.max()) + 1):
        places = np.flatnonzero(kept & (labels == label))
        if len(places) >= _LEAST_FLICKER_PIXELS:
            # An odd stride does not fall in with the rows of the picture.
            y, x = np.divmod(places[:: len(places) // _MOST_PIXELS | 1], len(labels[0]))
            surfaces[label] = step * y, step * x
    return surfaces


def _bend(before: Array, now: Array, after: Array) -> Array:
    return now - (before.astype(np.float32) + after) / 2


def _bias(frames: Frames, rows: Sequence[int], pixels: tuple[Array, ...]) -> float:
    """A pattern that moves brightens as many pixels as it darkens, so the median ignores it."""
    bends = np.sort(_bend(*(frames.clip.rgb[row][pixels] for row in rows)), axis=0)
    low, middle, high = (bends[len(bends) * quarters // 4] for quarters in (1, 2, 3))
    standard_error = (high - low) / np.sqrt(len(bends))
    return max(0.0, float((np.abs(middle) - standard_error).max()))


def _boiling(render: Frames, restyled: Frames, rows: Sequence[int]) -> dict[int, float]:
    """How much each pixel jumps, either way, on the parts of a surface that stand still in the render."""
    changed = cv2.cvtColor(cv2.absdiff(render.rgb(rows[0]), render.rgb(rows[2])), cv2.COLOR_RGB2GRAY) > 1
    before, after, mask = render.depth(rows[0]), render.depth(rows[2]), render.mask(rows[1])
    if before is not None:
        changed |= before != after
        table = np.zeros_like(changed) if mask is None else mask == Label.TABLE
        if (before != after)[table].sum() > table.sum() / 2:
            changed |= before == 0  # The camera moves, though a plain backdrop with no depth cannot show it.
    window, grid = (_SMOOTHING, _SMOOTHING), np.s_[1::3, 1::3]
    still = cv2.dilate(changed.view(np.uint8), np.ones(window, np.uint8))[grid] == 0
    if not still.any():
        return {}
    bends = np.abs(_bend(*(cv2.blur(restyled.rgb(row), window)[grid][still] for row in rows))).mean(axis=1)
    labels = np.zeros(len(bends), np.uint8) if mask is None else mask[grid][still]
    return {
        int(label): float(np.median(bends[labels == label]))
        for label in np.flatnonzero(np.bincount(labels) >= _LEAST_FLICKER_PIXELS)
    }


def flicker(instants: Sequence[Mapping[int, float]]) -> float | None:
    """The worst surface's usual jump."""
    surfaces = defaultdict(list)
    for instant in instants:
        for label, jump in instant.items():
            surfaces[label].append(jump)
    usual = (float(np.median(values)) for values in surfaces.values() if len(values) >= _LEAST_INSTANTS)
    return max((max(0.0, jump) for jump in usual), default=None)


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
    object_reshaped_px: float | None = None
    """The longest stretch of the object's outline that is cut off or covered. Only with masks."""
    added_object_px: float | None = None
    """The square root of the area of the largest thing that the render lacks. Only with masks."""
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
        "object_reshaped": _over(measured.object_reshaped_px, settings.max_outline_change * width),
        "added_object": _over(measured.added_object_px, settings.max_added_object * width),
    }
    return next((reason for reason in REASONS if faults[reason]), None)


def _over(value: float | None, limit: float) -> bool:
    return value is not None and value > limit


def _under(value: float | None, limit: float) -> bool:
    return value is not None and value < limit


@dataclass(frozen=True, kw_only=True, eq=False)
class _Instant:
    """What one frame and its neighbours show."""

    matches: list[Match]
    lags: Array | None
    jumps: dict[int, float]
    moved: Tally
    on_object: Tally
    on_background: Tally
    reshaped_px: float | None
    added_px: float | None


def check_clip(
    render: Clip,
    restyled: NDArray[np.uint8],
    settings: GateSettings = GateSettings(),  # noqa: B008 (it is immutable)
) -> Consistency:
    """Measure [T, H, W, 3] RGB frames against the render that they were made from."""
    if restyled.shape != render.rgb.shape:
        raise ValueError(f"restyled frames must be {list(render.rgb.shape)}, but are {list(restyled.shape)}")
    plain, styled = Frames(render), Frames(Clip(rgb=restyled))
    instants = [
        _measure(plain, styled, row, settings.max_outline_error, regions=n % _REGION_STRIDE == 0)
        for n, row in enumerate(_rows(plain.length))
    ]
    measured = _summary(instants, has_masks=render.mask is not None)
    return replace(measured, reason=first_fault(measured, settings, restyled.shape[2]))


def _measure(render: Frames, restyled: Frames, row: int, leeway: float, *, regions: bool) -> _Instant:
    expected, later = outlines(render, row), min(row + REACH, render.length - 1)
    on_object, on_background = agreement(render, restyled, row, later)
    return _Instant(
        matches=list(match_outlines(expected, render, restyled, row)),
        lags=lag_scores(expected, render, restyled, row),
        jumps=jumps(render, restyled, row),
        moved=movement(render, restyled, row, later),
        on_object=on_object,
        on_background=on_background,
        reshaped_px=reshaped_length(render, restyled, row, leeway) if regions else None,
        added_px=added_size(render, restyled, row, leeway) if regions else None,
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
        object_reshaped_px=lasting([i.reshaped_px for i in instants[::_REGION_STRIDE]]),
        added_object_px=lasting([i.added_px for i in instants[::_REGION_STRIDE]]),
    )


def _rows(length: int) -> list[int]:
    count = int(np.clip(length // _STRIDE, _FEWEST_INSTANTS, _MOST_INSTANTS))
    return sorted({int((n + 0.5) * length / count) for n in range(count)})
