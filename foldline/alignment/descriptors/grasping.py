"""Finding grasps in a gripper's opening."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import find_peaks, peak_widths

from foldline.alignment.arrays import Floats

_LEAST_CLOSING = 3.0
"""% of a gripper's travel. Less is noise or backlash."""
_BRIEFEST = 0.3
"""s. Anything shorter is a servo's overshoot."""


@dataclass(frozen=True, kw_only=True)
class Grasp:
    """The samples of a trace at which a gripper closes and opens again."""

    start: int
    end: int | None
    """None if it never lets go."""

    @property
    def samples(self) -> slice:
        """From the closing to the opening, both included."""
        return slice(self.start, None if self.end is None else self.end + 1)


def find_grasps(opening: Floats, step: float) -> tuple[Grasp, ...]:
    """Each closing between two openings, or else a last closing that is never undone.

    `opening` is [N] %, `step` s apart. Looking for valleys, not a level, ignores a gripper that is parked
    closed at either end of the episode and finds one that thick cloth holds partly open.
    """
    if not np.ptp(opening) >= _LEAST_CLOSING:
        return ()
    if found := _valleys(opening, step):
        return tuple(Grasp(start=start, end=end) for start, end in found)
    unfinished = _valleys(np.append(opening, opening.max()), step)
    return tuple(Grasp(start=start, end=None) for start, _ in unfinished[-1:])


def _valleys(opening: Floats, step: float) -> list[tuple[int, int]]:
    depth = max(0.2 * float(np.ptp(opening)), _LEAST_CLOSING)
    floors, _ = find_peaks(-opening, prominence=depth)
    if not len(floors):
        return []
    widths, _, starts, ends = peak_widths(-opening, floors, rel_height=0.25)
    # A gripper that only narrows on its way to the cloth stays well above where it holds it.
    kept = (opening[floors] <= opening[floors[np.argmax(widths)]] + depth) & (widths * step >= _BRIEFEST)
    found: list[tuple[int, int]] = []
    for start, end in sorted(zip(starts[kept], ends[kept], strict=True)):
        # A floor that touches the same encoder tick twice is found twice.
        if not found or start > found[-1][1]:
            found.append((round(start), round(end)))
    return found
