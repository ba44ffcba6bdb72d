"""Whether the restyled clip is early or late."""

from collections.abc import Sequence

import numpy as np

from foldline.craft.gate.frames import Array, Frames
from foldline.craft.gate.outlines import Outline

REACH = 4
"""Frames each way."""

_LEAST_GAIN = 0.03  # Of the outlines' clarity in the render
_LEAST_FIT = 0.6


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
