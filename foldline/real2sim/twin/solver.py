"""Levenberg-Marquardt over parameters that all episodes share, and parameters that each has to itself.

No term joins two episodes' own parameters, so those are eliminated one episode at a time.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import cho_factor, cho_solve

from foldline.sim1.arrays import Floats

Indices = NDArray[np.intp]
SHARED = -1


@dataclass(frozen=True, kw_only=True, eq=False)
class Quadratic:
    """A term's cost, and half of its Gauss-Newton Hessian and gradient in the parameters `columns`."""

    cost: float
    columns: Indices
    hessian: Floats
    gradient: Floats


Term = Callable[[Floats, bool], Quadratic]
"""From all the parameters' values, and whether derivatives are wanted."""


def only_cost(cost: float) -> Quadratic:
    """For a term that is not asked for derivatives."""
    return Quadratic(cost=cost, columns=np.zeros(0, np.intp), hessian=np.zeros((0, 0)), gradient=np.zeros(0))


def cauchy(
    residuals: Floats, weights: Floats | float, columns: Indices | None, jacobian: Floats | None
) -> Quadratic:
    """Of residuals [M] in standard deviations, whose pull fades beyond two of them."""
    cost = float(np.sum(weights * 4 * np.log1p(residuals**2 / 4)))
    if columns is None or jacobian is None:
        return only_cost(cost)
    weighted = jacobian.T * (weights / (1 + residuals**2 / 4))
    return Quadratic(cost=cost, columns=columns, hessian=weighted @ jacobian, gradient=weighted @ residuals)


class Parameters:
    """Values with Gaussian priors. One whose prior has no width is held fixed."""

    def __init__(self) -> None:
        self.values, self.mean, self.deviation = np.zeros((3, 0))
        self.owner = np.zeros(0, np.intp)

    def add(self, values: ArrayLike, deviation: ArrayLike, owner: int = SHARED) -> Indices:
        """Their places, in the shape of `values`. `owner` is the episode that they belong to."""
        given = np.asarray(values, np.float64)
        places = len(self.values) + np.arange(given.size).reshape(given.shape)
        self.values, self.mean = np.append(self.values, given), np.append(self.mean, given)
        self.deviation = np.append(self.deviation, np.broadcast_to(deviation, given.shape))
        self.owner = np.append(self.owner, np.full(given.size, owner))
        return places

    def hold(self, places: ArrayLike, values: ArrayLike | None = None) -> None:
        """Fix them at `values`, or where they are."""
        at = np.asarray(places)
        self.values[at] = self.mean[at] = self.values[at] if values is None else values
        self.deviation[at] = 0

    def cost(self, terms: Sequence[Term], values: Floats | None = None) -> float:
        """With the priors'."""
        values, free = self.values if values is None else values, self.deviation > 0
        prior = np.sum(((values - self.mean)[free] / self.deviation[free]) ** 2)
        return float(prior + sum(term(values, False).cost for term in terms))

    def minimise(self, terms: Sequence[Term], steps: int, tolerance: float = 1e-3) -> float:
        """Move the values, and give the final cost."""
        damping, cost = 1e-4, self.cost(terms)
        for _ in range(steps):
            system = _System(self, terms)
            for _ in range(6):
                values = self.values + system.step(damping)
                if (new := self.cost(terms, values)) < cost:
                    break
                damping *= 12
            else:
                break
            self.values, gain, cost, damping = values, cost - new, new, max(damping / 6, 1e-7)
            if gain < tolerance * cost:
                break
        return cost

    def posterior(self, terms: Sequence[Term]) -> Floats:
        """Each shared parameter's standard deviation, were the terms' errors independent. Others have 0."""
        system, deviations = _System(self, terms), np.zeros(len(self.values))
        deviations[system.shared] = np.sqrt(np.linalg.inv(system.reduced(0)[0]).diagonal())
        return deviations


class _System:
    """The normal equations: a block for the shared parameters, and for each episode a block and a border."""

    def __init__(self, parameters: Parameters, terms: Sequence[Term]) -> None:
        parts = [term(parameters.values, True) for term in terms]
        free, owner = parameters.deviation > 0, parameters.owner
        self._count, self.shared = len(free), np.flatnonzero(free & (owner == SHARED))
        owners = [owner[part.columns].max(initial=SHARED) for part in parts]
        self._blocks: list[tuple[Indices, Floats, Floats]] = []
        count = len(self.shared)
        self._hessian, self._gradient = np.zeros((count, count)), np.zeros(count)
        for episode in {SHARED, *owners}:
            own = np.flatnonzero(free & (owner == episode) & (episode != SHARED))
            place = np.full(len(free), -1)
            place[self.shared], place[own] = np.arange(count), count + np.arange(len(own))
            hessian, gradient = np.zeros((count + len(own),) * 2), np.zeros(count + len(own))
            for part in (part for part, its in zip(parts, owners, strict=True) if its == episode):
                kept = place[part.columns] >= 0
                at = place[part.columns[kept]]
                hessian[np.ix_(at, at)] += part.hessian[np.ix_(kept, kept)]
                gradient[at] += part.gradient[kept]
            believed = self.shared if episode == SHARED else own
            precision = parameters.deviation[believed] ** -2.0
            hessian[place[believed], place[believed]] += precision
            gradient[place[believed]] += precision * (parameters.values - parameters.mean)[believed]
            self._hessian += hessian[:count, :count]
            self._gradient += gradient[:count]
            if len(own):
                self._blocks.append((own, hessian[count:], gradient[count:]))

    def reduced(self, damping: float) -> tuple[Floats, Floats, list[Floats]]:
        count, solved = len(self.shared), []
        hessian, gradient = _damped(self._hessian, damping), self._gradient.copy()
        for _, rows, own_gradient in self._blocks:
            factor = cho_factor(_damped(rows[:, count:], damping), check_finite=False)
            solved.append(cho_solve(factor, np.column_stack([rows[:, :count], own_gradient])))
            hessian -= rows[:, :count].T @ solved[-1][:, :-1]
            gradient -= rows[:, :count].T @ solved[-1][:, -1]
        return hessian, gradient, solved

    def step(self, damping: float) -> Floats:
        step = np.zeros(self._count)
        try:
            hessian, gradient, solved = self.reduced(damping)
            step[self.shared] = -np.linalg.solve(hessian, gradient)
        except np.linalg.LinAlgError:  # More damping mends it.
            return step
        for (own, _, _), each in zip(self._blocks, solved, strict=True):
            step[own] = -each[:, -1] - each[:, :-1] @ step[self.shared]
        return step


def _damped(hessian: Floats, damping: float) -> Floats:
    return hessian + np.diag(damping * hessian.diagonal())
