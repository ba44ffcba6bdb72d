"""Sliding and swinging, against analysis."""

import numpy as np
from scipy.spatial.transform import Rotation

from foldline.sim1.mpm.controls import Surroundings
from foldline.sim1.objects.body import Body, Rope
from foldline.sim1.objects.material import Fabric, RopeMaterial
from scripts.physics.bench import MID_AIR, TABLE, Bench, square

G, FRICTION = 9.81, 0.5


def _undamped(kind: str) -> tuple[Body, np.ndarray]:
    """A 0.3 m object that lies along y."""
    if kind == "rope":
        rope = Rope.even(0.3, 12, RopeMaterial(air_drag=0, damping=0, table_friction=FRICTION))
        return rope, np.outer(rope.arc - 0.15, (0, 1, 0)) + np.array([0, 0, rope.material.diameter / 2])
    cloth = square(fabric=Fabric(air_drag=0, table_friction=FRICTION))
    return cloth, cloth.mesh.laid_flat((0, 0), 0, 1e-3)


def incline(bench: Bench, kind: str, steepness: float) -> tuple[float, float]:
    """m slid in 1 s on a slope whose tangent is `steepness` times the friction, and m by Coulomb's law."""
    angle, (body, start) = np.arctan(steepness * FRICTION), _undamped(kind)
    bench.load(body, start)
    rested = bench.wait(0.5)
    gravity = (0, -G * np.sin(angle), -G * np.cos(angle))
    bench.load(body, rested, Surroundings(table=TABLE.table, gravity=gravity))
    slid = float((rested - bench.wait(1.0))[:, 1].mean())
    return slid, max(0.0, G * (np.sin(angle) - FRICTION * np.cos(angle)) / 2)


def pendulum(bench: Bench, kind: str) -> float:
    """The damping ratio of the object's swing about its top, from 15 degrees, over 5 s with no drag."""
    body, start = _undamped(kind)
    top = np.flatnonzero(start[:, 1] > 0.149)
    hanging = Rotation.from_euler("x", 75, degrees=True).apply(start - (0, 0.15, start[0, 2]))
    bench.load(body, hanging, MID_AIR)
    bench.hold(top)
    swing = np.array([bench.wait(0.01)[:, 1].mean() for _ in range(500)])
    size = np.abs(swing)
    peaks = size[1:-1][(size[1:-1] > size[:-2]) & (size[1:-1] >= size[2:])]
    return float(-np.polyfit(np.arange(len(peaks)), np.log(peaks), 1)[0] / np.pi)
