"""Straighten a rope: each hand takes an end, and they draw apart."""

from collections.abc import Sequence

import numpy as np

from foldline.settings import draw
from foldline.sim1.motion.path import Path, bow
from foldline.sim1.motion.picking import pick_and_place, timetables
from foldline.sim1.motion.settings import MotionSettings
from foldline.sim1.rigs import Hand
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.tasks.task import Task

LEAST_SPAN = 0.95  # From end to end, of its length
MOST_BOW = 0.04  # From the line between its ends, of its length
_STEEPEST = 20  # Degrees more than the recipe's pitch. Only steep fingers can turn to lie across any rope.


def script(
    rope: Tabletop,
    vertices: np.ndarray,
    hands: Sequence[Hand],
    duration: float,
    motion: MotionSettings,
    rng: np.random.Generator,
) -> list[Path]:
    """Pinch near each end, lift a little, pull it taut and set it down."""
    arc = rope.body.rest[:, 0]
    radius, lift, taut = vertices[:, 2].min(), rng.uniform(0.02, 0.05), rng.uniform(0.995, 1.005)
    paths = []
    for side, hand, when in zip((-1, 1), hands, timetables(duration, motion, rng), strict=True):
        from_middle = side * (rope.width / 2 - rng.uniform(0.015, 0.025))
        behind, grasp, ahead = (
            np.array([np.interp(rope.width / 2 + from_middle + step, arc, axis) for axis in vertices.T])
            for step in (-0.005, 0, 0.005)
        )
        grasp[2] = max(radius, hand.radius + 0.001)
        paths.append(
            pick_and_place(
                hand,
                when,
                grasp,
                rope.point(taut * from_middle, 0, grasp[2] + 0.002),
                bow(np.array([0, 0, lift])),
                motion,
                rng,
                pitch=np.radians(min(draw(rng, motion.pitch_deg) + _STEEPEST, 90)),
                across=(float(np.arctan2(*(ahead - behind)[1::-1])), np.radians(rope.yaw_deg)),
            )
        )
    return paths


def judge_shape(rope: Tabletop, vertices: np.ndarray) -> str | None:
    """Whether the rope lies along the line between its ends."""
    chord = vertices[-1] - vertices[0]
    span = np.linalg.norm(chord)
    bowed = np.linalg.norm(np.cross(vertices - vertices[0], chord), axis=1).max() / max(span, 1e-9)
    return "not_straight" if span < LEAST_SPAN * rope.width or bowed > MOST_BOW * rope.width else None


TASK = Task(
    shape="rope",
    instructions=(
        "Straighten the rope.",
        "Take both ends of the rope and pull it straight.",
        "Lay the cord out in a straight line.",
    ),
    script=script,
    judge_shape=judge_shape,
)
