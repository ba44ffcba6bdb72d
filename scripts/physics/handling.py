"""Rough handling of a towel. Each motion is drawn from a seed, and gives the most crossings seen."""

from collections.abc import Callable

import numpy as np

from foldline.sim1.objects.body import Cloth
from foldline.sim1.objects.material import Fabric
from foldline.sim1.objects.measures import stretch
from foldline.sim1.objects.settings import ClothSettings
from scripts.physics.bench import Bench, square
from scripts.physics.folding import arc

CORNERS = (0, 24)


def _lay(bench: Bench, rng: np.random.Generator) -> Cloth:
    fabric = ClothSettings().draw(rng)
    assert isinstance(fabric, Fabric)
    towel = square(fabric=fabric)
    bench.load(towel, towel.mesh.laid_flat(rng.uniform(-0.01, 0.01, 2), rng.uniform(-0.2, 0.2), 1e-3))
    return towel


def fold(bench: Bench, rng: np.random.Generator) -> None:
    """By two corners, in 1 to 2 s."""
    _lay(bench, rng)
    bench.carry(CORNERS, arc, rng.uniform(1, 2))
    bench.let_go(0.5)


def _heap(bench: Bench, rng: np.random.Generator) -> Cloth:
    towel = _lay(bench, rng)
    point = [rng.integers(towel.vertices)]
    bench.move(point, (0, 0, 0.42), 1.0)
    bench.move(point, (*rng.uniform(-0.05, 0.05, 2), -0.37), 1.0)
    bench.let_go(0.5)
    return towel


def heap_and_lift(bench: Bench, rng: np.random.Generator) -> None:
    """Lift it by any point, lower it into a heap, and lift that by its highest point."""
    _heap(bench, rng)
    bench.move([bench.x[:, 2].argmax()], (0, 0, 0.4), 1.0)


def heap_stretch(bench: Bench, seed: int) -> float:
    """The most strain of any edge in such a heap, at rest."""
    return stretch(_heap(bench, np.random.default_rng(seed)), bench.wait(1.0))


def swing(bench: Bench, rng: np.random.Generator) -> None:
    """Lift it by a corner, and swing it twice to and fro at up to 1.5 m/s."""
    _lay(bench, rng)
    heading = rng.uniform(0, 2 * np.pi)
    reach = rng.uniform(0.08, 0.12) * np.array([np.cos(heading), np.sin(heading), 0])
    bench.move([0], (0, 0, 0.5), 1.0)
    bench.carry([0], lambda share: reach * np.sin(4 * np.pi * share), 1.9)


def fling(bench: Bench, rng: np.random.Generator) -> None:
    """Lift it by two corners, throw it forward at up to 2.3 m/s, and draw it back on to the table."""
    _lay(bench, rng)
    bench.move(CORNERS, (0, 0, 0.4), 0.8)
    bench.move(CORNERS, (0, rng.uniform(0.35, 0.5), 0), 0.4)
    bench.move(CORNERS, (0, -0.45, -0.38), rng.uniform(0.45, 0.6))
    bench.let_go(0.4)


MOTIONS: dict[str, Callable[[Bench, np.random.Generator], None]] = {
    motion.__name__: motion for motion in (fold, heap_and_lift, swing, fling)
}


def crossings(bench: Bench, motion: str, seed: int) -> int:
    """Run one motion."""
    MOTIONS[motion](bench, np.random.default_rng(seed))
    return bench.crossings
