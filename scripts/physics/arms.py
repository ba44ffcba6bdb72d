"""The batch's arms beside MuJoCo's, on motions that reach the joints' limits and the table."""

from collections.abc import Mapping

import numpy as np

from foldline.sim1.batch.server import run_in_turn
from foldline.sim1.motion.ik import solve_joints
from foldline.sim1.motion.poses import HEIGHT, PITCH, poses_of
from foldline.sim1.mpm.solver import Solver
from foldline.sim1.rigs import Rig, Servos
from foldline.sim1.sensors import Sensors
from foldline.sim1.simulator import Course, Simulator, run_together
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.trial import JOINT_TOLERANCE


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


def into_the_table(rig: Rig) -> np.ndarray:
    """[T, J] joint targets at 30 Hz, that send the fingertips 2 cm into it."""
    poses = np.repeat(poses_of(rig, [rig.start]), 60, axis=0)
    for part, end in ((HEIGHT, -0.02), (PITCH, 1.1)):
        poses[..., part] += np.linspace(0, 1.5, 60).clip(max=1)[:, None] * (end - poses[0, :, part])
    return solve_joints(rig, rig.start, poses, 30)[0].astype(np.float32)


def _motions() -> dict[str, tuple[Rig, np.ndarray]]:
    aloha, franka, so101 = map(Rig, ("aloha", "franka", "so101"))
    return {
        "aloha swinging": (aloha, swinging(aloha, 0.4, seconds=1)),
        "franka swinging": (franka, swinging(franka, 0.4, seconds=1)),
        "so101 into the table": (so101, into_the_table(so101)),
    }


def run(solver: Solver) -> dict[str, np.ndarray]:
    """The joints' paths in a few motions of different rigs, which share the batch."""
    motions = _motions()
    return dict(
        zip(motions, run_in_turn(solver, [following(*one, 30) for one in motions.values()]), strict=True)
    )


def off_mujoco(results: Mapping[str, np.ndarray]) -> dict[str, tuple[float, float]]:
    """For each of `run`'s, the most by which a joint differs, and its limit."""
    return {
        name: (float(np.abs(results[name] - in_mujoco(*motion, 30)).max()), JOINT_TOLERANCE)
        for name, motion in _motions().items()
    }
