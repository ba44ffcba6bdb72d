"""What an evaluation runs on its workers: making episodes, training a policy and trying it."""

import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from foldline.evaluation.comparing.folder import Trial, Trials
from foldline.evaluation.learning.experience import Experience
from foldline.jobs.job import Job
from foldline.jobs.recipes.reader import changed
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.plan import Plan
from foldline.real2sim.reference import Reference
from foldline.sim1.rollout import Rollout
from foldline.sim1.sensors.keypoints import keypoint_weights
from foldline.storage.packing import PackedFolder, pack, unpack

FPS = 10


def stripped(recipe: Recipe, filmed: bool = False) -> Recipe:
    """The recipe as one who has seen nothing of the target would run it: `filmed`, or else with keypoints."""
    blank = ("look", "sensors", "motion.demos", "export")
    changes = [f"fps={FPS}", "craft={backend = 'none'}", "motion.source=script", "alignment.steering="]
    changes += ["reference={stand_in = {episodes = 0}}", *(f"{key}={{}}" for key in blank)]
    changes += [] if filmed else ["cameras={}", "export.keypoints=true"]
    return changed(recipe, changes, "The recipe")


def job_for(recipe: Recipe) -> Job:
    """With its reference, if it has one."""
    return resolve(recipe, Reference.named_by(recipe.reference))[0]


def train(
    job: Job,
    parts: Sequence[Sequence[Experience]],
    real: Sequence[Experience] | None,
    stacked: bool,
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
        train_policy(job, parts, encoder, stacked=stacked, steps=steps, seed=seed).save(
            folder := Path(scratch, "policy")
        )
        return pack(folder)


def roll_out_policy(
    job: Job, policy: PackedFolder | None, attempts: Sequence[int], seconds: float, python: Path | None = None
) -> Trials:
    """Run a policy from these starts, for up to `seconds` each. With None, the task's script is run."""
    from foldline.evaluation.envs import TaskEnv
    from foldline.evaluation.play import play
    from foldline.evaluation.saved_actor import saved_actor
    from foldline.jobs.attempts.simulate import run_attempts

    if policy is None:
        return {index: _trial(job, *run_attempts(job, [index])[0]) for index in attempts}
    trials, env = {}, TaskEnv(job, seconds=seconds)
    with tempfile.TemporaryDirectory(prefix="foldline-") as scratch, env, ExitStack() as stack:
        actor = saved_actor(unpack(policy, Path(scratch, "policy")), python, env, stack)
        for index in attempts:
            reason = play(env, actor, attempt=index)
            trials[index] = _trial(job, env.plan, reason, env.rollout())
    return trials


def _trial(job: Job, plan: Plan, reason: str | None, rollout: Rollout) -> Trial:
    start = (keypoint_weights(plan.tabletop) @ rollout.vertices[0]).astype(float).round(5)
    return Trial(reason=reason, seconds=(len(rollout.state) - 1) / job.schema.fps, start=start.tolist())
