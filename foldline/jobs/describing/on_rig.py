"""Measuring episodes one at a time: the built-in descriptors, then the embeddings, then the user's own."""

from collections import ChainMap
from collections.abc import Iterable, MutableMapping, Sized
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from foldline.alignment.descriptors.glimpse import Glimpse
from foldline.alignment.descriptors.layout import Layout
from foldline.alignment.descriptors.measuring import (
    Measured,
    Row,
    glimpses,
    measure_episode,
    row_of,
    tabulate,
)
from foldline.alignment.descriptors.table import Descriptor, Descriptors
from foldline.alignment.wording import listed
from foldline.datasets import Episode
from foldline.errors import BadInput
from foldline.jobs.describing.cache import digest
from foldline.jobs.describing.contents import motion_digest, rig_digest
from foldline.jobs.describing.extras import Additions
from foldline.jobs.describing.remembering import Memory
from foldline.settings import Progress
from foldline.sim1.rigs import ARMS, Rig

_NONE = Additions()


def describe_on_rig(
    episodes: Iterable[Episode], rig: Rig, progress: Progress | None = None, additions: Additions = _NONE
) -> Descriptors:
    """Descriptors in physical units, of episodes whose joints are the rig's. Nothing is cached."""
    total = len(episodes) if isinstance(episodes, Sized) else 0
    return Describer(layout=rig_layout(rig), rig=rig, additions=additions).table(episodes, total, progress)


def rig_layout(rig: Rig) -> Layout:
    """The rig's joints in degrees, and its grippers in % open."""
    units = tuple("%" if column in rig.grippers else "deg" for column in range(len(rig.joints)))
    return Layout(joints=rig.joints, units=units, grippers=rig.grippers, arms=ARMS)


@dataclass(frozen=True, kw_only=True, eq=False)
class Describer:
    """Takes episodes in the rig's own units or, with no rig, in the layout's."""

    layout: Layout
    rig: Rig | None
    additions: Additions
    memory: Memory | None = None

    def table(self, episodes: Iterable[Episode], total: int, progress: Progress | None) -> Descriptors:
        """A row for each episode, holding one at a time."""
        rows: list[Row] = []
        for episode in episodes:
            rows.append(self._row(episode))
            if progress:
                progress(len(rows), total)
        self._refuse_clashes(rows)
        return tabulate(rows, self.layout)

    def _row(self, episode: Episode) -> Row:
        seen = glimpses(episode)

        def measure() -> Measured:
            return measure_episode(self._physical(episode), self.layout, seen)

        if self.memory:
            measured = self.memory.recall(digest(self._setting, motion_digest(episode)), seen, measure)
        else:
            measured = measure()
        measured = replace(measured, values={**measured.values, **self._embeddings(seen)})
        # These are never cached: the file may read others, and a stale value would go unnoticed.
        own = self.additions.own()
        added = own.describe(self._physical(episode)) if own else {}
        return replace(row_of(episode, seen, measured), added=added)

    def _physical(self, episode: Episode) -> Episode:
        if self.rig is None:
            return episode
        scale = np.array([100 if unit == "%" else np.degrees(1) for unit in self.layout.units], np.float32)
        # A chain leaves depth and masks unread on disk. Nothing is written to it.
        rest = cast(MutableMapping[str, NDArray[Any]], episode.side)
        side = ChainMap({"tip_position": self.rig.tip_positions(episode.state)}, rest)
        return replace(episode, state=episode.state * scale, action=episode.action * scale, side=side)

    def _embeddings(self, seen: list[Glimpse]) -> dict[Descriptor, float]:
        if not seen or not (embedder := self.additions.embedder()):
            return {}

        def measure() -> Measured:
            return Measured(values={k: v for glimpse in seen for k, v in embedder.describe(glimpse).items()})

        return dict((self.memory.recall(self._model, seen, measure) if self.memory else measure()).values)

    @cached_property
    def _setting(self) -> str:
        return digest(repr(self.layout), rig_digest(self.rig) if self.rig else "")

    @cached_property
    def _model(self) -> str:
        embedder = self.additions.embedder()
        return digest("embeddings", embedder.signature() if embedder else b"")

    def _refuse_clashes(self, rows: list[Row]) -> None:
        if not (added := [column.name for column in {column for row in rows for column in row.added}]):
            return
        built_in = tabulate([replace(row, added={}) for row in rows], self.layout).names
        if taken := sorted({name for name in added if name in built_in or added.count(name) > 1}):
            raise BadInput(
                f"{self.additions.file}: {listed(taken)} is the name of another descriptor too, built in or "
                "in another family or unit. Rename it."
            )
