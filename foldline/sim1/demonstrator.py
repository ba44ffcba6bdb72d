"""The scripted demonstrator: a task's paths for the hands, turned into joint targets."""

from dataclasses import dataclass

import numpy as np

from foldline.settings import draw
from foldline.sim1.motion.ik import solve_joints
from foldline.sim1.motion.path import Floats
from foldline.sim1.motion.settings import MotionSettings
from foldline.sim1.rigs import Rig
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.tasks import Task

REACH_TOLERANCE = 0.01  # m


@dataclass(frozen=True, kw_only=True, eq=False)
class Demonstration:
    """Open-loop commands for one attempt."""

    actions: Floats
    """[T, J]."""
    reachable: bool
    """Whether the hands can stay within `REACH_TOLERANCE` of their paths."""


def draw_start(rig: Rig, motion: MotionSettings, rng: np.random.Generator) -> Floats:
    """[J] joint values near the rig's start pose."""
    spread = np.radians(draw(rng, motion.start_spread_deg)) * rng.uniform(-1, 1, len(rig.joints))
    spread[list(rig.grippers)] = 0
    return rig.from_qpos(np.clip(rig.to_qpos(rig.start + spread), *rig.model.jnt_range.T))


def demonstrate(
    task: Task,
    rig: Rig,
    start: Floats,
    tabletop: Tabletop,
    vertices: np.ndarray,
    motion: MotionSettings,
    fps: float,
    rng: np.random.Generator,
) -> Demonstration:
    """Draw one way of doing `task`, from the joints at `start` [J] and the object at `vertices` [V, 3]."""
    duration = draw(rng, motion.duration)
    paths = task.script(tabletop, np.asarray(vertices, np.float64), rig.hands(start), duration, motion, rng)
    # An action is the target for the end of its frame.
    time = np.arange(1, round(duration * fps) + 1) / fps
    actions, miss = solve_joints(rig, start, [path.sample(time) for path in paths], fps)
    return Demonstration(actions=actions, reachable=miss <= REACH_TOLERANCE)
