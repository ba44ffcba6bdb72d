"""The settings of `craft train` and `craft apply`, from a recipe, a run, a model and the command line."""

from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

from foldline.craft import CraftSettings
from foldline.craft.backends import maker_of
from foldline.errors import BadInput
from foldline.jobs.recipes.reading import build_recipe, locate, read_recipe
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.runs.run import Run
from foldline.jobs.video.originals import local_run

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

    The model is `model`, or else the one that the section names, or else the run's own. A run's
    `dataset` folder has its run's settings and model.
    """
    _only(changes, "craft")
    run = local_run(source) or _exporter(source)
    start = read_recipe(recipe).craft if recipe else run.recipe().craft if run else CraftSettings()
    # How a run shared out its own restyling says nothing about this job.
    fields: dict[str, Any] = start.model_dump(mode="json", exclude={"episodes"}) | {"keep_plain": False}
    if fields["backend"] == "none":
        del fields["backend"]
    if model or (run and not recipe and maker_of(run.model)):
        # That folder holds what these named, wherever they have gone since.
        fields["model"], fields["vace"]["reference"] = str(model.expanduser().resolve()) if model else "", ""

    def settled() -> CraftSettings:
        return build_recipe(_ANY_TASK | {"craft": deepcopy(fields)}, changes, "craft apply").craft

    craft = settled()
    if craft.model:
        fields["backend"] = maker_of(Path(craft.model)) or craft.backend
    elif run and maker_of(run.model) == craft.backend and not craft.vace.reference:
        fields["model"] = str(run.model.resolve())
    return settled()


def _exporter(source: str) -> Run | None:
    """The run whose `dataset` folder `source` is."""
    folder = Path(source).expanduser().resolve()
    run = local_run(str(folder.parent)) if source.strip() else None
    return run if run and run.dataset == folder else None


def _only(changes: Sequence[str], *sections: str) -> None:
    for change in changes:
        if change.partition("=")[0].strip().partition(".")[0] not in sections:
            raise BadInput(f"--set {change}: that would do nothing here. Set keys of {', '.join(sections)}.")
