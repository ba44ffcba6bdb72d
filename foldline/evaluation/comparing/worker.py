"""A worker's part of an evaluation: training a policy, and trying one. Each imports what it needs."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from foldline.evaluation.comparing.folder import Trial, Trials
from foldline.evaluation.learning.experience import Experience
from foldline.jobs.execution.parcel import Parcel, pack, unpack
from foldline.jobs.generating.plan import Plan
from foldline.jobs.job import Job
from foldline.sim1.rollout import Rollout
from foldline.sim1.sensors.keypoints import keypoint_weights


def train(
    job: Job,
    parts: Sequence[Sequence[Experience]],
    real: Sequence[Experience] | None,
    steps: int,
    seed: int,
) -> Parcel:
    """A policy that learns equally from each part. With `real`, it has a state aligned to those."""
    from foldline.evaluation.learning import state
    from foldline.evaluation.learning.training import train_policy

    encoder = None
    if real is not None:
        encoder = state.train_encoder(job.schema, parts[0], real, steps=min(steps, state.STEPS), seed=seed)
    with tempfile.TemporaryDirectory(prefix="foldline-") as scratch:
        train_policy(job, parts, encoder, steps=steps, seed=seed).save(folder := Path(scratch, "policy"))
        return pack(folder)


def examine(job: Job, policy: Parcel | None, attempts: Sequence[int], seconds: float) -> Trials:
    """Run a policy from these starts, for up to `seconds` each. With None, the task's script is run."""
    from foldline.craft.compute import limited_threads
    from foldline.evaluation.envs import TaskEnv
    from foldline.evaluation.learning.policy import Policy
    from foldline.evaluation.playing import play
    from foldline.jobs.generating.simulating import run_attempts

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
