"""How unusual each value of a row is, given other rows. All results are [rows, descriptors]."""

from collections import defaultdict

import numpy as np

from foldline.alignment.arrays import Floats, is_constant, mean_of_known, sd_of_known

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
