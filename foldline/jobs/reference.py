"""The reference, and its one split into episodes for fitting and episodes for scoring."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from foldline.datasets import Dataset, Episode, open_dataset
from foldline.datasets.lazy import LazyEpisodes
from foldline.jobs.recipes.recipe import ReferenceSettings
from foldline.settings import Settings

_MOST_IN_MEMORY = 500  # Episodes. Fitting goes over a usual reference many times.


class Split(Settings):
    """Which episodes of which data did what, by name."""

    fingerprint: str
    """Of the data and not its path, so that a reference can be moved."""
    fitting: tuple[str, ...]
    scoring: tuple[str, ...]


@dataclass(frozen=True, kw_only=True, eq=False)
class Reference:
    """Demonstrations, real or standing in for real ones."""

    dataset: Dataset
    split: Split

    @classmethod
    def open(cls, source: str, settings: ReferenceSettings) -> Self:
        """Open and split a dataset. Episodes that share a group stay on one side."""
        dataset = open_dataset(source)
        groups = {episode.name: episode.group or f"episode {episode.name}" for episode in dataset.episodes}
        distinct = list(dict.fromkeys(groups.values()))
        count = min(int(np.ceil(settings.score_share * len(distinct))), len(distinct) - 1)
        order = np.random.default_rng(settings.split_seed).permutation(len(distinct))
        scored = {distinct[index] for index in order[:count]}
        split = Split(
            fingerprint=fingerprint(dataset.episodes),
            fitting=tuple(name for name, group in groups.items() if group not in scored),
            scoring=tuple(name for name, group in groups.items() if group in scored),
        )
        return cls(dataset=dataset, split=split)

    @classmethod
    def named_by(cls, settings: ReferenceSettings) -> Self | None:
        """The one at `settings.path`, or None if there is no path."""
        return cls.open(settings.path, settings) if settings.path else None

    @cached_property
    def fitting(self) -> Dataset:
        """The part that anything may learn from."""
        return subset(self.dataset, self.split.fitting)


def subset(dataset: Dataset, names: Sequence[str]) -> Dataset:
    """The named episodes, in the dataset's order."""
    wanted = set(names)
    chosen = (found for found in enumerate(dataset.episodes) if found[1].name in wanted)
    if len(wanted) <= _MOST_IN_MEMORY:
        episodes = [episode for _, episode in chosen]
        return replace(dataset, episodes=episodes, lengths=tuple(map(len, episodes)))
    lengths = {index: len(episode) for index, episode in chosen}
    lazy = LazyEpisodes(list(lengths), dataset.episodes.__getitem__)
    return replace(dataset, episodes=lazy, lengths=tuple(lengths.values()))


def fingerprint(episodes: Sequence[Episode]) -> str:
    """A hash of the episodes' names and motion."""
    digest = hashlib.sha256()
    for episode in episodes:
        for part in (episode.name.encode(), episode.state.tobytes(), episode.action.tobytes()):
            digest.update(part)
    return digest.hexdigest()
