"""Comparing two sources of episodes. It needs no Taichi or Ray."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from foldline.alignment import AlignmentSettings, Report, assess
from foldline.alignment.evidence import Evidence
from foldline.alignment.stress.record import Sweep
from foldline.datasets import is_table, open_dataset
from foldline.jobs.describing import Extras, describe_dataset, describe_source, without_code
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.reference import fitted_names, subset
from foldline.jobs.reporter import Reporter
from foldline.jobs.reporting.checking import with_measuring
from foldline.jobs.reporting.gathering import filmstrips, for_advice, from_run
from foldline.jobs.reporting.sides import (
    fitted_by_run,
    of_the_task,
    refuse_shared_rows,
    scoring_part,
    synthetic_part,
)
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
    evidence = Evidence(stress=Sweep.load(stress) if stress else None)
    whole = None if is_table(real) else open_dataset(real)
    fitted, notes, part = list(recipe.reference.fitted if recipe else ()), list[str](), None
    if run:
        synthetic, fitted = str(run.folder), fitted + fitted_by_run(run, whole)
        if recipe is None:  # A run may come from anyone, so the code that it names is not run.
            recipe, unused = without_code(run.recipe())
            notes += unused if ours.descriptors is None else []
    elif not is_table(synthetic):
        part, more = synthetic_part(open_dataset(synthetic), synthetic)
        fitted += more
    with reporter.stage("describe reference") as progress:
        scoring, others = None, list[str]()
        if whole:
            chosen = of_the_task(whole, real, recipe, run.record().split if run else None)
            scoring = scoring_part(chosen, real, names := fitted_names(chosen, fitted))
            others = [*{one.name for one in whole.episodes} - {one.name for one in scoring.episodes}]
            if names:
                described = describe_dataset(subset(chosen, names), recipe, extras=for_advice(theirs))
                evidence = replace(evidence, fitting=described.descriptors)
        reference = describe_source(real, recipe, scoring, progress, theirs, others)
    with reporter.stage("describe synthetic") as progress:
        made = describe_source(synthetic, recipe, part, progress, extras=ours)
        evidence, left_out = from_run(run, evidence, theirs) if run else (evidence, [])
    if not (reference.dataset and made.dataset):
        refuse_shared_rows(reference.descriptors, [made.descriptors, evidence.sources], real)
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
    return with_measuring(replace(report, evidence=evidence), reference, recipe, fitted)
