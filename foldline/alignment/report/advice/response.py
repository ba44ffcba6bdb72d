"""How descriptors respond to a recipe's ranges, learnt from what the run's own attempts drew."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import Self

import numpy as np

from foldline.alignment.arrays import Floats, Mask, is_constant, mean_of_known, sd_of_known
from foldline.alignment.descriptors import UMBRELLAS, Descriptor
from foldline.alignment.evidence import Lever, Span

_CONVINCING = 4.0
"""The t statistic at which a range is taken to move a descriptor. Thousands of pairs are tried."""
_FEWEST = 12


@dataclass(frozen=True, kw_only=True, eq=False)
class Response:
    """A linear model of rollouts, which can say what they would have been under other ranges."""

    levers: tuple[Lever, ...]
    values: Floats
    """[rollouts, descriptors]."""
    settings: Floats
    """[rollouts, levers] what each drew: recorded, or else read back from its descriptors."""
    slopes: Floats
    """[levers, descriptors]."""
    powers: Floats
    """[levers, descriptors], 0 where no power law is known."""
    known: Mask
    """[levers, descriptors] whether the slope comes from a law, and so holds far from what was drawn."""

    @classmethod
    def fit(
        cls, levers: Sequence[Lever], columns: Sequence[Descriptor], values: Floats, drawn: Floats
    ) -> Self:
        """`drawn` is [rollouts, levers], NaN where a run does not record it."""
        pictured = [column.family in UMBRELLAS["appearance"] for column in columns]
        allowed = np.equal.outer([lever.visual for lever in levers], pictured)
        allowed |= [column.family == "sensors" for column in columns]
        recorded = np.isfinite(drawn).all(axis=0)
        settings = np.where(recorded, drawn, [np.mean(lever.span) for lever in levers])
        left_over = values - (settings - settings.mean(axis=0)) @ _regress(settings, values, allowed)
        laws, powers = np.zeros((2, len(levers), len(columns)))
        for k, lever in enumerate(levers):
            laws[k], powers[k], witness = _laws(lever, columns, mean_of_known(values))
            if witness is None or recorded[k] or lever.averaged or not np.ptp(lever.span):
                continue
            residual = left_over[:, witness]
            implied = np.nan_to_num(residual - np.nanmean(residual)) / laws[k, witness]
            share = implied.std() / (np.ptp(lever.span) / np.sqrt(12))
            if share < 0.4:  # The descriptor does not follow it in this task.
                laws[k] = powers[k] = 0
            elif share < 1.6:
                settings[:, k] = np.clip(settings[:, k] + implied, *lever.span)
        return cls(
            levers=tuple(levers),
            values=values,
            settings=settings,
            slopes=np.where(laws != 0, laws, _regress(settings, values, allowed)),
            powers=powers,
            known=laws != 0,
        )

    def witnesses(self, k: int) -> Mask:
        """[descriptors] whether it follows lever `k` so closely that the lever can be read from it."""
        if self.known[k].any():
            return np.asarray(self.known[k] & np.isin(self.powers[k], (0, 1)))
        shares = np.abs(self.slopes[k]) * self.settings[:, k].std() / (sd_of_known(self.values) + 1e-12)
        # One that follows it loosely may be off for another reason, while the closest show nothing amiss.
        return np.asarray(shares > max(0.55, 0.8 * shares.max()))

    def moved(self, k: int, span: Span) -> Self:
        """The same rollouts, had lever `k` been given `span`."""
        lever, old = self.levers[k], self.settings[:, k]
        if lever.averaged:
            places = np.full(len(old), 0.5)
        elif np.ptp(old):
            places = (old - lever.span[0]) / np.ptp(lever.span)
        else:
            places = np.random.default_rng(k).permutation(np.linspace(0, 1, len(old)))
        new = span[0] + places * (span[1] - span[0])
        values = self.values + np.outer(new - old, self.slopes[k])
        if (lawful := self.powers[k] != 0).any():
            values[:, lawful] = self.values[:, lawful] * (new / old)[:, None] ** self.powers[k, lawful]
        return replace(self, values=values)


def _laws(lever: Lever, columns: Sequence[Descriptor], means: Floats) -> tuple[Floats, Floats, int | None]:
    """[descriptors] slopes and powers that are known beforehand, and the column that shows the lever best."""
    powers, slopes, witness = np.zeros(len(columns)), np.zeros(len(columns)), None
    for pattern, power in lever.powers.items():
        for n, column in enumerate(columns):
            if fnmatchcase(column.name, pattern) and means[n] > 0 and lever.span[0] > 0:
                powers[n], slopes[n] = power, power * means[n] / np.mean(lever.span)
                witness = n if witness is None and power == 1 else witness
    for n, column in enumerate(columns):
        if column.name == lever.adds_to:
            slopes[n], witness = 1, n
    return slopes, powers, witness


def _regress(settings: Floats, values: Floats, allowed: Mask) -> Floats:
    """[levers, descriptors] slopes by forward selection, 0 where the rollouts do not show one."""
    slopes = np.zeros(allowed.shape)
    for n in np.flatnonzero(~is_constant(values)):
        rows = np.isfinite(values[:, n])
        if rows.sum() < _FEWEST:
            continue
        x, y = settings[rows] - settings[rows].mean(axis=0), values[rows, n] - values[rows, n].mean()
        free, chosen, rest_x, rest_y = allowed[:, n] & ~is_constant(settings[rows]), [], x, y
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
