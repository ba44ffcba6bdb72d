"""`init`: a first recipe, with everything that a reference can tell fitted and filled in."""

import json
import re
import shlex
import shutil
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from foldline.datasets import Schema, estimate_lag, writable
from foldline.datasets.episode import SAME_RATE, recorded_rate
from foldline.errors import BadInput
from foldline.jobs.held import Account, checksum_of, record_written, set_by_the_user, standing_account
from foldline.jobs.job import Job
from foldline.jobs.painted import keep_painted, picture_checksums
from foldline.jobs.recipes.keys import flattened, with_values
from foldline.jobs.recipes.reader import build_recipe, changed, locate, located, read_recipe
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.recipes.writer import recipe_text, short_recipe_text, with_paths_from
from foldline.jobs.resolve import has_video, resolve, with_signatures
from foldline.jobs.scene_fit import find_sensors, fit_joints, place_object, with_demonstrations
from foldline.jobs.twin_fit import Fitted, write_twin
from foldline.real2sim.cameras.fit import fit_cameras
from foldline.real2sim.frames import Recorded
from foldline.real2sim.joints.guess import Unverified
from foldline.real2sim.joints.matching import joint_columns, names_joint
from foldline.real2sim.joints.robot_type import rig_for
from foldline.real2sim.reference import Reference
from foldline.real2sim.sensors.fit import settings_from, widened
from foldline.reporter import Reporter
from foldline.sim1.cameras import CameraSettings
from foldline.sim1.motion.settings import PRESS_DEPTH
from foldline.sim1.rigs import Rig, Setup, rig_names
from foldline.sim1.rigs.catalog import published_meshes_at_hand
from foldline.storage import atomic

FEWEST_TO_SPLIT = 4
"""Episodes. Fewer are all fitted to, and none is left to score the result."""

_UNNAMED_TASK = "fold_towel"
_NO_TASK = "Nothing shows the task, so it is taken as {}. If it is not, give --task."
_SENSORS = "Each range is the 10th to the 90th percentile of the episodes. Colour and noise are varied more."


@dataclass(frozen=True, kw_only=True)
class Guesses:
    """What `init` has to say of a recipe."""

    checks: tuple[str, ...]
    """Each may need a correction."""
    notes: tuple[str, ...] = ()
    """These need none, and are only printed."""
    fits: tuple[str, ...] = ()
    """How well each part of a twin is known. They stand beside their keys, and not at the top."""

    @property
    def paragraphs(self) -> list[str]:
        """As the top of the file has them."""
        return [f"CHECK: {each}" for each in self.checks]


def twin_folder(recipe: Path) -> Path:
    """Where the twin of the recipe at this path goes."""
    return recipe.with_name(f"{recipe.name.removesuffix('.toml')}.twin")


def write_starter(
    path: Path,
    task: str | None,
    rig: str | None,
    source: str | None,
    marks: Path | None = None,
    *,
    units: str | None = None,
    instructions: Sequence[str] = (),
    meshes: str | None = None,
    reporter: Reporter | None = None,
) -> Guesses:
    """Write a new recipe file, and beside it the twin of a reference with video."""
    _refuse_to_replace(path)
    if not (task or source):
        raise BadInput("Give --reference, your demonstrations, or else --task, such as fold_towel.")
    if marks and not source:
        raise BadInput("--marks are points in a reference's video. Give --reference too.")
    if (units or instructions) and not source:
        raise BadInput(
            f"{'--units' if units else '--instruction'} is about a reference. Give --reference too."
        )
    here = Path.cwd()
    fields = {
        "task": located("task", task or _UNNAMED_TASK, here),
        "reference": {
            "path": locate(source or "", here),
            "instructions": list(instructions),
            "units": units and units.lower().replace("normalized", "normalised"),
        },
        "setup": {"meshes": meshes and located("setup.meshes", meshes, here)},
    }
    fields |= {"rig": located("rig", rig, here)} if rig else {}
    recipe, checks = build_recipe(fields, [], "init"), []
    if not (reference := Reference.named_by(recipe.reference)):
        job, notes = resolve(recipe, None)
        guesses = Guesses(checks=tuple(notes))
        bare = job.recipe.model_copy(update={"cloth": recipe.cloth, "rope": recipe.rope})
        bare = with_values(bare, {"motion.press_depth": PRESS_DEPTH, "reference.stand_in.episodes": 0})
        atomic.write_text(
            path, recipe_text(_portable(replace(job, recipe=bare), path), _header(path, guesses))
        )
        return guesses

    schema = reference.dataset.schema
    named = rig_for(schema.robot_type, schema)
    name, arms = (
        (recipe.rig, _likeliest_rig(schema, [recipe.rig])[1])
        if rig
        else named or _likeliest_rig(schema, rig_names())
    )
    if not (rig or named):
        checks.append(f"robot_type names no rig. It is taken as {name}, whose joints the columns fit best.")
    drawn = recipe.setup.meshes or (published_meshes_at_hand(name) if has_video(reference) else None)
    recipe = with_values(recipe, {"rig": name, "setup.arms": arms, "setup.meshes": drawn})
    if not has_video(reference):
        recipe = changed(recipe, ["craft.backend=none"], "init")
        checks.append("The reference has no video, so no twin is fitted and nothing is restyled.")
    held = {"task": recipe.task} if task else {}
    return _write_fitted(path, recipe, reference, held, marks, checks, reporter or Reporter())


def _likeliest_rig(schema: Schema, names: Sequence[str]) -> tuple[str, int]:
    """The rig and number of arms whose joints the most columns name, or else are as many as the columns."""

    def fit(option: tuple[str, int]) -> tuple[int, int]:
        joints = Rig(option[0], Setup.model_validate({"arms": option[1]})).joints
        named = sum(any(names_joint(column, joint) for column in schema.state_names) for joint in joints)
        counts = [len(joint_columns(names, joints)) for names in (schema.state_names, schema.action_names)]
        return named, counts.count(len(joints))

    # Of two arms with the same joints, the later model is the commoner.
    return max(
        ((name, arms) for arms in (2, 1) for name in sorted(names, key=lambda name: name == "so100")), key=fit
    )


def _read_earlier(earlier: Path, instructions: Sequence[str]) -> Recipe:
    """With another choice of task, the earlier task's sentences go too."""
    recipe = read_recipe(earlier)
    if not instructions or tuple(instructions) == recipe.reference.instructions:
        return recipe
    chosen = recipe.reference.model_copy(update={"instructions": tuple(instructions)})
    return recipe.model_copy(update={"reference": chosen, "instructions": ()})


def write_refitted(
    path: Path, earlier: Path, instructions: Sequence[str] = (), reporter: Reporter | None = None
) -> Guesses:
    """Fit a recipe to its reference again. What the user has set in it, or changed, is held fixed."""
    _refuse_to_replace(path)
    recipe = _read_earlier(earlier, instructions)
    if not (reference := Reference.named_by(recipe.reference)):
        raise BadInput(f"{earlier}: there is no reference to fit it to. Set reference.path.")
    start, held = set_by_the_user(recipe)
    if account := standing_account(recipe, reference):
        return _write_copy(path, recipe, account, held)
    return _write_fitted(path, start, reference, held, None, [], reporter or Reporter(), recipe)


def _write_copy(path: Path, recipe: Recipe, account: Account, held: Collection[str]) -> Guesses:
    """With a twin of its own, so that the earlier one can be deleted."""
    _refuse_to_replace(folder := twin_folder(path).resolve())
    remarks = {key: remark for key, remark in account.remarks.items() if key not in held}
    guesses = Guesses(
        checks=account.checks,
        notes=("Nothing that the twin rests on has changed, so it is kept as it was fitted.",),
        fits=_printed(remarks),
    )
    with ExitStack() as undo:
        with atomic.sole_new_folder(folder) as scratch:
            shutil.copytree(recipe.reference.twin, scratch, dirs_exist_ok=True)
        undo.callback(shutil.rmtree, folder)
        moved = with_paths_from(_with_twin_in(folder, recipe), path.parent)
        _write(path, moved, guesses, remarks, held, held)
        undo.pop_all()
    return guesses


def _with_twin_in(folder: Path, recipe: Recipe) -> Recipe:
    """With every path in its twin's folder given in this one."""
    before, after = (json.dumps(str(each))[1:-1] for each in (recipe.reference.twin, folder))
    text = re.sub(re.escape(before) + r'(?=["/\\])', lambda _: after, json.dumps(flattened(recipe)))
    return with_values(recipe, json.loads(text))


def _write(
    path: Path,
    recipe: Recipe,
    guesses: Guesses,
    remarks: Mapping[str, str],
    stated: Collection[str],
    held: Collection[str],
) -> None:
    """The file comes last, so that it is there only if its twin is whole."""
    with atomic.new_file(path) as scratch:
        scratch.write_text(short_recipe_text(recipe, _header(path, guesses), remarks, stated), "utf-8")
        if recipe.reference.twin:
            record_written(twin_folder(path).resolve(), read_recipe(scratch), held)


def _printed(remarks: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(f"{key}: {remark}" for key, remark in remarks.items() if not key.startswith("sensors"))


def _write_fitted(
    path: Path,
    given: Recipe,
    reference: Reference,
    held: Mapping[str, Any],
    marks: Path | None,
    checks: list[str],
    reporter: Reporter,
    earlier: Recipe | None = None,
) -> Guesses:
    notes, folder, fitted = list[str](), twin_folder(path).resolve(), Fitted()
    if len(episodes := reference.dataset.episodes) < FEWEST_TO_SPLIT:
        given = with_values(given, {"reference.fitted": with_signatures(given.reference.fitted, episodes)})
        reference = Reference.open(given.reference.path, given.reference)
        notes.append(f"With fewer than {FEWEST_TO_SPLIT} episodes, all are fitted to, and none is held out.")
    job, guessed = resolve(with_values(given, {"motion.source": "script"}), reference, learn=False)
    marked, about_marks = fit_job_cameras(marks, job, reference) if marks else ({}, [])
    hints = {name: camera for name, camera in marked.items() if camera != (job.recipe.cameras or {})[name]}
    with ExitStack() as undo, ExitStack() as unfinished:
        if has_video(reference):
            _refuse_to_replace(folder)
            scratch = unfinished.enter_context(atomic.sole_new_folder(folder))
            fitted = write_twin(scratch, job, reference, held, hints, reporter)
            if fitted.remarks:
                from foldline.jobs.look_fit import add_look  # These load the solver.
                from foldline.jobs.task_fit import add_task

                add_task(fitted, job, reference, held, scratch, reporter)
                add_look(fitted, job, reference, held, scratch, reporter)
            pictures = picture_checksums(scratch)
            placing, kept = keep_painted(earlier or given, scratch)
            fitted.values, fitted.checks = fitted.values | placing, fitted.checks + kept
            if fitted.remarks and not fitted.twin.unfitted.keys() & hints.keys():
                about_marks = []  # They only gave the twin's fit its start.
        job, found = _completed(job, given, reference, held, fitted)
        lag, about_the_lag = estimate_lag(reference.fitting)
        findings = [
            widened(one) if job.recipe.sensors.vary_colour else one
            for one in find_sensors(job, reference.fitting, lag, reporter)
            if one.bounds and ".".join(one.path) not in fitted.values.keys() | held
        ]
        doubts, plain = _still_to_say(guessed, job, reference, bool(fitted.remarks))
        remarks = {key: remark for key, remark in fitted.remarks.items() if remark and key not in held}
        guesses = Guesses(
            checks=(*checks, *about_marks, *fitted.checks, *doubts, *found, *_about_the_rate(job, reference)),
            notes=(*notes, *plain, about_the_lag),
            fits=_printed(remarks),
        )
        noted = remarks | ({"sensors": _SENSORS} if findings else {})
        if has_video(reference):
            recordings = checksum_of(reference)
            Account(recordings=recordings, checks=guesses.checks, remarks=noted, pictures=pictures).save(
                scratch
            )
            unfinished.close()
            undo.callback(shutil.rmtree, folder)
            job = replace(job, recipe=_with_twin_in(folder, job.recipe))
        recipe = _portable(job, path, held)
        sensors = settings_from(findings, recipe.sensors)
        if "sensors.hand_guided" not in held:
            sensors = sensors.model_copy(update={"hand_guided": bool(lag and lag.copied)})
        recipe = recipe.model_copy(update={"sensors": sensors})
        # A later fit has no marks, so a camera that only they placed is as good as set by the user.
        by_marks = [
            key
            for name in hints.keys() & fitted.twin.unfitted.keys()
            for key in flattened(hints[name], f"cameras.{name}")
        ]
        _write(path, recipe, guesses, noted, held, {*held, *by_marks})
        undo.pop_all()
    return guesses


def _completed(
    job: Job, given: Recipe, reference: Reference, held: Mapping[str, Any], fitted: Fitted
) -> tuple[Job, list[str]]:
    """With what was fitted to the video. If that is nothing, the set-up is guessed from the grasps."""

    def resolved(recipe: Recipe) -> Job:
        return resolve(recipe, reference, learn=False)[0]

    def unfilled(recipe: Recipe, values: Mapping[str, Any]) -> Recipe:
        """A material's own ranges are left out, or they would override whichever material is named later."""
        return with_values(recipe.model_copy(update={"cloth": given.cloth, "rope": given.rope}), values)

    values = fitted.values | dict(held)
    job = resolved(unfilled(job.recipe, values))
    if fitted.remarks:
        recipe, notes = with_demonstrations(job, reference)
    else:
        recipe, notes = fit_joints(job, reference)
        recipe, placed = place_object(resolved(recipe), reference, given.scene.length is not None)
        notes += placed + [_NO_TASK.format(recipe.task)] * ("task" not in held)
    own = {key: value for key, value in values.items() if key.startswith(("cloth.", "rope."))}
    own |= {"cloth.bending": recipe.cloth.bending} if recipe.cloth != job.recipe.cloth else {}
    job = resolved(recipe)
    return replace(job, recipe=unfilled(job.recipe, own | dict(held))), notes


def _still_to_say(
    guessed: Sequence[str], job: Job, reference: Reference, seen: bool
) -> tuple[list[str], list[str]]:
    """The doubts and the plain notes among the first guesses. `seen` is whether a twin was fitted."""
    remaining = resolve(job.recipe, reference, learn=False)[1]
    repairs = writable(reference.dataset.schema, reference.dataset)[1]
    if seen:
        kept = [note for note in guessed if not isinstance(note, Unverified)]
        doubts = [note for note in kept if note in remaining and note not in repairs]
    else:
        kept = [note for note in guessed if note in remaining or "offset in" not in note]
        doubts = [note for note in kept if note not in repairs]
    return doubts, [note for note in kept if note not in doubts]


def _header(path: Path, guesses: Guesses) -> list[str]:
    return [
        f"Run this with: foldline generate {shlex.quote(path.name)} --out RUN",
        "Lengths are in metres. Each attempt draws from every [low, high]; one number fixes a value.",
        *guesses.paragraphs,
    ]


def _portable(job: Job, path: Path, held: Collection[str] = ()) -> Recipe:
    """The job's recipe, with paths that move with the file at `path`."""
    rig = Rig(job.recipe.rig, job.recipe.setup)
    # The units are in the joint map now. A lens that is only its mount's usual one changes with the mount.
    changes: dict[str, Any] = {"reference.units": None}
    for name, camera in (job.recipe.cameras or {}).items():
        key = f"cameras.{name}.fovy_deg"
        if camera.mount and camera.fovy_deg == rig.fovy_deg(camera.mount) and key not in held:
            changes[key] = None
    return with_paths_from(with_values(job.recipe, changes), path.parent)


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
    known = recipe.reference.model_copy(update={"fitted": job.recipe.reference.fitted})
    fitted = recipe.model_copy(
        update={"cameras": cameras, "reference": known, "instructions": job.recipe.instructions}
    )
    held = set_by_the_user(recipe)[1]
    atomic.write_text(path, short_recipe_text(with_paths_from(fitted, path.parent), header, {}, held))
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
