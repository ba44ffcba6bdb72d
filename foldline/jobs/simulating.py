"""From attempts' indices to their rollouts and verdicts."""

from collections.abc import Sequence

from foldline.jobs.job import Job
from foldline.jobs.plan import Plan, Stream, plan_attempt, random_numbers
from foldline.sim1.demonstrator import demonstrate, draw_start
from foldline.sim1.devices import Device
from foldline.sim1.mpm.solver import shared_solver
from foldline.sim1.rigs import Rig
from foldline.sim1.rollout import Rollout
from foldline.sim1.simulator import Course, Simulator, run_together
from foldline.sim1.tasks import load_task

Result = tuple[Plan, str | None, Rollout]
"""An attempt's plan, its reason for rejection or None, and its rollout."""


def run_attempts(job: Job, indices: Sequence[int], device: Device = "cpu", worlds: int = 1) -> list[Result]:
    """Run each attempt in a world of its own."""
    plans, rig = [plan_attempt(job, index) for index in indices], Rig(job.recipe.rig, job.recipe.setup)
    solver = shared_solver(max(plan.tabletop.body.vertices for plan in plans), worlds, device)
    courses = {
        w: _attempt(job, plan, Simulator(rig, solver, w, job.recipe.solver)) for w, plan in enumerate(plans)
    }
    return [result for _, result in sorted(run_together(solver, courses).items())]


def _attempt(job: Job, plan: Plan, simulator: Simulator) -> Course[Result]:
    task, motion, fps, rig = load_task(job.recipe.task), job.recipe.motion, job.schema.fps, simulator.rig
    rng = random_numbers(plan.seed, plan.index, Stream.MOTION)
    start = draw_start(rig, motion, rng)
    yield from simulator.resetting(plan.tabletop, start)
    commands = demonstrate(task, rig, start, plan.tabletop, simulator.vertices, motion, fps, rng)
    rollout = yield from simulator.performing(commands.actions, fps)
    rejected = task.judge(plan.tabletop, rollout)
    return plan, "out_of_reach" if rejected and not commands.reachable else rejected, rollout
