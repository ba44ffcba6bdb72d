"""Foldline's solver, with its default towel or rope."""

import numpy as np

from foldline.sim1.devices import Method
from foldline.sim1.mpm.controls import Pins, Surroundings
from foldline.sim1.mpm.solver import Solver
from foldline.sim1.objects.body import Cloth, Rope
from foldline.sim1.objects.material import Fabric, RopeMaterial
from foldline.sim1.objects.mesh import ClothMesh
from foldline.sim1.runtime import stop_taichi
from scripts.speed.work import TICK, Run, Work, serve


def prepare(
    work: Work,
    method: Method = "mpm",
    worlds: int = 1,
    **material: float,
) -> Run:
    if len(work.faces):
        body = Cloth(mesh=ClothMesh(rest=work.x[:, :2], faces=work.faces), material=Fabric(**material))
    else:
        body = Rope.even(
            np.linalg.norm(np.diff(work.x, axis=0), axis=1).sum(), len(work.x) - 1, RopeMaterial(**material)
        )
    solver = Solver(body.vertices, worlds)

    def load() -> None:
        for world in range(worlds):
            solver.load(world, body, work.x, Surroundings(table=(-2, 2, -2, 2)), method=method)

    def run() -> np.ndarray:
        frames, before = [], solver.substeps[-1]
        for targets in work.ticks():
            pins = targets and Pins.on_vertices(work.held, targets[0], (targets[1] - targets[0]) / TICK)
            solver.set_pins(slice(None), pins)
            solver.advance(TICK)
            frames.append(solver.positions()[-1])
        if any(solver.status(world) for world in range(worlds)):
            raise RuntimeError("a world stopped, so its time means nothing")
        run.substeps = solver.substeps[-1] - before
        return np.array(frames)

    load()
    solver.advance(1e-4)
    load()
    solver.positions()
    return run


if __name__ == "__main__":
    serve(prepare)
    stop_taichi()
