"""How descriptors respond to a recipe's ranges, learnt from what the run's own attempts drew."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Self

import numpy as np

from foldline.alignment.arrays import Floats, Mask, is_constant, mean_of_known, sd_of_known, standardise
from foldline.alignment.descriptors.table import UMBRELLAS, Descriptor
from foldline.alignment.evidence import Effect, Generator
from foldline.parameters import Parameter, Span

_CONVINCING = 4.0
"""The t statistic at which a range is taken to move a descriptor. Thousands of pairs are tried."""
_FEWEST = 12
_UNREAD = 0.35
"""The share of a parameter's variance that its gauge may miss."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Response:
    """A linear model of rollouts, which can say what they would have been under other ranges."""

    parameters: tuple[Parameter, ...]
    effects: tuple[Effect, ...]
    values: Floats
    """[rollouts, descriptors]."""
    settings: Floats
    """[rollouts, parameters] what each drew: recorded, or else read back from its descriptors."""
    slopes: Floats
    """[parameters, descriptors]."""
    powers: Floats
    """[parameters, descriptors], 0 where no power law is known."""
    known: Mask
    """[parameters, descriptors] whether the slope comes from a law, and so holds far from what was drawn."""
    gauges: Floats
    """[parameters, descriptors] the sum of descriptors that reads each parameter back. All 0 if none does."""

    @classmethod
    def fit(cls, generator: Generator, columns: Sequence[Descriptor], values: Floats, drawn: Floats) -> Self:
        """`drawn` is [rollouts, parameters], NaN where a run does not record it."""
        parameters, effects = generator.parameters, generator.effects
        pictured = [column.family in UMBRELLAS["appearance"] for column in columns]
        allowed = np.equal.outer([effect.visual for effect in effects], pictured)
        allowed |= [column.family == "sensors" for column in columns]
        recorded = np.asarray(np.isfinite(drawn).all(axis=0))
        settings = np.where(recorded, drawn, [np.mean(parameter.span) for parameter in parameters])
        left_over = values - (settings - settings.mean(axis=0)) @ _regress(settings, values, allowed)
        laws, powers, gauges = np.zeros((3, len(parameters), len(columns)))
        for k, (parameter, effect) in enumerate(zip(parameters, effects, strict=True)):
            laws[k], powers[k], gauges[k] = _laws(parameter, effect, columns, mean_of_known(values))
            if not gauges[k].any() or recorded[k] or effect.averaged or not np.ptp(parameter.span):
                continue
            implied = np.nan_to_num(left_over - mean_of_known(left_over)) @ gauges[k]
            share = implied.std() / (np.ptp(parameter.span) / np.sqrt(12))
            if share < 0.4:  # The descriptors do not follow it in this task.
                laws[k] = powers[k] = gauges[k] = 0
            elif share < 1.6:
                settings[:, k] = np.clip(settings[:, k] + implied, *parameter.span)
        slopes = np.where(laws != 0, laws, _regress(settings, values, allowed))
        for k in np.flatnonzero(recorded & ~gauges.any(axis=1)).tolist():
            gauges[k] = _gauge(settings[:, k], slopes[k], columns, values)
        return cls(
            parameters=parameters,
            effects=effects,
            values=values,
            settings=settings,
            slopes=slopes,
            powers=powers,
            known=laws != 0,
            gauges=gauges,
        )

    def shares(self, k: int) -> Floats:
        """[descriptors] how much of each one's spread comes from parameter `k`. It is 1 under a law."""
        moved = np.abs(self.slopes[k]) * self.settings[:, k].std() / (sd_of_known(self.values) + 1e-12)
        return np.where(self.known[k], 1.0, np.minimum(moved, 0.99))

    def read(self, k: int, rows: Floats) -> Floats:
        """[rows] parameter `k`, up to a constant, as these descriptors imply it. NaN if one is missing."""
        used = self.gauges[k] != 0
        return rows[:, used] @ self.gauges[k, used]

    def moved(self, k: int, span: Span) -> Self:
        """The same rollouts, had parameter `k` been given `span`."""
        parameter, old = self.parameters[k], self.settings[:, k]
        if self.effects[k].averaged:
            places = np.full(len(old), 0.5)
        elif np.ptp(old):
            places = (old - parameter.span[0]) / np.ptp(parameter.span)
        else:
            places = np.random.default_rng(k).permutation(np.linspace(0, 1, len(old)))
        new = span[0] + places * (span[1] - span[0])
        values = self.values + np.outer(new - old, self.slopes[k])
        if (lawful := self.powers[k] != 0).any():
            values[:, lawful] = self.values[:, lawful] * (new / old)[:, None] ** self.powers[k, lawful]
        return replace(self, values=values)


def _laws(
    parameter: Parameter, effect: Effect, columns: Sequence[Descriptor], means: Floats
) -> tuple[Floats, Floats, Floats]:
    """[descriptors] the slopes, powers and gauge that are known beforehand."""
    slopes = np.array([float(column.name == effect.adds_to) for column in columns])
    powers, gauge = np.zeros(len(columns)), slopes.copy()
    for pattern, power in effect.powers.items() if parameter.span[0] > 0 else ():
        matched = np.array([fnmatchcase(column.name, pattern) for column in columns]) & (means > 0)
        powers[matched], slopes[matched] = power, power * means[matched] / np.mean(parameter.span)
        if power == 1 and not gauge.any():
            gauge[matched] = 1 / slopes[matched] / max(matched.sum(), 1)
    return slopes, powers, gauge


def _gauge(setting: Floats, slopes: Floats, columns: Sequence[Descriptor], values: Floats) -> Floats:
    """[descriptors] weights that give back `setting`, with what other parameters do to them cancelled.

    A grasp moves with the towel's place, width and turn, and the mean of four of them only with its place.
    """
    moved = (slopes != 0) & (np.isfinite(values).mean(axis=0) > 0.9)
    strength = np.abs(slopes) / (sd_of_known(values) + 1e-12)
    # Joints and paths follow the motion too, which may also differ.
    places = np.array([column.family in ("grasps", "object") for column in columns])
    gauge = np.zeros(len(columns))
    for allowed in (moved & places, moved):
        used = sorted(np.flatnonzero(allowed), key=lambda n: -strength[n])[: min(8, len(values) // 5)]
        if not used:
            continue
        z, y = np.nan_to_num(standardise(values[:, used])), setting - setting.mean()
        solve = np.linalg.solve(z.T @ z + 0.01 * len(z) * np.eye(len(used)), z.T)
        fitted, leverage = z @ solve @ y, np.einsum("nd,dn->n", z, solve)
        if np.mean(((y - fitted) / (1 - leverage)) ** 2) < _UNREAD * y.var():  # Each rollout left out
            gauge[used] = solve @ y / sd_of_known(values[:, used])
            return np.asarray(gauge / (gauge @ slopes)) if gauge @ slopes > 0.5 else 0 * gauge
    return gauge


def _regress(settings: Floats, values: Floats, allowed: Mask) -> Floats:
    """[parameters, descriptors] slopes by forward selection, 0 where the rollouts do not show one."""
    slopes = np.zeros(allowed.shape)
    for n in np.flatnonzero(~is_constant(values)):
        rows = np.isfinite(values[:, n])
        if rows.sum() < _FEWEST:
            continue
        x, y = settings[rows] - settings[rows].mean(axis=0), values[rows, n] - values[rows, n].mean()
        free, chosen, rest_x, rest_y = allowed[:, n] & ~is_constant(settings[rows]), list[int](), x, y
        while free.any() and rest_y @ rest_y > 1e-12 * (y @ y) and len(chosen) < len(y) // 4:
            sizes = np.maximum((rest_x**2).sum(axis=0), 1e-300)
            explained = np.where(free, (rest_y @ rest_x) ** 2 / sizes / (rest_y @ rest_y), 0)
            k = int(np.argmax(explained))
            if explained[k] * (len(y) - len(chosen) - 2) < _CONVINCING**2 * (1 - explained[k]):
                break
            along = rest_x[:, k] / np.sqrt(sizes[k])
            rest_x, rest_y = rest_x - np.outer(along, along @ rest_x), rest_y - along * (along @ rest_y)
            chosen.append(k)
            free &= (rest_x**2).sum(axis=0) > 0.05 * (x**2).sum(axis=0)
        if chosen:
            scale = x[:, chosen].std(axis=0)
            slopes[chosen, n] = np.linalg.lstsq(x[:, chosen] / scale, y, rcond=None)[0] / scale
    return slopes
