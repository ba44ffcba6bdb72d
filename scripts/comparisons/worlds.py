"""Simulated descriptors, whose true distribution is known."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

from foldline.alignment import Descriptor, Descriptors
from foldline.alignment.arrays import Floats

Shape = Literal["Gaussian", "awkward", "mixed"]
"""`mixed` has 90 descriptors in 9 families, as a run's report does. The others have 20 in one."""

_FAMILIES = (
    "timing",
    "joints",
    "paths",
    "grasps",
    "coordination",
    "smoothness",
    "sensors",
    "appearance",
    "embeddings",
)


@dataclass(frozen=True, kw_only=True)
class Runs:
    """How many runs of a case to make, and which. Seed 0 gives the published figures."""

    count: int
    seed: int = 0

    def worlds(self, descriptors: int = 20) -> Iterator["World"]:
        """A fresh correlation structure for each run."""
        for run in range(self.count):
            rng = np.random.default_rng([descriptors, run, self.seed])
            loadings = rng.normal(size=(descriptors, 3))
            yield World(
                rng=rng, loadings=math.sqrt(0.6) * loadings / np.linalg.norm(loadings, axis=1)[:, None]
            )

    def alike(self, shape: Shape, *counts: int) -> Iterator[tuple[np.random.Generator, list[Descriptors]]]:
        """For each run, tables of these sizes from one population."""
        for world in self.worlds(90 if shape == "mixed" else 20):
            rows = world.draw(sum(counts))
            rows = (
                rows if shape == "Gaussian" else (awkward if shape == "awkward" else mixed)(rows, world.rng)
            )
            parts = np.split(rows, np.cumsum(counts)[:-1])
            yield world.rng, [table(part, families=shape == "mixed") for part in parts]


@dataclass(frozen=True, kw_only=True, eq=False)
class World:
    """Unit Gaussian descriptors, three factors explaining 60% of each."""

    rng: np.random.Generator
    loadings: Floats

    def draw(self, count: int) -> Floats:
        noise = self.rng.normal(size=(count, len(self.loadings)))
        return self.rng.normal(size=(count, 3)) @ self.loadings.T + math.sqrt(0.4) * noise


def table(values: Floats, groups: np.ndarray | None = None, *, families: bool = False) -> Descriptors:
    """Rows named from 0, and columns named d0, d1 and so on. With `families`, ten to a family."""
    names = tuple(map(str, range(len(values))))
    columns = tuple(
        Descriptor(name=f"d{n}", family=_FAMILIES[n // 10] if families else "other")
        for n in range(values.shape[1])
    )
    labels = names if groups is None else tuple(map(str, groups))
    return Descriptors(episodes=names, groups=labels, columns=columns, values=values)


def awkward(values: Floats, rng: np.random.Generator) -> Floats:
    """Make 9 descriptors skewed, tied, discrete, rarely set, constant or partly missing. d0 is left alone."""
    values = values.copy()
    values[:, 1:4] = np.exp(0.7 * values[:, 1:4])
    values[:, 4] = np.maximum(values[:, 4], 0)
    values[:, 5] = np.round(values[:, 5])
    values[:, 6] = values[:, 6] > 0
    values[:, 7] = values[:, 7] > 1.9
    values[:, 8] = 3.0
    values[rng.random(len(values)) < 0.2, 9] = np.nan
    return values


def mixed(values: Floats, rng: np.random.Generator) -> Floats:
    """Of each 30 descriptors, make 9 awkward, and 9 more heavy-tailed, two-humped, rounded or repeats.

    A tenth of the episodes also lack a whole family, as those do that never grasp.
    """
    blocks = [awkward(block, rng) for block in np.split(values, 3, axis=1)]
    for block in blocks:
        block[:, 10:12] /= np.sqrt(rng.chisquare(3, (len(block), 2)) / 3)
        block[:, 12] += 6 * (block[:, 20] > 0)
        block[:, 13] = 0.02 * block[:, 13] + (block[:, 21] > 1)
        block[:, 14:17] = np.round(block[:, 14:17] * 4) / 4
        block[:, 17:19] = block[:, 22:24] + 0.05 * block[:, 17:19]
    values = np.hstack(blocks)
    values[rng.random(len(values)) < 0.1, 30:40] = np.nan
    return values
