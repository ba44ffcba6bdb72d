"""How well scores tell accepted attempts from rejected ones."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit
from scipy.stats import norm, rankdata

from foldline.settings import Settings

KEPT = 0.9
"""The share of accepted attempts that the threshold lets through."""

_LEVEL = 0.95


class Auc(Settings):
    """The chance that an accepted attempt outscores a rejected one, with a 95% interval."""

    value: float
    low: float
    high: float
    accepted: int
    rejected: int

    def __str__(self) -> str:
        return f"{self.value:.2f} ({self.low:.2f} to {self.high:.2f})"


def auc(accepted: ArrayLike, rejected: ArrayLike) -> Auc:
    """From each side's scores. The interval is DeLong's, on the logit scale."""
    good, bad = np.asarray(accepted, np.float64), np.asarray(rejected, np.float64)
    ranks, fewer = rankdata(np.concatenate([good, bad])), min(len(good), len(bad))
    beats = (ranks[: len(good)] - rankdata(good)) / len(bad)
    beaten = 1 - (ranks[len(good) :] - rankdata(bad)) / len(good)
    value = float(beats.mean())
    if fewer < 2:
        low, high = 0.0, 1.0
    elif value in (0, 1):
        # DeLong's variance is then 0. What is known is that so many independent pairs all fell one way.
        bound = ((1 - _LEVEL) / 2) ** (1 / fewer)
        low, high = (bound, 1.0) if value else (0.0, 1 - bound)
    else:
        error = np.sqrt(beats.var(ddof=1) / len(good) + beaten.var(ddof=1) / len(bad))
        reach = norm.ppf((1 + _LEVEL) / 2) * error / (value * (1 - value))
        low, high = expit(logit(value) - reach), expit(logit(value) + reach)
    return Auc(value=value, low=low, high=high, accepted=len(good), rejected=len(bad))


class Assessment(Settings):
    """What held-out attempts say of a discriminator."""

    auc: Auc
    by_reason: dict[str, Auc]
    """All the accepted attempts against those rejected for one reason, the commonest first."""
    kept: float
    """The share of accepted attempts at or above the threshold."""
    caught: float
    """The share of rejected attempts below it."""


def threshold_for(scores: ArrayLike, reasons: Sequence[str | None]) -> float:
    """The highest score that `KEPT` of the accepted attempts reach."""
    good = np.sort(np.asarray(scores)[[reason is None for reason in reasons]])
    return float(good[int(round((1 - KEPT) * len(good), 9))])


def assess(scores: ArrayLike, reasons: Sequence[str | None], threshold: float) -> Assessment:
    """`reasons` has each attempt's reason for rejection, or None."""
    values, why = np.asarray(scores), np.array([reason or "" for reason in reasons])
    good, bad = values[why == ""], values[why != ""]
    names = sorted(set(why.tolist()) - {""}, key=lambda name: (-(why == name).sum(), name))
    return Assessment(
        auc=auc(good, bad),
        by_reason={name: auc(good, values[why == name]) for name in names},
        kept=float((good >= threshold).mean()),
        caught=float((bad < threshold).mean()),
    )
