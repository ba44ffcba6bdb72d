"""Which episodes go on each side of a comparison. No real episode is on both, or scores what it shaped."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from foldline.alignment import Descriptors
from foldline.alignment.statistics.pairing import FEWEST
from foldline.alignment.wording import counted, listed
from foldline.datasets import Dataset
from foldline.datasets.identity import signature
from foldline.datasets.sources import path_of
from foldline.errors import BadInput
from foldline.jobs.exporting.record import load_record
from foldline.jobs.recipes.recipe import Recipe
from foldline.real2sim.instructions import is_among, of_one_task
from foldline.real2sim.reference import Split, subset

_FEWEST_TO_KNOW = 8
"""Descriptors. With fewer, two episodes may have the same values by chance."""


def synthetic_part(dataset: Dataset, source: str) -> tuple[Dataset, list[str]]:
    """Without a mix's reference episodes and repeats. Also gives the signatures of what may not score it."""
    names, fitted = [], []
    for episode in dataset.episodes:
        origin = episode.provenance
        if origin.get("origin") != "reference" and not origin.get("repeat"):
            names.append(episode.name)
            fitted += [] if origin.get("simulated") is True else [signature(episode)]
        elif origin.get("split") == "fitting":
            fitted.append(signature(episode))
    if (folder := path_of(source)) and (record := load_record(folder.expanduser())):
        fitted += record.fitted
    if len(names) == len(dataset.episodes):
        return dataset, fitted
    if not names:
        raise BadInput(f"{source}: all of its episodes are from a reference. Give synthetic ones.")
    note = "It is a mix. Only its synthetic episodes are compared, each once."
    return replace(subset(dataset, names), warnings=(*dataset.warnings, note)), fitted


def recorded_part(dataset: Dataset) -> tuple[Dataset, list[str]]:
    """Of a mix, its reference episodes, each once. Also gives the signatures of those that were fitted to."""
    recorded = [
        episode
        for episode in dataset.episodes
        if episode.provenance.get("origin") == "reference" and not episode.provenance.get("repeat")
    ]
    fitted = [signature(episode) for episode in recorded if episode.provenance.get("split") == "fitting"]
    if len(recorded) in (0, len(dataset.episodes)):
        return dataset, fitted
    note = "It is a mix. Only its reference episodes are compared, each once."
    part = subset(dataset, [episode.name for episode in recorded])
    return replace(part, warnings=(*dataset.warnings, note)), fitted


def of_the_task(dataset: Dataset, source: str, recipe: Recipe | None, split: Split | None) -> Dataset:
    """The episodes with the instructions that a recipe chooses, or else gives its own."""
    texts = {episode.name: episode.task for episode in dataset.episodes}
    if not recipe or len(set(texts.values())) == 1:
        return dataset
    chosen = recipe.reference.instructions
    try:
        names = of_one_task(dataset.episodes, chosen, source)
    except BadInput:
        names = [name for name, text in texts.items() if is_among(text, recipe.instructions)]
        if not names and split and (part := split.part_of(dataset)):
            return part
        if not names:
            raise
    if len(names) == len(texts):
        return dataset
    note = f"{counted(len(texts) - len(names), 'episode')} of other tasks are left out."
    return replace(subset(dataset, names), warnings=(*dataset.warnings, note))


def scoring_part(dataset: Dataset, source: str, fitted: Collection[str]) -> Dataset:
    """All but the episodes named in `fitted`."""
    if not fitted:
        return dataset
    total, fitted = len(dataset.episodes), set(fitted)
    names = [episode.name for episode in dataset.episodes if episode.name not in fitted]
    if len(names) < FEWEST:
        again = ", or start again from `foldline init` with a higher reference.score_share"
        raise BadInput(
            f"{source}: too few real episodes are left to score against. Of its {total}, {len(fitted)} were "
            f"for fitting or are among the synthetic ones, and a comparison needs {FEWEST} others. "
            f"Record more{again if total > FEWEST else ''}."
        )
    note = f"{len(names)} of its {total} episodes are scored here. The others were set aside for fitting."
    return replace(subset(dataset, names), warnings=(*dataset.warnings, note))


def refuse_shared_rows(real: Descriptors, others: Sequence[Descriptors | None], source: str) -> None:
    """A table's episodes are known only by their values."""
    for other in filter(None, others):
        names = [name for name in real.names if name in other.names]
        if len(names) >= _FEWEST_TO_KNOW:
            theirs = set(_rows(other, names))
            rows = zip(real.episodes, _rows(real, names), strict=True)
            if both := [name for name, row in rows if row in theirs and _distinct(row) >= _FEWEST_TO_KNOW]:
                raise BadInput(
                    f"{source}: episode {listed(both)} has the very values of one on the synthetic side, or "
                    "of one that it was fitted to. Leave such episodes out, since they cannot score it."
                )


def _rows(table: Descriptors, names: Sequence[str]) -> list[tuple[str, ...]]:
    return [tuple(f"{value:.6g}" for value in row) for row in zip(*map(table.column, names), strict=True)]


def _distinct(row: Sequence[str]) -> int:
    return len(set(row) - {"nan"})
