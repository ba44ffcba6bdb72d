"""Picking rows and titles from tables of descriptors."""

from collections.abc import Sequence

import numpy as np

from foldline.alignment.arrays import Ints
from foldline.alignment.descriptors.table import FAMILIES, Descriptors
from foldline.alignment.wording import capitalised


def first_rows(table: Descriptors) -> Ints:
    """The first row of each group, in order. Of a rollout's copies, that is the plain render."""
    return np.sort(np.unique(table.groups, return_index=True)[1])


def names_with_paths(table: Descriptors) -> list[str]:
    """The first episode of each group, where its tips' paths are wholly known."""
    named = (table.episodes[row] for row in first_rows(table))
    return [name for name in named if name in table.paths and np.isfinite(table.paths[name].tips).all()]


def varied_order(families: Sequence[str]) -> list[int]:
    """The places in order, but with each family's third and later members put last."""
    return sorted(range(len(families)), key=lambda n: families[:n].count(families[n]) >= 2)


def family_title(name: str) -> str:
    """A built-in family's title, or the name of a user's own as words."""
    return FAMILIES.get(name) or capitalised(name.replace("_", " "))
