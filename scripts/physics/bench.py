"""A cloth on a table, moved by pins."""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np

from foldline.sim1.motion.path import ease
from foldline.sim1.mpm.solver import ClothSolver, Pin
from foldline.sim1.objects.mesh import ClothMesh

TABLE = (-1.0, 1.0, -1.0, 1.0)
TICK = 0.02  # s


def pin_at(mesh: ClothMesh, vertex: int, position: np.ndarray, velocity: np.ndarray) -> Pin:
    """A pin on one vertex."""
    face, corner = np.argwhere(mesh.faces == vertex)[0]
    return Pin(face=int(face), weights=np.eye(3)[corner], position=position, velocity=velocity)


def carry(
    solver: ClothSolver,
    mesh: ClothMesh,
    held: Sequence[int],
    offset: Callable[[float], np.ndarray],
    duration: float,
) -> int:
    """Move vertices by `offset(progress)`, smoothly from rest to rest. Gives the most crossings seen."""
    start, crossings = solver.vertices(0)[0][list(held)].astype(float), 0
    places = [start + offset(float(share)) for share in ease(np.linspace(0, 1, round(duration / TICK) + 1))]
    for now, later in pairwise(places):
        solver.set_pins(
            0, [pin_at(mesh, v, a, (b - a) / TICK) for v, a, b in zip(held, now, later, strict=True)]
        )
        solver.advance(TICK)
        crossings = max(crossings, solver.crossings(0))
    return crossings


def let_go(solver: ClothSolver, duration: float) -> int:
    """Release every pin, and wait. Gives the crossings at the end."""
    solver.set_pins(0, [])
    solver.advance(duration)
    return solver.crossings(0)
