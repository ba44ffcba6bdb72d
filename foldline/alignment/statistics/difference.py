"""Do the two sides differ? Permutation tests that share one error level."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from foldline.alignment.arrays import Floats, distances, is_constant, mean_of_known, sd_of_known
from foldline.alignment.statistics.energy import between_halves, from_sums
from foldline.alignment.statistics.permutations import Pool, combined_p_value, p_values

_NEIGHBOURS = 5


def neighbour_distances(known: Floats, rows: Floats) -> Floats:
    """The mean distance, one descriptor at a time, to the 5 nearest known values. It finds holes too."""
    result = np.full(rows.shape, np.nan)
    for n, column in enumerate(np.sort(known, axis=0).T):
        values = column[np.isfinite(column)]
        if k := min(_NEIGHBOURS, len(values)):
            padded = np.concatenate([np.full(k, -np.inf), values, np.full(k, np.inf)])
            around = padded[np.searchsorted(values, rows[:, n])[:, None] + np.arange(2 * k)]
            result[:, n] = np.sort(np.abs(around - rows[:, n, None]), axis=1)[:, :k].mean(axis=1)
    return result


def residuals(known: Floats, rows: Floats) -> Floats:
    """Each value less what its row's other values predict, in conditional standard deviations.

    It finds broken correlations. They are shrunk by 10%, and by more where descriptors outnumber rows.
    """
    count, width = known.shape
    centre, sd = mean_of_known(known), np.where(is_constant(known), np.inf, sd_of_known(known))
    z = np.nan_to_num((known - centre) / sd)
    shrinkage = max(0.1, 0.6 * width / (width + count))
    correlation = (1 - shrinkage) * z.T @ z / count + shrinkage * np.eye(width)
    precision = np.linalg.inv(correlation)

    z = (rows - centre) / sd
    missing = np.isnan(z)
    pulls = np.nan_to_num(z) @ precision
    diagonals = np.tile(np.diag(precision), (len(z), 1))
    alike = defaultdict(list)
    for row in np.flatnonzero(missing.any(axis=1)):
        alike[missing[row].tobytes()].append(row)
    for group in alike.values():
        # The Schur complement of the missing columns is the precision of those that remain.
        gone = np.flatnonzero(missing[group[0]])
        through = np.linalg.solve(precision[np.ix_(gone, gone)], precision[gone])
        pulls[group] -= pulls[np.ix_(group, gone)] @ through
        diagonals[group] -= (through * precision[gone]).sum(axis=0)
    return pulls / np.sqrt(np.where(missing, np.nan, diagonals))


@dataclass(frozen=True, kw_only=True)
class Difference:
    """The outcome of the tests."""

    p_value: float
    energy: float
    """The unbiased energy distance between standardised descriptors. It can be negative."""
    energy_by_chance: tuple[float, float]
    """The middle 95% of it between samples of these sizes from one population."""
    real_against_real: tuple[float, float] | None = None
    """The same from the real episodes alone: what a perfect generator would score. None for under 6."""
    wider_p_value: float
    """One-sided: that the synthetic episodes lie further from the centre than the real ones."""


def compare(pool: Pool, largest_gap: Floats) -> Difference:
    """Test energy distance, spread and the [labellings] largest gap in any one descriptor.

    Energy distance barely sees data that is too wide, or one descriptor among dozens that is far off.
    """
    energy = energies(pool)
    spread = pool.real_sums(np.sqrt(mean_of_known(pool.values**2, axis=1)))
    wider, narrower = p_values(-spread), p_values(spread)
    either = np.minimum(2 * np.minimum(wider, narrower), 1)
    low, high = np.quantile(energy[1:], [0.025, 0.975])
    real = pool.values[: pool.n_real]
    return Difference(
        p_value=combined_p_value(p_values(energy), either, p_values(largest_gap)),
        energy=float(energy[0]),
        energy_by_chance=(float(low), float(high)),
        real_against_real=between_halves(distances(real, real), (len(real), len(pool.values) - len(real))),
        wider_p_value=float(wider[0]),
    )


def energies(pool: Pool) -> Floats:
    """[labellings] 2 E|X - Y| - E|X - X'| - E|Y - Y'|, leaving out each row's distance to itself."""
    apart = distances(pool.values, pool.values)
    np.fill_diagonal(apart, 0)
    m, n = pool.n_real, len(apart) - pool.n_real
    rows = pool.labellings
    within_real = 2 * sum(apart[rows[:, k, None], rows[:, :k]].sum(axis=1) for k in range(1, m))
    return from_sums(np.asarray(within_real), pool.real_sums(apart.sum(axis=1)), float(apart.sum()), m, n)
