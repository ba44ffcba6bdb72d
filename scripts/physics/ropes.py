"""What only a rope does: knots, twist, coils, and sliding over itself and round a bar."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from foldline.sim1.mpm.controls import Colliders, Pins, Surroundings
from foldline.sim1.objects.body import Rope, curvatures
from foldline.sim1.objects.material import RopeMaterial
from scripts.physics.bench import MID_AIR, Bench

WEIGHTLESS = Surroundings(gravity=(0, 0, 0))


def along(points: np.ndarray, step: float, cord: RopeMaterial) -> tuple[Rope, np.ndarray]:
    """A rope, and its vertices about `step` apart on a smooth curve through `points`."""
    chords = np.r_[0, np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()]
    fine = CubicSpline(chords, points)(np.linspace(0, chords[-1], 2000))
    arc = np.r_[0, np.linalg.norm(np.diff(fine, axis=0), axis=1).cumsum()]
    x = CubicSpline(arc, fine)(np.linspace(0, arc[-1], round(arc[-1] / step) + 1))
    return Rope(arc=np.r_[0, np.linalg.norm(np.diff(x, axis=0), axis=1).cumsum()], material=cord), x


def loose_knot() -> np.ndarray:
    """Points on an overhand knot, from Shastri's polynomial trefoil, with a tail at each end."""
    t = np.linspace(-2.2, 2.2, 60)
    knot = np.column_stack([t**3 - 3 * t, t**4 - 4 * t**2, t**5 - 10 * t]) * (0.02, 0.015, 0.001)
    tails = np.outer([0.04, 0.08], (1, 0.3, 0))
    return np.vstack([knot[0] + tails[::-1] * (-1, 1, 1), knot, knot[-1] + tails])


def knot_determinant(x: np.ndarray) -> int:
    """|Δ(-1)| of a rope whose ends run off along x: 1 for no knot, and 3 for an overhand knot."""
    far = np.array([[10, 0.01, 0], [10, 10, 0], [-10, 10, 0], [-10, 0.01, 0]])
    loop = np.vstack([x, x[-1] + far[:2], x[0] + far[2:], x[:1]])
    start, step, crossings = loop[:-1], np.diff(loop, axis=0), []
    for i in range(len(step)):
        for j in range(i + 2, len(step) - (i == 0)):
            sides = np.column_stack([step[i, :2], -step[j, :2]])
            if abs(np.linalg.det(sides)) > 1e-14:
                a, b = np.linalg.solve(sides, (start[j] - start[i])[:2])
                if 0 <= a < 1 and 0 <= b < 1:
                    first_above = (start[i] + a * step[i])[2] > (start[j] + b * step[j])[2]
                    crossings.append((j + b, i + a) if first_above else (i + a, j + b))
    under, over = np.array(sorted(crossings)).reshape(-1, 2).T
    colouring = np.zeros((len(under), len(under)))
    for k, arc in enumerate(np.searchsorted(under, over)):
        np.add.at(colouring[k], np.array([arc, k, k + 1]) % len(under), [2, -1, -1])
    return round(abs(np.linalg.det(colouring[1:, 1:])))


@dataclass(frozen=True, kw_only=True)
class Knot:
    """A knot after pulling."""

    determinant: int
    rope_in_it: float
    """In diameters. An ideal overhand knot takes up 10.1 (Pierański, Przybył and Stasiak 2001)."""
    tension: float
    """N."""
    crossings: int


def overhand_knot(bench: Bench, strain: float = 0.05) -> Knot:
    """Pull a loose knot in an 8 mm rope until the rope is stretched by `strain`, and hold it for 2 s."""
    rope, x = along(loose_knot(), 0.008, RopeMaterial())
    bench.load(rope, x, MID_AIR)
    ends, diameter = [0, rope.vertices - 1], rope.material.diameter
    pull = ((rope.arc[-1] - 10.1 * diameter) * (1 + strain) - (x[-1, 0] - x[0, 0])) / 2
    bench.move(ends, [(-pull, 0, 0), (pull, 0, 0)], 3.0)
    x = bench.wait(2.0)
    lengths = np.linalg.norm(np.diff(x, axis=0), axis=1)
    return Knot(
        determinant=knot_determinant(x),
        rope_in_it=float(lengths.sum() - np.linalg.norm(x[-1] - x[0])) / diameter,
        tension=float(rope.material.stretch * (lengths / np.diff(rope.arc) - 1)[2:8].mean()),
        crossings=bench.crossings,
    )


def coil(bench: Bench, curvature: float = 8.0) -> float:
    """The relative error in the curvature that a weightless rope, laid straight, curls up to."""
    rope = Rope.even(0.5, 20, RopeMaterial(bending=2e-3, rest_curvature=curvature, damping=6))
    bench.load(rope, np.outer(rope.arc, (1, 0, 0)), WEIGHTLESS)
    return float(np.linalg.norm(curvatures(bench.wait(4.0)), axis=1).mean() / curvature - 1)


def twisted_ring(bench: Bench, share_of_critical: float) -> float:
    """How far out of its plane a clamped ring goes, over its radius, when one end is turned.

    It should stay flat up to a twist of 2π √3 B / C, and then writhe (Michell 1889).
    """
    cord, count, radius = RopeMaterial(bending=2e-3, twist=2e-3, diameter=0.002, damping=3), 40, 0.1
    angle = 2 * np.pi * np.arange(count + 1) / (count + 1)
    x = radius * np.column_stack([np.cos(angle), np.sin(angle), 1e-3 * np.sin(2 * angle)])
    rope = Rope(arc=np.r_[0, np.linalg.norm(np.diff(x, axis=0), axis=1).cumsum()], material=cord)
    bench.load(rope, x, WEIGHTLESS)
    ids = np.array([[0, 1, 1], [0, 1, 1], [count - 1, count, count], [count - 1, count, count]])
    weights, held = np.array([[1, 0, 0], [0, 1, 0]] * 2), x[[0, 1, -2, -1]]
    turn = share_of_critical * 2 * np.pi * np.sqrt(3) * (x[-1] - x[-2]) / np.linalg.norm(x[-1] - x[-2])
    for spin, duration in ((np.outer([0, 0, 1, 1], turn), 1.0), (0 * held, 4.0)):
        bench.solver.set_pins(
            0, Pins(ids=ids, weights=weights, x=held, v=0 * held, grips=np.ones(4, bool), spin=spin)
        )
        end = bench.wait(duration)
    return float(np.abs(end[:, 2]).max() / radius)


def capstan(bench: Bench, share_of_limit: float) -> float:
    """m that a rope over a bar slips in 1 s, when the ratio of its legs is this power of the most that holds.

    Euler's formula, with the weight of the rope on the bar, gives that ratio.
    """
    friction, radius, short = 0.3, 0.03, 0.2
    grip, on_bar = np.exp(friction * np.pi), 2 * friction * radius / (1 + friction**2)
    long = short * ((short * grip + on_bar * (1 + grip)) / short) ** share_of_limit
    turn = np.linspace(0, np.pi, 13)
    over = radius * np.column_stack([-np.cos(turn), 0 * turn, np.sin(turn)])
    legs = [
        end - np.outer(np.linspace(0, leg, 30)[1:], (0, 0, 1))
        for end, leg in ((over[0], short), (over[-1], long))
    ]
    rope, x = along(np.vstack([legs[0][::-1], over, legs[1]]), 0.01, RopeMaterial(bending=1e-6, twist=1e-6))
    bench.load(rope, x, MID_AIR)
    bar = Colliders.one((0, 0, 0), (0, 0.1, 0), radius - rope.material.diameter / 2, friction=friction)
    bench.solver.set_colliders(0, bar)
    return float(bench.wait(1.0)[0, 2] - x[0, 2])


def pull_across(bench: Bench, self_friction: float) -> float:
    """m that a rope on the table is dragged where its other end is pulled 10 cm across the top of it."""
    cord = RopeMaterial(self_friction=self_friction, bending=2e-5)
    plan = [
        (-0.2, 0),
        (-0.1, 0),
        (0, 0),
        (0.1, 0),
        (0.2, 0.1),
        (0.1, 0.25),
        (0, 0.15),
        (0, 0.05),
        (0, 0),
        (0, -0.1),
    ]
    rope, x = along(np.column_stack([plan, 0.004 + 0.009 * (np.arange(10) == 8)]), 0.02, cord)
    bench.load(rope, x)
    before = bench.wait(0.3)
    bench.move([rope.vertices - 1], (0, -0.1, 0), 1.0)
    return float((before - bench.x)[rope.arc < 0.3, 1].max())
