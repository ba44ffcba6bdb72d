"""Small scenes that use every stage of the solver and the arms, to compare devices, one in each process.

python -m scripts.physics.schedules DEVICE --out FILE.npz
"""

import argparse
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from foldline.sim1.devices import Method
from foldline.sim1.mpm.controls import Colliders, Pins, Status, Surroundings
from foldline.sim1.mpm.solver import Solver
from foldline.sim1.mpm.time_step import choose_time_step
from foldline.sim1.objects.body import Body, Cloth, Rope
from foldline.sim1.objects.material import Fabric, RopeMaterial
from foldline.sim1.objects.mesh import towel
from foldline.sim1.props import Prop
from foldline.sim1.runtime import stop_taichi
from scripts.physics import arms, reference
from scripts.physics.bench import MID_AIR, TABLE, square
from scripts.physics.ropes import along, knot_determinant, loose_knot

WORLDS = 2
STEPS = 8
STEPPED = ("cloth steps", "rope steps")


@dataclass(frozen=True, kw_only=True, eq=False)
class Scene:
    """One world."""

    body: Body
    x: np.ndarray
    duration: float = 0.3
    tolerance: float
    """m between devices, at any vertex. Only contacts that share a vertex are solved differently."""
    v: np.ndarray | float = 0.0
    around: Surroundings = TABLE
    pins: Pins | None = None
    colliders: Colliders | None = None
    method: Method = "mpm"


def _jostled(body: Body, x: np.ndarray, around: Surroundings) -> Scene:
    rng, duration = np.random.default_rng(0), 0.99 * STEPS * choose_time_step(body).step
    x, v = x + rng.normal(0, 3e-4, x.shape), rng.normal((0.2, 0, -0.3), 0.1, x.shape)
    return Scene(body=body, x=x, v=v, around=around, duration=duration, tolerance=1e-6)


@cache
def scenes() -> dict[str, Scene]:
    """By name."""
    patch = square(0.05, 5, Fabric(weft=60, bending=2e-5, bending_ratio=2, slip_curvature=5))
    stub = Rope.even(0.14, 7, RopeMaterial(bending=1e-4, twist=0, air_drag=0, damping=0))
    bent = 0.1 * np.column_stack([np.sin(10 * stub.arc), np.cos(10 * stub.arc), 0.3 * stub.arc])
    cloth, cable = (
        square(0.15, 11),
        Rope.even(0.5, 20, RopeMaterial(bending=1e-3, twist=1e-3, rest_curvature=3, stuck_bending=1e-3)),
    )
    level, line = cloth.mesh.laid_flat((0, 0), 0.3, 0.2), np.outer(cable.arc, (1, 0, 0))
    swinging = Scene(body=cloth, x=level, pins=Pins.on_vertices([0, 10], level[[0, 10]]), tolerance=1e-4)
    clamp = Pins(
        ids=cable.elements[[0, 0]],
        weights=np.eye(3)[:2],
        x=line[:2],
        v=0 * line[:2],
        grips=np.ones(2, bool),
        spin=np.outer([5, 5], (1, 0, 0)),
    )

    strip = Cloth(mesh=towel(0.05, 0.2, 5, 17), material=Fabric())
    s = strip.rest[:, 1] - 0.1
    doubled = np.column_stack([strip.rest[:, 0], np.hypot(s, 0.008), 0.012 + 0.01 * np.tanh(s / 0.012)])
    rope, knot = along(loose_knot(), 0.012, RopeMaterial())
    pulling = Pins.on_vertices([0, len(knot) - 1], knot[[0, -1]], [(-0.5, 0, 0), (0.5, 0, 0)])
    return {
        "cloth steps": _jostled(patch, patch.mesh.laid_flat((0, 0), 0.3, 2e-3), TABLE),
        "rope steps": _jostled(stub, bent, MID_AIR),
        "swinging cloth": swinging,
        "swinging cloth, no grid": replace(swinging, method="mesh"),
        "twisted cable": Scene(body=cable, x=line, around=MID_AIR, pins=clamp, tolerance=1e-4),
        "layers": Scene(body=strip, x=doubled, duration=0.5, tolerance=2e-3),
        # This ends once they have landed. Later its loop buckles, or does not, by a hair.
        "layers, no grid": Scene(body=strip, x=doubled, duration=0.12, method="mesh", tolerance=2e-3),
        "box": Scene(
            body=cloth,
            x=level - (0, 0, 0.16),
            colliders=Prop(shape="box", x=0, y=0, width=0.06, height=0.03).collider(0.5),
            tolerance=2e-3,
        ),
        "knot": Scene(body=rope, x=knot, around=MID_AIR, pins=pulling, tolerance=0.02),
        "blow-up": replace(swinging, pins=Pins.on_vertices([0], level[0], (1e4, 0, 0)), tolerance=np.inf),
    }


def run(solver: Solver) -> dict[str, np.ndarray]:
    """Each scene's end, with as many at once as the solver has worlds."""
    results, waiting = {}, list(scenes().items())
    while batch := [waiting.pop() for _ in waiting[: solver.worlds]]:
        durations = np.zeros(solver.worlds)
        for world, (_, scene) in enumerate(batch):
            solver.load(world, scene.body, scene.x, scene.around, velocities=scene.v, method=scene.method)
            solver.set_pins(world, scene.pins)
            solver.set_colliders(world, scene.colliders)
            durations[world] = scene.duration
        solver.advance(durations)
        for world, (name, _) in enumerate(batch):
            facts = *solver.vertices(world), int(solver.status(world)), solver.crossings(world)
            results |= {
                f"{name}.{k}": np.array(f)
                for k, f in zip(("x", "v", "status", "crossings"), facts, strict=True)
            }
    return results


def off_numpy(results: Mapping[str, np.ndarray], name: str) -> dict[str, tuple[float, float]]:
    """For a scene of `STEPS` substeps, each way that it departs from the NumPy reference, and its limit."""
    scene = scenes()[name]
    steps = reference.cloth_steps if isinstance(scene.body, Cloth) else reference.rope_steps
    x, v = steps(scene.body, scene.x, scene.v, scene.duration / STEPS, STEPS)
    return {
        "position, m": (float(np.abs(results[f"{name}.x"] - x).max()), 1e-6),
        "velocity, m/s": (float(np.abs(results[f"{name}.v"] - v).max()), 2e-4),
    }


def off_cpu(
    results: Mapping[str, np.ndarray], cpu: Mapping[str, np.ndarray], name: str
) -> dict[str, tuple[float, float]]:
    """The same for any scene, against the CPU's results."""
    status, x = Status.UNSTABLE if name == "blow-up" else 0, results[f"{name}.x"]
    found = {
        "wrong statuses": (sum(int(one[f"{name}.status"]) != status for one in (results, cpu)), 0),
        "crossings": (abs(int(results[f"{name}.crossings"]) - int(cpu[f"{name}.crossings"])), 0),
        "position, m": (float(np.abs(x - cpu[f"{name}.x"]).max()), scenes()[name].tolerance),
    }
    if name == "knot":  # A trefoil's is 3.
        found["knot determinant"] = (abs(int(knot_determinant(x.astype(float))) - 3), 0)
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=["cpu", "cuda", "vulkan", "metal"])
    parser.add_argument("--out", required=True)
    arguments = parser.parse_args()
    solver = Solver(128, WORLDS, arguments.device)
    np.savez(arguments.out, **run(solver), **arms.run(solver))
    stop_taichi()
