"""What a task consists of, and the failures that all tasks share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from foldline.sim1.motion.path import Path
from foldline.sim1.motion.settings import MotionSettings
from foldline.sim1.objects.measures import stretch
from foldline.sim1.rigs import Hand
from foldline.sim1.rollout import Rollout
from foldline.sim1.tabletop import Shape, Tabletop

MOST_STRETCH = 0.3
_BELOW_TABLE = -0.01  # m
_UNMOVED = 0.01  # m

REASONS = {
    "unstable": "the solver blew up, or the object tangled beyond what it can track",
    "off_table": "the object fell from the table or hangs over its edge",
    "already_done": "the object sprang into the goal's shape by itself, as a stiff cable does",
    "still_held": "a hand never let go",
    "untouched": "the object was never moved",
    "missed_grasp": "a hand never took hold of the object",
    "crossed": "the object passed through itself",
    "overstretched": f"the object was stretched by more than {MOST_STRETCH:.0%}",
    "crumpled": "the cloth lies in a heap",
    "not_folded": "too little of the cloth lies in two layers",
    "misaligned": "the corners do not meet",
    "not_straight": "the rope is still bent",
    "out_of_reach": "an arm could not follow its path",
    "crashed": "the worker died or raised an error on every try",
}
"""Why an attempt is rejected."""

Script = Callable[
    [Tabletop, np.ndarray, Sequence[Hand], float, MotionSettings, np.random.Generator], list[Path]
]
"""From the object's vertices [V, 3] and the hands at the start, and the seconds, to each hand's path."""


@dataclass(frozen=True, kw_only=True)
class Task:
    """A goal, a way to reach it, and a test of having reached it."""

    shape: Shape
    instructions: tuple[str, ...]
    script: Script
    judge_shape: Callable[[Tabletop, np.ndarray], str | None]
    """Why settled vertices [V, 3] are not the goal, or None if they are."""

    def judge(self, tabletop: Tabletop, rollout: Rollout) -> str | None:
        """The first of `REASONS` that applies, or None for a success."""
        if rollout.stopped not in ("", "fell", "left"):
            return "unstable"
        if rollout.stopped or rollout.settled[:, 2].min() < _BELOW_TABLE:
            return "off_table"
        if self.judge_shape(tabletop, rollout.vertices[0]) is None:
            return "already_done"
        if rollout.still_holding:
            return "still_held"
        if not rollout.holding.any() and np.abs(rollout.settled - rollout.vertices[0]).max() < _UNMOVED:
            return "untouched"
        if not rollout.holding.any(axis=0).all():
            return "missed_grasp"
        if rollout.crossings:
            return "crossed"
        if stretch(tabletop.body, rollout.vertices) > MOST_STRETCH:
            return "overstretched"
        return self.judge_shape(tabletop, rollout.settled)
