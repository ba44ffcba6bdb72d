"""A real arm's fingers on a towel or a rope, and one finger swept through it."""

from dataclasses import dataclass

import numpy as np

from foldline.sim1.motion.ik import solve_joints
from foldline.sim1.motion.path import Path
from foldline.sim1.motion.poses import poses_of
from foldline.sim1.mpm.controls import Colliders
from foldline.sim1.objects.material import RopeMaterial
from foldline.sim1.rigs import Rig
from foldline.sim1.simulator import Simulator
from foldline.sim1.tabletop import Tabletop
from scripts.physics.bench import MID_AIR, Bench

FPS = 30
TABLETOPS = {
    "cloth": Tabletop(width=0.3, length=0.3),
    "rope": Tabletop(shape="rope", width=0.3, vertices=31, material=RopeMaterial()),
}


@dataclass(frozen=True, kw_only=True)
class Grasp:
    """Lengths in m."""

    lifted: float
    """The height of the object's highest point, after the lift."""
    slip: float
    """The most that the pinched vertex moves in the hand, from a tenth of the way up until the release."""
    left: float
    """The height of its highest point 1.5 s after the fingers open."""


def lift_and_drop(bench: Bench, kind: str, miss: float = 0.0) -> Grasp:
    """ALOHA's hand closes 12 mm in from an edge, or `miss` m outside, lifts 30 cm, holds 3 s and opens."""
    rig, tabletop = Rig("aloha"), TABLETOPS[kind]
    left, right = (Path(pose) for pose in poses_of(rig, [rig.start])[0])
    grasp = np.array([-0.15 - miss if miss else -0.138, 0, 0.005])
    left.move(0, 1, position=grasp + np.array([0, 0, 0.05]), pitch=1.2, gap=0.04).move(1, 1.5, position=grasp)
    left.move(1.7, 2, gap=0.0).move(2.2, 3.7, position=grasp + np.array([0, 0, 0.3])).move(6.7, 7, gap=0.05)
    time = np.arange(1, round(8.5 * FPS)) / FPS
    actions, _ = solve_joints(rig, rig.start, np.stack([left.sample(time), right.sample(time)], 1), FPS)
    rollout = Simulator(rig, bench.solver, method=bench.method).play(tabletop, rig.start, actions, FPS)

    held = slice(round(2.6 * FPS), round(6.7 * FPS))
    hands = np.array([rig.hands(state)[0].pinch_in_world for state in rollout.state[held]])
    vertex = np.linalg.norm(rollout.vertices[held][0] - hands[0, :3, 3], axis=1).argmin()
    in_hand = np.einsum("tji,tj->ti", hands[:, :3, :3], rollout.vertices[held, vertex] - hands[:, :3, 3])
    return Grasp(
        lifted=float(rollout.vertices[held][-1, :, 2].max()),
        slip=float(np.linalg.norm(in_hand - in_hand[0], axis=1).max()),
        left=float(rollout.vertices[-1, :, 2].max()),
    )


def sweep(bench: Bench, kind: str, speed: float = 1.0) -> float:
    """m by which a hanging object stays ahead of a finger driven 8 cm into it. Below 0 is through."""
    tabletop = TABLETOPS[kind]
    flat = tabletop.positions() * (1, 1, 0)
    hanging = flat[:, [1, 2, 0]]
    bench.load(tabletop.body, hanging, MID_AIR)
    bench.hold(np.flatnonzero(hanging[:, 2] > 0.149))
    # It meets a cloth tip first, in the middle of a face, and a rope side on.
    half = (0, 0.03, 0) if kind == "cloth" else (0.03, 0, 0)
    tip = np.array([0.004, -0.02, 0.003])
    finger = Colliders.one(tip - (0, half[1], 0), half, 0.004, friction=0.5, v=(0, speed, 0))
    bench.solver.set_colliders(0, finger)
    x = bench.wait(0.1 / speed)
    return float(x[np.linalg.norm(x[:, [0, 2]] - tip[[0, 2]], axis=1).argmin(), 1] - (tip[1] + 0.1 - 0.004))
