"""Finding the render's outlines in the restyled frames."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from foldline.craft.gate.frames import Array, Frames
from foldline.craft.gate.outlines import Kind, Outline

_REACH = 0.055  # Of the width, each way
_VISIBLE = 0.3  # The least clarity of an outline that can be seen
_IN_PLACE = 0.6  # A stripe or shadow beside an outline can be clearer than it, but seldom by this much.
_WORST_SHARE = 0.3


REACH = 4
"""Frames each way."""

_LEAST_GAIN = 0.03  # Of the outlines' clarity in the render
_LEAST_FIT = 0.6


@dataclass(frozen=True, kw_only=True)
class Match:
    """One outline in one frame."""

    kind: Kind
    part: str
    in_render: float
    """Its clarity in the render."""
    in_place: float
    """Its clarity in the restyled frame, within a pixel of its place."""
    in_place_px: float
    anywhere: float
    """Its best clarity within reach."""
    anywhere_px: float

    @property
    def error_px(self) -> float | None:
        """None if nothing like it is within reach."""
        if self.anywhere < max(_VISIBLE, _IN_PLACE * self.in_render):
            return None
        return self.in_place_px if self.in_place >= _IN_PLACE * self.anywhere else self.anywhere_px

    @property
    def found(self) -> float | None:
        """None if the render does not show it either."""
        return min(max(self.in_place / self.in_render, 0.0), 1.0) if self.in_render > _VISIBLE else None


def match_outlines(
    outlines: Sequence[Outline], render: Frames, restyled: Frames, row: int
) -> Iterator[Match]:
    """Slide each outline over the restyled frame's edges."""
    reach = max(3, round(_REACH * render.size[0]))
    side = 2 * reach + 1
    padded = np.pad(restyled.edges(row), ((reach, reach), (reach, reach), (0, 0)))
    windows = sliding_window_view(padded.reshape(len(padded), -1), (side, 2 * side))[:, ::2]
    down, across = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    shifts = np.stack([across.ravel(), down.ravel()], axis=1)
    close = np.square(shifts).sum(axis=1) <= 1
    for outline in outlines:
        both = outline.doubled.T @ windows[outline.y, outline.x].reshape(len(outline.y), -1)
        clarity = (both[0, ::2] + both[1, 1::2]) / len(outline.y)
        nearby, best = np.where(close, clarity, -np.inf).argmax(), clarity.argmax()
        # Where the render hardly shows an outline, the clearest edge near it may be another of the render's.
        at = (
            (outline.y + down.flat[best]).clip(0, render.size[1] - 1),
            (outline.x + across.flat[best]).clip(0, render.size[0] - 1),
        )
        own = float(outline.clarity(render.edges(row)).mean())
        if own < _IN_PLACE * np.vdot(render.edges(row)[at], outline.doubled) / len(outline.y):
            continue
        yield Match(
            kind=outline.kind,
            part=outline.part,
            in_render=own,
            in_place=float(clarity[nearby]),
            in_place_px=render.scale * _distance(outline, shifts[nearby]),
            anywhere=float(clarity[best]),
            anywhere_px=render.scale * _distance(outline, shifts[best]),
        )


def _distance(outline: Outline, shift: Array) -> float:
    """A straight outline that slides along itself has not moved."""
    return float(np.sort(np.abs(outline.normal @ shift))[len(outline.normal) * 9 // 10])


def outline_error(matches: Sequence[Match], kind: Kind) -> float | None:
    """Pixels, for the worst part of a kind in its worse frames."""
    return _worst([(m.part, m.error_px) for m in matches if m.kind == kind and m.error_px is not None])


def outline_found(matches: Sequence[Match], kind: Kind) -> float | None:
    """From 0 to 1, for the worst part of a kind in its worse frames."""
    lost = _worst([(m.part, 1 - m.found) for m in matches if m.kind == kind and m.found is not None])
    return None if lost is None else 1 - lost


def lasting(sizes: Sequence[float | None]) -> float | None:
    """A fault's size in the worse frames. One that cannot be measured in a frame is taken to be absent."""
    if all(size is None for size in sizes):
        return None
    return _worst([("", size or 0.0) for size in sizes])


def _worst(faults: Sequence[tuple[str, float]]) -> float | None:
    parts = defaultdict(list)
    for part, fault in faults:
        parts[part].append(fault)
    enough = min(3, max(map(len, parts.values()), default=0))
    return max(
        (float(np.quantile(v, 1 - _WORST_SHARE, method="lower")) for v in parts.values() if len(v) >= enough),
        default=None,
    )


def lag_scores(outlines: Sequence[Outline], render: Frames, restyled: Frames, row: int) -> Array | None:
    """[2 REACH + 1] a frame's outlines in the restyled frames around it. 1 is as clear as in the render."""
    if not outlines or not REACH <= row < restyled.length - REACH:
        return None
    y, x, doubled = (np.concatenate(v) for v in zip(*((o.y, o.x, o.doubled) for o in outlines), strict=True))
    # The floor is for a render that hardly shows its own outlines.
    own = max(float(np.vdot(render.edges(row)[y, x], doubled)), len(y) / 2)
    rows = range(row - REACH, row + REACH + 1)
    return np.array([np.vdot(restyled.edges(other)[y, x], doubled) for other in rows]) / own


def time_offset(scores: Sequence[Array]) -> float | None:
    """Frames late, or None if too little moves to tell, or if the outlines fit at no offset."""
    if not scores:
        return None
    mean = np.mean(scores, axis=0)
    best = int(mean.argmax())
    # In slow motion a compressed clip trails by part of a pixel, which is several frames and does no harm.
    gain = mean[best] - (mean.min() if best == REACH else mean[REACH])
    if gain < _LEAST_GAIN or mean[best] < _LEAST_FIT:
        return None
    if best in (0, 2 * REACH):
        return float(best - REACH)
    before, peak, after = mean[best - 1 : best + 2]
    return float(best - REACH + (after - before) / (2 * (2 * peak - before - after)))
