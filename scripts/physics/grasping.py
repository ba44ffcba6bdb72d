"""A real arm's fingers on a towel or a rope, and one finger swept through it."""

from dataclasses import dataclass

import numpy as np

from foldline.sim1.motion.ik import solve_joints
from foldline.sim1.motion.path import Path
from foldline.sim1.motion.poses import poses_of
from foldline.sim1.mpm.controls import Colliders
from foldline.sim1.objects.material import Fabric, RopeMaterial
from foldline.sim1.rigs import Rig
from foldline.sim1.rigs.description import Setup
from foldline.sim1.rollout import Rollout
from foldline.sim1.simulator import Simulator
from foldline.sim1.tabletop import Tabletop
from scripts.physics.bench import MID_AIR, Bench

FPS = 30
UP = np.array([0, 0, 1.0])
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


def _reach(rig: Rig, grasp: np.ndarray, pitch: float = 1.2, gap: float = 0.0) -> Path:
    """The left hand comes down on `grasp`, and has closed to `gap` at 2 s."""
    left = Path(poses_of(rig, [rig.start])[0][0])
    left.move(0, 1, position=grasp + UP * 0.05, pitch=pitch, gap=0.04).move(1, 1.5, position=grasp)
    return left.move(1.7, 2, gap=gap)


def _play(
    bench: Bench, rig: Rig, tabletop: Tabletop, left: Path, seconds: float, right: Path | None = None
) -> Rollout:
    right, time = right or Path(poses_of(rig, [rig.start])[0][1]), np.arange(1, round(seconds * FPS)) / FPS
    actions, _ = solve_joints(rig, rig.start, np.stack([left.sample(time), right.sample(time)], 1), FPS)
    return Simulator(rig, bench.solver, method=bench.method).play(tabletop, rig.start, actions, FPS)


def _slip(rig: Rig, rollout: Rollout, begin: float, end: float) -> float:
    """The most that the pinched vertex moves in the left hand, between two times."""
    held = slice(round(begin * FPS), round(end * FPS))
    hands = np.array([rig.hands(state)[0].pinch_in_world for state in rollout.state[held]])
    vertex = np.linalg.norm(rollout.vertices[held][0] - hands[0, :3, 3], axis=1).argmin()
    in_hand = np.einsum("tji,tj->ti", hands[:, :3, :3], rollout.vertices[held, vertex] - hands[:, :3, 3])
    return float(np.linalg.norm(in_hand - in_hand[0], axis=1).max())


def lift_and_drop(bench: Bench, kind: str, miss: float = 0.0) -> Grasp:
    """ALOHA's hand closes 12 mm in from an edge, or `miss` m outside, lifts 30 cm, holds 3 s and opens."""
    rig, grasp = Rig("aloha"), np.array([-0.15 - miss if miss else -0.138, 0, 0.005])
    left = _reach(rig, grasp).move(2.2, 3.7, position=grasp + UP * 0.3).move(6.7, 7, gap=0.05)
    rollout = _play(bench, rig, TABLETOPS[kind], left, 8.5)
    return Grasp(
        lifted=float(rollout.vertices[round(6.7 * FPS) - 1, :, 2].max()),
        slip=_slip(rig, rollout, 2.6, 6.7),
        left=float(rollout.vertices[-1, :, 2].max()),
    )


def creep(bench: Bench, load: float) -> float:
    """m that a cloth slips in 3 s, once its weight has risen to `load` times the limit. inf is right out.

    The limit is Coulomb's, for two pads. The pull rises as the hand takes the cloth off the table.
    """
    fabric, side = Fabric(density=1.0, damping=3), 0.15
    weight, grasp = fabric.density * side**2 * 9.81, np.array([0.012 - side / 2, 0, 0.005])
    rig = Rig("aloha", Setup(grip_force=weight / load / (2 * fabric.finger_friction)))
    left = _reach(rig, grasp).move(2.2, 6.2, position=(0, 0, 0.22))
    rollout = _play(bench, rig, Tabletop(width=side, length=side, vertices=13, material=fabric), left, 9.4)
    return _slip(rig, rollout, 6.3, 9.3) if rollout.still_holding else np.inf


def tug(bench: Bench, force: float) -> tuple[float, bool]:
    """Two hands draw 15 cm further apart than a towel is wide. Its most strain, and whether both kept it."""
    rig, grasp = Rig("aloha", Setup(grip_force=force)), np.array([0.138, 0, 0.005])
    hands = [Path(pose) for pose in poses_of(rig, [rig.start])[0]]
    for hand, side in zip(hands, np.array([(-1, 1, 1), (1, 1, 1)]), strict=True):
        hand.move(0, 1, position=side * grasp + UP * 0.05, pitch=1.2, gap=0.04)
        hand.move(1, 1.5, position=side * grasp).move(1.7, 2, gap=0.0)
        hand.move(2.2, 4.2, position=side * (grasp + np.array([0.075, 0, 0.05])))
    rollout = _play(bench, rig, TABLETOPS["cloth"], hands[0], 4.4, hands[1])
    middle_row = rollout.vertices[:, 12 * 25 + 1 : 13 * 25 - 1]
    lengths = np.linalg.norm(np.diff(middle_row, axis=1), axis=2).sum(axis=1)
    return float(lengths.max() / lengths[0] - 1), bool(rollout.holding[-1].all())


def turn_with_the_hand(bench: Bench, angle: float = 1.0) -> float:
    """The share of a roll of the wrist that a small hanging cloth follows, from `angle` rad to minus that."""
    rig, grasp = Rig("aloha"), np.array([-0.1, 0, 0.005])
    left = _reach(rig, grasp, np.pi / 2).move(2.2, 3.2, position=grasp + UP * 0.15)
    left.move(3.2, 4.2, roll=angle).move(5, 7, roll=-angle)
    cloth = Tabletop(width=0.12, length=0.12, x=-0.1, vertices=11, material=Fabric(damping=3))
    seen = _play(bench, rig, cloth, left, 8).vertices[[5 * FPS - 1, -1]]
    before, after = (seen - seen.mean(axis=1, keepdims=True))[..., :2] @ (1, 1j)
    return float(abs(np.angle(after @ before.conj())) / (2 * angle))


def gap_on(bench: Bench, tabletop: Tabletop, x: float = -0.1) -> float:
    """m between the fingers, as the state gives it, once they are told to shut on what lies at `x`."""
    rig = Rig("aloha")
    left = _reach(rig, np.array([x, 0, 0.005]))
    return rig.hands(_play(bench, rig, tabletop, left, 2.5).state[-1])[0].gap


def press_and_slide(bench: Bench, height: float, friction: float = 0.8) -> float:
    """m that a towel follows an open hand whose tips go 6 cm along the table, `height` m above it."""
    rig = Rig("aloha")
    start = np.array([-0.1, 0, height + rig.hands(rig.start)[0].radius])
    towel = Tabletop(width=0.3, length=0.3, vertices=17, material=Fabric(finger_friction=friction))
    left = _reach(rig, start, np.pi / 2, gap=0.04).move(2, 3, position=start - (0.06, 0, 0))
    vertices = _play(bench, rig, towel, left, 3.3).vertices
    return float((vertices[0] - vertices[-1])[:, 0].mean())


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
