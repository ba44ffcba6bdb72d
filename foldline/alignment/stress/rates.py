"""What a handful of successes and failures can show, by one solver and between two."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

import numpy as np
from scipy.stats import beta, binom

from foldline.alignment.stress.record import Cause, OtherSolverResult, Tally
from foldline.alignment.stress.trials import Result

FEWEST_TRIALS = 6
"""With fewer, not even a clean sweep shows that over half succeed."""
NOTICEABLE_MM = 5.0
"""Less than this cannot be told with a ruler, on something soft."""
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


def second_opinion(
    first: Sequence[Result], second: Sequence[Result], usual: OtherSolverResult | None
) -> OtherSolverResult:
    """How the second solver's results differ. `usual` is the same inside the recipe's ranges."""
    pairs = list(zip(first, second, strict=True))
    other_verdicts = sum(a.succeeded != b.succeeded for a, b in pairs)
    apart = [
        1000 * float(np.linalg.norm(a.settled - b.settled, axis=1).mean())
        for a, b in pairs
        if a.settled is not None and b.settled is not None
    ]
    median = float(np.median(apart)) if apart else None
    disagrees: list[Literal["verdicts", "shapes"]] = []
    if usual and other_verdicts - usual.other_verdicts >= len(pairs) / 2:
        disagrees.append("verdicts")
    if usual and median and median > max(NOTICEABLE_MM, 2 * (usual.apart_mm or 0), usual.most_apart_mm or 0):
        disagrees.append("shapes")
    return OtherSolverResult(
        tally=tally(second),
        other_verdicts=other_verdicts,
        apart_mm=median,
        most_apart_mm=max(apart, default=None),
        disagrees=tuple(disagrees),
    )
