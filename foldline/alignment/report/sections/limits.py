"""How little a reference of this size can show."""

import numpy as np
from scipy.stats import norm

from foldline.alignment.arrays import is_constant, sd_of_known
from foldline.alignment.envelope.coverage import jeffreys_interval
from foldline.alignment.statistics.pairing import Pair
from foldline.settings import Settings

POWER = 0.8
_RANK_COST = 1.25
"""A gap is found from ranks in the tails, which takes this much more shift than a test of means would.
scripts/check_report.py measures how often a shift of the stated size is named."""
_FAMILIAR = ("duration", "left_lift_height", "left_grasp_x", "arm_lift_height", "arm_grasp_x")


class Shift(Settings):
    """The smallest detectable shift of one descriptor, in its unit."""

    descriptor: str
    unit: str
    amount: float


class Limits(Settings):
    """What follows from the sizes of the two sides alone."""

    independent_real: int
    independent_synthetic: int
    detectable_shift: float
    """In standard deviations: about the least shift of one descriptor that is named four times in five."""
    examples: tuple[Shift, ...]
    best_coverage_bound: float
    """The interval's lower end if every real episode were covered."""
    missable_share: float
    """A kind of episode this common is absent from one reference of this size in twenty."""


def detectable_shift(real: int, synthetic: int, descriptors: int, level: float) -> float:
    """In standard deviations, with the error level shared between both sides of every descriptor."""
    needed = norm.isf(level / (2 * descriptors)) + norm.ppf(POWER)
    return float(_RANK_COST * needed * np.sqrt(1 / real + 1 / synthetic))


def limits(pair: Pair, level: float) -> Limits:
    """Examples are in the spread of whichever side varies more."""
    m, n = len(pair.real.drawn), len(pair.synthetic.drawn)
    shift = detectable_shift(m, n, len(pair.columns), level)
    spread = np.maximum(sd_of_known(pair.real.values), sd_of_known(pair.synthetic.values))
    varying = np.flatnonzero(~is_constant(pair.real.values)).tolist()
    varying.sort(key=lambda k: (pair.columns[k].name not in _FAMILIAR, not pair.columns[k].unit))
    return Limits(
        independent_real=m,
        independent_synthetic=n,
        detectable_shift=shift,
        examples=tuple(
            Shift(descriptor=pair.columns[k].name, unit=pair.columns[k].unit, amount=shift * spread[k])
            for k in varying[:3]
        ),
        best_coverage_bound=jeffreys_interval(1, m)[0],
        missable_share=1 - 0.05 ** (1 / m),
    )
