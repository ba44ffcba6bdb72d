"""What an evaluation runs on its workers: making episodes, training a policy and trying it."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from foldline.cluster.pool import Pool
from foldline.evaluation.comparing.folder import Trial, Trials
from foldline.evaluation.comparing.record import Protocol
from foldline.evaluation.learning.experience import Experience
from foldline.jobs.job import Job
from foldline.jobs.recipes.reader import changed, read_recipe
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.plan import Plan
from foldline.jobs.scene_fit import find_sensors
from foldline.jobs.steering.flow import steer
from foldline.real2sim.joints.guess import own_columns
from foldline.real2sim.reference import Reference
from foldline.real2sim.sensors.fit import settings_from
from foldline.reporter import Reporter
from foldline.sim1.rigs import Rig
from foldline.sim1.rollout import Rollout
from foldline.sim1.sensors.keypoints import keypoint_weights
from foldline.storage.packing import PackedFolder, pack, unpack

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
    changes += (
        ["motion.source=demos"] if job.task.locate and len(Rig(recipe.rig, recipe.setup).arms) > 1 else []
    )
    sensors = settings_from(find_sensors(job, reference.fitting))
    return changed(recipe.model_copy(update={"sensors": sensors}), changes, "The recipe")


def job_for(recipe: Recipe) -> Job:
    """With its reference, if it has one."""
    return resolve(recipe, Reference.named_by(recipe.reference))[0]


def train(
    job: Job,
    parts: Sequence[Sequence[Experience]],
    real: Sequence[Experience] | None,
    steps: int,
    seed: int,
) -> PackedFolder:
    """A policy that learns equally from each part. With `real`, it has a state aligned to those."""
    from foldline.evaluation.learning import state
    from foldline.evaluation.learning.policy import train_policy

    encoder = None
    if real is not None:
        encoder = state.train_encoder(job.schema, parts[0], real, steps=min(steps, state.STEPS), seed=seed)
    with tempfile.TemporaryDirectory(prefix="foldline-") as scratch:
        train_policy(job, parts, encoder, steps=steps, seed=seed).save(folder := Path(scratch, "policy"))
        return pack(folder)


def roll_out_policy(job: Job, policy: PackedFolder | None, attempts: Sequence[int], seconds: float) -> Trials:
    """Run a policy from these starts, for up to `seconds` each. With None, the task's script is run."""
    from foldline.craft.compute import limited_threads
    from foldline.evaluation.envs import TaskEnv
    from foldline.evaluation.learning.policy import Policy
    from foldline.evaluation.play import play
    from foldline.jobs.attempts.simulate import run_attempts

    if policy is None:
        return {index: _trial(job, *run_attempts(job, [index])[0]) for index in attempts}
    with tempfile.TemporaryDirectory(prefix="foldline-") as scratch:
        loaded = Policy.load(unpack(policy, Path(scratch, "policy")))
    trials, env = {}, TaskEnv(job, seconds=seconds)
    with env, limited_threads(1):
        for index in attempts:
            reason = play(env, loaded.actor(env.rig, env.joint_map), attempt=index)
            trials[index] = _trial(job, env.plan, reason, env.rollout())
    return trials


def _trial(job: Job, plan: Plan, reason: str | None, rollout: Rollout) -> Trial:
    start = (keypoint_weights(plan.tabletop) @ rollout.vertices[0]).astype(float).round(5)
    return Trial(reason=reason, seconds=(len(rollout.state) - 1) / job.schema.fps, start=start.tolist())
