"""Telling the values that a user set in a recipe from those that `init` fitted, which it may fit again."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from foldline.jobs.recipes.keys import flattened, with_values
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.recipes.writer import with_paths_from
from foldline.real2sim.twin.record import Twin
from foldline.sim1.rigs import Rig, Setup

_FITTED_WITHOUT_VIDEO = ("reference.joints.", "scene.", "sensors.", "motion.source")
_STARTS = ("reference.joints.", "reference.fitted", "reference.path", "setup.", "scene.", "task", "rig")
_NEVER_HELD = ("reference.fitted", "reference.twin")
_POSE = (".eye", ".target", ".up")


def _comparable(recipe: Recipe) -> dict[str, Any]:
    """Paths are from the twin's folder, so that it and the recipe can be moved together."""
    return flattened(with_paths_from(recipe, Path(recipe.reference.twin)))


def record_written(folder: Path, recipe: Recipe, held: Mapping[str, Any]) -> None:
    """Keep in the twin's `folder` every value of its new `recipe` but those that the user set."""
    written = {
        key: value for key, value in _comparable(recipe).items() if key not in held and key not in _NEVER_HELD
    }
    Twin.load(folder).model_copy(update={"written": written}).save(folder)


def set_by_the_user(recipe: Recipe) -> tuple[Recipe, dict[str, Any]]:
    """The recipe without the fitted values that are no start for a new fit, and the values to hold fixed.

    A recipe with no twin does not say which are which. Its joints, scene, sensors and bases' heights are fitted.
    """
    values, folder = flattened(recipe), recipe.reference.twin
    written = Twin.load(Path(folder)).written if folder else {}
    if written:
        fitted = {key for key, value in _comparable(recipe).items() if written.get(key) == value}
    else:
        usual = flattened(Rig(recipe.rig, Setup(arms=recipe.setup.arms)).setup, "setup")
        fitted = {
            key
            for key in values
            if key.startswith(_FITTED_WITHOUT_VIDEO)
            or key.endswith("base.z")
            or usual.get(key) == values[key]
        }
    own = values.keys() - fitted - set(_NEVER_HELD)
    # One coordinate of a base, or one point of a camera's pose, means nothing without the others.
    wholes = {key.rpartition(".")[0] for key in own if key.endswith(_POSE) or "base." in key}
    own |= {
        key
        for key in values
        if key.rpartition(".")[0] in wholes
        and (key.endswith(_POSE) or ("base." in key and (written or key[-1] != "z")))
    }
    stale = {
        key: None
        for key in fitted - own
        if written and not key.startswith(_STARTS) and not key.endswith((".mount", ".height", ".width"))
    }
    return with_values(recipe, stale | {"reference.twin": None}), {
        key: values[key] for key in values if key in own
    }
