"""The batch's arms beside MuJoCo's, on motions that reach the joints' limits and the table."""

import numpy as np

from foldline.sim1.mpm.solver import Solver
from foldline.sim1.rigs import Rig, Servos
from foldline.sim1.sensors import Sensors
from foldline.sim1.simulator import Course, Simulator, run_together
from foldline.sim1.tabletop import Tabletop

TOLERANCE = 2e-3  # rad, or of a gripper's travel


def swinging(rig: Rig, size: float, fps: float = 30, seconds: float = 2) -> np.ndarray:
    """[T, J] joint targets that swing by `size` about the start, each at its own rate."""
    time = np.arange(1, round(seconds * fps) + 1) / fps
    return (rig.start + size * np.sin(np.outer(time, np.linspace(1.5, 4, len(rig.joints))))).astype(
        np.float32
    )


def in_mujoco(rig: Rig, actions: np.ndarray, fps: float) -> np.ndarray:
    """[T, J] where the joints are before each action."""
    servos, states = Servos(rig, rig.start), []
    for action in actions:
        states.append(servos.state)
        servos.follow(action, 1 / fps)
    return np.array(states)


def following(
    rig: Rig, actions: np.ndarray, fps: float, sensors: Sensors | None = None
) -> Course[np.ndarray]:
    """The same in a batch. The object is a scrap in a corner of the table."""
    simulator, (_, x, _, y) = Simulator(rig, sensors=sensors), rig.table
    yield from simulator.resetting(
        Tabletop(width=0.02, length=0.02, vertices=3, x=x - 0.02, y=y - 0.02), rig.start
    )
    return (yield from simulator.performing([actions], fps)).state


def followed(
    rig: Rig, solver: Solver, actions: np.ndarray, fps: float, sensors: Sensors | None = None
) -> np.ndarray:
    """`following`, in the solver's first world."""
    return run_together(solver, {0: following(rig, actions, fps, sensors)})[0]
