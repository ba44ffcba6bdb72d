"""Something that goes wrong in an episode. It acts in the simulator, and is never part of an action."""

from typing import Literal

import numpy as np

from foldline.settings import Settings
from foldline.sim1.arrays import Floats

Kind = Literal["missed_grasp", "slip", "nudged_hand", "nudged_object"]

PUSH = 0.35
"""s for which a hand or the object is pushed. A hand takes as long again to return."""


class Disturbance(Settings):
    """A plan keeps it, so that the same actions meet the same disturbance when they are played again."""

    kind: Kind
    time: float = 0.0
    """s after the first action, at which it begins."""
    arm: int = 0
    shift: tuple[float, float, float] = (0, 0, 0)
    """m, of the hand or the object."""
    joints: tuple[float, ...] = ()
    """[J] the change in the joints that shifts the hand so."""

    def deflection(self, times: Floats) -> Floats | float:
        """[T, J] how far the joints are pushed from where they are sent, at `times` [T] s."""
        phases = ((times - self.time) / (2 * PUSH)).clip(0, 1)
        return np.outer(np.sin(np.pi * phases) ** 2, self.joints) if self.joints else 0.0

    def push(self, starts: Floats, durations: Floats) -> Floats:
        """[T, 3] m/s at which the object is dragged, for `durations` [T] s from `starts` [T] s."""
        phases = ((np.array([starts, starts + durations]) - self.time) / PUSH).clip(0, 1)
        shares = np.diff(np.sin(np.pi / 2 * phases) ** 2, axis=0)[0] * (phases[1] > 1e-6)
        return np.outer(shares / durations, self.shift) * (self.kind == "nudged_object")
