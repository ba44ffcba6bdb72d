"""Folding a towel by its corners, once or twice, and peeling the top layer off again."""

from dataclasses import dataclass

import numpy as np

from foldline.sim1.objects.body import Cloth
from foldline.sim1.objects.measures import layer_heights
from foldline.sim1.objects.mesh import ClothMesh
from scripts.physics.bench import Bench, square

SIDE = 0.3  # m
CREASE = 0.03  # m from a folded edge, within which the cloth turns in a loop and has no layers to measure


@dataclass(frozen=True, kw_only=True)
class Fold:
    """Lengths in m."""

    gap: float
    """The widest between the layers, away from the crease."""
    loop: float
    """The widest at the crease."""
    crossings: int
    drag: float
    """The farthest that any of the bottom layer moves as the top one is peeled back."""


@dataclass(frozen=True, kw_only=True)
class DoubleFold:
    """Lengths in m."""

    height: float
    """Of the highest vertex, loops included."""
    least_gap: float
    """Between any two of four layers."""
    creep: float
    """The mean distance that vertices move in the next 5 s."""
    crossings: int


def arc(share: float, axis: int = 1, landing: float = 0.01) -> np.ndarray:
    """The way over a towel, along one of the table's axes."""
    offset = np.array([0, 0, 0.4 * SIDE * np.sin(np.pi * share) + landing * share])
    offset[axis] = SIDE * share
    return offset


def fold(bench: Bench, towel: Cloth) -> np.ndarray:
    """Fold a square towel in 2 s, and leave it for 1 s."""
    bench.load(towel, towel.mesh.laid_flat((0, 0), 0, 1e-3))
    bench.carry((0, round(towel.vertices**0.5) - 1), arc, 2.0)
    return bench.let_go(1.0)


def fold_and_peel(bench: Bench, vertices: int = 25) -> Fold:
    """Fold the default towel, and unfold it the way it came."""
    towel = square(SIDE, vertices)
    mesh, folded = towel.mesh, fold(bench, towel)
    beyond_crease = (folded[mesh.faces, 1] > folded[:, 1].min() + CREASE).any(axis=1)
    layers = layer_heights(ClothMesh(rest=mesh.rest, faces=mesh.faces[beyond_crease]), folded)

    bench.carry((0, vertices - 1), lambda share: arc(1 - share) - (0, SIDE, 0), 2.0)
    bottom = mesh.rest[:, 1] > SIDE / 2 + CREASE
    return Fold(
        gap=float(np.nanmax(np.diff(layers))),
        loop=float(np.nanmax(np.diff(layer_heights(mesh, folded)))),
        crossings=bench.crossings,
        drag=float(np.linalg.norm(bench.x - folded, axis=1)[bottom].max()),
    )


def double_fold(bench: Bench, vertices: int = 25) -> DoubleFold:
    """Fold it, then carry both layers of its left edge over to the right."""
    towel = square(SIDE, vertices)
    fold(bench, towel)
    bench.carry(vertices * np.array([0, vertices // 2, vertices - 1]), lambda s: arc(s, 0, 0.015), 2.0)
    folded = bench.let_go(1.0)
    layers = layer_heights(towel.mesh, folded)
    fourfold = layers[np.isfinite(layers).sum(axis=1) == 4, :4]
    return DoubleFold(
        height=float(folded[:, 2].max()),
        least_gap=float(np.diff(fourfold).min()),
        creep=float(np.linalg.norm(bench.wait(5.0) - folded, axis=1).mean()),
        crossings=bench.crossings,
    )
