"""One substep in plain NumPy and double precision, with no contact but the table's.

Elastic forces are numerical gradients of the energies, so nothing here shares the kernels' algebra.
"""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
from numpy.polynomial import Chebyshev

from foldline.sim1.objects.bending import bending_matrix
from foldline.sim1.objects.body import Cloth, Rope

Array = np.ndarray
GRAVITY = np.array([0, 0, -9.81])


def force_from(energy: Callable[[Array], float], x: Array) -> Array:
    steps = 1e-7 * np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([energy(x - step) - energy(x + step) for step in steps], x.shape) / 2e-7


def unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def staged(force_at: Callable[[Array], Array], mass: Array, dt: float, stages: int, damping: float) -> Array:
    """Damped leapfrog-Chebyshev. If linear, 1 - K u / F is T(v - K dt² / (m a)) / T(v) at each stage."""
    v = np.cosh(np.arccosh(damping) / stages)
    a = 2 * Chebyshev.basis(stages).deriv()(v) / damping
    t = [Chebyshev.basis(k)(v) for k in range(stages + 1)]
    scaled = [0, dt**2 * force_at(0) / (a * mass[:, None])]
    for k in range(1, stages):
        push = dt**2 * force_at(scaled[k] / t[k]) / (a * mass[:, None])
        scaled.append(2 * v * scaled[k] - scaled[k - 1] + 2 * t[k] * push)
    return 2 * mass[:, None] * scaled[-1] / (t[-1] * dt**2)


def slide(v: Array, least: float, friction: float) -> Array:
    """Coulomb friction against a floor."""
    push, speed = max(least - v[2], 0), np.linalg.norm(v[:2]) + 1e-30
    return np.append(v[:2] * max(0, 1 - friction * push / speed), v[2] + push)


def through_grid(
    x: Array,
    v: Array,
    affine: Array,
    mass: Array,
    force: Array,
    stress: Array,
    cell: float,
    dt: float,
    friction: float | None = None,
) -> tuple[Array, Array]:
    """APIC with quadratic B-splines. Gives the new velocities and their gradients."""

    def nodes(at: Array) -> Iterator[tuple]:
        for node in product(*(int(first) + np.arange(3) for first in np.floor(at / cell - 0.5))):
            r = np.abs(at / cell - node)
            yield node, np.where(r < 0.5, 0.75 - r**2, 0.5 * (1.5 - r) ** 2).prod(), node * cell - at

    grid = {}
    for p, at in enumerate(x):
        for node, weight, offset in nodes(at):
            impulse = dt * (force[p] - stress[p] @ (4 * offset / cell**2))
            momentum = mass[p] * (v[p] + affine[p] @ offset) + impulse
            grid[node] = grid.get(node, 0) + weight * np.append(momentum, mass[p])
    v, affine = np.zeros_like(v), np.zeros_like(affine)
    for p, at in enumerate(x):
        for node, weight, offset in nodes(at):
            velocity = grid[node][:3] / max(grid[node][3], 1e-300)
            velocity = slide(velocity, 0, friction) if friction and node[2] <= 0 else velocity
            v[p] += weight * velocity
            affine[p] += weight * np.outer(velocity, 4 * offset / cell**2)
    return v, affine


def cloth_steps(cloth: Cloth, x: Array, v: Array, dt: float, steps: int, stages: int) -> tuple[Array, Array]:
    mesh, fabric, count = cloth.mesh, cloth.material, len(x)
    bending, inverse, areas = bending_matrix(mesh), np.linalg.inv(mesh.spans), mesh.areas
    mass = fabric.density * np.append(7 / 3 * np.bincount(mesh.faces.ravel(), areas.repeat(3)), areas) / 8
    cell = np.array([mesh.spacing, mesh.spacing, 0.0035])

    def threads(x: Array) -> Array:
        return ((x[mesh.faces[:, 1:]] - x[mesh.faces[:, :1]]).transpose(0, 2, 1) @ inverse).transpose(2, 0, 1)

    def energy(x: Array) -> float:
        weft, warp = threads(x)
        strains = [
            np.linalg.norm(weft, axis=1) - 1,
            np.linalg.norm(warp, axis=1) - 1,
            (weft * warp).sum(axis=1),
        ]
        membrane = np.array([fabric.weft, fabric.warp, fabric.shear]) @ np.square(strains) @ areas
        return membrane / 2

    v, affine = np.vstack([v, v[mesh.faces].mean(axis=1)]), np.zeros((len(mass), 3, 3))
    directors = unit(np.cross(*threads(x)))
    for _ in range(steps):
        force, stress = mass[:, None] * GRAVITY, np.zeros_like(affine)
        for f, n in enumerate(unit(np.cross(*threads(x)))):
            p = count + f
            speed = v[mesh.faces[f]].mean(axis=0) @ n
            drag = 0.6 * fabric.air_drag * areas[f] * abs(speed) * speed * n
            force[[*mesh.faces[f], p]] -= np.outer([7, 7, 7, 3], drag) / 24
            d = directors[f] + dt * affine[p] @ directors[f]
            r, directors[f] = d @ n, n
            if r < 1:
                pressure, shear = 150 * (1 - r) ** 2, d - r * n
                shear *= min(
                    1, (fabric.table_friction + 0.1) * pressure / (15 * np.linalg.norm(shear) + 1e-30)
                )
                directors[f] = r * n + shear
                viscosity = min(0.02 * pressure, 0.5 * fabric.density * 0.0035**2 / (1.25e-3 * dt))
                traction = 15 * shear - np.clip(pressure - viscosity * n @ affine[p] @ n, 0, 2 * pressure) * n
                stress[p] = areas[f] * 1.25e-3 * np.outer(traction, directors[f])
        soft = force[:count] - fabric.bending * (bending @ x)
        force[:count] = staged(
            lambda u, x=x, soft=soft: soft + force_from(energy, x + u), mass[:count], dt, stages, 1.5
        )
        places = np.vstack([x, x[mesh.faces].mean(axis=1)])
        v, affine = through_grid(places, v, affine, mass, force, stress, cell, dt, fabric.table_friction)
        v[:count] = [
            slide(u, min((5e-4 - z) / dt, 0.2), fabric.table_friction)
            for u, z in zip(v, x[:, 2], strict=False)
        ]
        x = x + dt * v[:count]
    return x, v[:count]


def rope_steps(rope: Rope, x: Array, v: Array, dt: float, steps: int, stages: int) -> tuple[Array, Array]:
    """For a rope of one patch with no twist, rest curvature, drag or table."""
    cord, step = rope.material, rope.spacing
    mass, affine = cord.density * np.convolve(np.diff(rope.arc), [0.5, 0.5]), np.zeros((len(x), 3, 3))

    def bending(x: Array) -> float:
        return cord.bending / (2 * step) * np.square(np.diff(unit(np.diff(x, axis=0)), axis=0)).sum()

    def tension(x: Array) -> float:
        return cord.stretch / (2 * step) * np.square(np.linalg.norm(np.diff(x, axis=0), axis=1) - step).sum()

    for _ in range(steps):
        soft, ahead = mass[:, None] * GRAVITY + force_from(bending, x), x + 0.15 * dt * v
        force = staged(lambda u, x=ahead, soft=soft: soft + force_from(tension, x + u), mass, dt, stages, 3)
        v, affine = through_grid(x, v, affine, mass, force, 0 * affine, np.full(3, 0.7 * step), dt)
        x = x + dt * v
    return x, v
