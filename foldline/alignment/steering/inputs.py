"""The surrogate's inputs: a column for each draw of a dimension, and for each option of a switch."""

from collections.abc import Sequence

import numpy as np
from scipy.stats import qmc

from foldline.alignment.arrays import Floats, Mask
from foldline.alignment.descriptors.table import Descriptor
from foldline.alignment.steering.space import Dimension, Setting, Space, Switch
from foldline.alignment.steering.trials import Trial, accepted

_MOST_DRAWS = 12
"""A dimension that is drawn more often than this is known by its mean."""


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
