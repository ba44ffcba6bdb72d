"""Real episodes that shaped a recipe by way of the folders that it names."""

from pathlib import Path

from foldline.alignment.steering.record import RECORD, SteeringRecord
from foldline.craft.model_folder import read_fitted
from foldline.datasets import open_dataset
from foldline.jobs.recipes.reading import changed
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.reference import Split


def with_all_fitted(recipe: Recipe) -> Recipe:
    """With the episodes of its restyling model and of its steering added to `reference.fitted`."""
    settings, steering = recipe.reference, Path(recipe.alignment.steering)
    more = (recipe.craft.restyles and recipe.craft.model and read_fitted(Path(recipe.craft.model))) or []
    if recipe.alignment.steering and settings.path and not settings.fitted and (steering / RECORD).is_file():
        record = SteeringRecord.load(steering)
        split = Split(fingerprint=record.reference, fitting=record.fitting, scoring=record.scoring)
        more = [*more, *(split.signatures(open_dataset(settings.path, videos=False)) or ())]
    if not more:
        return recipe
    fitted = list(dict.fromkeys([*settings.fitted, *more]))
    return changed(recipe, [f"reference.fitted={fitted}"], "craft.model")
