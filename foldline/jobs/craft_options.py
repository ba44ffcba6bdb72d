"""The settings of `craft train` and `craft apply`, from a recipe, a run, a model and the command line."""

from collections.abc import Sequence
from pathlib import Path

from foldline.craft import CraftSettings
from foldline.craft.backends import maker_of
from foldline.errors import BadInput
from foldline.jobs.originals import run_at
from foldline.jobs.recipe import Recipe
from foldline.jobs.recipe_reading import build_recipe, locate, read_recipe

_ANY_TASK = {"task": "fold_towel"}  # Keys are checked as part of a recipe, and a recipe must name a task.


def is_recipe(source: str) -> bool:
    """Whether `craft train` was given a recipe, and not a dataset."""
    return source.lower().endswith(".toml")


def training_recipe(source: str, changes: Sequence[str]) -> Recipe:
    """The recipe at `source`, or one that has the dataset `source` as its reference."""
    if is_recipe(source):
        return read_recipe(Path(source).expanduser(), changes)
    if not source.strip():
        raise BadInput("The dataset's path is empty. Give a LeRobot folder, a run, a Hub id or a recipe.")
    _only(changes, "craft", "reference", "seed")
    return build_recipe(
        _ANY_TASK | {"reference": {"path": locate(source, Path.cwd())}}, changes, "craft train"
    )


def applying_settings(
    source: str, recipe: Path | None, model: Path | None, changes: Sequence[str]
) -> CraftSettings:
    """The `[craft]` section of `recipe`, or else of the run `source`, with `changes` over it.

    The model is `model`, or else the one that the section names, or else the run's own.
    """
    _only(changes, "craft")
    run = run_at(source)
    start = read_recipe(recipe).craft if recipe else run.recipe().craft if run else CraftSettings()
    # How a run shared out its own restyling says nothing about this job.
    fields = start.model_dump(mode="json", exclude={"episodes"}) | {"keep_plain": False}
    if run and not recipe:
        fields["model"] = ""  # The run has its own copy.
    if fields["backend"] == "none":
        del fields["backend"]
    if model:
        fields["model"] = str(model.expanduser().resolve())
    asked = build_recipe(_ANY_TASK | {"craft": dict(fields)}, changes, "craft apply").craft
    if asked.model and (maker := maker_of(Path(asked.model))):
        fields["backend"] = maker
    craft = build_recipe(_ANY_TASK | {"craft": fields}, changes, "craft apply").craft
    if (
        run
        and not craft.model
        and maker_of(run.model) == craft.backend
        and not _has_own_look(craft, run.recipe())
    ):
        return craft.model_copy(update={"model": str(run.model.resolve())})
    return craft


def _has_own_look(craft: CraftSettings, recipe: Recipe) -> bool:
    return craft.vace.reference not in ("", recipe.craft.vace.reference)


def _only(changes: Sequence[str], *sections: str) -> None:
    for change in changes:
        if change.partition("=")[0].strip().partition(".")[0] not in sections:
            raise BadInput(f"--set {change}: that would do nothing here. Set keys of {', '.join(sections)}.")
