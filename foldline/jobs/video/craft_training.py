"""`craft train`: from a reference to a model folder, outside any run."""

from dataclasses import dataclass, replace
from pathlib import Path

from foldline.craft.backend import Lesson
from foldline.craft.backends import backend_for
from foldline.craft.model_folder import write_fitted
from foldline.errors import BadInput
from foldline.jobs.execution.cluster import local_cores
from foldline.jobs.recipes.reading import changed
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.reference import Reference
from foldline.jobs.reporter import Reporter
from foldline.jobs.resolving import has_video, resolve
from foldline.jobs.video.restyling_model import job_lesson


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
        lesson = job_lesson(job, reference, threads)
    else:
        cameras = list(reference.dataset.schema.cameras)
        lesson = Lesson(
            episodes=reference.fitting.episodes, cameras=cameras, seed=recipe.seed, threads=threads
        )
    with reporter.stage("train") as progress:
        notes = backend_for(recipe.craft).prepare(replace(lesson, device=device), out, progress)
    write_fitted(out, lesson.episodes)
    for note in notes:
        reporter.note(note)
    return Trained(
        episodes=len(lesson.episodes), held_out=len(reference.split.scoring), cameras=tuple(lesson.cameras)
    )
