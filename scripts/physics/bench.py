"""An object on a table, moved by pins."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from foldline.sim1.devices import Method
from foldline.sim1.motion.path import ease
from foldline.sim1.mpm.controls import Pins, Status, Surroundings
from foldline.sim1.mpm.solver import Solver
from foldline.sim1.objects.body import Body, Cloth
from foldline.sim1.objects.material import Fabric
from foldline.sim1.objects.mesh import towel

TABLE = Surroundings(table=(-1.0, 1.0, -1.0, 1.0))
MID_AIR = Surroundings()
TICK = 0.02  # s


def square(side: float = 0.3, vertices: int = 25, fabric: Fabric | None = None) -> Cloth:
    """A towel whose vertices are numbered row by row."""
    return Cloth(mesh=towel(side, side, vertices, vertices), material=fabric or Fabric())


@dataclass
class Bench:
    """The first world of a solver."""

    solver: Solver
    method: Method = "mpm"
    crossings: int = 0
    """The most that have been seen since `load`."""

    def load(
        self, body: Body, positions: ArrayLike, around: Surroundings = TABLE, v: ArrayLike = 0.0
    ) -> None:
        self.solver.load(0, body, positions, around, velocities=v, method=self.method)
        self.crossings = 0

    @property
    def x(self) -> np.ndarray:
        if (status := self.solver.status(0)) is not Status.RUNNING:
            raise RuntimeError(f"the world stopped: {status.name}")
        return self.solver.vertices(0)[0].astype(float)

    def wait(self, duration: float) -> np.ndarray:
        """Let time pass, and give the vertices then."""
        self.solver.advance(duration * (np.arange(self.solver.worlds) == 0))
        self.crossings = max(self.crossings, self.solver.crossings(0))
        return self.x

    def hold(self, held: Sequence[int]) -> None:
        """Pin vertices where they are, and let go of any others."""
        self.solver.set_pins(0, Pins.on_vertices(held, self.x[list(held)]) if len(held) else None)

    def carry(self, held: Sequence[int], offset: Callable[[float], ArrayLike], duration: float) -> None:
        """Move vertices by `offset(progress)`, smoothly from rest to rest, and keep hold of them."""
        start = self.x[list(held)]
        shares = ease(np.linspace(0, 1, round(duration / TICK) + 1))
        places = [start + offset(float(share)) for share in shares]
        for now, later in pairwise(places):
            self.solver.set_pins(0, Pins.on_vertices(held, now, (later - now) / TICK))
            self.wait(TICK)
        self.solver.set_pins(0, Pins.on_vertices(held, places[-1]))

    def move(self, held: Sequence[int], by: ArrayLike, duration: float) -> None:
        """The same, in a straight line."""
        self.carry(held, lambda share: share * np.asarray(by), duration)

    def let_go(self, duration: float) -> np.ndarray:
        """Release every pin, and wait."""
        self.hold([])
        return self.wait(duration)
