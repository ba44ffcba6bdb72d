"""Comparing two solvers on the same attempts."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from foldline.alignment.stress.rates import tally
from foldline.alignment.stress.record import OtherSolverResult
from foldline.alignment.stress.trials import Result

NOTICEABLE_MM = 5.0
"""Less than this cannot be told with a ruler, on something soft."""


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
