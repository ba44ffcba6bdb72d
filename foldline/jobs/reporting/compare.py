"""Comparing two sources of episodes. It needs no Ray, and Taichi only if it is asked to simulate."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from foldline.alignment import AlignmentSettings, Report, assess
from foldline.alignment.descriptors.table import Descriptors
from foldline.alignment.evidence import Evidence, Filmstrips
from foldline.alignment.steering_record import RECORD, SteeringRecord, load_before
from foldline.alignment.stress.record import FILE, Sweep
from foldline.datasets import Dataset, Episode, is_table, open_dataset
from foldline.datasets.cameras import camera_name
from foldline.datasets.video.decoding import is_black
from foldline.errors import BadInput
from foldline.jobs.describing import Extras, describe_dataset, describe_source, without_code
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.reporting.attempts import generator_of, read_attempts, read_attempts_table, shape_of
from foldline.jobs.reporting.checking import fitted_beside, with_measuring
from foldline.jobs.reporting.objects import has_objects, with_attempts_objects, with_twins_objects
from foldline.jobs.reporting.sides import (
    of_the_task,
    recorded_part,
    refuse_shared_rows,
    scoring_part,
    synthetic_part,
)
from foldline.jobs.runs.access import open_run
from foldline.jobs.runs.run import Run
from foldline.real2sim.reference import fitted_names, subset
from foldline.reporter import Reporter
from foldline.settings import Progress

_MOMENTS = np.array([0.25, 0.45, 0.55, 0.7, 0.99])
"""The shares of an episode at which frames are shown."""
_UNKNOWN_FITTING = (
    "A table does not say which real episodes its episodes were fitted to, so all are scored. "
    "Give the recipe with --recipe to leave those out."
)
_NONE_FOUND = "None of the episodes that were fitted to is found in this reference, so all of it is scored."


def for_advice(extras: Extras) -> Extras:
    """Episodes that are not scored need only the built-in descriptors, which ranges are read from."""
    return Extras(descriptors="", embeddings="", cache=extras.cache)


def from_run(run: Run, evidence: Evidence, extras: Extras) -> tuple[Evidence, list[str]]:
    """Add what a run holds. A part that cannot be read is left out, with a note that says why."""
    notes, steering, stress = [], run.folder / "steering", run.folder / "stress"
    readers = {
        "generator": lambda: generator_of(run.recipe(), shape_of(run)),
        "attempts": lambda: read_attempts(run),
        "sources": lambda: _sources(run, extras),
        "steering": lambda: SteeringRecord.load(steering) if (steering / RECORD).exists() else None,
        "unsteered": lambda: load_before(steering) if (steering / RECORD).exists() else None,
        "stress": lambda: evidence.stress or (Sweep.load(stress) if (stress / FILE).exists() else None),
    }
    for part, read in readers.items():
        try:
            evidence = replace(evidence, **{part: read()})  # type: ignore[arg-type]
        except BadInput as error:
            notes.append(f"Left out of the report: {error}")
    return evidence, notes


def _sources(run: Run, extras: Extras) -> Descriptors | None:
    """Demonstrations of the same rig that lie on this machine. Nothing is downloaded for this."""
    recipe = run.recipe()
    demos = recipe.motion.demos
    usable = recipe.motion.source == "demos" and demos.rig in ("", recipe.rig)
    if not (usable and demos.path and Path(demos.path).is_dir()):
        return None
    return describe_source(demos.path, recipe, extras=for_advice(extras)).descriptors


def filmstrips(theirs: Dataset | None, ours: Dataset | None, real: str, synthetic: str) -> Filmstrips | None:
    """Frames of two episodes. A camera that both have is preferred, then a lit one, then one on no wrist."""
    sides = (theirs, real), (ours, synthetic)
    episodes = [_named(dataset.episodes, name) if dataset else None for dataset, name in sides]
    keys = [key for episode in episodes if episode for key in episode.videos]
    shared = [key for key in dict.fromkeys(keys) if keys.count(key) == max(map(keys.count, keys))]
    dark = None
    for key in sorted(shared, key=lambda key: "wrist" in key):
        recorded, made = (_frames(episode, key) for episode in episodes)
        if strips := [frames for frames in (recorded, made) if frames is not None]:
            found = Filmstrips(camera=camera_name(key), real=recorded, synthetic=made)
            if not any(map(is_black, strips)):
                return found
            dark = dark or found
    return dark


def _named(episodes: Sequence[Episode], name: str) -> Episode | None:
    """Episodes load one by one, and a name is nearly always the position."""
    if name.isdecimal() and int(name) < len(episodes) and (guess := episodes[int(name)]).name == name:
        return guess
    return next((episode for episode in episodes if episode.name == name), None)


def _frames(episode: Episode | None, key: str) -> NDArray[np.uint8] | None:
    if episode is None or key not in episode.videos or not len(video := episode.videos[key]):
        return None
    try:
        return video.read((_MOMENTS * len(video)).astype(int).tolist())
    except BadInput:  # Describing it has already warned of this.
        return None


def _in_turn(progress: Progress, first: Dataset | None, second: Dataset | None) -> tuple[Progress, Progress]:
    """A callback for each, so that a stage which goes through both has one total."""
    before, after = (len(part.episodes) if part else 0 for part in (first, second))
    return (
        lambda done, _: progress(done, before + after),
        lambda done, _: progress(before + done, before + after),
    )


def compare(
    synthetic: str,
    real: str,
    recipe: Recipe | None = None,
    reporter: Reporter | None = None,
    *,
    stress: Path | None = None,
    synthetic_extras: Extras | None = None,
    real_extras: Extras | None = None,
    simulate: bool = False,
) -> Report:
    """Compare two sources, each a run, a LeRobot folder, a Hub id or a table.

    A run supplies its own recipe, and is scored only on reference episodes that it was not fitted to.
    `stress` is the folder of a sweep, to show in place of the run's own.
    With `simulate`, real episodes that the cache lacks are replayed in the run's twin.
    """
    run = open_run(synthetic, ["dataset", "attempts", "steering", "stress"])
    ours, theirs, reporter = synthetic_extras or Extras(), real_extras or Extras(), reporter or Reporter()
    evidence = Evidence(stress=Sweep.load(stress) if stress else None)
    whole = None if is_table(real) else open_dataset(real)
    fitted, notes, part = list(recipe.reference.fitted if recipe else ()), list[str](), None
    if run:
        synthetic, fitted = str(run.folder), fitted + run.fitted(whole)
        if recipe is None:  # A run may come from anyone, so the code that it names is not run.
            recipe, unused = without_code(run.recipe())
            notes += unused if ours.descriptors is None else []
    elif not is_table(synthetic):
        part, more = synthetic_part(open_dataset(synthetic), synthetic)
        fitted += more
    elif whole:
        fitted += fitted_beside(Path(synthetic))
        notes += [] if fitted else [_UNKNOWN_FITTING]
    scoring, fitting, others = None, None, list[str]()
    if whole:
        recorded, more = recorded_part(whole)
        fitted += more
        chosen = of_the_task(recorded, real, recipe, run.record().split if run else None)
        scoring = scoring_part(chosen, real, names := fitted_names(chosen, fitted))
        others = [*{one.name for one in whole.episodes} - {one.name for one in scoring.episodes}]
        fitting = subset(chosen, names) if names else None
        notes += [_NONE_FOUND] if fitted and not names else []
    with reporter.stage("describe reference") as progress:
        of_fitting, of_scoring = _in_turn(progress, fitting, scoring)
        if fitting:
            described = describe_dataset(fitting, recipe, of_fitting, for_advice(theirs))
            evidence = replace(evidence, fitting=described.descriptors)
        reference = describe_source(real, recipe, scoring, of_scoring, theirs, others)
    if recipe and recipe.reference.twin and scoring and run:
        with reporter.stage("replay reference") as progress:
            of_scoring, of_fitting = _in_turn(progress, scoring, fitting)
            replayed = partial(with_twins_objects, recipe=recipe, cached=theirs.cache, simulate=simulate)
            table = replayed(reference.descriptors, scoring, progress=of_scoring)
            reference = replace(reference, descriptors=table)
            if fitting and evidence.fitting:
                evidence = replace(evidence, fitting=replayed(evidence.fitting, fitting, progress=of_fitting))
    with reporter.stage("describe synthetic") as progress:
        made = describe_source(synthetic, recipe, part, progress, extras=ours)
        if run and has_objects(reference.descriptors):
            with suppress(BadInput):  # `from_run` says what is wrong with the table.
                attempts = read_attempts_table(run)[0]
                made = replace(made, descriptors=with_attempts_objects(made.descriptors, attempts))
        evidence, left_out = from_run(run, evidence, theirs) if run else (evidence, [])
    if not (reference.dataset and made.dataset):
        refuse_shared_rows(reference.descriptors, [made.descriptors, evidence.sources], real)
    with reporter.stage("compare") as progress:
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
            progress=progress,
        )
    evidence = replace(evidence, film=partial(filmstrips, reference.dataset, made.dataset))
    return with_measuring(replace(report, evidence=evidence), reference, recipe, fitted)
