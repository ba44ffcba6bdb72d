"""From attempts' indices to their rollouts and verdicts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from foldline.errors import errors_in_users_file
from foldline.jobs.attempts.gpu import GpuShare
from foldline.jobs.job import Job, Unarranged
from foldline.jobs.runs.plan import Plan, Stream, plan_attempt, random_numbers
from foldline.sim1.batch.batch import Course
from foldline.sim1.batch.server import Client, run_in_turn
from foldline.sim1.demonstrator import demonstrating, draw_start
from foldline.sim1.demos.shapes import finding_anchors
from foldline.sim1.demos.spreading import spread
from foldline.sim1.devices import Device
from foldline.sim1.filters import joint_at_fault, judge_motion
from foldline.sim1.motion.poses import GAP
from foldline.sim1.motion.recovery import recovering
from foldline.sim1.mpm.solver import shared_solver
from foldline.sim1.rigs import Rig
from foldline.sim1.rollout import Rollout
from foldline.sim1.simulator import Simulator

_IDLE = 1e-4  # m by which the fingers of a hand that is not used may seem to move
_SAMPLES = 8

Result = tuple[Plan, str | None, Rollout]
"""An attempt's plan, its reason for rejection or None, and its rollout."""


def run_attempts(job: Job, indices: Sequence[int], device: Device = "cpu", worlds: int = 1) -> list[Result]:
    """Run them in this process, `worlds` at a time."""
    plans, rig = [plan_attempt(job, index) for index in indices], Rig(job.recipe.rig, job.recipe.setup)
    solver = shared_solver(max(_vertices(job, plan) for plan in plans), worlds, device)
    return run_in_turn(solver, [_attempt(job, plan, rig) for plan in plans])


def run_beside(job: Job, indices: Sequence[int], gpu: GpuShare) -> tuple[dict[int, Result], str]:
    """Run them on a GPU and on this core, and say how the GPU failed if it did.

    Those that it then had are left out, and so are any that are too large for it.
    """
    plans, rig = {index: plan_attempt(job, index) for index in indices}, Rig(job.recipe.rig, job.recipe.setup)
    sizes = {index: _vertices(job, plan) for index, plan in plans.items()}
    client = Client[Result](gpu.exchange, gpu.window, lambda index: shared_solver(sizes[index]))
    fitting = [index for index in indices if sizes[index] <= gpu.vertices]
    return dict(client.run(fitting, lambda index: _attempt(job, plans[index], rig))), client.fault


def most_vertices(job: Job) -> int:
    """How many a solver needs for any of the job's attempts. For a garment, that is judged from a few."""
    plans = [plan_attempt(Unarranged(**vars(job)), index) for index in range(_SAMPLES)]
    most, first = max(_vertices(job, plan) for plan in plans), plans[0].tabletop
    if first.own_mesh or first.shape == "rope":
        return most
    return max(most, first.vertices**2) if first.shape == "towel" else round(1.1 * most)


def _vertices(job: Job, plan: Plan) -> int:
    """With those of the demonstration that it may have to replay."""
    source = job.library.named(plan.source) if job.library else None
    replayed = source.tabletop.body.vertices if source and source.holds != source.first_holds else 0
    return max(plan.tabletop.body.vertices, replayed)


def _attempt(job: Job, plan: Plan, rig: Rig) -> Course[Result]:
    motion, joint_map = job.recipe.motion, job.joint_map(rig)
    simulator = Simulator(rig, method=job.recipe.solver)
    rng, demonstrator, home = random_numbers(plan.seed, plan.index, Stream.MOTION), job.task.script, rig.start
    if job.library:
        source = job.library.named(plan.source)
        if source.heaped:
            demonstrator = partial(spread, source, job.task.judge_shape)
        else:
            anchors = yield from finding_anchors(source, simulator, job.library.own_rig)
            style = random_numbers(plan.seed, plan.index, Stream.POSTURE)
            source, anchors = job.library.varied(source, anchors, plan.variety, rig, style)
            demonstrator = partial(job.library.follow, source, anchors)
        home = source.joints[0] if job.library.own_rig else home
    assert demonstrator, "`resolve` refuses a job with no motion."
    if random_numbers(plan.seed, plan.index, Stream.RECOVERY).random() < motion.recovery.share:
        demonstrator = partial(recovering, demonstrator)
    simulator.sensors = plan.sensors  # Only now, because attempts share the anchors that were just found.
    start = joint_map.state.as_stored(draw_start(rig, home, motion, rng)[None])[0]
    with errors_in_users_file(job.recipe.task):
        rollout, commands = yield from demonstrating(
            demonstrator,
            simulator,
            plan.tabletop,
            start,
            motion,
            job.schema.fps,
            rng,
            joint_map.action.as_stored,
        )
        disturbed = plan.tabletop.model_copy(update={"disturbance": simulator.disturbance})
        plan = plan.model_copy(update={"tabletop": disturbed})
        rejected = judge_motion(rig, commands, rollout.state, plan.tabletop.props)
        rollout = replace(rollout, at_fault=joint_at_fault(rig, commands, rejected))
        worked = np.ptp(commands.poses[..., GAP], axis=0) > _IDLE
        hands = source.hands if job.library else np.flatnonzero(worked).tolist()
        return plan, rejected or job.task.judge(plan.tabletop, rollout, hands), rollout
