"""How deep in a hole between modes a value lies: the lower of the peaks beside it over the density at it.

It is about 1 on a hill and 0 in a tail. Distance to neighbours cannot tell a hole from a tail, and tails,
which every descriptor has, use up the error level.
"""

import numpy as np

from foldline.alignment.arrays import Floats, is_constant, mean_of_known, sd_of_known

_COMPONENTS = 3


def hole_depths(known: Floats, rows: Floats) -> Floats:
    """[rows, descriptors] the depth of each value, one descriptor at a time."""
    result = np.where(np.isnan(rows), np.nan, 0.0)
    for n in np.flatnonzero(~is_constant(known)):
        result[:, n] += _depths(known[np.isfinite(known[:, n]), n], np.nan_to_num(rows[:, n]))
    return result


def cluster_depths(known: Floats, rows: Floats) -> Floats:
    """[rows, descriptors] the depth along the main axes, each put down to the descriptor that leads it.

    Two clusters can overlap in every descriptor and still be far apart.
    """
    result = np.where(np.isnan(rows), np.nan, 0.0)
    varies = ~is_constant(known)
    if varies.sum() < 2:
        return result
    centre, sd = mean_of_known(known), np.where(varies, sd_of_known(known), np.inf)
    ours, theirs = (known - centre) / sd, (rows - centre) / sd
    filled = np.nan_to_num(ours)
    axes = np.linalg.eigh(filled.T @ filled)[1][:, ::-1][:, : min(_COMPONENTS, int(varies.sum()) - 1)]
    depths = hole_depths(_along(axes, ours), _along(axes, theirs))
    for axis, depth in zip(axes.T, np.nan_to_num(depths.T), strict=True):
        lead = np.argmax(np.abs(axis))
        result[:, lead] = np.maximum(result[:, lead], depth)
    return result


def _along(axes: Floats, rows: Floats) -> Floats:
    # A row that lacks much of an axis would be drawn to its middle, which is where the hole is.
    held = np.isfinite(rows) @ axes**2
    return np.nan_to_num(rows) @ axes / np.where(held > 0.8, held, np.nan)


def _depths(values: Floats, at: Floats) -> Floats:
    count = len(values)
    near, crowd = max(4, round(np.sqrt(count) / 2)), max(8, count // 12)
    if count < 2 * crowd:
        return np.zeros(len(at))
    values = _untied(np.sort(values))
    # The floor keeps a value that is just off a tight cluster from counting as deep.
    spacing = np.maximum(
        (values[crowd - 1 :] - values[: 1 - crowd]) / (crowd - 1), values.std() / (2 * count)
    )
    none = np.full(crowd, np.inf)
    before = np.concatenate([none, np.minimum.accumulate(spacing)])
    after = np.concatenate([np.minimum.accumulate(spacing[::-1])[::-1], none])
    place = np.searchsorted(values, at)
    padded = np.concatenate([np.full(near, -np.inf), values, np.full(near, np.inf)])
    reach = np.abs(padded[place[:, None] + np.arange(2 * near)] - at[:, None])
    radius = np.partition(reach, near - 1, axis=1)[:, near - 1]
    return 2 * radius / near / np.maximum(before[place], after[place])


def _untied(ordered: Floats) -> Floats:
    """Spread tied values over their grid's step, so that the space between two steps is no hole."""
    unique, first, counts = np.unique(ordered, return_index=True, return_counts=True)
    if len(unique) == len(ordered):
        return ordered
    # Two or three values are modes, and do not show a grid.
    step = float(np.median(np.diff(unique))) / (1 if len(unique) > 3 else 4)
    within = (np.arange(len(ordered)) - np.repeat(first, counts) + 0.5) / np.repeat(counts, counts)
    return np.sort(ordered + step * (within - 0.5))
