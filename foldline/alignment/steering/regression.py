"""Sparse quadratic regression. Each descriptor depends on a few of many inputs, and pilots are few."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from foldline.alignment.arrays import Floats, Ints, Mask

_MOST_TERMS = 16
_ONE = -1
"""In place of an input's number, the constant 1."""

Term = tuple[int, int]
"""The product of two inputs."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Polynomials:
    """One for each output, on shared terms."""

    terms: Ints
    """[terms, 2]."""
    coefficients: Floats
    """[terms, outputs]."""

    @classmethod
    def fit(cls, x: Floats, y: Floats, weights: Floats, allowed: Mask) -> Self:
        """From x [rows, inputs] to y [rows, outputs], which may have NaN. `allowed` is [outputs, inputs]."""
        fits = []
        for column, usable in zip(y.T, allowed, strict=True):
            known = np.isfinite(column)
            fits.append(_select(x[known], column[known], np.sqrt(weights[known]), np.flatnonzero(usable)))
        terms = sorted({term for fit in fits for term in fit})
        coefficients = [[fit.get(term, 0.0) for fit in fits] for term in terms]
        return cls(terms=np.array(terms), coefficients=np.array(coefficients))

    def __call__(self, x: Floats) -> Floats:
        """[rows, outputs]."""
        return _products(x, self.terms) @ self.coefficients

    def pull_back(self, x: Floats, slopes: Floats) -> Floats:
        """The gradient [rows, inputs] of a function whose gradient in the outputs is `slopes`."""
        padded, by_term = _padded(x), slopes @ self.coefficients.T
        unit, (first, second) = np.eye(padded.shape[1]), self.terms.T
        gradient = (by_term * padded[:, second]) @ unit[first] + (by_term * padded[:, first]) @ unit[second]
        return np.asarray(gradient[:, :-1])

    @property
    def inputs(self) -> Ints:
        """The numbers of those that any output depends on."""
        return np.setdiff1d(self.terms, [_ONE])


def _padded(x: Floats) -> Floats:
    return np.column_stack([x, np.ones(len(x))])


def _products(x: Floats, terms: Ints) -> Floats:
    padded = _padded(x)
    return padded[:, terms[:, 0]] * padded[:, terms[:, 1]]


def _select(x: Floats, y: Floats, roots: Floats, inputs: Ints) -> dict[Term, float]:
    """Add the best term for as long as the extended BIC falls (Chen and Chen 2008)."""
    chosen: list[Term] = [(_ONE, _ONE)]
    if not len(y):
        return {chosen[0]: 0.0}
    rows, target = (roots**2).sum() ** 2 / (roots**4).sum(), y * roots
    while len(chosen) <= min(_MOST_TERMS, rows / 4) and (offered := _candidates(chosen, inputs)):
        basis = np.linalg.qr(_products(x, np.array(chosen)) * roots[:, None])[0]
        whole = _products(x, np.array(offered)) * roots[:, None]
        new, left = whole - basis @ (basis.T @ whole), target - basis @ (basis.T @ target)
        sizes = (new**2).sum(axis=0)
        gains = (left @ new) ** 2 / np.where(sizes > 1e-9 * (whole**2).sum(axis=0), sizes, np.inf)
        if left @ left <= 1e-12 * (target @ target):
            break
        remaining = max(1 - gains.max() / (left @ left), 1e-12)
        if -rows * np.log(remaining) < np.log(rows) + 2 * np.log(len(offered)):
            break
        chosen.append(offered[int(gains.argmax())])
    fitted = np.linalg.lstsq(_products(x, np.array(chosen)) * roots[:, None], target, rcond=None)[0]
    return dict(zip(chosen, fitted.tolist(), strict=True))


def _candidates(chosen: list[Term], inputs: Ints) -> list[Term]:
    """Any input alone, and products of those that are in already."""
    used = sorted({number for term in chosen for number in term} - {_ONE})
    offered = [(_ONE, int(number)) for number in inputs] + [(a, b) for a in used for b in used if a <= b]
    return [term for term in offered if term not in chosen]
