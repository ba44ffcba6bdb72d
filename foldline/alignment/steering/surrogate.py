"""A cheap stand-in for physics: from what a rollout draws to its descriptors, and to whether it succeeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit
from scipy.stats import qmc

from foldline.alignment.arrays import Floats, Ints, Mask, mean_of_known, sd_of_known
from foldline.alignment.descriptors.table import Descriptor
from foldline.alignment.steering.space import Dimension, Setting, Space, Switch, Trial, accepted, values_of

_MOST_DRAWS = 12
"""A dimension that is drawn more often than this is known by its mean."""


_MOST_TERMS = 16
_ONE = -1
"""In place of an input's number, the constant 1."""

Term = tuple[int, int]
"""The product of two inputs."""


_FORGETTING = 0.7
"""A batch's weight is this to the square root of its age. Later batches lie nearer to the answer."""
_WILD = 4.0
"""Standard deviations beyond which a residual is one odd rollout, and is left out of a second fit."""
_RIDGE = 4.0


class Inputs:
    """Dimensions are counted in steps from the middle of their starting range. Options are 1 or 0."""

    def __init__(self, space: Space, trials: Sequence[Trial]) -> None:
        self.space, kept = space, accepted(trials)
        self._counts = [
            min(filter(None, (len(trial.draws.get(dimension.name, ())) for trial in kept)), default=0)
            for dimension in space.dimensions
        ]
        self._columns = [1 if count > _MOST_DRAWS else count for count in self._counts]
        self.dimension_of = np.repeat(np.arange(len(space.dimensions)), self._columns)
        """[columns that are dimensions'] the number of each one's dimension."""
        self.owners: list[Dimension | Switch] = [
            space.dimensions[dimension] for dimension in self.dimension_of
        ]
        self.owners += [switch for switch in space.switches for _ in switch.options]
        self._middles = space.start.spans.mean(axis=1)[self.dimension_of]
        self._steps = space.steps[self.dimension_of, 0]

    def showing_in(self, descriptor: Descriptor) -> Mask:
        """[columns] which could have a part in it."""
        return np.array([owner.shows_in(descriptor) for owner in self.owners], bool)

    def of(self, trials: Sequence[Trial]) -> Floats:
        """[trials, columns]. A draw that an attempt never made is taken as the starting range's middle."""
        values = np.reshape([self._draws(trial) for trial in trials], (len(trials), -1))
        picks = [
            [trial.picks.get(s.name) == option for s in self.space.switches for option in s.options]
            for trial in trials
        ]
        steps = np.nan_to_num((values - self._middles) / self._steps)
        return np.hstack([steps, np.reshape(picks, (len(trials), -1))])

    def shares(self, count: int, rng: np.random.Generator) -> Floats:
        """Evenly spread places within each range and list, from 0 to 1, for `imagined`."""
        shares = qmc.Sobol(len(self.dimension_of) + len(self.space.switches), seed=rng).random(count)
        draws = np.array(self._counts)[self.dimension_of]
        narrowing = np.where(draws > _MOST_DRAWS, 1 / np.sqrt(draws), 1)
        shares[:, : len(draws)] = 0.5 + (shares[:, : len(draws)] - 0.5) * narrowing
        return np.asarray(shares)

    def imagined(self, setting: Setting, shares: Floats) -> Floats:
        """[rows of `shares`, columns] what rollouts would draw."""
        (low, high), first = setting.spans[self.dimension_of].T, len(self.dimension_of)
        columns = [(low + shares[:, :first] * (high - low) - self._middles) / self._steps]
        for n, (switch, left) in enumerate(zip(self.space.switches, setting.options, strict=True)):
            numbers = np.array([switch.options.index(option) for option in left])
            picked = numbers[(shares[:, first + n] * len(left)).astype(int)]
            columns.append(np.eye(len(switch.options))[picked])
        return np.hstack(columns)

    def _draws(self, trial: Trial) -> list[float]:
        row: list[float] = []
        for dimension, count, columns in zip(self.space.dimensions, self._counts, self._columns, strict=True):
            draws = list(trial.draws.get(dimension.name, ()))
            if count > _MOST_DRAWS and draws:
                draws = [float(np.mean(draws))]
            row += (draws + [np.nan] * columns)[:columns]
        return row


@dataclass(frozen=True, kw_only=True, eq=False)
class Polynomials:
    """One for each output, on shared terms."""

    terms: Ints
    """[terms, 2]."""
    coefficients: Floats
    """[terms, outputs]."""

    @classmethod
    def fit(cls, x: Floats, y: Floats, weights: Floats, allowed: Mask) -> Self:
        """From x [rows, inputs] to y [rows, outputs], which may have NaN. `allowed` is [outputs, inputs]."""
        fits = []
        for column, usable in zip(y.T, allowed, strict=True):
            known = np.isfinite(column)
            fits.append(_select(x[known], column[known], np.sqrt(weights[known]), np.flatnonzero(usable)))
        terms = sorted({term for fit in fits for term in fit})
        coefficients = [[fit.get(term, 0.0) for fit in fits] for term in terms]
        return cls(terms=np.array(terms), coefficients=np.array(coefficients))

    def __call__(self, x: Floats) -> Floats:
        """[rows, outputs]."""
        return _products(x, self.terms) @ self.coefficients

    def pull_back(self, x: Floats, slopes: Floats) -> Floats:
        """The gradient [rows, inputs] of a function whose gradient in the outputs is `slopes`."""
        padded, by_term = _padded(x), slopes @ self.coefficients.T
        unit, (first, second) = np.eye(padded.shape[1]), self.terms.T
        gradient = (by_term * padded[:, second]) @ unit[first] + (by_term * padded[:, first]) @ unit[second]
        return np.asarray(gradient[:, :-1])

    @property
    def inputs(self) -> Ints:
        """The numbers of those that any output depends on."""
        return np.setdiff1d(self.terms, [_ONE])


def _padded(x: Floats) -> Floats:
    return np.column_stack([x, np.ones(len(x))])


def _products(x: Floats, terms: Ints) -> Floats:
    padded = _padded(x)
    return padded[:, terms[:, 0]] * padded[:, terms[:, 1]]


def _select(x: Floats, y: Floats, roots: Floats, inputs: Ints) -> dict[Term, float]:
    """Add the best term for as long as the extended BIC falls (Chen and Chen 2008)."""
    chosen: list[Term] = [(_ONE, _ONE)]
    if not len(y):
        return {chosen[0]: 0.0}
    rows, target = (roots**2).sum() ** 2 / (roots**4).sum(), y * roots
    while len(chosen) <= min(_MOST_TERMS, rows / 4) and (offered := _candidates(chosen, inputs)):
        basis = np.linalg.qr(_products(x, np.array(chosen)) * roots[:, None])[0]
        whole = _products(x, np.array(offered)) * roots[:, None]
        new, left = whole - basis @ (basis.T @ whole), target - basis @ (basis.T @ target)
        sizes = (new**2).sum(axis=0)
        gains = (left @ new) ** 2 / np.where(sizes > 1e-9 * (whole**2).sum(axis=0), sizes, np.inf)
        if left @ left <= 1e-12 * (target @ target):
            break
        remaining = max(1 - gains.max() / (left @ left), 1e-12)
        if -rows * np.log(remaining) < np.log(rows) + 2 * np.log(len(offered)):
            break
        chosen.append(offered[int(gains.argmax())])
    fitted = np.linalg.lstsq(_products(x, np.array(chosen)) * roots[:, None], target, rcond=None)[0]
    return dict(zip(chosen, fitted.tolist(), strict=True))


def _candidates(chosen: list[Term], inputs: Ints) -> list[Term]:
    """Any input alone, and products of those that are in already."""
    used = sorted({number for term in chosen for number in term} - {_ONE})
    offered = [(_ONE, int(number)) for number in inputs] + [(a, b) for a in used for b in used if a <= b]
    return [term for term in offered if term not in chosen]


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
