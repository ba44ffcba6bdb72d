"""Objects at rest under their own weight, against analysis. Each gives its relative error."""

import numpy as np
from scipy.integrate import solve_bvp
from scipy.optimize import brentq

from foldline.sim1.mpm.controls import Surroundings
from foldline.sim1.objects.body import Cloth, Rope
from foldline.sim1.objects.material import Fabric, RopeMaterial
from foldline.sim1.objects.mesh import towel
from scripts.physics.bench import MID_AIR, Bench

G = 9.81


def elastica_droop(length: float, weight_over_rigidity: float) -> float:
    """How far the tip of a level cantilever sinks, from θ'' = -k (L - s) cos θ."""
    load = weight_over_rigidity * length**3

    def slopes(s: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.array([y[1], -load * (1 - s) * np.cos(y[0]), np.sin(y[0])])

    s = np.linspace(0, 1, 50)
    solved = solve_bvp(slopes, lambda a, b: [a[0], b[1], a[2]], s, np.array([s, 1 - s, s / 2]), tol=1e-6)
    return length * float(solved.y[2, -1])


def cloth_cantilever(bench: Bench, rows: int = 14, ratio: float = 1.0) -> float:
    """A strip as stiff as felt, 12.5 mm a row, with two rows pinned. The clamp acts midway between them.

    It runs along the warp, which is `ratio` times as stiff as the weft.
    """
    fabric, step = Fabric(bending=4e-4, bending_ratio=ratio, damping=8), 0.0125
    mesh = towel(4 * step, (rows - 1) * step, 5, rows)
    bench.load(Cloth(mesh=mesh, material=fabric), mesh.laid_flat((0, 0), 0, 0), MID_AIR)
    bench.hold(range(10))
    droop, rigidity = -bench.wait(3.0)[-5:, 2].mean(), fabric.bending * ratio**0.5
    return droop / elastica_droop((rows - 1.5) * step, fabric.density * G / rigidity) - 1


def strain_under(bench: Bench, linear_strain: float) -> float:
    """Of the top of a hanging strip, under a weight that would give `linear_strain` with no stiffening."""
    fabric, mesh = Fabric(damping=30), towel(0.05, 0.2, 5, 17)
    gravity = linear_strain * fabric.warp / (fabric.density * (0.2 - 0.0125 / 2))
    bench.load(
        Cloth(mesh=mesh, material=fabric), mesh.laid_flat((0, 0), 0, 0), Surroundings(gravity=(0, gravity, 0))
    )
    bench.hold(range(5))
    x = bench.wait(1.0)
    return float((x[5:10] - x[:5])[:, 1].mean() / 0.0125 - 1)


def rope_cantilever(bench: Bench, segments: int = 16) -> float:
    """A cable, 25 mm a segment, with its first segment pinned. The clamp acts at that segment's middle."""
    cord, step = RopeMaterial(bending=8e-3, twist=6e-3, damping=8), 0.025
    rope = Rope.even(segments * step, segments, cord)
    bench.load(rope, np.outer(rope.arc, (1, 0, 0)), MID_AIR)
    bench.hold([0, 1])
    droop = -bench.wait(3.0)[-1, 2]
    return droop / elastica_droop((segments - 0.5) * step, cord.density * G / cord.bending) - 1


def catenary(bench: Bench, span: float = 0.6) -> float:
    """A limp 1 m rope of 40 segments: its greatest vertical distance from the catenary, over the sag."""
    rope = Rope.even(1.0, 40, RopeMaterial(bending=1e-6, twist=1e-6, damping=4))
    along = rope.arc - 0.5
    bench.load(
        rope, np.column_stack([span * along, 0 * along, np.sqrt(1 - span**2) * (abs(along) - 0.5)]), MID_AIR
    )
    bench.hold([0, 40])
    x, _, z = bench.wait(4.0).T
    a = brentq(lambda a: 2 * a * np.sinh(span / (2 * a)) - 1, 0.05, 10)
    curve = a * (np.cosh(x / a) - np.cosh(span / (2 * a)))
    return float(np.abs(z - curve).max() / -curve.min())
