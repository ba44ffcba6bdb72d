"""A live simulation whose hands follow targets, and the replay that confirms what was done in it."""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from foldline.errors import FellShort
from foldline.jobs.attempts.simulate import most_vertices
from foldline.jobs.job import Job
from foldline.jobs.preview.sheets import middle_plan
from foldline.jobs.recipes.keys import with_values
from foldline.jobs.runs.plan import Plan, plan_attempt
from foldline.real2sim.replay.motion import middle_material
from foldline.sim1.arrays import Floats
from foldline.sim1.demonstrator import LONGEST, demonstrating
from foldline.sim1.filters import collision, joint_at_fault, judge_motion
from foldline.sim1.motion.ik import solve_joints
from foldline.sim1.motion.poses import ANGLES, GAP, HEIGHT, PITCH, POSITION, poses_of
from foldline.sim1.motion.retiming import retimed, seconds_for
from foldline.sim1.mpm.solver import shared_solver
from foldline.sim1.rigs import Rig
from foldline.sim1.rollout import Rollout
from foldline.sim1.simulator import LONGEST_TICK, Simulator, run_together
from foldline.sim1.tasks import REASONS

TICK = LONGEST_TICK
USUAL_SPEED = 0.25  # m/s

_HOVER, _HIGHEST = 0.08, 0.8  # m
_ASIDE = 0.3  # Of the way from the object to its base, so that an idle hand is clear of the other
_EASING = 0.45  # Of the way to where a hand should be, in a tick
_ARRIVED = 2e-3  # s from a target
_MOST_IDLE = 3.0  # s after which an object that still quivers is left as it is
_ALIKE = 0.02  # m, root mean square, between how the object ends live and in the replay
_SLOWER = 0.5  # Of the speed, for a second try. Cloth had time to settle in the user's pauses.
_ADRIFT = 0.01  # m
_OWN_REASONS = {
    "already_done": "the object ends as it began",
    "wrong_shape": "at an even pace, the object ends otherwise than it did live",
    "slipped": "the object was pulled out of a hand",
    "still_held": "a hand still holds the object. Open it first",
}


def one_lab(job: Job) -> Job:
    """With one look, one size and one material, as real recordings have. Only the layout varies."""
    section = "rope" if job.task.shape == "rope" else "cloth"
    ranges = {f"scene.{key}": getattr(job.recipe.scene, key) for key in ("width", "length")}
    values = {key: [float(np.mean(span))] * 2 for key, span in ranges.items()}
    material = middle_material(getattr(job.recipe, section))
    values |= {f"{section}.{key}": [value] * 2 for key, value in material if key != "kind"}
    recipe = with_values(job.recipe, values | {"look.randomised_share": 0, "sensors.vary_colour": False})
    return replace(job, recipe=recipe, look=middle_plan(job).look)


class Session:
    """Nothing is stepped while all is at rest, so a pause costs nothing and leaves no trace."""

    target: Floats
    """[arms, 7] where the hands are to go, once they have passed the `_waypoints`."""
    _waypoints: deque[Floats]
    _lead: Floats
    """It goes there at an even speed."""
    _poses: Floats
    """It follows the lead smoothly, and is what the joints are solved for."""
    _sent: list[Floats]
    _idle: float
    _struck: str | None

    def __init__(self, job: Job, index: int) -> None:
        self.job, self.rig = job, Rig(job.recipe.rig, job.recipe.setup)
        self.speed, self._columns = USUAL_SPEED, job.joint_map(self.rig)
        self._solver = shared_solver(most_vertices(job))
        self.simulator = Simulator(self.rig, self._solver, method=job.recipe.solver)
        self._start = self._columns.state.as_stored(self.rig.start[None])[0]
        self.hands = self.rig.hands(self._start)
        self._opening = min(
            float(np.mean(job.recipe.motion.opening)), self.rig.hands(self.rig.limits[1])[0].gap
        )
        self.lay_out(index)

    def lay_out(self, index: int) -> None:
        """Begin with this attempt's scene. The hands go to hover beside the object, open."""
        self.plan: Plan = plan_attempt(self.job, index)
        self._go_back_to([self._start])
        vertices, self.target = self.simulator.vertices, self._poses.copy()
        for pose, hand in zip(self.target, self.hands, strict=True):
            nearest = vertices[np.linalg.norm(vertices - hand.base, axis=1).argmin()]
            pose[POSITION] = *(nearest + _ASIDE * (hand.base - nearest))[:2], vertices[:, 2].max() + _HOVER
            pose[ANGLES], pose[GAP] = 0, self._opening
            pose[PITCH] = np.radians(np.mean(self.job.recipe.motion.pitch_deg))
        self.ready = self.target.copy()
        """[arms, 7] where they first hover."""
        self._waypoints.append(self.ready)

    @property
    def closed(self) -> list[bool]:
        """Whether each gripper is, or is to be."""
        return (self.target[:, GAP] < self._opening / 2).tolist()

    @property
    def moving(self) -> bool:
        """Whether the hands have yet to get where they were sent."""
        return bool(self._waypoints) or float(seconds_for(self.target - self._poses, self.speed)) > _ARRIVED

    @property
    def trouble(self) -> str:
        """What has gone wrong, or empty."""
        if stopped := self.simulator.stopped:
            return f"{REASONS['off_table' if stopped in ('fell', 'left') else 'unstable'].capitalize()}."
        reason = self._struck or ("crossed" if self.simulator.crossings else "out_of_reach" * self._adrift)
        return reason and f"{REASONS[reason].capitalize()}."

    def aim(self, arm: int, pose: Floats) -> None:
        """Send one hand to a place and a turn [6], no lower than the table."""
        self.target[arm, :GAP] = pose
        self.target[arm, HEIGHT] = np.clip(pose[HEIGHT], self.hands[arm].radius + 0.001, _HIGHEST)

    def grip(self, closed: list[bool]) -> None:
        """The fingers move once the hands have got where they are now sent, and before they go on."""
        self._waypoints.append(self.target.copy())
        self.target[:, GAP] = np.where(closed, 0, self._opening)
        self._waypoints.append(self.target.copy())

    def withdraw(self) -> None:
        """Rise, and go back to where the hands first hovered."""
        self._waypoints.append(self.target.copy())
        self.target[:, HEIGHT] = np.maximum(self.target[:, HEIGHT], self.ready[:, HEIGHT])
        self._waypoints.append(self.target.copy())
        self.target[:, :GAP] = self.ready[:, :GAP]

    def step(self) -> bool:
        """One tick, if anything moves."""
        simulator, moving = self.simulator, self.moving
        self._idle = 0 if moving else self._idle + TICK
        if simulator.stopped or self._idle > (0.3 if simulator.at_rest else _MOST_IDLE):
            return False
        joints = self._sent[-1]
        if moving:
            goal = self._waypoints[0] if self._waypoints else self.target
            left = float(seconds_for(goal - self._lead, self.speed))
            self._lead = self._lead + (goal - self._lead) * TICK / max(left, TICK)
            self._poses = self._poses + _EASING * (self._lead - self._poses)
            if seconds_for(goal - self._poses, self.speed) <= _ARRIVED:
                self._poses = self._lead = goal.copy()
                if self._waypoints:
                    self._waypoints.popleft()
            wanted, misses = solve_joints(self.rig, joints, self._poses[None], 1 / TICK)
            reach = self.rig.most_speed * TICK
            joints = wanted[0].clip(joints - reach, joints + reach)
            self._adrift = bool(misses.max() > _ADRIFT)
        held = simulator.holding
        self._sent.append(joints)
        simulator.step(joints, TICK)
        if any(now and not before for now, before in zip(simulator.holding, held, strict=True)):
            self._grasps.append(len(self._sent))
        self._struck = self._struck or collision(self.rig, simulator.state[None], 1, self.plan.tabletop.props)
        return True

    def undo(self) -> None:
        """Go back to just before the fingers last closed on the object, or else to the beginning."""
        if not self._grasps:
            self.lay_out(self.plan.index)
            return
        openings = np.array(self._sent)[: self._grasps[-1], self.rig.grippers]
        last = np.flatnonzero((np.diff(openings, axis=0) > -1e-9).all(axis=1)).max(initial=0) + 2
        grasps = [row for row in self._grasps if row <= last]
        self._go_back_to(self._sent[:last], grasps)

    def confirm(self, instruction: str, keep: Callable[[Plan, Rollout], None]) -> Rollout:
        """Retime the episode, replay it with the recipe's servos and `keep` it. Failing that, it goes on."""
        while self.step():
            pass
        if self.simulator.pinching:
            raise FellShort(f"Not kept: {_OWN_REASONS['still_held']}.")
        path, ending = poses_of(self.rig, self._sent), self.simulator.vertices.copy()
        if seconds_for(np.diff(path, axis=0), self.speed).sum() > _SLOWER * LONGEST:
            raise FellShort(f"Not kept: its motion lasts over {_SLOWER * LONGEST:g} s.")
        for share in (1, _SLOWER):
            rollout, reason = self._replay(retimed(path, share * self.speed, self.job.schema.fps), ending)
            if reason not in ("wrong_shape", "too_fast", "seam_jump", "slipped"):
                break
        if reason:
            why = f"{_OWN_REASONS.get(reason, REASONS[reason])}. {rollout.at_fault}".strip()
        else:
            plan = self.plan.model_copy(update={"instruction": instruction.strip() or self.plan.instruction})
            try:
                keep(plan, rollout)
                return rollout
            except OSError as error:
                why = f"it could not be saved ({error.strerror or error}). Mend that, and press Keep again."
        self._go_back_to(self._sent, self._grasps)
        raise FellShort(f"Not kept: {why}")

    def _replay(self, poses: Floats, ending: np.ndarray) -> tuple[Rollout, str | None]:
        job, rig, plan = self.job, self.rig, self.plan
        course = demonstrating(
            lambda now: iter([poses]),
            Simulator(rig, method=job.recipe.solver, sensors=plan.sensors),
            plan.tabletop,
            self._start,
            job.recipe.motion.model_copy(update={"undershoot": (0, 0)}),
            job.schema.fps,
            np.random.default_rng(plan.index),
            self._columns.action.as_stored,
        )
        rollout, commands = run_together(self._solver, {0: course})[0]

        def as_it_ended(_: object, vertices: Floats) -> str | None:
            return (
                "wrong_shape" if np.sqrt(np.square(vertices - ending).sum(axis=1).mean()) > _ALIKE else None
            )

        reason = judge_motion(rig, commands, rollout.state, plan.tabletop.props)
        reason = reason or replace(job.task, judge_shape=as_it_ended).judge(plan.tabletop, rollout, ())
        return replace(rollout, at_fault=joint_at_fault(rig, commands, reason)), reason

    def _go_back_to(self, sent: list[Floats], grasps: list[int] | None = None) -> None:
        """The same targets give the same motion, so they are sent again."""
        self._sent, self._grasps, self._idle, self._adrift = sent, grasps or [], 0.0, False
        self.simulator.reset(self.plan.tabletop, self._start)
        states = [self.simulator.state]
        for joints in sent[1:]:
            self.simulator.step(joints, TICK)
            states.append(self.simulator.state)
        self._struck = collision(self.rig, np.array(states), 1 / TICK, self.plan.tabletop.props)
        self._poses = self._lead = poses_of(self.rig, sent)[-1]
        self.target, self._waypoints = self._poses.copy(), deque[Floats]()
