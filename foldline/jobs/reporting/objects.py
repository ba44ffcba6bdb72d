"""The `object` family for episodes that do not record it: from the twin, or from a run's attempts."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from foldline.alignment.descriptors.built_in import Measured, frame_samples
from foldline.alignment.descriptors.cache import digest
from foldline.alignment.descriptors.table import Descriptor, Descriptors
from foldline.alignment.wording import counted, listed
from foldline.datasets import Dataset, Episode, read_text
from foldline.errors import BadInput
from foldline.jobs.describing.cache import MeasurementCache, motion_digest
from foldline.jobs.recipes.recipe import Recipe
from foldline.real2sim.twin.record import RECORD
from foldline.settings import Progress
from foldline.storage.privacy import without_places

_REPLAYED = {"rig", "setup", "cameras", "cloth", "rope"}
"""The recipe's keys that bear on a replay, besides its twin and its joint map."""

_NOT_REPLAYED = (
    "The object is not compared until `foldline generate` is run again, which replays it in the twin"
)


class _NotReplayed(Exception):
    """An episode's replay is not in the cache."""


def has_objects(table: Descriptors) -> bool:
    """Whether it has any of the family."""
    return any(column.family == "object" for column in table.columns)


def with_twins_objects(
    table: Descriptors,
    dataset: Dataset,
    recipe: Recipe,
    progress: Progress | None,
    *,
    cached: bool,
    simulate: bool,
) -> Descriptors:
    """`table`, which describes `dataset`, with each episode's object as its replay in the twin has it.

    A table that has objects of its own keeps them. If the twin cannot be used, it says why.
    Without `simulate`, only replays that are in the cache are used, and Taichi is not loaded.
    """
    if not recipe.reference.twin or has_objects(table) or not any(one.videos for one in dataset.episodes):
        return table
    try:
        rows = _measured(dataset, recipe, progress, cached, simulate)
    except BadInput as error:
        reason = f"the twin could not replay them ({without_places(str(error)).rstrip('.')})"
        return replace(table, family_reasons={**table.family_reasons, "object": reason})
    columns = tuple(dict.fromkeys(column for row in rows for column in row.values))
    values = np.array([[row.values.get(column, np.nan) for column in columns] for row in rows])
    warnings = [
        f"{fault}: {counted(len(names), 'episode')} ({listed(names)})."
        for fault in dict.fromkeys(fault for row in rows for fault in row.faults)
        if (names := [name for name, row in zip(table.episodes, rows, strict=True) if fault in row.faults])
    ]
    return replace(_joined(table, columns, values), warnings=(*table.warnings, *warnings))


def with_attempts_objects(table: Descriptors, attempts: Descriptors) -> Descriptors:
    """`table`, which describes a run's episodes, with the object columns of the attempts that they show."""
    columns = tuple(one for one in attempts.columns if one.family == "object" and one.name not in table.names)
    rows = {group: row for row, group in enumerate(attempts.groups)}
    known = attempts.columns_named([column.name for column in columns])
    padded = np.vstack([known, np.full(len(columns), np.nan)])
    return _joined(table, columns, padded[[rows.get(group, -1) for group in table.groups]])


def _joined(table: Descriptors, columns: tuple[Descriptor, ...], values: np.ndarray) -> Descriptors:
    if not columns:
        return table
    return replace(
        table,
        columns=(*table.columns, *columns),
        values=np.hstack([table.values, values]),
        family_reasons={name: why for name, why in table.family_reasons.items() if name != "object"},
    )


def _measured(
    dataset: Dataset, recipe: Recipe, progress: Progress | None, cached: bool, simulate: bool
) -> list[Measured]:
    @cache
    def replayer() -> Callable[[Episode, Path], Measured]:
        from foldline.jobs.reporting.replayed import object_measurer  # Only this needs Taichi.

        return object_measurer(dataset, recipe)

    def measure(episode: Episode) -> Measured:
        if not simulate:
            raise _NotReplayed
        with tempfile.TemporaryDirectory() as scratch:
            return replayer()(episode, Path(scratch))

    setting = digest(
        "twin's objects",
        read_text(Path(recipe.reference.twin, RECORD)),
        recipe.model_dump_json(include=_REPLAYED),
        recipe.reference.model_dump_json(include={"joints", "units"}),
    )
    memory, rows = MeasurementCache.open() if cached else None, list[Measured]()
    for episode in dataset.episodes:
        inputs, work = digest(setting, motion_digest(episode)), partial(measure, episode)
        try:
            rows.append(memory.recall(inputs, frame_samples(episode), work) if memory else work())
        except _NotReplayed:
            rows.append(Measured(values={}, faults=(_NOT_REPLAYED,)))
        if progress:
            progress(len(rows), len(dataset.episodes))
    if memory:
        memory.close()
    return rows
