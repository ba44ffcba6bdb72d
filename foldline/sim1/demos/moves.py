"""A move through free air, as a spline that leaves one pose and reaches another at their velocities.

What is left to choose is its bends: how far the inner control points lie from a straight line.
"""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import BSpline

from foldline.sim1.arrays import Floats

INNER = 8
_KNOTS = np.concatenate([np.zeros(3), np.linspace(0, 1, INNER + 2), np.ones(3)])
UNITS = np.array([0.1, 0.1, 0.1, 0.5, 0.5, 0.5, 0.03])
"""A usual change in each part of a pose, which makes the parts comparable."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Ends:
    """Both hands' poses [2, arms, 7] at the start and the end of a move, and their velocities."""

    poses: Floats
    velocities: Floats
    duration: float
    """s."""

    def features(self) -> Floats:
        """What the diffusion model is told."""
        return np.append(np.array([self.poses[0], self.poses[1] - self.poses[0]]) / UNITS, self.duration)

    def sample(self, bends: Floats, count: int) -> Floats:
        """[count, arms, 7] the poses after the first, for `bends` [INNER, arms, 7] in `UNITS`."""
        leaving, arriving = (
            self.poses + np.multiply.outer((1, -1), np.ones(self.poses.shape[1:])) * self._handles
        )
        inner = np.linspace(leaving, arriving, INNER + 2)[1:-1] + bends * UNITS
        points = np.array([self.poses[0], leaving, *inner, arriving, self.poses[1]])
        return np.asarray(BSpline(_KNOTS, points, 3)(np.arange(1, count + 1) / count))

    @property
    def _handles(self) -> Floats:
        return np.asarray(self.velocities * self.duration * _KNOTS[4] / 3)


def ends_of(poses: Floats, rate: float) -> Ends:
    """Of a move [T, arms, 7] with frames at `rate` Hz."""
    velocities = np.array([poses[1] - poses[0], poses[-1] - poses[-2]]) * rate
    return Ends(poses=poses[[0, -1]], velocities=velocities, duration=(len(poses) - 1) / rate)


def bends_of(poses: Floats, rate: float) -> Floats:
    """[INNER, arms, 7] the bends that come nearest to a move."""
    count = len(poses) - 1
    left = (poses[1:] - ends_of(poses, rate).sample(np.zeros((INNER, 1, 1)), count)) / UNITS
    basis = BSpline.design_matrix(np.arange(1, count + 1) / count, _KNOTS, 3).toarray()[:, 2:-2]
    # A little ridge, for a move with fewer frames than bends.
    bends = np.linalg.solve(basis.T @ basis + 1e-3 * np.eye(INNER), basis.T @ left.reshape(count, -1))
    return bends.reshape(INNER, *poses.shape[1:])
