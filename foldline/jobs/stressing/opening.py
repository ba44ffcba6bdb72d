"""The job to sweep, from a recipe or from a run."""

from collections.abc import Sequence
from pathlib import Path

from foldline.errors import BadInput
from foldline.jobs.job import Job
from foldline.jobs.recipes.reading import build_recipe, read_recipe
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.reference import Reference
from foldline.jobs.resolving import resolve
from foldline.jobs.runs.run import Run
from foldline.sim1.objects.material import Cord, Fabric

# Nothing is filmed, so a sweep needs no photos, no restyling model and no video.
_NO_PICTURES = ("look={}", "craft={backend = 'none'}")


def job_to_sweep(source: str, run: Run | None, changes: Sequence[str]) -> tuple[Job, list[str]]:
    """The job of the recipe file `source`, or of `run`, ready to simulate. Also gives its notes."""
    if run is None and Path(source).expanduser().is_dir():
        raise BadInput(f"{source}: this folder is not a run. Give a run's folder, or a recipe file.")
    as_run = run if not changes else None
    changes = [*changes, *_NO_PICTURES]
    recipe = _of_run(run, changes) if run else read_recipe(Path(source).expanduser(), changes)
    reference = Reference.named_by(recipe.reference, as_run.record().split if as_run else None)
    job, notes = resolve(recipe, reference)
    if as_run:
        _refuse_other_inputs(job, reference, as_run)
    return job, notes


def _of_run(run: Run, changes: Sequence[str]) -> Recipe:
    fields, named = run.record().recipe, {change.partition("=")[0].strip() for change in changes}
    for section, model in (("cloth", Fabric), ("rope", Cord)):
        if f"{section}.material" in named:  # The ranges that were filled in from the old one would hide it.
            fields[section] = {
                k: v for k, v in fields.get(section, {}).items() if k not in model.model_fields
            }
    return build_recipe(fields, changes, run.store.name_of(run.record_file))


def _refuse_other_inputs(job: Job, reference: Reference | None, run: Run) -> None:
    record = run.record()
    other = [key for key, mark in job.inputs.items() if record.inputs.get(key, mark) != mark]
    if reference and record.split and not run.part_of(reference.dataset):
        other.append("reference.path")
    if other:
        raise BadInput(
            f"{run.name}: what {other[0]} names has changed since this run was made. "
            "Change it back, or sweep the run's recipe.toml instead."
        )
