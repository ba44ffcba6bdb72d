"""Comparing two sources of episodes. It needs no Taichi or Ray."""

from dataclasses import replace
from pathlib import Path

from foldline.alignment import AlignmentSettings, Report, assess
from foldline.alignment.evidence import Evidence
from foldline.alignment.stress.record import Sweep
from foldline.jobs.describing import describe_source
from foldline.jobs.gathering import Projector, from_run
from foldline.jobs.recipe import Recipe
from foldline.jobs.reporter import Reporter
from foldline.jobs.run import Run
from foldline.jobs.storage.opening import open_run


def compare(
    synthetic: str,
    real: str,
    recipe: Recipe | None = None,
    reporter: Reporter | None = None,
    *,
    stress: Path | None = None,
) -> Report:
    """Compare two sources, each a run, a LeRobot folder, a Hub id or a table.

    A run supplies its own recipe, and is scored only on reference episodes that it was not fitted to.
    `stress` is the folder of a sweep, to show in place of the run's own.
    """
    run = open_run(synthetic, ["dataset", "attempts", "steering", "stress"])
    split, reporter = None, reporter or Reporter()
    if run:
        synthetic, split, recipe = str(run.folder), run.record().split, recipe or run.recipe()
    evidence = Evidence(film=Projector(real, synthetic), stress=Sweep.load(stress) if stress else None)
    with reporter.stage("describe reference") as progress:
        reference = describe_source(real, recipe, split, progress)
        if split and split.fitting and reference.descriptors.episodes == split.scoring:
            other_half = split.model_copy(update={"scoring": split.fitting})
            fitting = describe_source(real, recipe, other_half).descriptors
            evidence = replace(evidence, fitting=fitting if fitting.episodes == split.fitting else None)
    with reporter.stage("describe synthetic") as progress:
        made = describe_source(synthetic, recipe, None, progress)
        evidence, left_out = from_run(run, evidence) if run else (evidence, [])
    report = assess(
        made.descriptors,
        reference.descriptors,
        recipe.alignment if recipe else AlignmentSettings(),
        seed=recipe.seed if recipe else 0,
        stand_in=reference.simulated,
        notes=[
            *(f"Reference: {note}" for note in reference.notes),
            *(f"Synthetic: {note}" for note in made.notes),
            *left_out,
        ],
    )
    return replace(report, evidence=evidence)


def run_of(source: str) -> Run | None:
    """The run that `source` is, or whose dataset it is."""
    return open_run(source, ())
