"""`craft train`, and the settings that it shares with `craft apply`."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from foldline.cluster.session import local_cores
from foldline.craft import CraftSettings
from foldline.craft.backend import TrainingSet
from foldline.craft.backends import backend_for, maker_of
from foldline.craft.model_folder import write_fitted
from foldline.errors import BadInput
from foldline.jobs.recipes.reader import build_recipe, changed, locate, read_recipe
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.resolve import has_video, resolve
from foldline.jobs.restyle.model import job_training_set
from foldline.jobs.restyle.sources import local_run
from foldline.jobs.runs.run import Run
from foldline.real2sim.reference import Reference
from foldline.reporter import Reporter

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


@dataclass(frozen=True, kw_only=True)
class Trained:
    """What the model was made from."""

    episodes: int
    held_out: int
    cameras: tuple[str, ...]


def train_model(
    recipe: Recipe,
    out: Path,
    *,
    knows_rig: bool = True,
    all_episodes: bool = False,
    threads: int | None = None,
    device: str = "cpu",
    reporter: Reporter | None = None,
) -> Trained:
    """Start or resume making the model that a run of `recipe` would make, from the same fitting episodes.

    Without `knows_rig`, only the recipe's seed, reference and craft sections mean anything.
    """
    reporter, source = reporter or Reporter(), recipe.reference.path
    if recipe.craft.backend == "none":
        raise BadInput("craft.backend is 'none', so there is nothing to train. Give --backend.")
    if not source:
        raise BadInput(
            "The recipe has no reference.path to learn from. Set one, or give a dataset in its place."
        )
    if out.resolve().is_relative_to(source):
        raise BadInput(f"{out}: this lies in the reference, {source}. Choose another folder.")
    reference = Reference.open(source, recipe.reference)
    if all_episodes:
        split = reference.split
        whole = split.model_copy(update={"fitting": split.fitting + split.scoring, "scoring": ()})
        reference = replace(reference, split=whole)
    if not has_video(reference):
        raise BadInput(f"{source}: there is no video to learn from. Give a dataset with video.")

    threads = min(threads or local_cores(), local_cores())
    if knows_rig:
        job, _ = resolve(changed(recipe, ["craft.model="], "craft train"), reference, learn=False)
        training_set = job_training_set(job, reference, threads)
    else:
        cameras = list(reference.dataset.schema.cameras)
        training_set = TrainingSet(
            episodes=reference.fitting.episodes, cameras=cameras, seed=recipe.seed, threads=threads
        )
    with reporter.stage("train") as progress:
        notes = backend_for(recipe.craft).prepare(replace(training_set, device=device), out, progress)
    write_fitted(out, training_set.episodes)
    for note in notes:
        reporter.note(note)
    return Trained(
        episodes=len(training_set.episodes),
        held_out=len(reference.split.scoring),
        cameras=tuple(training_set.cameras),
    )
