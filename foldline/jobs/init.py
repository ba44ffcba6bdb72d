"""`init`: a first recipe, with everything that a reference can tell fitted and filled in."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from foldline.datasets import Schema, estimate_lag, writable
from foldline.datasets.episode import SAME_RATE, recorded_rate
from foldline.errors import BadInput
from foldline.jobs.job import Job
from foldline.jobs.recipes.reader import build_recipe, changed, locate, located, read_recipe
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.recipes.writer import recipe_text
from foldline.jobs.resolve import has_video, resolve
from foldline.jobs.scene_fit import find_sensors, fit_joints, place_object
from foldline.real2sim.cameras.fit import fit_cameras
from foldline.real2sim.frames import Recorded
from foldline.real2sim.joints.matching import joint_columns, names_joint
from foldline.real2sim.reference import Reference
from foldline.real2sim.sensors.fit import sensor_notes, settings_from, with_remarks
from foldline.sim1.cameras import CameraSettings
from foldline.sim1.rigs import Rig, rig_names
from foldline.storage import atomic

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
    path: Path,
    task: str,
    rig: str | None,
    source: str | None,
    marks: Path | None = None,
    *,
    units: str | None = None,
    instructions: Sequence[str] = (),
) -> Guesses:
    """Write a new recipe file."""
    _refuse_to_replace(path)
    if marks and not source:
        raise BadInput("--marks are points in a reference's video. Give --reference too.")
    if (units or instructions) and not source:
        raise BadInput(
            f"{'--units' if units else '--instruction'} is about a reference. Give --reference too."
        )
    here = Path.cwd()
    fields = {
        "task": located("task", task, here),
        "reference": {
            "path": locate(source or "", here),
            "instructions": list(instructions),
            "units": units and units.lower().replace("normalized", "normalised"),
        },
    }
    fields |= {"rig": located("rig", rig, here)} if rig else {}
    recipe, checks = build_recipe(fields, [], "init"), []
    if reference := Reference.named_by(recipe.reference):
        if not rig:
            recipe = changed(recipe, [f"rig={_likeliest_rig(reference.dataset.schema)}"], "init")
            checks.append(f"The rig is taken as {recipe.rig}, whose joints the reference's columns fit best.")
        if not has_video(reference):
            recipe = changed(recipe, ["craft.backend=none"], "init")
            checks.append("The reference has no video, so nothing is restyled.")
    last = [*[_LOOK] * has_video(reference), _REFIT] if reference else []
    return _write_fitted(path, recipe, reference, marks, checks, last)


def _likeliest_rig(schema: Schema) -> str:
    """The built-in rig whose joints the most columns name, or else that has as many as the dataset."""

    def fit(name: str) -> tuple[int, int]:
        joints = Rig(name).joints
        named = sum(any(names_joint(column, joint) for column in schema.state_names) for joint in joints)
        counts = [len(joint_columns(names, joints)) for names in (schema.state_names, schema.action_names)]
        return named, counts.count(len(joints))

    return max(rig_names(), key=fit)


def _read_earlier(earlier: Path, instructions: Sequence[str]) -> Recipe:
    """With another choice of task, the earlier task's sentences go too."""
    recipe = read_recipe(earlier)
    if not instructions or tuple(instructions) == recipe.reference.instructions:
        return recipe
    chosen = recipe.reference.model_copy(update={"instructions": tuple(instructions)})
    return recipe.model_copy(update={"reference": chosen, "instructions": ()})


def write_refitted(path: Path, earlier: Path, instructions: Sequence[str] = ()) -> Guesses:
    """Copy a corrected recipe, with its offsets, scene and sensors fitted to its reference again."""
    _refuse_to_replace(path)
    recipe = _read_earlier(earlier, instructions)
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
    findings, notes, cloth = [], [], given.cloth
    if reference:
        fitted, found = _set_up(job, reference, marks, given.scene.length is not None)
        if fitted.cloth != job.recipe.cloth:
            cloth = cloth.model_copy(update={"bending": fitted.cloth.bending})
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
    # The units are in the joint map now.
    portable = job.recipe.reference.model_copy(
        update={"path": _near(given.reference.path, path.parent), "units": None}
    )
    # A material's ranges are left out, or they would override whichever material is named later.
    kept: dict[str, object] = {"reference": portable, "cloth": cloth, "rope": given.rope}
    kept |= {key: _near(getattr(given, key), path.parent) for key in ("task", "rig")}
    kept |= {"cameras": _following_mounts(job), "sensors": settings_from(findings, job.recipe.sensors)}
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


def write_marked(path: Path, earlier: Path, marks: Path, instructions: Sequence[str] = ()) -> Guesses:
    """Copy a recipe with only its cameras changed: fitted to `marks`, from its own joints and set-up."""
    _refuse_to_replace(path)
    recipe = _read_earlier(earlier, instructions)
    if not recipe.reference.path:
        raise BadInput(f"{earlier}: --marks are points in a reference's video. Set reference.path.")
    reference = Reference.open(recipe.reference.path, recipe.reference)
    job = resolve(recipe, reference, learn=False)[0]
    cameras, notes = fit_job_cameras(marks, job, reference)
    guesses = Guesses(checks=tuple(notes))
    header = [f"{earlier.name}, with its cameras fitted to {marks.name}.", *guesses.paragraphs]
    portable = recipe.reference.model_copy(
        update={"path": _near(recipe.reference.path, path.parent), "fitted": job.recipe.reference.fitted}
    )
    fitted = recipe.model_copy(
        update={"cameras": cameras, "reference": portable, "instructions": job.recipe.instructions}
    )
    atomic.write_text(path, recipe_text(fitted, header))
    return guesses


def fit_job_cameras(
    marks: Path, job: Job, reference: Reference
) -> tuple[dict[str, CameraSettings], list[str]]:
    """`fit_cameras`, with the job's rig and joint map."""
    rig = Rig(job.recipe.rig, job.recipe.setup)
    recorded = Recorded(reference, job.joint_map(rig, reference.dataset.schema))
    return fit_cameras(marks, job.recipe.cameras or {}, recorded, rig)


def _refuse_to_replace(path: Path) -> None:
    if path.exists():
        raise BadInput(f"{path}: this already exists. Choose another name, or delete it first.")


def _set_up(job: Job, reference: Reference, marks: Path | None, sized: bool) -> tuple[Recipe, list[str]]:
    """Each fit builds on those before it."""
    recipe, notes = fit_joints(job, reference)
    recipe, placed = place_object(resolve(recipe, reference, learn=False)[0], reference, sized)
    notes += placed
    if marks:
        cameras, fitted = fit_job_cameras(marks, resolve(recipe, reference, learn=False)[0], reference)
        recipe, notes = recipe.model_copy(update={"cameras": cameras}), notes + fitted
    return recipe, notes


def _near(source: str, folder: Path) -> str:
    """A path from the recipe's folder if the data is in or beside it, so that the two can move together."""
    if Path(source).is_absolute() and Path(source).is_relative_to(folder.resolve().parent):
        return Path(os.path.relpath(source, folder.resolve())).as_posix()
    return source
