"""Comparing two sources of episodes. It needs no Taichi or Ray."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from foldline.alignment import AlignmentSettings, Report, assess
from foldline.alignment.evidence import Evidence
from foldline.alignment.stress.record import Sweep
from foldline.jobs.describing import Extras, describe_dataset, describe_source, without_code
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.reference import subset
from foldline.jobs.reporter import Reporter
from foldline.jobs.reporting.checking import with_measuring
from foldline.jobs.reporting.gathering import filmstrips, for_advice, from_run
from foldline.jobs.storage.opening import open_run


def compare(
    synthetic: str,
    real: str,
    recipe: Recipe | None = None,
    reporter: Reporter | None = None,
    *,
    stress: Path | None = None,
    synthetic_extras: Extras | None = None,
    real_extras: Extras | None = None,
) -> Report:
    """Compare two sources, each a run, a LeRobot folder, a Hub id or a table.

    A run supplies its own recipe, and is scored only on reference episodes that it was not fitted to.
    `stress` is the folder of a sweep, to show in place of the run's own.
    """
    run = open_run(synthetic, ["dataset", "attempts", "steering", "stress"])
    ours, theirs, reporter = synthetic_extras or Extras(), real_extras or Extras(), reporter or Reporter()
    split, notes = None, list[str]()
    if run:
        synthetic, split = str(run.folder), run.record().split
        if recipe is None:  # A run may come from anyone, so the code that it names is not run.
            recipe, unused = without_code(run.recipe())
            notes += unused if ours.descriptors is None else []
    evidence = Evidence(stress=Sweep.load(stress) if stress else None)
    with reporter.stage("describe reference") as progress:
        reference = describe_source(real, recipe, split, progress, extras=theirs)
        if split and split.fitting and reference.whole and reference.dataset is not reference.whole:
            fitting = subset(reference.whole, split.fitting)
            described = describe_dataset(fitting, recipe, extras=for_advice(theirs))
            evidence = replace(evidence, fitting=described.descriptors)
    with reporter.stage("describe synthetic") as progress:
        made = describe_source(synthetic, recipe, None, progress, extras=ours)
        evidence, left_out = from_run(run, evidence, theirs) if run else (evidence, [])
    report = assess(
        made.descriptors,
        reference.descriptors,
        recipe.alignment if recipe else AlignmentSettings(),
        seed=recipe.seed if recipe else 0,
        stand_in=reference.simulated,
        notes=[
            *(f"Reference: {note}" for note in reference.notes),
            *(f"Synthetic: {note}" for note in made.notes),
            *notes,
            *left_out,
        ],
    )
    evidence = replace(evidence, film=partial(filmstrips, reference.dataset, made.dataset))
    return with_measuring(replace(report, evidence=evidence), reference, recipe, split)
