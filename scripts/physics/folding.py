"""Folding a towel by its corners, and peeling the top layer off again."""

from dataclasses import dataclass

import numpy as np

from foldline.sim1.mpm.solver import ClothSolver
from foldline.sim1.objects.measures import layer_heights
from foldline.sim1.objects.mesh import ClothMesh
from foldline.sim1.scene import Towel
from scripts.physics.bench import TABLE, carry, let_go

SIDE = 0.3  # m
CREASE = 0.03  # m from the folded edge, within which the cloth turns in a loop and has no layers to measure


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


def fold_and_peel(solver: ClothSolver, vertices: int = 25) -> Fold:
    """Fold the default towel in 2 s, leave it for 1 s, and unfold it the way it came."""
    towel = Towel(width=SIDE, length=SIDE, vertices=vertices)
    mesh, corners = towel.mesh(), (0, vertices - 1)
    solver.load(0, mesh, towel.fabric, towel.positions(), table=TABLE)

    def arc(share: float) -> np.ndarray:
        return np.array([0, SIDE * share, 0.4 * SIDE * np.sin(np.pi * share) + 0.01 * share])

    crossings = max(carry(solver, mesh, corners, arc, 2.0), let_go(solver, 1.0))
    folded = solver.vertices(0)[0]
    beyond_crease = (folded[mesh.faces, 1] > folded[:, 1].min() + CREASE).any(axis=1)
    layers = layer_heights(ClothMesh(rest=mesh.rest, faces=mesh.faces[beyond_crease]), folded)

    crossings = max(crossings, carry(solver, mesh, corners, lambda share: arc(1 - share) - (0, SIDE, 0), 2.0))
    bottom = mesh.rest[:, 1] > SIDE / 2 + CREASE
    return Fold(
        gap=float(np.nanmax(np.diff(layers))),
        loop=float(np.nanmax(np.diff(layer_heights(mesh, folded)))),
        crossings=crossings,
        drag=float(np.linalg.norm(solver.vertices(0)[0] - folded, axis=1)[bottom].max()),
    )
