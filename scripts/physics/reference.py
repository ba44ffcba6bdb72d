"""One substep in plain NumPy and double precision, with no contact but the table's.

Elastic forces are numerical gradients of the energies, so nothing here shares the kernels' algebra.
"""

from collections.abc import Callable, Iterator
from itertools import count, product

import numpy as np
from numpy.polynomial import Chebyshev

from foldline.sim1.mpm.loading import cloth_patches
from foldline.sim1.mpm.time_step import choose_time_step
from foldline.sim1.objects.bending import bend_of, bending_forms, hinge_angles, hinge_widths
from foldline.sim1.objects.body import Cloth, Rope

Array = np.ndarray
DAMPING, LOOK_AHEAD, CELL = 6.0, 0.15, 0.7
GRAVITY = np.array([0, 0, -9.81])


def force_from(energy: Callable[[Array], float], x: Array) -> Array:
    steps = 1e-7 * np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([energy(x - step) - energy(x + step) for step in steps], x.shape) / 2e-7


def unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def chebyshev(stages: int) -> tuple[float, float]:
    v = np.cosh(np.arccosh(DAMPING) / stages)
    return v, 2 * Chebyshev.basis(stages).deriv()(v) / DAMPING


def stages_for(frequency_squared: float, dt: float) -> int:
    """The fewest that are stable."""
    return next(n for n in count(1) if (1 + chebyshev(n)[0]) * chebyshev(n)[1] >= frequency_squared * dt**2)


def staged(force_at: Callable[[Array], Array], mass: Array, dt: float, stages: int) -> Array:
    """Damped leapfrog-Chebyshev. If linear, 1 - K u / F is T(v - K dt² / (m a)) / T(v) at each stage."""
    v, a = chebyshev(stages)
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
    x: Array, v: Array, affine: Array, mass: Array, force: Array, fields: Array, cell: float, dt: float
) -> tuple[Array, Array]:
    """APIC with quadratic B-splines, on a grid for each of `fields`. Gives velocities and their gradients."""

    def nodes(p: int) -> Iterator[tuple]:
        for node in product(*(int(first) + np.arange(3) for first in np.floor(x[p] / cell - 0.5))):
            r = np.abs(x[p] / cell - node)
            weight = np.where(r < 0.5, 0.75 - r**2, 0.5 * (1.5 - r) ** 2).prod()
            yield (fields[p], *node), weight, np.array(node) * cell - x[p]

    grid = {}
    for p in range(len(x)):
        for node, weight, offset in nodes(p):
            momentum = mass[p] * (v[p] + affine[p] @ offset) + dt * force[p]
            grid[node] = grid.get(node, 0) + weight * np.append(momentum, mass[p])
    v, affine = np.zeros_like(v), np.zeros_like(affine)
    for p in range(len(x)):
        for node, weight, offset in nodes(p):
            velocity = grid[node][:3] / max(grid[node][3], 1e-300)
            v[p] += weight * velocity
            affine[p] += weight * np.outer(velocity, 4 * offset / cell**2)
    return v, affine


def cloth_steps(cloth: Cloth, x: Array, v: Array, dt: float, steps: int) -> tuple[Array, Array]:
    """For a cloth that neither creases nor turns over."""
    mesh, fabric = cloth.mesh, cloth.material
    inverse, areas, forms = np.linalg.inv(mesh.spans), mesh.areas, bending_forms(mesh, fabric.bending_ratio)
    mass = fabric.density * np.bincount(mesh.faces.ravel(), areas.repeat(3)) / 3
    stiffness, buckling = (
        np.array([[fabric.weft], [fabric.warp]]),
        np.pi**2 * fabric.bending / mesh.spacing**2,
    )

    def threads(x: Array) -> Array:
        return ((x[mesh.faces[:, 1:]] - x[mesh.faces[:, :1]]).transpose(0, 2, 1) @ inverse).transpose(2, 0, 1)

    def membrane(x: Array) -> float:
        weft, warp = both = threads(x)
        strain = np.linalg.norm(both, axis=2) - 1
        beyond, span = strain - fabric.stiffening_strain, 0.005
        stiffening = (beyond.clip(0) ** 3 - (beyond - (stiffest - 1) * span).clip(0) ** 3) / (6 * span)
        wrinkling = 0.97 * (strain + buckling / (0.97 * stiffness)).clip(None, 0) ** 2 / 2
        along = (stiffness * (strain**2 / 2 + stiffening - wrinkling)).sum(axis=0)
        return (along + fabric.shear * (weft * warp).sum(axis=1) ** 2 / 2) @ areas

    def bending(x: Array) -> float:
        held = bend_of(hinge_angles(mesh, x)) - fabric.hysteresis * unstuck + 0.4 * (bend - relaxed)
        return fabric.bending / 2 * np.einsum("fi,fij,fj->", held, forms, held)

    affine, support, stiffest = np.zeros((len(x), 3, 3)), np.zeros_like(x), np.ones(len(areas))
    unstuck, slip = bend_of(hinge_angles(mesh, x)), fabric.slip_curvature * hinge_widths(mesh)
    relaxed = unstuck
    for _ in range(steps):
        bend = bend_of(hinge_angles(mesh, x))
        unstuck, relaxed = unstuck.clip(bend - slip, bend + slip), relaxed + 45 * dt * (bend - relaxed)
        support *= np.minimum(0.95, 80 * dt / (np.linalg.norm(support, axis=1, keepdims=True) + 1e-30))
        soft = mass[:, None] * (GRAVITY + support / dt) + force_from(bending, x)
        for corners, n, area in zip(mesh.faces, unit(np.cross(*threads(x))), areas, strict=True):
            speed = v[corners].mean(axis=0) @ n
            soft[corners] -= 0.6 * fabric.air_drag * area * abs(speed) * speed * n / 3
        beyond = np.linalg.norm(threads(x), axis=2).max(axis=0) - 0.995 - fabric.stiffening_strain
        stiffest = np.minimum(1 + beyond.clip(0) / 0.005, 1.15 * stiffest)
        ahead, stages = (
            x + LOOK_AHEAD * dt * v,
            stages_for(stiffest.max() * choose_time_step(cloth).fastest_wave, dt),
        )
        force = staged(lambda u, x=ahead, soft=soft: soft + force_from(membrane, x + u), mass, dt, stages)
        v, affine = through_grid(x, v, affine, mass, force, cloth_patches(mesh), CELL * mesh.spacing, dt)
        free, gaps = v - support, x[:, 2] - fabric.thickness / 2
        leasts = np.where(gaps > 0, -gaps / dt, np.minimum(-0.1 * gaps / dt, 0.2))
        stopped = [slide(u, least, fabric.table_friction) for u, least in zip(free, leasts, strict=True)]
        v = np.where((gaps + dt * free[:, 2] < 0)[:, None], stopped, free)
        x, support = x + dt * v, v - free
    return x, v


def rope_steps(rope: Rope, x: Array, v: Array, dt: float, steps: int) -> tuple[Array, Array]:
    """For a rope of one patch with no twist, rest curvature, drag or table."""
    cord, step, stages = rope.material, rope.spacing, stages_for(choose_time_step(rope).fastest_wave, dt)
    mass, affine = cord.density * np.convolve(np.diff(rope.arc), [0.5, 0.5]), np.zeros((len(x), 3, 3))

    def bending(x: Array) -> float:
        return cord.bending / (2 * step) * np.square(np.diff(unit(np.diff(x, axis=0)), axis=0)).sum()

    def tension(x: Array) -> float:
        return cord.stretch / (2 * step) * np.square(np.linalg.norm(np.diff(x, axis=0), axis=1) - step).sum()

    for _ in range(steps):
        soft, ahead = mass[:, None] * GRAVITY + force_from(bending, x), x + LOOK_AHEAD * dt * v
        force = staged(lambda u, x=ahead, soft=soft: soft + force_from(tension, x + u), mass, dt, stages)
        v, affine = through_grid(x, v, affine, mass, force, np.zeros(len(x)), CELL * step, dt)
        x = x + dt * v
    return x, v
