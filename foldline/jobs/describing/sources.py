"""The descriptors of whatever a user names: a run, a LeRobot folder, a Hub id or a table."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, MutableMapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from foldline.alignment.descriptors.built_in import Measured, Row, frame_samples, measure_episode, tabulate
from foldline.alignment.descriptors.cache import cache_folder, digest
from foldline.alignment.descriptors.custom import join_table
from foldline.alignment.descriptors.frames import FrameSample
from foldline.alignment.descriptors.object_state import HOLDING, PINCH
from foldline.alignment.descriptors.table import Descriptor, Descriptors
from foldline.alignment.descriptors.trace import Layout
from foldline.alignment.wording import listed
from foldline.datasets import (
    Dataset,
    Episode,
    JointColumn,
    JointMap,
    Schema,
    is_table,
    open_dataset,
    read_table,
)
from foldline.datasets.joint_map import Units
from foldline.errors import BadInput
from foldline.jobs.describing.cache import MeasurementCache, motion_digest, rig_digest
from foldline.jobs.describing.extras import Additions, Extras
from foldline.jobs.recipes.recipe import Recipe
from foldline.real2sim.joints.guess import joint_map_for
from foldline.settings import Progress
from foldline.sim1.rigs import Rig

_NONE = Additions()


_USUAL = Extras()


def describe_on_rig(episodes: Iterable[Episode], rig: Rig, additions: Additions = _NONE) -> Descriptors:
    """Descriptors in physical units, of episodes whose joints are the rig's. Nothing is cached."""
    return Describer(layout=rig_layout(rig), rig=rig, additions=additions).table(episodes)


def rig_layout(rig: Rig) -> Layout:
    """The rig's joints in degrees, and its grippers in % open."""
    units = tuple("%" if column in rig.grippers else "deg" for column in range(len(rig.joints)))
    return Layout(joints=rig.joints, units=units, grippers=rig.grippers, arms=rig.arms)


@dataclass(frozen=True, kw_only=True, eq=False)
class Describer:
    """Takes episodes in the rig's own units or, with no rig, in the layout's."""

    layout: Layout
    rig: Rig | None = None
    additions: Additions = _NONE
    memory: MeasurementCache | None = None

    def table(self, episodes: Iterable[Episode]) -> Descriptors:
        """A row for each episode, holding one at a time."""
        rows = list(map(self._row, episodes))
        self._refuse_clashes(rows)
        return tabulate(rows, self.layout)

    def _row(self, episode: Episode) -> Row:
        seen = frame_samples(episode)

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
        cameras = tuple(frame_sample.camera for frame_sample in seen)
        return Row(name=episode.name, group=episode.group, cameras=cameras, measured=measured, added=added)

    def _physical(self, episode: Episode) -> Episode:
        if self.rig is None:
            return episode
        scale = np.array([100 if unit == "%" else np.degrees(1) for unit in self.layout.units], np.float32)
        # A chain leaves depth and masks unread on disk. Nothing is written to them.
        rest = cast(MutableMapping[str, NDArray[Any]], episode.side)
        side = ChainMap({"tip_position": self.rig.tip_positions(episode.state)}, rest)
        if HOLDING in side:
            side[PINCH] = self.rig.pinch_poses(episode.state)[..., :3, 3]
        return replace(episode, state=episode.state * scale, action=episode.action * scale, side=side)

    def _embeddings(self, seen: list[FrameSample]) -> dict[Descriptor, float]:
        if not seen or not (embedder := self.additions.embedder()):
            return {}

        def measure() -> Measured:
            return Measured(
                values={k: v for frame_sample in seen for k, v in embedder.describe(frame_sample).items()}
            )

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


@dataclass(frozen=True, kw_only=True, eq=False)
class Described:
    """One side of a comparison."""

    descriptors: Descriptors
    simulated: bool = False
    notes: tuple[str, ...] = ()
    dataset: Dataset | None = None
    """The episodes that were described. None for a table."""
    joints: tuple[JointColumn, ...] = ()
    """The joint map that was used, given or guessed."""
    extras: Extras = _USUAL
    """As they were used, with the recipe's choices filled in."""


def describe_source(
    source: str,
    recipe: Recipe | None = None,
    part: Dataset | None = None,
    progress: Progress | None = None,
    extras: Extras = _USUAL,
    set_aside: Sequence[str] = (),
) -> Described:
    """Describe a source, or only `part` of it. A table in `extras` may have rows for those `set_aside`."""
    unused = [key for key in ("descriptors", "embeddings") if getattr(extras, key)]
    extras = extras.over(recipe)
    if is_table(source):
        notes = tuple(f"It is a table, with no episodes for --{key} to measure." for key in unused)
        table = _joined(Descriptors.from_table(read_table(source)), extras)
        return Described(descriptors=table, notes=notes, extras=extras)
    if extras.cache and _holds_the_cache(source):
        extras = extras.model_copy(update={"cache": False})
    dataset = part or open_dataset(source)
    if extras.table:
        read_table(extras.table)  # A fault in it should not wait for thousands of episodes.
    described = describe_dataset(dataset, recipe, progress, extras.model_copy(update={"table": None}))
    joined = _joined(described.descriptors, extras, set_aside)
    return replace(described, descriptors=joined, extras=extras)


def describe_dataset(
    dataset: Dataset, recipe: Recipe | None = None, progress: Progress | None = None, extras: Extras = _USUAL
) -> Described:
    """Describe every episode, in physical units if a recipe gives the rig."""
    rig = recipe.bare_rig() if recipe else None
    joints = recipe.reference.joints if recipe else ()
    return describe_dataset_with(
        dataset, rig, joints, extras.over(recipe), progress, units=recipe.reference.units if recipe else None
    )


def describe_dataset_with(
    dataset: Dataset,
    rig: Rig | None,
    joints: Sequence[JointColumn] = (),
    extras: Extras = _USUAL,
    progress: Progress | None = None,
    set_aside: Sequence[str] = (),
    units: Units | None = None,
) -> Described:
    """The same with no recipe. If `joints` is not a map of the dataset's columns, one is guessed."""
    additions, notes, simulated = Additions.of(extras), list(dataset.warnings), False
    joint_map, guesses = joint_map_for(dataset, joints, rig, units) if rig else (None, [])

    def mapped() -> Iterator[Episode]:
        nonlocal simulated
        for done, episode in enumerate(dataset.episodes, 1):
            simulated |= episode.provenance.get("simulated") is True
            yield joint_map.to_rig(episode) if joint_map else episode
            if progress:
                progress(done, len(dataset.episodes))

    layout = rig_layout(rig) if rig else Layout.from_schema(dataset.schema)
    memory = MeasurementCache.open() if extras.cache else None
    descriptors = Describer(layout=layout, rig=rig, additions=additions, memory=memory).table(mapped())
    return Described(
        descriptors=_joined(descriptors, extras, set_aside),
        simulated=simulated,
        notes=(*notes, *guesses, *(memory.close() if memory else ())),
        dataset=dataset,
        joints=_columns(joint_map, dataset.schema, rig.joints) if joint_map and rig else (),
        extras=extras,
    )


def _joined(descriptors: Descriptors, extras: Extras, set_aside: Sequence[str] = ()) -> Descriptors:
    return join_table(descriptors, Path(extras.table), set_aside) if extras.table else descriptors


def _holds_the_cache(source: str) -> bool:
    """Inputs are never written to, even one that is the home folder."""
    folder = cache_folder()
    return folder is not None and folder.resolve().is_relative_to(Path(source).expanduser().resolve())


def _columns(joint_map: JointMap, schema: Schema, joints: Sequence[str]) -> tuple[JointColumn, ...]:
    state, action = joint_map.state, joint_map.action
    return tuple(
        JointColumn(
            column=schema.state_names[state.position[n]],
            joint=joint,
            scale=state.scale[n],
            offset=state.offset[n],
            action_column=schema.action_names[action.position[n]],
            action_scale=action.scale[n],
            action_offset=action.offset[n],
            step=state.step[n] or None,
        )
        for n, joint in enumerate(joints)
    )
