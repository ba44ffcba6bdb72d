"""How many times each episode appears, so that a trainer which draws frames evenly sees the mix asked for."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from foldline.errors import BadInput

Counts = NDArray[np.int64]

TOLERANCE = 0.005
"""The most by which the real share is missed. Near 0 and 1 it is a twentieth of the smaller part."""
MOST_GROWTH = 100
"""The most frames that a mix may have, as a multiple of those that it is made from."""
_SHUFFLES = 200


@dataclass(frozen=True, kw_only=True, eq=False)
class Copies:
    """By episode."""

    synthetic: Counts
    real: Counts


def plan_mix(synthetic: ArrayLike, weights: ArrayLike, real: ArrayLike, share: float, seed: int) -> Copies:
    """From the episodes' lengths, the smallest mix found in which `share` of the frames are real.

    A synthetic episode's expected copies are in proportion to its weight, but it appears at least once unless
    that is 0. Every real episode is used, and none more than once more than another.
    """
    synthetic, real = np.asarray(synthetic, np.int64), np.asarray(real, np.int64)
    expected = np.asarray(weights, float) / np.mean(np.asarray(weights, float))
    rng = np.random.default_rng(seed)
    if share == 1:
        return Copies(synthetic=0 * synthetic, real=np.ones_like(real))
    if share == 0:
        return Copies(synthetic=_at_least_once(expected, rng), real=0 * real)
    odds, weighted = share / (1 - share), float(expected @ synthetic)
    scale = max(1.0, real.sum() / odds / weighted)
    while (growth := scale * weighted / (1 - share) / (synthetic.sum() + real.sum())) <= MOST_GROWTH:
        copies = _at_least_once(scale * expected, rng)
        made = int(copies @ synthetic)
        repeats = _repeats(real, odds * made, rng)
        reached = repeats @ real / (repeats @ real + made)
        if abs(reached - share) <= min(TOLERANCE, share / 20, (1 - share) / 20):
            return Copies(synthetic=copies, real=repeats)
        scale *= 1.05  # Whole episodes are too coarse for a mix this small.
    raise BadInput(
        f"A real share of {share:g} would take {growth:.0f} times the frames that there are, "
        f"{real.sum():,} real and {synthetic.sum():,} synthetic. Choose a share nearer to "
        f"{real.sum() / (real.sum() + synthetic.sum()):.2g}."
    )


def resample(expected: NDArray[np.float64], rng: np.random.Generator) -> Counts:
    """Round each up or down so that it is right on average, as the total is (systematic resampling)."""
    order, whole = rng.permutation(len(expected)), np.floor(expected + 1e-9)
    passed = np.floor(np.cumsum(np.maximum(expected - whole, 0)[order]) + rng.uniform())
    whole[order] += np.diff(passed, prepend=0)
    return whole.astype(np.int64)


def _at_least_once(expected: NDArray[np.float64], rng: np.random.Generator) -> Counts:
    return resample(np.where(expected > 0, np.maximum(expected, 1), 0), rng)


def _repeats(lengths: Counts, frames: float, rng: np.random.Generator) -> Counts:
    """Whole rounds of all the episodes, and then some of them once more, to come near `frames`."""
    rounds = max(int(frames // lengths.sum()), 1)
    orders = rng.permuted(np.tile(np.arange(len(lengths)), (_SHUFFLES, 1)), axis=1)
    totals = np.cumsum(np.pad(lengths[orders], ((0, 0), (1, 0))), axis=1) + rounds * lengths.sum()
    shuffle, taken = np.unravel_index(np.abs(totals - frames).argmin(), totals.shape)
    repeats = np.full_like(lengths, rounds)
    repeats[orders[shuffle, :taken]] += 1
    return repeats
