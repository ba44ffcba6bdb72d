"""What a handful of successes and failures can show."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from scipy.stats import beta, binom

from foldline.alignment.stress.record import Cause, Tally
from foldline.alignment.stress.trials import Result

FEWEST_TRIALS = 6
"""With fewer, not even a clean sweep shows that over half succeed."""
_TAIL = 0.025


def exact_interval(succeeded: int, tried: int) -> tuple[float, float]:
    """Clopper and Pearson's 95% interval. Shorter ones fall below their level with so few trials."""
    low = beta.ppf(_TAIL, succeeded, tried - succeeded + 1) if succeeded else 0.0
    high = beta.ppf(1 - _TAIL, succeeded + 1, tried - succeeded) if succeeded < tried else 1.0
    return float(low), float(high)


def exceptions_allowed(tried: int) -> int:
    """How many may go the other way, with that interval still clear of a half."""
    return int((binom.cdf(np.arange(tried), tried, 0.5) <= _TAIL).sum()) - 1


def too_many(share: float, tries: int) -> int:
    """The least count in `tries` that a true `share` reaches at most 1 time in 20. It may be `tries` + 1."""
    return int((binom.sf(np.arange(tries + 1) - 1, tries, share) > 0.05).sum())


def tally(results: Sequence[Result]) -> Tally:
    """Count them."""
    reasons = Counter(result.reason for result in results if result.reason is not None)
    succeeded = len(results) - reasons.total()
    low, high = exact_interval(succeeded, len(results))
    return Tally(
        tried=len(results), succeeded=succeeded, low=low, high=high, reasons=dict(reasons.most_common())
    )


def main_cause(results: Sequence[Result]) -> Cause | None:
    """That of most failures. The task's loses a tie, since it alone is a claim about the world."""
    causes = Counter(result.cause for result in results if not result.succeeded)
    return max(sorted(causes), key=lambda cause: (causes[cause], cause != "task"), default=None)
