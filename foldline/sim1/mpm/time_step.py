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

MAX_STAGES = 12
# Of a face's mass, carried by its centre particle. Only the grid drags it along, so a quarter damps a swing.
CENTRE_SHARE = 0.125
# Only a cloth's grid takes the energy out of waves as short as the mesh. Elsewhere stretch is measured this
# many steps ahead, which damps those waves and leaves slow motion alone.
LOOK_AHEAD = 0.15
# A cloth's step shortens as its parts move faster against each other, or a fling would cross its layers.
LONGEST_STRIDE = 1.6e-3  # m in a step
# Stages do not feel contacts, so the shortest waves give way to one as if the cloth were far softer. The step
# shortens as this many times a contact's change of velocity would, which keeps that strain small.
CONTACT_WEIGHT = 4.0
TIME_STEP_INTERVAL = 0.04  # s: the longest for which one choice of step stands
_SHORTEST_SHARE = 0.25
# Where a coarser cloth hangs, its centre particles lie cells away from any vertex. Their directors then act
# on their own small mass alone, and need a shorter step.
_COARSEST, _COARSE_SHARE = 0.0173, 0.4  # m between vertices, and the least share of the usual step
_ROPE_STAGES = 3  # With more, tension would carry sideways waves past a segment in one step.
_STAGE_COST = 0.07  # Of the rest of a substep
_MARGIN = 1.15  # On the fastest wave's squared frequency, which rises with strain


@dataclass(frozen=True, kw_only=True, eq=False)
class TimeStep:
    """How a world is stepped."""

    step: float
    """s: the longest substep."""
    shortest: float
    """s: the substep in the fastest motion."""
    look_ahead: float
    stages: int
    """That the longest substep needs."""
    damping: float

    def table(self) -> NDArray[np.float64]:
        """The stages for every count up to that, `MAX_STAGES` rows for each.

        A stage's shift is its row times the last shift, the one before, and dt² the acceleration.
        """
        rows = np.zeros((self.stages, MAX_STAGES, 3))
        for count in range(1, self.stages + 1):
            rows[count - 1, :count] = _chebyshev(count, self.damping)[1]
        return rows.reshape(-1, 3)


def choose_time_step(body: Body, method: Method = "mpm") -> TimeStep:
    """The cheapest stable way to step `body`."""
    on_grid = isinstance(body, Cloth) and method == "mpm"
    if isinstance(body, Rope):
        cord, shortest = body.material, float(np.diff(body.arc).min())
        fastest, most = 4 * cord.stretch / (cord.density * shortest**2), _ROPE_STAGES
        if shortest < 2 * cord.diameter:
            most = 1  # It is fine enough to knot, and stages do not feel a knot's contacts.
        flexing = 16 * (cord.bending + cord.stuck_bending + cord.twist / 4) / (cord.density * shortest**4)
        longest = min(1.4 / np.sqrt(flexing + 1e-9), 2e-3)
    else:
        density = body.material.density * (1 - CENTRE_SHARE * on_grid)
        fastest, most = _fastest_wave(body) / density, MAX_STAGES
        flexing = 8 * body.material.bending / (density * float(body.mesh.altitudes.min()) ** 4)
        # Directors resist with a stiffness of their own, whatever the fabric.
        directors = 2e-3 * np.sqrt(body.material.density / 0.2) if on_grid else 1e-3
        steep = np.clip((_COARSEST / body.spacing) ** 2, _COARSE_SHARE, 1) if on_grid else 1.0
        longest = min(0.8 / np.sqrt(flexing + 1e-9), directors * steep)
    paces, damping = [], 1.5 if on_grid else 3.0
    for count in range(1, most + 1):
        reach, _ = _chebyshev(count, damping)
        step = float(min(np.sqrt(reach / (_MARGIN * fastest)), longest))
        least, ahead = (min(step, _SHORTEST_SHARE * directors), 0.0) if on_grid else (step, LOOK_AHEAD)
        paces.append(TimeStep(step=step, shortest=least, look_ahead=ahead, stages=count, damping=damping))
    return min(paces, key=lambda one: (1 + _STAGE_COST * one.stages) / one.step)


@cache
def _chebyshev(count: int, damping: float) -> tuple[float, NDArray[np.float64]]:
    """The largest stable (ω dt)², and the stages.

    They turn (ω dt)² = z into 2 - 2 T(v - z / a) / T(v), for the Chebyshev polynomial T of this degree and
    T(v) = `damping`. That is z for slow waves, and within 2 ± 2 / `damping` for fast ones.
    """
    v = np.cosh(np.arccosh(damping) / count)
    t = np.cosh(np.arange(count + 1) * np.arccosh(v))
    a = 2 * Chebyshev.basis(count).deriv()(v) / damping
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
