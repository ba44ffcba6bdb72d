"""A first recipe, with everything that a reference can tell filled in."""

import os
from pathlib import Path

from foldline import atomic
from foldline.datasets import estimate_lag
from foldline.errors import BadInput
from foldline.jobs.job import Job
from foldline.jobs.preparing.camera_fitting import fit_cameras
from foldline.jobs.preparing.sensor_fitting import find_sensors, sensor_notes, settings_from, with_remarks
from foldline.jobs.preparing.setting_up import find_mounts, fit_joints, place_object
from foldline.jobs.recipes.reading import build_recipe, changed, locate, located, read_recipe
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.recipes.writing import recipe_text
from foldline.jobs.reference import Reference
from foldline.jobs.resolving import has_video, resolve
from foldline.sim1.objects.settings import ClothSettings, RopeSettings
from foldline.sim1.rigs import Rig, rig_names


def write_starter(
    path: Path, task: str, rig: str | None, source: str | None, marks: Path | None = None
) -> list[str]:
    """Write a new recipe file, and give a sentence for each guess in it."""
    _refuse_to_replace(path)
    if marks and not source:
        raise BadInput("--marks are points in a reference's video. Give --reference too.")
    here = Path.cwd()
    fields = {"task": located("task", task, here), "reference": {"path": locate(source or "", here)}}
    fields |= {"rig": located("rig", rig, here)} if rig else {}
    recipe, reference, notes = build_recipe(fields, [], "init"), None, []
    if recipe.reference.path:
        reference = Reference.open(recipe.reference.path, recipe.reference)
        columns = len(reference.dataset.schema.state_names)
        fitting = [name for name in rig_names() if len(Rig(name).joints) == columns]
        if not rig and fitting:
            recipe = changed(recipe, [f"rig={fitting[0]}"], "init")
            notes.append(
                f"The rig is taken as {recipe.rig}, which has {columns} joints as the reference does."
            )
        if not has_video(reference):
            recipe = changed(recipe, ["craft.backend=none"], "init")
            notes.append("The reference has no video, so nothing is restyled.")
        mounted, said = find_mounts(resolve(recipe, reference, learn=False)[0], reference)
        recipe, notes = recipe.model_copy(update={"cameras": mounted}), notes + said
    job, guesses = resolve(recipe, reference)
    findings = []
    if reference:
        recipe, found = _set_up(job, reference, marks)
        job, remaining = resolve(recipe, reference, learn=False)
        # What was said of the first guess at the joints' zeros may no longer hold.
        guesses = [*(note for note in guesses if note in remaining or "offset in" not in note), *found]
        findings = find_sensors(job, reference.fitting)
        guesses += sensor_notes(findings)
    notes += guesses

    portable = job.recipe.reference.model_copy(update={"path": _near(recipe.reference.path, path.parent)})
    header = [
        f"Run this with: foldline generate {path.name} --out RUN",
        "Lengths are in metres. Each attempt draws from every [low, high]; one number fixes a value.",
        *(f"CHECK: {note}" for note in notes),
    ]
    # A material's ranges are left out, or they would override whichever material is named later.
    kept: dict[str, object] = {"reference": portable, "cloth": ClothSettings(), "rope": RopeSettings()}
    kept |= {key: _near(getattr(recipe, key), path.parent) for key in ("task", "rig")}
    kept["sensors"] = settings_from(findings)
    atomic.write_text(path, with_remarks(recipe_text(job.recipe.model_copy(update=kept), header), findings))
    return notes


def write_refitted(path: Path, earlier: Path, marks: Path) -> list[str]:
    """Copy a recipe with only its cameras changed: fitted to `marks`, from its own joints and set-up."""
    _refuse_to_replace(path)
    recipe = read_recipe(earlier)
    if not recipe.reference.path:
        raise BadInput(f"{earlier}: --marks are points in a reference's video. Set reference.path.")
    reference = Reference.open(recipe.reference.path, recipe.reference)
    cameras, notes = fit_cameras(marks, resolve(recipe, reference, learn=False)[0], reference)
    header = [f"{earlier.name}, with its cameras fitted to {marks.name}.", *(f"CHECK: {n}" for n in notes)]
    portable = recipe.reference.model_copy(update={"path": _near(recipe.reference.path, path.parent)})
    fitted = recipe.model_copy(update={"cameras": cameras, "reference": portable})
    atomic.write_text(path, recipe_text(fitted, header))
    return notes


def _refuse_to_replace(path: Path) -> None:
    if path.exists():
        raise BadInput(f"{path}: this already exists. Choose another name, or delete it first.")


def _set_up(job: Job, reference: Reference, marks: Path | None) -> tuple[Recipe, list[str]]:
    """Each fit builds on those before it."""
    recipe, notes = fit_joints(job, reference)
    recipe, placed = place_object(resolve(recipe, reference, learn=False)[0], reference)
    notes += [estimate_lag(reference.fitting)[1], *placed]
    if marks:
        cameras, fitted = fit_cameras(marks, resolve(recipe, reference, learn=False)[0], reference)
        recipe, notes = recipe.model_copy(update={"cameras": cameras}), notes + fitted
    return recipe, notes


def _near(source: str, folder: Path) -> str:
    """A path from the recipe's folder if the data is in or beside it, so that the two can move together."""
    if Path(source).is_absolute() and Path(source).is_relative_to(folder.resolve().parent):
        return Path(os.path.relpath(source, folder.resolve())).as_posix()
    return source
