"""The reference, and its one split into episodes for fitting and episodes for scoring."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy
from pydantic import Field, field_validator

from foldline.datasets import Dataset, Episode, open_dataset
from foldline.datasets.identity import Signature, Signatures, fingerprint, signature
from foldline.datasets.joint_map import DerivedColumn, JointColumn, Units
from foldline.datasets.lazy import LazyEpisodes
from foldline.real2sim.instructions import of_one_task
from foldline.settings import Settings

_STAND_IN_SECTIONS = ("scene", "cloth", "rope", "motion", "look", "sensors")


_MOST_FITTED = 3000  # Groups. A recipe lists them, and its size is limited.
_MOST_IN_MEMORY = 500  # Episodes. Fitting goes over a usual reference many times.


class StandInSettings(Settings):
    """The simulated reference that is made when there is no real one."""

    episodes: int = Field(20, ge=0, le=1000)
    """0 makes none, which leaves nothing to restyle after or to report against."""
    set: tuple[str, ...] = (
        "motion.lift=[0.48, 0.6]",
        "look.fabric=print",
        "look.fabric_colours=#e9e2d0",
        "look.table=wood",
        "look.table_colours=#8a5a36",
        "look.light_warmth=[0.6, 0.8]",
    )
    """How its world differs from the recipe's, each written as for `--set`."""

    @field_validator("set")
    @classmethod
    def _same_robot(cls, changes: tuple[str, ...]) -> tuple[str, ...]:
        for change in changes:
            if change.strip().partition(".")[0] not in _STAND_IN_SECTIONS:
                raise ValueError(f"'{change}' is not in one of the sections {', '.join(_STAND_IN_SECTIONS)}")
        return changes


class ReferenceSettings(Settings):
    """The real demonstrations."""

    path: str = ""
    """A dataset: a folder relative to this file, a URI or a Hub id. Empty uses a simulated stand-in."""
    instructions: tuple[str, ...] = ()
    """Of a dataset with several tasks, only the episodes with one of these are used. * is any text."""
    score_share: float = Field(0.5, gt=0, lt=1)
    """The share of its episodes that only score the result. The rest are for fitting."""
    split_seed: int = Field(0, ge=0)
    """Decides which episodes score."""
    fitted: tuple[Signature, ...] = ()
    """The episodes that this recipe was fitted to, known by their motion. They never score the result."""
    joints: tuple[JointColumn, ...] = ()
    """How its columns map to the rig's joints. Left out, the map is guessed."""
    units: Units | None = None
    """Of its joint angles, if `joints` is left out and the data does not show them."""
    derived: tuple[DerivedColumn, ...] = ()
    """Its other columns that synthetic episodes have too. Left out, they are found from its episodes."""
    twin: str = ""
    """The folder that `init` wrote beside this file, with each fitting episode's cameras and object."""
    held: tuple[str, ...] | None = None
    """Keys that `init --from` never fits again. `view` lists here what was moved in it."""
    stand_in: StandInSettings = StandInSettings()


class Split(Settings):
    """Which episodes of which data did what, by name."""

    fingerprint: str
    """Of the data and not its path, so that a reference can be moved."""
    fitting: tuple[str, ...]
    scoring: tuple[str, ...]

    def part_of(self, dataset: Dataset) -> Dataset | None:
        """The episodes that were split, if `dataset` still has them all under the same names."""
        part = subset(dataset, self.fitting + self.scoring)
        return part if fingerprint(part.episodes) == self.fingerprint else None

    def signatures(self, dataset: Dataset) -> list[str] | None:
        """Of the fitting episodes. None if `dataset` does not hold the data that was split."""
        part = self.part_of(dataset)
        return None if part is None else list(map(signature, subset(part, self.fitting).episodes))


@dataclass(frozen=True, kw_only=True, eq=False)
class Reference:
    """Demonstrations of one task, real or standing in for real ones."""

    dataset: Dataset
    split: Split

    @classmethod
    def open(cls, source: str, settings: ReferenceSettings, earlier: Split | None = None) -> Self:
        """Open and split a dataset, unless it is the very data of an `earlier` split."""
        whole = open_dataset(source)
        if earlier and fingerprint(whole.episodes) == earlier.fingerprint:
            return cls(dataset=whole, split=earlier)
        names = of_one_task(whole.episodes, settings.instructions, source)
        dataset = whole if len(names) == len(whole.episodes) else subset(whole, names)
        return cls(dataset=dataset, split=split_of(dataset, settings))

    @classmethod
    def named_by(cls, settings: ReferenceSettings, earlier: Split | None = None) -> Self | None:
        """The one at `settings.path`, or None if there is no path."""
        return cls.open(settings.path, settings, earlier) if settings.path else None

    @cached_property
    def fitting(self) -> Dataset:
        """The part that anything may learn from."""
        return subset(self.dataset, self.split.fitting)

    @cached_property
    def scoring(self) -> Dataset:
        """The part that nothing may learn from."""
        return subset(self.dataset, self.split.scoring)


def split_of(dataset: Dataset, settings: ReferenceSettings) -> Split:
    """A group stays on one side, and one that anything has been fitted to does not score."""
    groups = groups_of(dataset.episodes)
    taken = {groups[name] for name in fitted_names(dataset, settings.fitted)}
    distinct = list(dict.fromkeys(groups.values()))
    count = min(int(np.ceil(settings.score_share * len(distinct))), len(distinct) - 1)
    count = max(count, len(distinct) - _MOST_FITTED)
    order = np.random.default_rng(settings.split_seed).permutation(len(distinct))
    scored = set([distinct[index] for index in order if distinct[index] not in taken][:count])
    return Split(
        fingerprint=fingerprint(dataset.episodes),
        fitting=tuple(name for name, group in groups.items() if group not in scored),
        scoring=tuple(name for name, group in groups.items() if group in scored),
    )


def groups_of(episodes: Sequence[Episode]) -> dict[str, str]:
    """By episode, a label that it shares with the others of its group and with any copy of it."""
    joined, seen, labels = scipy.cluster.hierarchy.DisjointSet(), Signatures(), list[tuple[str, str]]()
    for episode in episodes:
        joined.add(label := episode.group or f"episode {episode.name}")
        for number in seen.matches(episode):
            joined.merge(labels[number][1], label)
        seen.add(signature(episode))
        labels.append((episode.name, label))
    return {name: joined[label] for name, label in labels}


def fitted_names(dataset: Dataset, signatures: Iterable[str]) -> list[str]:
    """The episodes that have these signatures, with the rest of their groups."""
    known = Signatures(signatures)
    if not (found := [episode.name for episode in dataset.episodes if episode in known]):
        return []
    groups = groups_of(dataset.episodes)
    taken = {groups[name] for name in found}
    return [name for name, group in groups.items() if group in taken]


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
