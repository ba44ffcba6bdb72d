"""The job whose scenes an environment lays out."""

from collections.abc import Sequence
from pathlib import Path

from foldline.jobs.job import Job
from foldline.jobs.recipes.reading import build_recipe, changed, read_recipe
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.reference import Reference
from foldline.jobs.resolving import resolve
from foldline.jobs.runs.run import Run
from foldline.sim1.tasks import task_names

Source = str | Path | Recipe
"""A built-in task's name, a recipe, its file, or a run's folder."""


def recipe_of(source: Source, changes: Sequence[str] = ()) -> Recipe:
    """With each `KEY=VALUE` applied as `--set` applies it."""
    if isinstance(source, Recipe):
        return changed(source, changes, "The recipe")
    if isinstance(source, str) and source in task_names():
        return build_recipe({"task": source}, changes, source)
    path = Path(source).expanduser()
    return recipe_of(Run(path).recipe(), changes) if Run(path).exists() else read_recipe(path, changes)


def open_job(source: Source, changes: Sequence[str] = ()) -> Job:
    """A reference is read for its columns, frame rate and cameras. Nothing is restyled."""
    recipe = recipe_of(source, [*changes, "craft={backend = 'none'}"])
    return resolve(recipe, Reference.named_by(recipe.reference), learn=False)[0]
