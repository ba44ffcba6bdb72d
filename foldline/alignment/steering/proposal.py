"""The generator's move: the setting that fools the critics best on the surrogate, near the recipe.

Each is a kernel critic: the energy distance's best witness is known in closed form, so it is as well trained
as it can be at every step, and has nothing to overfit 20 episodes with.
"""

import itertools
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import approx_fprime, minimize

from foldline.alignment.arrays import Floats, Mask, distances, even_mixture, mean_of_known
from foldline.alignment.descriptors.table import Descriptor
from foldline.alignment.steering.space import Setting
from foldline.alignment.steering.surrogate import Surrogate

_REACH = 5.0
"""The weight of real values that no rollout reaches. The energy distance alone would give up the tails."""
_END_ROWS = 4


_IMAGINED = 256
_HOLD = 0.5
"""The KL term's weight, times the number of real episodes."""
_LEAST_YIELD, _YIELD_COST = 0.75, 10.0
"""A setting pays for succeeding less often than this share of the recipe's own yield."""
_WORTHWHILE = 0.8
"""Over the number of real episodes, what a change must gain in order to be written down."""


class Critics:
    """Each looks at its family's descriptors together, and at each alone, which is far keener on width."""

    def __init__(self, columns: tuple[Descriptor, ...], real: Floats, synthetic: Floats) -> None:
        """Both are [rows, columns] with no NaN. Between them they set each descriptor's scale."""
        self._centre, self._scale = mean_of_known(real), even_mixture(real, synthetic)[1]
        self._real = (real - self._centre) / self._scale
        families = np.array([column.family for column in columns])
        self._families = [np.flatnonzero(families == name) for name in dict.fromkeys(families)]
        self._say = np.ones(len(columns))
        for family in self._families:
            self._say[family] = 1 / np.sqrt(len(family))

    def __call__(self, values: Floats, weights: Floats) -> tuple[float, Floats]:
        """How well they tell these rows from the real ones, up to a constant, and its gradient in `values`.

        `weights` sum to 1.
        """
        rows = (values - self._centre) / self._scale
        each, slopes = _alone(rows, self._real, weights)
        beyond, outwards = _beyond(rows, self._real)
        total = float((each + _REACH * beyond) @ self._say)
        slopes = (slopes + _REACH * outwards) * self._say
        for family in self._families:
            value, slope = _together(rows[:, family], self._real[:, family], weights)
            total += value
            slopes[:, family] += slope
        return total, slopes / self._scale


def _alone(rows: Floats, real: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """[columns] 2 E|x - y| - E|x - x'| in one dimension, and its gradient."""
    across, order = rows[:, None] - real, np.argsort(rows, axis=0)
    ranked, below_less_above = weights[order], np.empty_like(rows)
    np.put_along_axis(below_less_above, order, 2 * np.cumsum(ranked, axis=0) - ranked - 1, axis=0)
    value = 2 * weights @ (np.abs(across).mean(axis=1) - rows * below_less_above)
    return value, 2 * weights[:, None] * (np.sign(across).mean(axis=1) - below_less_above)


def _beyond(rows: Floats, real: Floats) -> tuple[Floats, Floats]:
    """[columns] how far real values lie outside the rows' range, on average, and its gradient."""
    value, slopes = np.zeros(rows.shape[1]), np.zeros_like(rows)
    for sign in (-1, 1):
        ends = np.argpartition(sign * rows, -_END_ROWS, axis=0)[-_END_ROWS:]
        past = np.maximum(sign * (real - np.take_along_axis(rows, ends, axis=0).mean(axis=0)), 0)
        value += past.mean(axis=0)
        np.put_along_axis(slopes, ends, -sign * (past > 0).mean(axis=0) / _END_ROWS, axis=0)
    return value, slopes


def _together(rows: Floats, real: Floats, weights: Floats) -> tuple[float, Floats]:
    across, among = distances(rows, real), distances(rows, rows)
    np.fill_diagonal(among, 0)  # Rounding leaves it a little over.
    value = 2 * weights @ across.mean(axis=1) - weights @ among @ weights

    def towards(others: Floats, apart: Floats, shares: Floats) -> Floats:
        pulls = shares / np.where(apart > 1e-6, apart, np.inf)
        return np.asarray(rows * pulls.sum(axis=1, keepdims=True) - pulls @ others)

    even = np.full(len(real), 1 / len(real))
    return float(value), 2 * weights[:, None] * (towards(real, across, even) - towards(rows, among, weights))


@dataclass(frozen=True, kw_only=True, eq=False)
class Proposal:
    """A setting for physics to verify."""

    setting: Setting
    imagined: Floats
    """[rollouts, columns] the descriptors that the surrogate expects of those that are accepted."""
    stopped: Mask
    """[dimensions, 2] the ends that would have gone beyond what the surrogate has seen."""


def propose(surrogate: Surrogate, present: Setting, real: Floats, rng: np.random.Generator) -> Proposal:
    """`real` is [episodes, the surrogate's columns]."""
    game = _Objective(surrogate, present, _filled(real, rng), rng)
    setting = present
    for _ in range(2):
        setting = game.best_spans(game.best_options(setting))
        game.weigh(setting)
    setting, space, seen = game.pruned(setting), surrogate.inputs.space, surrogate.seen
    moved = (setting.spans != space.start.spans).any(axis=1, keepdims=True)
    at_edge = np.isclose(setting.spans / space.steps, seen / space.steps, rtol=0, atol=1e-3)
    game.weigh(setting)
    return Proposal(
        setting=setting,
        imagined=game.descriptors(setting)[rng.choice(_IMAGINED, _IMAGINED, p=game.weights)],
        stopped=moved & at_edge & (seen != space.limits),
    )


class _Objective:
    """The same imagined rollouts are moved with the setting, so that its cost is a smooth function."""

    def __init__(
        self, surrogate: Surrogate, present: Setting, real: Floats, rng: np.random.Generator
    ) -> None:
        self._surrogate, self._space, self._episodes = surrogate, surrogate.inputs.space, len(real)
        self._shares, residuals = surrogate.inputs.shares(_IMAGINED, rng), _filled(surrogate.residuals, rng)
        self._residuals = residuals[rng.permutation(_IMAGINED) % len(residuals)]
        self._critics = Critics(surrogate.columns, real, self.descriptors(present))
        self._least_yield = _LEAST_YIELD * surrogate.success(self._draw(self._space.start)).mean()
        dimension_of, used = surrogate.inputs.dimension_of, surrogate.mean.inputs
        self._active = np.unique(dimension_of[used[used < len(dimension_of)]])
        self.weigh(present)

    def descriptors(self, setting: Setting) -> Floats:
        return self._surrogate.mean(self._draw(setting)) + self._residuals

    def weigh(self, setting: Setting) -> None:
        """The critics see only what the judge would accept."""
        chances = self._surrogate.success(self._draw(setting))
        self.weights = chances / chances.sum()

    def cost(self, setting: Setting) -> float:
        return self._critics(self.descriptors(setting), self.weights)[0] + self._penalty(setting)

    def best_options(self, setting: Setting) -> Setting:
        for number, switch in enumerate(self._space.switches):
            while True:
                left = setting.options[number]
                toggled = (
                    tuple(o for o in switch.options if (o in left) != (o == t)) for t in switch.options
                )
                lists = [left, *filter(None, toggled), *((option,) for option in switch.options)]
                best = min(lists, key=lambda each: self.cost(setting.with_options(number, each)))
                if best == left:
                    break
                setting = setting.with_options(number, best)
        return setting

    def best_spans(self, setting: Setting) -> Setting:
        active, steps = self._active, self._space.steps[self._active]
        bounds = np.repeat(self._surrogate.seen[active] / steps, 2, axis=0)

        def setting_at(point: Floats) -> Setting:
            spans = self._space.start.spans.copy()
            spans[active] = np.sort(point.reshape(-1, 2)) * steps
            return replace(setting, spans=spans)

        def cost_and_slope(point: Floats) -> tuple[float, Floats]:
            x = self._draw(setting_at(point))
            value, slopes = self._critics(self._surrogate.mean(x) + self._residuals, self.weights)
            by_input = self._surrogate.mean.pull_back(x, slopes)

            def with_critics_held(near: Floats) -> float:
                x = self._surrogate.inputs.imagined(setting_at(near), self._shares)
                return float(np.vdot(by_input, x)) + self._penalty(setting_at(near), x)

            return value + self._penalty(setting_at(point), x), approx_fprime(point, with_critics_held, 1e-6)

        if not len(active):
            return setting_at(np.zeros(0))
        # A range of no width is a crease in the cost, where the gradient cannot tell its two ends apart.
        start = np.clip((setting.spans[active] / steps + (-0.02, 0.02)).ravel(), *bounds.T)
        found = minimize(
            cost_and_slope, start, jac=True, bounds=bounds, options={"maxiter": 40, "ftol": 1e-6}
        )
        return setting_at(found.x)

    def pruned(self, setting: Setting) -> Setting:
        """With the changes undone that gain next to nothing, so that the rest can be read."""
        start, cost = self._space.start, self.cost(setting)
        undoings = itertools.chain(
            (lambda s, n=n: s.with_span(n, start.spans[n]) for n in self._active),
            (lambda s, n=n: s.with_options(n, start.options[n]) for n in range(len(start.options))),
        )
        for undo in undoings:
            if (undone := self.cost(undo(setting))) < cost + _WORTHWHILE / self._episodes:
                setting, cost = undo(setting), undone
        return setting

    def _draw(self, setting: Setting) -> Floats:
        return self._surrogate.draw(setting, self._shares)

    def _penalty(self, setting: Setting, x: Floats | None = None) -> float:
        chance = self._surrogate.success(self._draw(setting) if x is None else x).mean()
        shortfall = max(float(np.log(self._least_yield / chance)), 0.0)
        return _HOLD / self._episodes * self._space.divergence(setting) + _YIELD_COST * shortfall**2


def _filled(values: Floats, rng: np.random.Generator) -> Floats:
    """With each blank taken from the rest of its column, which keeps the column's spread."""
    filled = values.copy()
    for column in filled.T:
        blank = np.isnan(column)
        column[blank] = rng.choice(column[~blank], blank.sum()) if not blank.all() else 0.0
    return filled
