"""From attempts' indices to their rollouts and verdicts."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from foldline.errors import errors_in_users_file
from foldline.jobs.job import Job
from foldline.jobs.runs.plan import Plan, Stream, plan_attempt, random_numbers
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
from foldline.sim1.simulator import Course, Simulator, run_together

_IDLE = 1e-4  # m by which the fingers of a hand that is not used may seem to move

Result = tuple[Plan, str | None, Rollout]
"""An attempt's plan, its reason for rejection or None, and its rollout."""


def run_attempts(job: Job, indices: Sequence[int], device: Device = "cpu", worlds: int = 1) -> list[Result]:
    """Run each attempt in a world of its own."""
    plans, rig = [plan_attempt(job, index) for index in indices], Rig(job.recipe.rig, job.recipe.setup)
    tabletops = [plan.tabletop for plan in plans]
    if job.library:
        sources = [job.library.named(plan.source) for plan in plans]
        tabletops += [source.tabletop for source in sources if source.holds != source.first_holds]
    solver = shared_solver(max(tabletop.body.vertices for tabletop in tabletops), worlds, device)
    courses = {
        w: _attempt(job, plan, Simulator(rig, solver, w, job.recipe.solver)) for w, plan in enumerate(plans)
    }
    return [result for _, result in sorted(run_together(solver, courses).items())]


def _attempt(job: Job, plan: Plan, simulator: Simulator) -> Course[Result]:
    motion, rig, joint_map = job.recipe.motion, simulator.rig, job.joint_map(simulator.rig)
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
