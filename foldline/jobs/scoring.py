"""Comparing two sources of episodes. It needs no Taichi or Ray."""

from pathlib import Path

from foldline.alignment import AlignmentSettings, Report, assess
from foldline.jobs.describing import describe_source
from foldline.jobs.recipe import Recipe
from foldline.jobs.reporter import Reporter
from foldline.jobs.run import Run


def compare(
    synthetic: str, real: str, recipe: Recipe | None = None, reporter: Reporter | None = None
) -> Report:
    """Compare two sources, each a run, a LeRobot folder, a Hub id or a table.

    A run supplies its own recipe, and is scored only on reference episodes that it was not fitted to.
    """
    run, split, reporter = run_of(synthetic), None, reporter or Reporter()
    if run:
        split, recipe = run.record().split, recipe or run.recipe()
    with reporter.stage("describe reference") as progress:
        reference = describe_source(real, recipe, split, progress)
    with reporter.stage("describe synthetic") as progress:
        made = describe_source(synthetic, recipe, None, progress)
    return assess(
        made.descriptors,
        reference.descriptors,
        recipe.alignment if recipe else AlignmentSettings(),
        seed=recipe.seed if recipe else 0,
        stand_in=reference.simulated,
        notes=[
            *(f"Reference: {note}" for note in reference.notes),
            *(f"Synthetic: {note}" for note in made.notes),
        ],
    )


def run_of(source: str) -> Run | None:
    """The run that `source` is, or whose dataset it is."""
    folder = Path(source).expanduser().resolve()
    run = Run(folder.parent if folder.name == "dataset" else folder)
    return run if run.record_file.is_file() else None
