"""An outline of where an episode's tips went, and in which phase of the task, for maps and timelines."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from foldline.alignment.descriptors.trace import Trace

PHASES = ("approach", "grasp", "carry", "release", "retreat")
SAMPLES = 48
_NEAR = 0.02
"""m. A tip is grasping or releasing for as long as it stays this near to where its gripper acted."""


@dataclass(frozen=True, kw_only=True, eq=False)
class TipPaths:
    """`SAMPLES` instants, evenly spaced from an episode's first frame to its last. The left arm is first."""

    time: NDArray[np.float32]
    """[samples] s."""
    tips: NDArray[np.float32]
    """[samples, arms, 3] m in the table frame."""
    phases: NDArray[np.int8]
    """[samples, arms] indices into `PHASES`. They repeat for each grasp. With none, all is approach."""

    @classmethod
    def of(cls, trace: Trace) -> Self | None:
        """A trace's outline, or None if its tips are not known."""
        if not trace.tips.size or not np.isfinite(trace.tips).all():
            return None
        picked = np.linspace(0, len(trace.tips) - 1, SAMPLES).round().astype(int)
        return cls(
            time=np.linspace(0, trace.duration, SAMPLES, dtype=np.float32),
            tips=trace.tips[picked].astype(np.float32),
            phases=np.column_stack([_phases(trace, arm, picked) for arm in range(len(trace.grasps))]),
        )


def _phases(trace: Trace, arm: int, picked: NDArray[np.intp]) -> NDArray[np.int8]:
    approach, grasp, carry, release, retreat = range(len(PHASES))
    tip, holds = trace.tips[:, arm], trace.holds(arm)
    phases = np.full(len(picked), approach, np.int8)
    for number, hold in enumerate(holds):
        end = len(tip) if hold.end is None else hold.end
        # Between two grasps, the first half is a retreat and the second an approach.
        free = (holds[number - 1].end or 0) if number else -hold.start
        since = (free + hold.start) // 2
        until = (end + holds[number + 1].start) // 2 if number + 1 < len(holds) else len(tip)
        middle = (hold.start + end) // 2
        phases[(picked >= hold.start) & (picked < end)] = carry
        phases[(picked >= end) & (picked < until)] = retreat
        for phase, at, first, last in (
            (grasp, hold.start, since, middle),
            (release, hold.end, middle, until),
        ):
            if at is not None:
                away = np.flatnonzero(np.linalg.norm(tip - tip[at], axis=1) > _NEAR)
                before, after = away[away < at].max(initial=first - 1), away[away > at].min(initial=last)
                phases[(picked > before) & (picked < after)] = phase
                phases[np.abs(picked - at).argmin()] = phase  # However brief, it has a sample.
    return phases
