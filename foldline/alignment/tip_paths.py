"""An outline of where an episode's tips went, and in which phase of the task, for maps and timelines."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

PHASES = ("approach", "grasp", "carry", "release", "retreat")
SAMPLES = 48


@dataclass(frozen=True, kw_only=True, eq=False)
class TipPaths:
    """`SAMPLES` instants, evenly spaced from an episode's first frame to its last. The left arm is first."""

    time: NDArray[np.float32]
    """[samples] s."""
    tips: NDArray[np.float32]
    """[samples, arms, 3] m in the table frame."""
    phases: NDArray[np.int8]
    """[samples, arms] indices into `PHASES`. They repeat for each grasp. With none, all is approach."""
