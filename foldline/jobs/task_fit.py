"""Putting the task that a twin's replays show in a recipe, or holding a named task to them."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from foldline.alignment.wording import counted
from foldline.errors import BadInput
from foldline.jobs.job import Job
from foldline.jobs.recipes.keys import with_values
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.task_replays import MOST_REPLAYS, TaskReplays, fitted_episodes
from foldline.jobs.twin_fit import Fitted, save_outline
from foldline.real2sim import endings
from foldline.real2sim.reference import Reference
from foldline.real2sim.task import Replay
from foldline.real2sim.twin.record import EpisodeFit, Twin
from foldline.real2sim.twin.summary import LIMITS, commonest, kind_of, objects_account, scene_ranges
from foldline.reporter import Reporter
from foldline.sim1.motion.settings import PRESS_DEPTH
from foldline.sim1.objects.cuts import STYLES
from foldline.sim1.rigs import Rig
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.tasks import Task, load_task, task_names
from foldline.sim1.tasks.goal import FEWEST_FOR_A_SPREAD, Demonstrated
from foldline.storage import atomic

TASK_FILE = "demonstrated.json"
RECOVERY_SHARE = 0.2
# Episodes start as variously as the operator did.
MOTION = {
    "recovery.share": RECOVERY_SHARE,
    "demos.variety": (0, 1),
    "demos.displacement": (0.5, 1),
    "press_depth": PRESS_DEPTH,
    "start_spread_deg": (0, 0),
}
_MOST_MISSES = 2  # Episodes that spread no heap, after which no more are tried
_SHAPES = {"rope": ("rope",), "towel": ("towel",), "garment": ("towel", "t_shirt", "shorts", *STYLES)}
_FLAT = Tabletop(width=0.3, length=0.3)
# A few recordings lie close together, and a policy fails just beyond its data. So layouts spread further on
# each side, by this share of the rig's usual range.
_BEYOND = 0.5
_WAVIEST = 60  # Degrees. A rope's waviness is raised by the same share of itself, up to this.


def add_task(
    fitted: Fitted, job: Job, reference: Reference, held: Mapping[str, Any], folder: Path, reporter: Reporter
) -> None:
    """Adds the task and how it is varied, if the twin in `folder` has an object."""
    recipe = with_values(job.recipe, fitted.values | dict(held))
    if _add_spreading(fitted, job, recipe, reference, folder, reporter):
        if "task" in held and not job.task.arrange(_FLAT, np.random.default_rng(0)).crumple:
            raise _not_shown(job, "They spread out a cloth that lies in a heap.")
    elif "scene" in fitted.remarks:
        _add_replayed(fitted, job, recipe, reference, held, folder, reporter)
    else:
        return
    usual = Rig(recipe.rig, recipe.setup).description.workspace
    for key in ("x", "y", "yaw_deg"):
        seen = np.array(fitted.values[f"scene.{key}"])
        wider = seen + _BEYOND * np.ptp(getattr(usual, key)) * np.array([-1, 1])
        fitted.values[f"scene.{key}"] = tuple(wider.clip(*LIMITS[key]).round(3).tolist())
    if waviness := fitted.values.get("scene.waviness_deg"):
        fitted.values["scene.waviness_deg"] = (
            waviness[0],
            min(round((1 + _BEYOND) * waviness[1], 1), _WAVIEST),
        )
    fitted.remarks["scene"] += " Its place and turn are varied further."
    fitted.values |= {f"motion.{key}": value for key, value in MOTION.items()}


def _add_spreading(
    fitted: Fitted, job: Job, recipe: Recipe, reference: Reference, folder: Path, reporter: Reporter
) -> bool:
    """Whether the episodes spread out a heap. If so, the scene is the cloth that they end with."""
    twin, rig = fitted.twin, Rig(recipe.rig, recipe.setup)
    if len(rig.arms) < 2 or (twin.size and "scene" in fitted.remarks) or "rope.diameter" in fitted.values:
        return False
    pairs, found = fitted_episodes(twin, recipe, reference, rig, folder)[:MOST_REPLAYS], list[EpisodeFit]()
    with reporter.stage("fit endings") as progress, tempfile.TemporaryDirectory() as scratch:
        for number, (episode, fit) in enumerate(pairs):
            progress(number, len(pairs))
            if ending := endings.fit_spreading(twin, rig, episode, fit, Path(scratch)):
                found.append(ending)
            elif number - len(found) >= _MOST_MISSES > len(found):
                break
        progress(len(pairs), len(pairs))
        if 2 * len(found) <= len(pairs):
            return False
        shutil.copytree(scratch, ends := folder / endings.FOLDER)
    tabletops = commonest([one.tabletop for one in found if one.tabletop])
    found = [one for one in found if one.tabletop in tabletops]
    Twin(episodes=found).save(ends)
    # Whatever was fitted to the heap as if it lay flat is void.
    void = ("scene", "cloth.", "look.fabric")
    fitted.values = {key: value for key, value in fitted.values.items() if not key.startswith(void)}
    fitted.remarks = {key: value for key, value in fitted.remarks.items() if not key.startswith(void)}
    fitted.checks = [one for one in fitted.checks if not one.startswith(("There is no cloth", "[scene]"))]
    heaps = [one.tabletop for _, one in pairs if one.tabletop] or tabletops
    sizes, places = scene_ranges(tabletops), scene_ranges(heaps) | {"yaw_deg": (0, 0)}
    fitted.values |= {f"scene.{key}": (sizes if key in ("width", "length") else places)[key] for key in sizes}
    if photos := [str(ends / one.texture) for one in found if one.texture]:
        fitted.values |= {"look.fabric_photos": photos, "look.fabric_back": ["same"]}
    if kind_of(tabletops[0]) == "garment":
        fitted.values |= {"cloth.mesh": save_outline(tabletops, ends), "cloth.units": "m", "cloth.up": "z"}
    fitted.values["task"] = "flatten_towel"
    fitted.remarks["task"] = (
        f"{len(found)} of {len(pairs)} episodes start from a heap, and end with it spread out."
    )
    fitted.remarks["scene"] = f"{objects_account(tabletops, len(pairs))} That is how they end."
    fitted.checks.append(
        "A heap's folds cannot be seen, so the cloth's material is not fitted, and `replay` draws the heap "
        "as a flat cloth of its outline. Set cloth.material if you know it."
    )
    return True


def _add_replayed(
    fitted: Fitted,
    job: Job,
    recipe: Recipe,
    reference: Reference,
    held: Mapping[str, Any],
    folder: Path,
    reporter: Reporter,
) -> None:
    named = job.task if "task" in held else None
    found = "rope" if "rope.diameter" in fitted.values else "garment" if recipe.cloth.mesh else "towel"
    if named and named.shape not in _SHAPES[found]:
        raise _not_shown(job, f"They handle a {found}.")
    with reporter.stage("replay task") as progress:
        replays, (task, faults) = (chosen := TaskReplays(fitted, recipe, reference, folder, progress)).best()
    fitted.motions |= {one.fit.name: one.motion for one in replays}
    teaching = [one for one in replays if one.fit.name not in faults]
    if faults and task:
        groups = {why: ", ".join(name for name in faults if faults[name] == why) for why in faults.values()}
        listed = "; ".join(f"{names} ({why})" for why, names in groups.items())
        fitted.checks.append(f"The replays of these episodes teach nothing: {listed}.")
    if named and task:
        verdicts = Counter(one.motion.verdict(named) for one in teaching)
        if not verdicts.keys() & {"success", "misaligned", None}:
            why = f"Its judge gives {verdicts.most_common(1)[0][0]} for replays that agree with their video."
            raise _not_shown(job, why)
    if task and not named:
        task = task.model_copy(update={"episodes": (*task.episodes, *chosen.others)})
        if len(teaching) < FEWEST_FOR_A_SPREAD:
            fitted.checks.append(
                f"The goal rests on {counted(len(teaching), 'replay')}, so it has the twin's errors, and its "
                "tolerance is a guess. Look at `replay`, and record more episodes if you can."
            )
        atomic.write_text(folder / TASK_FILE, task.model_dump_json() + "\n")
        fitted.values["task"] = str(folder / TASK_FILE)
        fitted.remarks["task"] = _account(task, teaching, len(replays))
    else:
        _fall_back(fitted, replays, named or load_task(recipe.task), recipe, held)


def _not_shown(job: Job, why: str) -> BadInput:
    return BadInput(
        f"{job.recipe.reference.path}: these demonstrations do not show {Path(job.recipe.task).stem}. {why} "
        "Leave out --task, to take the task from them."
    )


def _account(task: Demonstrated, teaching: Sequence[Replay], replays: int) -> str:
    size = np.mean([one.tabletop.size[: 1 if task.shape == "rope" else 2] for one in teaching])
    tolerance = 1000 * size * max(goal.shape_tolerance for goal in task.goals)
    text = f"The goal is how {len(teaching)} of {replays} replays end, to within {tolerance:.0f} mm."
    text += f" They end in {len(task.goals)} ways, and any will do." * (len(task.goals) > 1)
    if any(goal.buried for goal in task.goals):
        text += " Their lower layers end differently, so those need only lie under the top one."
    if unseen := sum(one.overlap is None for one in teaching):
        text += f" No camera shows the object at the end of {unseen}, so those are not checked."
    passed = Counter(
        name for name in task_names() for one in teaching if one.motion.verdict(load_task(name)) == "success"
    )
    return text + "".join(f" The judge of {name} passes {n} of them." for name, n in passed.most_common(1))


def _fall_back(
    fitted: Fitted, replays: Sequence[Replay], task: Task, recipe: Recipe, held: Mapping[str, Any]
) -> None:
    """To a task with a judge of its own. If no replay passes that, their grasps would give no episode."""
    name, verdicts = Path(recipe.task).stem, {one.motion.verdict(task) for one in replays} - {None}
    if "task" not in held:
        fitted.checks.append(
            f"The replays do not end alike, or as their video does. They do not show the task, so "
            f"it is taken as {name}, whose judge may reject "
            "most attempts. If that is not yours, give --task."
        )
    failed, two = verdicts and "success" not in verdicts, recipe.setup.arms != 1
    if failed and two and task.locate and "motion.demos.grasps" not in held:
        fitted.values["motion.demos.grasps"] = "task"
        fitted.checks.append(
            f"No replay passes the judge of {name}. So synthetic hands take the object where that task "
            'expects, which may not be where yours do. For your own grasps, set motion.demos.grasps = "twin".'
        )
