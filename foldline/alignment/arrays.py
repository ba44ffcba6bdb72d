"""Array types, and distances between rows that may have missing values."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]


def mean_of_known(values: Floats, axis: int = 0) -> Floats:
    """The mean along `axis` ignoring NaN, and 0 where nothing is known."""
    return np.nansum(values, axis=axis) / np.maximum(np.isfinite(values).sum(axis=axis), 1)


def sd_of_known(values: Floats) -> Floats:
    """[columns] standard deviations ignoring NaN, and 0 where nothing is known."""
    return np.sqrt(mean_of_known((values - mean_of_known(values)) ** 2))


def standardise(values: Floats) -> Floats:
    """Columns with mean 0 and standard deviation 1. Constant ones become 0."""
    sd = np.where(is_constant(values), np.inf, sd_of_known(values))
    return (values - mean_of_known(values)) / sd


def is_constant(values: Floats) -> Mask:
    """[columns] whether the known values differ by no more than rounding error."""
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    return ~(high - low > 1e-9 * np.maximum(np.abs(low), np.abs(high)))


def even_mixture(*sides: Floats) -> tuple[Floats, Floats]:
    """[columns] the mean and standard deviation if each side counts alike. A constant's is infinite."""
    means = np.array([mean_of_known(side) for side in sides])
    sd = np.sqrt(np.mean([sd_of_known(side) ** 2 for side in sides], axis=0) + means.var(axis=0))
    return means.mean(axis=0), np.where(is_constant(np.vstack(sides)), np.inf, sd)


def distances(a: Floats, b: Floats) -> Floats:
    """[len(a), len(b)] Euclidean distances between standardised rows.

    Two rows are compared on the columns that both have, scaled up to all columns. Filling the blanks
    with a mean instead would make the side with more of them look narrower.
    """
    has_a, has_b = np.isfinite(a), np.isfinite(b)
    a, b = np.where(has_a, a, 0.0), np.where(has_b, b, 0.0)
    squared = a @ (-2 * b.T)
    if has_a.all() and has_b.all():
        squared += (a**2).sum(axis=1)[:, None]
        squared += (b**2).sum(axis=1)
    else:
        squared += a**2 @ has_b.T + has_a @ (b**2).T
        shared = has_a.astype(float) @ has_b.T
        # Unrelated standardised values are 2 apart in the square, on average.
        squared = a.shape[1] * np.where(shared > 0, squared / np.maximum(shared, 1), 2.0)
    return np.sqrt(np.maximum(squared, 0, out=squared), out=squared)
