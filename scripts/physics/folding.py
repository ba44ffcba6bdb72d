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
    """Of the highest vertex, which is on a crease."""
    stack: float
    """The highest that the four layers stand, away from the creases."""
    least_gap: float
    """Between any two of them there."""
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


def double_fold(bench: Bench, crosswise: bool = True) -> DoubleFold:
    """Fold it, and then fold both layers from left to right, or else from the far side to the near."""
    towel = square(SIDE)
    once = fold(bench, towel)
    if crosswise:
        bench.carry(25 * np.array([0, 12, 24]), lambda share: arc(share, 0, 0.015), 2.0)
    else:
        reach = np.array([1, -np.ptp(once[:, 1]) / SIDE, 0.5])
        bench.carry([0, 24, 600, 624], lambda share: reach * arc(share, 1, 0.03), 2.0)
    folded = bench.let_go(1.0)

    # The second crease is in both layers.
    places = towel.mesh.rest[towel.mesh.faces]
    creases = [(1, SIDE / 2), *([(0, SIDE / 2)] if crosswise else [(1, SIDE / 4), (1, 3 * SIDE / 4)])]
    flat = np.all([np.abs(places[..., axis] - at).max(axis=1) > CREASE for axis, at in creases], axis=0)
    layers = layer_heights(ClothMesh(rest=towel.mesh.rest, faces=towel.mesh.faces[flat]), folded)
    fourfold = layers[np.isfinite(layers).sum(axis=1) == 4, :4]
    return DoubleFold(
        height=float(folded[:, 2].max()),
        stack=float(fourfold.max()),
        least_gap=float(np.diff(fourfold).min()),
        creep=float(np.linalg.norm(bench.wait(5.0) - folded, axis=1).mean()),
        crossings=bench.crossings,
    )
