"""What a task consists of, and the failures that all tasks share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from foldline.sim1.motion.path import Path
from foldline.sim1.motion.settings import MotionSettings
from foldline.sim1.objects.measures import stretch
from foldline.sim1.rigs import Hand
from foldline.sim1.rollout import Rollout
from foldline.sim1.scene import Towel

MOST_STRETCH = 0.3
_BELOW_TABLE = -0.01  # m
_UNMOVED = 0.01  # m

REASONS = {
    "unstable": "the solver blew up, or the cloth tangled beyond what it can track",
    "off_table": "the cloth fell from the table or hangs over its edge",
    "still_held": "a hand never let go",
    "untouched": "the cloth was never moved",
    "missed_grasp": "a hand never took hold of the cloth",
    "crossed": "the cloth passed through itself",
    "overstretched": f"the cloth was stretched by more than {MOST_STRETCH:.0%}",
    "crumpled": "the cloth lies in a heap",
    "not_folded": "too little of the cloth lies in two layers",
    "misaligned": "the corners do not meet",
    "out_of_reach": "an arm could not follow its path",
    "crashed": "the worker died or raised an error on every try",
}
"""Why an attempt is rejected."""

Script = Callable[[Towel, Sequence[Hand], float, MotionSettings, np.random.Generator], list[Path]]
"""From the object, the hands at the start and the duration in s, to a path for each hand."""


@dataclass(frozen=True, kw_only=True)
class Task:
    """A goal, a way to reach it, and a test of having reached it."""

    instructions: tuple[str, ...]
    script: Script
    judge_shape: Callable[[Towel, np.ndarray], str | None]
    """Why settled vertices [V, 3] are not the goal, or None if they are."""

    def judge(self, towel: Towel, rollout: Rollout) -> str | None:
        """The first of `REASONS` that applies, or None for a success."""
        if rollout.stopped not in ("", "fell"):
            return "unstable"
        if rollout.settled[:, 2].min() < _BELOW_TABLE:
            return "off_table"
        if rollout.still_holding:
            return "still_held"
        if not rollout.holding.any() and np.abs(rollout.settled - rollout.cloth[0]).max() < _UNMOVED:
            return "untouched"
        if not rollout.holding.any(axis=0).all():
            return "missed_grasp"
        if rollout.crossings:
            return "crossed"
        mesh = towel.mesh()
        if max(stretch(mesh, vertices) for vertices in rollout.cloth) > MOST_STRETCH:
            return "overstretched"
        return self.judge_shape(towel, rollout.settled)
