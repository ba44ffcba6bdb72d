"""Do the two sides differ? Permutation tests that share one error level."""

from dataclasses import dataclass

import numpy as np

from foldline.alignment.arrays import Floats, distances, mean_of_known
from foldline.alignment.statistics.energy import between_halves, from_sums
from foldline.alignment.statistics.permutations import Pool, combined_p_value, p_values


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
