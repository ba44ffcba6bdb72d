"""A cheap stand-in for physics: from what a rollout draws to its descriptors, and to whether it succeeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from foldline.alignment.arrays import Floats, Mask, mean_of_known, sd_of_known
from foldline.alignment.descriptors.table import Descriptor
from foldline.alignment.steering.inputs import Inputs
from foldline.alignment.steering.regression import Polynomials
from foldline.alignment.steering.space import Dimension, Setting, Space
from foldline.alignment.steering.trials import Trial, accepted, values_of

_FORGETTING = 0.7
"""A batch's weight is this to the square root of its age. Later batches lie nearer to the answer."""
_WILD = 4.0
"""Standard deviations beyond which a residual is one odd rollout, and is left out of a second fit."""
_RIDGE = 4.0


class Abstention(ValueError):
    """The surrogate was asked about values that no accepted rollout has had."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Surrogate:
    """A descriptor is its mean given the draws, plus a residual from the last rollouts that physics ran."""

    inputs: Inputs
    columns: tuple[Descriptor, ...]
    mean: Polynomials
    residuals: Floats
    """[rollouts, columns]. Their mean is not 0: it is the surrogate's error at the present setting."""
    odds: Floats
    """The coefficients of the logit of success, on `_success_terms`."""
    seen: Floats
    """[dimensions, 2] the least and the most that an accepted rollout drew, or that the recipe began with."""

    @classmethod
    def fit(
        cls,
        space: Space,
        batches: Sequence[Sequence[Trial]],
        present: Sequence[Trial],
        columns: tuple[Descriptor, ...],
    ) -> Self:
        """Learn from `batches`, oldest first. `present` is the one from the present setting."""
        trials = [trial for batch in batches for trial in batch]
        inputs, good = Inputs(space, trials), np.array([trial.rejected is None for trial in trials])
        weights = np.repeat(_FORGETTING ** np.arange(len(batches))[::-1] ** 0.5, [len(b) for b in batches])
        x, y = inputs.of(trials), values_of(accepted(trials), columns)
        allowed = np.array([inputs.showing_in(column) for column in columns])
        errors = y - Polynomials.fit(x[good], y, weights[good], allowed)(x[good])
        tame = np.where(np.abs(errors) > _WILD * sd_of_known(errors), np.nan, y)
        mean = Polynomials.fit(x[good], tame, weights[good], allowed)
        return cls(
            inputs=inputs,
            columns=columns,
            mean=mean,
            residuals=values_of(accepted(present), columns) - mean(inputs.of(accepted(present))),
            odds=_fit_success(_success_terms(inputs, x), good),
            seen=np.array([_seen(dimension, accepted(trials)) for dimension in space.dimensions]).reshape(
                -1, 2
            ),
        )

    def draw(self, setting: Setting, shares: Floats) -> Floats:
        """The inputs of imagined rollouts. It abstains outside what it has seen."""
        slack = 1e-6 * self.inputs.space.steps
        beyond = (setting.spans < self.seen[:, :1] - slack) | (setting.spans > self.seen[:, 1:] + slack)
        if beyond.any():
            raise Abstention(self.inputs.space.dimensions[int(np.argwhere(beyond)[0, 0])].name)
        return self.inputs.imagined(setting, shares)

    def success(self, x: Floats) -> Floats:
        """[rows] the chance that each is accepted."""
        return np.asarray(expit(_success_terms(self.inputs, x) @ self.odds))

    def shown_by(self, name: str, x: Floats) -> list[Descriptor]:
        """The descriptors of whose variance over `x` this input explains a tenth, the most first."""
        own = np.array([owner.name == name for owner in self.inputs.owners])
        whole = self.mean(x)
        change = whole - self.mean(np.where(own, np.roll(x, 1, axis=0), x))
        share = mean_of_known(change**2) / 2 / (whole.var(axis=0) + sd_of_known(self.residuals) ** 2 + 1e-18)
        return [self.columns[n] for n in np.argsort(-share, kind="stable") if share[n] > 0.1]


def _seen(dimension: Dimension, trials: Sequence[Trial]) -> tuple[float, float]:
    values = [
        *dimension.parameter.span,
        *(value for trial in trials for value in trial.draws.get(dimension.name, ())),
    ]
    return max(min(values), dimension.parameter.limits[0]), min(max(values), dimension.parameter.limits[1])


def _success_terms(inputs: Inputs, x: Floats) -> Floats:
    """With squares, because a range can fail at both ends."""
    risky = x[:, [isinstance(owner, Dimension) and owner.risky for owner in inputs.owners]]
    return np.column_stack([np.ones(len(x)), risky, risky**2])


def _fit_success(terms: Floats, good: Mask) -> Floats:
    """Ridge logistic regression. The constant is held only enough to stay finite where nothing fails."""
    signs, ridge = 2.0 * good - 1, np.append(0.01, np.full(terms.shape[1] - 1, _RIDGE))

    def loss(odds: Floats) -> tuple[float, Floats]:
        margins = signs * (terms @ odds)
        value = -log_expit(margins).sum() + ridge @ odds**2 / 2
        return float(value), ridge * odds - terms.T @ (signs * expit(-margins))

    return np.asarray(minimize(loss, np.zeros(terms.shape[1]), jac=True, method="L-BFGS-B").x)
