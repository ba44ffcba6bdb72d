"""What is refused before a run is claimed, beyond what `Run.held_for` compares."""

from pathlib import Path, PurePath, PurePosixPath

from foldline.datasets.uris import is_uri, local_path
from foldline.errors import BadInput
from foldline.jobs.job import Job
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.runs.attempt import load_attempt
from foldline.jobs.runs.run import Run


def refuse_to_write_in_inputs(recipe: Recipe, run: Run) -> None:
    """Inputs are never modified, and a run's own files are no input."""
    for source in filter(None, (recipe.reference.path, recipe.motion.demos.path)):
        own, other = _place(run.name), _place(source)
        if own.is_relative_to(other) or other.is_relative_to(own):
            raise BadInput(
                f"{run.name}: a run and its reference, {source}, cannot lie in one another. "
                "Choose another folder."
            )


def refuse_other_mesh(job: Job, run: Run) -> None:
    """A mesh file may move, so it is known by what the first attempt's plan has of it."""
    first = run.attempt(0)
    run.store.fetch([first.relative_to(run.folder).as_posix()])
    begun = (first / "attempt.json").is_file() and run.exists() and run.record()
    if begun and load_attempt(first).plan.tabletop.own_mesh != job.own_mesh:
        raise BadInput(f"{run.name}: this run was started with another cloth.mesh. Choose a new folder.")


def _place(name: str) -> PurePath:
    if not is_uri(name):
        return Path(name).resolve()
    return local_path(name) or PurePosixPath(name.partition("?")[0])
