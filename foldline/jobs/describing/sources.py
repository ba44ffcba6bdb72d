"""The descriptors of whatever a user names: a run, a LeRobot folder, a Hub id or a table."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from foldline.alignment.descriptors.layout import Layout
from foldline.alignment.descriptors.table import Descriptors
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
from foldline.datasets.joints.joint_map import Units
from foldline.jobs.columns import joint_map_for
from foldline.jobs.describing.cache import Cache, cache_folder
from foldline.jobs.describing.extras import Additions, Extras
from foldline.jobs.describing.joining import join_table
from foldline.jobs.describing.on_rig import Describer, rig_layout
from foldline.jobs.describing.remembering import Memory
from foldline.jobs.recipes.recipe import Recipe
from foldline.settings import Progress
from foldline.sim1.rigs import Rig

_USUAL = Extras()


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

    def mapped(episodes: Iterable[Episode]) -> Iterator[Episode]:
        nonlocal simulated
        for episode in episodes:
            simulated |= episode.provenance.get("simulated") is True
            yield joint_map.to_rig(episode) if joint_map else episode

    cache = Cache(folder) if extras.cache and (folder := cache_folder()) else None
    layout = rig_layout(rig) if rig else Layout.from_schema(dataset.schema)
    memory = Memory(cache) if cache else None
    describer = Describer(layout=layout, rig=rig, additions=additions, memory=memory)
    descriptors = describer.table(mapped(dataset.episodes), len(dataset.episodes), progress)
    return Described(
        descriptors=_joined(descriptors, extras, set_aside),
        simulated=simulated,
        notes=(*notes, *guesses, *(cache.close() if cache else ())),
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
