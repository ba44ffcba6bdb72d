"""Whether the restyled clip is early or late."""

from collections.abc import Sequence

import numpy as np

from foldline.craft.gate.frames import Array, Frames
from foldline.craft.gate.outlines import Outline

REACH = 4
"""Frames each way."""

_LEAST_GAIN = 6.0


def lag_scores(outlines: Sequence[Outline], restyled: Frames, row: int) -> Array | None:
    """[2 REACH + 1] how clear one frame's outlines are in the restyled frames before and after it."""
    if not outlines or not REACH <= row < restyled.length - REACH:
        return None
    y, x, doubled = (np.concatenate(v) for v in zip(*((o.y, o.x, o.doubled) for o in outlines), strict=True))
    rows = range(row - REACH, row + REACH + 1)
    return np.array([np.vdot(restyled.edges(other)[y, x], doubled) for other in rows])


def time_offset(scores: Sequence[Array]) -> float | None:
    """Frames late, or None if too little moves to tell."""
    total = np.sum(scores, axis=0)
    if not scores or np.ptp(total) < _LEAST_GAIN * np.sqrt(len(scores)):
        return None
    best = int(total.argmax())
    if best in (0, 2 * REACH):
        return float(best - REACH)
    before, peak, after = total[best - 1 : best + 2]
    return float(best - REACH + (after - before) / (2 * (2 * peak - before - after)))
