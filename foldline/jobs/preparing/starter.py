"""A first recipe, with everything that a reference can tell filled in."""

import os
from dataclasses import dataclass
from pathlib import Path

from foldline import atomic
from foldline.datasets import estimate_lag, writable
from foldline.datasets.episode import SAME_RATE, recorded_rate
from foldline.errors import BadInput
from foldline.jobs.job import Job
from foldline.jobs.preparing.camera_fitting import fit_cameras
from foldline.jobs.preparing.sensor_fitting import find_sensors, sensor_notes, settings_from, with_remarks
from foldline.jobs.preparing.setting_up import find_mounts, fit_joints, place_object
from foldline.jobs.recipes.cameras import CameraSettings
from foldline.jobs.recipes.reading import build_recipe, changed, locate, located, read_recipe
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.recipes.writing import recipe_text
from foldline.jobs.reference import Reference
from foldline.jobs.resolving import has_video, resolve
from foldline.sim1.rigs import Rig, rig_names

_REFIT = (
    "After correcting the joints' order, the bases or a mount, fit the offsets, [scene] and [sensors] again: "
    "foldline init NEW.toml --from this file."
)
_LOOK = "Colours are not read from the video. Set those of your cloth, table and fingers in [look]."


@dataclass(frozen=True, kw_only=True)
class Guesses:
    """What a written recipe says at its top."""

    checks: tuple[str, ...]
    """Each may need a correction."""
    notes: tuple[str, ...] = ()
    """These need none."""

    @property
    def paragraphs(self) -> list[str]:
        """As the file has them."""
        return [*(f"CHECK: {each}" for each in self.checks), *(f"NOTE: {each}" for each in self.notes)]


def write_starter(
    path: Path, task: str, rig: str | None, source: str | None, marks: Path | None = None
) -> Guesses:
    """Write a new recipe file."""
    _refuse_to_replace(path)
    if marks and not source:
        raise BadInput("--marks are points in a reference's video. Give --reference too.")
    here = Path.cwd()
    fields = {"task": located("task", task, here), "reference": {"path": locate(source or "", here)}}
    fields |= {"rig": located("rig", rig, here)} if rig else {}
    recipe, checks = build_recipe(fields, [], "init"), []
    if reference := Reference.named_by(recipe.reference):
        columns = len(reference.dataset.schema.state_names)
        fitting = [name for name in rig_names() if len(Rig(name).joints) == columns]
        if not rig and fitting:
            recipe = changed(recipe, [f"rig={fitting[0]}"], "init")
            checks.append(
                f"The rig is taken as {recipe.rig}, which has {columns} joints as the reference does."
            )
        if not has_video(reference):
            recipe = changed(recipe, ["craft.backend=none"], "init")
            checks.append("The reference has no video, so nothing is restyled.")
        mounted, said = find_mounts(resolve(recipe, reference, learn=False)[0], reference)
        recipe, checks = recipe.model_copy(update={"cameras": mounted}), checks + said
    last = [*[_LOOK] * has_video(reference), _REFIT] if reference else []
    return _write_fitted(path, recipe, reference, marks, checks, last)


def write_refitted(path: Path, earlier: Path) -> Guesses:
    """Copy a corrected recipe, with its offsets, scene and sensors fitted to its reference again."""
    _refuse_to_replace(path)
    recipe = read_recipe(earlier)
    if not (reference := Reference.named_by(recipe.reference)):
        raise BadInput(f"{earlier}: there is no reference to fit it to. Set reference.path.")
    return _write_fitted(path, recipe, reference, None, [], [])


def _write_fitted(
    path: Path,
    given: Recipe,
    reference: Reference | None,
    marks: Path | None,
    first: list[str],
    last: list[str],
) -> Guesses:
    job, checks = resolve(given, reference)
    findings, notes = [], []
    if reference:
        fitted, found = _set_up(job, reference, marks)
        job, remaining = resolve(fitted, reference, learn=False)
        # What was said of the first guess at the joints' zeros may no longer hold.
        checks = [*(note for note in checks if note in remaining or "offset in" not in note), *found]
        checks += _about_the_rate(job, reference)
        findings = find_sensors(job, reference.fitting)
        repairs = [
            note for note in writable(reference.dataset.schema, reference.dataset)[1] if note in checks
        ]
        notes = [estimate_lag(reference.fitting)[1], *sensor_notes(findings), *repairs]
    guesses = Guesses(checks=(*first, *(c for c in checks if c not in notes), *last), notes=tuple(notes))

    header = [
        f"Run this with: foldline generate {path.name} --out RUN",
        "Lengths are in metres. Each attempt draws from every [low, high]; one number fixes a value.",
        *guesses.paragraphs,
    ]
    portable = job.recipe.reference.model_copy(update={"path": _near(given.reference.path, path.parent)})
    # A material's ranges are left out, or they would override whichever material is named later.
    kept: dict[str, object] = {"reference": portable, "cloth": given.cloth, "rope": given.rope}
    kept |= {key: _near(getattr(given, key), path.parent) for key in ("task", "rig")}
    kept |= {"cameras": _following_mounts(job), "sensors": settings_from(findings, given.sensors)}
    atomic.write_text(path, with_remarks(recipe_text(job.recipe.model_copy(update=kept), header), findings))
    return guesses


def _following_mounts(job: Job) -> dict[str, CameraSettings]:
    """A lens that is only its mount's usual one is left out, so that it changes with the mount."""
    rig = Rig(job.recipe.rig, job.recipe.setup)
    return {
        name: camera.model_copy(update={"fovy_deg": None})
        if camera.mount and camera.fovy_deg == rig.fovy_deg(camera.mount)
        else camera
        for name, camera in (job.recipe.cameras or {}).items()
    }


def _about_the_rate(job: Job, reference: Reference) -> list[str]:
    fps = job.schema.fps
    rate = recorded_rate(reference.fitting.episodes) or fps
    if abs(rate / fps - 1) <= SAME_RATE or round(rate) == fps:
        return []
    return [
        f"The episodes were recorded at {rate:.3g} fps, and the recipe has {fps:g}. For synthetic ones that "
        f"move as far in a step, set fps = {max(round(rate), 1)}. LeRobot merges only equal rates, but "
        "`export --real-share` mixes any."
    ]


def write_marked(path: Path, earlier: Path, marks: Path) -> Guesses:
    """Copy a recipe with only its cameras changed: fitted to `marks`, from its own joints and set-up."""
    _refuse_to_replace(path)
    recipe = read_recipe(earlier)
    if not recipe.reference.path:
        raise BadInput(f"{earlier}: --marks are points in a reference's video. Set reference.path.")
    reference = Reference.open(recipe.reference.path, recipe.reference)
    cameras, notes = fit_cameras(marks, resolve(recipe, reference, learn=False)[0], reference)
    guesses = Guesses(checks=tuple(notes))
    header = [f"{earlier.name}, with its cameras fitted to {marks.name}.", *guesses.paragraphs]
    portable = recipe.reference.model_copy(update={"path": _near(recipe.reference.path, path.parent)})
    fitted = recipe.model_copy(update={"cameras": cameras, "reference": portable})
    atomic.write_text(path, recipe_text(fitted, header))
    return guesses


def _refuse_to_replace(path: Path) -> None:
    if path.exists():
        raise BadInput(f"{path}: this already exists. Choose another name, or delete it first.")


def _set_up(job: Job, reference: Reference, marks: Path | None) -> tuple[Recipe, list[str]]:
    """Each fit builds on those before it."""
    recipe, notes = fit_joints(job, reference)
    recipe, placed = place_object(resolve(recipe, reference, learn=False)[0], reference)
    notes += placed
    if marks:
        cameras, fitted = fit_cameras(marks, resolve(recipe, reference, learn=False)[0], reference)
        recipe, notes = recipe.model_copy(update={"cameras": cameras}), notes + fitted
    return recipe, notes


def _near(source: str, folder: Path) -> str:
    """A path from the recipe's folder if the data is in or beside it, so that the two can move together."""
    if Path(source).is_absolute() and Path(source).is_relative_to(folder.resolve().parent):
        return Path(os.path.relpath(source, folder.resolve())).as_posix()
    return source
