"""The time step, which follows from the mesh and the material.

Stretch is by far the stiffest force, and the cheapest. So a substep evaluates it in several stages, by the
damped leapfrog-Chebyshev method (Carle, Hochbruck and Sturm 2020), and everything else once. The substep then
grows in proportion to the stages.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial import Chebyshev
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.linalg import eigsh

from foldline.sim1.devices import Method
from foldline.sim1.objects.body import Body, Cloth, Rope

MAX_STAGES = 36
_STAGES_AT_REST = 12  # The others are for cloth that has stiffened.
# Stretch is measured this many steps ahead, which damps the shortest waves and leaves slow motion alone.
LOOK_AHEAD = 0.15
DAMPING = 6.0  # Of the stages. At half of this, light cloth that stiffens and wrinkles by turns blows up.
# A cloth's step shortens as its parts move faster against each other, or a fling would cross its layers.
LONGEST_STRIDE = 2.4e-3  # m in a step
# Stages do not feel a new contact, so the shortest waves give way to one as if the cloth were far softer.
# The step shortens as this many times a contact's change of velocity would, which keeps that strain small.
CONTACT_WEIGHT = 2.0
TIME_STEP_INTERVAL = 0.04  # s: the longest for which one choice of step stands
_SHORTEST_SHARE = 0.25
_LONGEST = 2e-3  # s
_ROPE_STAGES = 3  # With more, tension would carry sideways waves past a segment in one step.
_MARGIN = 1.15  # On the fastest wave's squared frequency, which rises with strain


@dataclass(frozen=True, kw_only=True, eq=False)
class TimeStep:
    """How a world is stepped."""

    step: float
    """s: the longest substep."""
    shortest: float
    """s: the substep in the fastest motion."""
    fastest_wave: float
    """Its squared frequency, with a margin."""


@cache
def stage_table() -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For every count of stages, the largest stable (ω dt)², and `MAX_STAGES` rows for the stages.

    A stage's shift is its row times the last shift, the one before, and dt² the acceleration.
    """
    reaches, rows = np.zeros(MAX_STAGES), np.zeros((MAX_STAGES, MAX_STAGES, 3))
    for count in range(1, MAX_STAGES + 1):
        reaches[count - 1], rows[count - 1, :count] = _chebyshev(count)
    return reaches, rows.reshape(-1, 3)


def choose_time_step(body: Body, method: Method = "mpm") -> TimeStep:
    """The cheapest stable way to step `body`."""
    if isinstance(body, Rope):
        cord, segment = body.material, float(np.diff(body.arc).min())
        fastest, most = 4 * cord.stretch / (cord.density * segment**2), _ROPE_STAGES
        if segment < 2 * cord.diameter:
            most = 1  # It is fine enough to knot, and stages do not feel a knot's contacts.
        flexing = 16 * (cord.bending + cord.stuck_bending + cord.twist / 4) / (cord.density * segment**4)
        step = shortest = min(1.4 / np.sqrt(flexing + 1e-9), _LONGEST, _reach(most, fastest))
    else:
        fabric = body.material
        fastest = _fastest_wave(body) / fabric.density
        stiffer = fabric.bending * max(fabric.bending_ratio, 1 / fabric.bending_ratio) ** 0.5
        bent = 0.8 / np.sqrt(8 * stiffer / (fabric.density * float(body.mesh.altitudes.min()) ** 4) + 1e-9)
        # The grid takes the energy out of waves as short as the mesh, which an impact would otherwise feed.
        longest = _LONGEST if method == "mpm" else _LONGEST / 2
        step = min(bent, longest, _reach(_STAGES_AT_REST, fastest))
        shortest = min(step, _SHORTEST_SHARE * _LONGEST)
    return TimeStep(step=step, shortest=shortest, fastest_wave=_MARGIN * fastest)


def _reach(stages: int, fastest: float) -> float:
    """s: the longest step that so many stages keep stable."""
    return float(np.sqrt(stage_table()[0][stages - 1] / (_MARGIN * fastest))) * (1 - 1e-6)


def _chebyshev(count: int) -> tuple[float, NDArray[np.float64]]:
    """The largest stable (ω dt)², and the stages.

    They turn (ω dt)² = z into 2 - 2 T(v - z / a) / T(v), for the Chebyshev polynomial T of this degree and
    T(v) = `DAMPING`. That is z for slow waves, and within 2 ± 2 / `DAMPING` for fast ones.
    """
    v = np.cosh(np.arccosh(DAMPING) / count)
    t = np.cosh(np.arange(count + 1) * np.arccosh(v))
    a = 2 * Chebyshev.basis(count).deriv()(v) / DAMPING
    later = np.column_stack([2 * v * t[1:-1], -t[:-2], 2 * t[1:-1] / a]) / t[2:, None]
    return float(a * (v + 1)), np.vstack([(0, 0, 1 / (a * v)), later])


def _fastest_wave(cloth: Cloth) -> float:
    """The membrane's greatest squared frequency at rest, for a density of 1."""
    mesh, fabric = cloth.mesh, cloth.material
    inverse = np.linalg.inv(mesh.spans)
    slopes = np.concatenate([-inverse.sum(axis=1, keepdims=True), inverse], axis=1)  # [F, corner, thread]
    threads = np.einsum("fct,fcd->tfd", slopes, mesh.laid_flat((0, 0), 0, 0)[mesh.faces])
    (u, v), (weft, warp) = slopes.transpose(2, 0, 1)[..., None], threads[:, :, None]
    strains = np.stack([u * weft, v * warp, u * warp + v * weft])  # [strain, F, corner, axis]
    mass = np.bincount(mesh.faces.ravel(), np.repeat(mesh.areas, 3)) / 3
    stiffness = np.outer([fabric.weft, fabric.warp, fabric.shear], mesh.areas)
    strains *= np.sqrt(stiffness[..., None] / mass[mesh.faces])[..., None]
    columns = np.broadcast_to(3 * mesh.faces[..., None] + np.arange(3), strains.shape)
    matrix = sparse.csr_array((strains.ravel(), columns.ravel(), 9 * np.arange(stiffness.size + 1)))
    start = np.random.default_rng(0).normal(size=matrix.shape[1])
    return float(eigsh(matrix.T @ matrix, 1, v0=start, tol=1e-2, return_eigenvectors=False)[0])
