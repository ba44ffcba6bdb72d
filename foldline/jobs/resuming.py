"""Whether a recipe is still the one that the work in a folder was begun with."""

from collections.abc import Sequence
from typing import Any

from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.runs.run import by_key, unset_keys


def changed_keys(earlier: dict[str, Any], recipe: Recipe, free: Sequence[str]) -> list[str]:
    """The dotted keys in which `recipe` differs from an `earlier` one, outside the `free` sections."""
    before, now = by_key(earlier), by_key(recipe.model_dump(mode="json", exclude_none=True))
    # A key that is new to Foldline changes nothing at its default.
    unset, sections = unset_keys(recipe) - before.keys(), tuple(f"{key}." for key in free)
    return [
        key
        for key in now | before
        if before.get(key) != now.get(key) and key not in unset and not f"{key}.".startswith(sections)
    ]
