"""The generator's side. All that it is given of the target world is the folder of demonstrations."""

from pathlib import Path

from foldline.evaluation.comparing.record import Protocol
from foldline.jobs.columns import own_columns
from foldline.jobs.execution.pool import Pool
from foldline.jobs.job import Job
from foldline.jobs.preparing.sensor_fitting import settings_from
from foldline.jobs.preparing.setting_up import find_sensors
from foldline.jobs.recipes.reading import changed, read_recipe
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.reference import Reference
from foldline.jobs.reporter import Reporter
from foldline.jobs.resolving import resolve
from foldline.jobs.steering.flow import steer
from foldline.sim1.rigs import Rig

FPS = 10


def stripped(recipe: Recipe) -> Recipe:
    """The recipe as one who has seen nothing of the target would run it, with keypoints for pictures."""
    blank = ("cameras", "look", "sensors", "motion.demos")
    changes = [f"fps={FPS}", "craft={backend = 'none'}", "export={keypoints = true}", "motion.source=script"]
    changes += [
        "reference={stand_in = {episodes = 0}}",
        "alignment.steering=",
        *(f"{key}={{}}" for key in blank),
    ]
    return changed(recipe, changes, "The recipe")


def aligned_to(
    demonstrations: Path, recipe: Recipe, out: Path, protocol: Protocol, pool: Pool, reporter: Reporter
) -> Recipe:
    """What `init` and `steer` make of a stripped recipe, with its layouts and its undershoot kept."""
    source = str(demonstrations.resolve())
    if not (out / "recipe.toml").exists():
        first = _fitted(recipe, source)
        steer(first, out, rounds=protocol.rounds, rollouts=protocol.pilots, reporter=reporter, pool=pool)
    kept = [f"reference.path={source}", f"motion.undershoot={list(recipe.motion.undershoot)}"]
    return read_recipe(out / "recipe.toml", kept)


def _fitted(recipe: Recipe, source: str) -> Recipe:
    # Closed-loop trials do the scoring, so only the one episode that must be is kept back.
    own = {"path": source, "score_share": 1e-6, "joints": own_columns(Rig(recipe.rig, recipe.setup))}
    recipe = recipe.model_copy(update={"reference": recipe.reference.model_copy(update=own)})
    job = resolve(recipe, reference := Reference.open(source, recipe.reference))[0]
    changes = [f"alignment.keep={[*recipe.alignment.keep, 'scene']}", "motion.undershoot=0"]
    changes += ["motion.source=demos"] if job.task.locate else []
    sensors = settings_from(find_sensors(job, reference.fitting))
    return changed(recipe.model_copy(update={"sensors": sensors}), changes, "The recipe")


def job_for(recipe: Recipe) -> Job:
    """With its reference, if it has one."""
    return resolve(recipe, Reference.named_by(recipe.reference))[0]
