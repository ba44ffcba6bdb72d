"""Something that goes wrong in an episode. It acts in the simulator, and is never part of an action."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from foldline.settings import Settings
from foldline.sim1.arrays import Floats
from foldline.sim1.mpm.controls import Pins
from foldline.sim1.objects.measures import far_apart

Kind = Literal["missed_grasp", "slip", "nudged_hand", "nudged_object"]

PUSH = 0.35
"""s for which a hand or the object is pushed. A hand takes as long again to return."""
_PUSHED_POINTS = 8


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

    def deflection(self, time: float) -> Floats | float:
        """[J] how far the joints are pushed from where they are sent."""
        phase = (time - self.time) / (2 * PUSH)
        return np.array(self.joints) * np.sin(np.pi * phase) ** 2 if self.joints and 0 < phase < 1 else 0.0

    def pins(self, vertices: NDArray[np.floating], rest: Floats, time: float, duration: float) -> Pins | None:
        """What drags the object in the `duration` s from `time`, by points that are spread over it."""
        phases = (np.array([time, time + duration]) - self.time) / PUSH
        if self.kind != "nudged_object" or phases[0] >= 1 or phases[1] <= 1e-6:
            return None
        points = far_apart(rest, _PUSHED_POINTS)
        share = np.diff(np.sin(np.pi / 2 * phases.clip(0, 1)) ** 2)
        return Pins.on_vertices(points, vertices[points], share * np.array(self.shift) / duration)
