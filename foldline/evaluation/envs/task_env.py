"""A recipe's task as a Gymnasium environment."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike, NDArray

from foldline.errors import BadInput, errors_in_users_file, unknown_name
from foldline.evaluation.envs.observer import Observer, observation_space
from foldline.evaluation.observations import Observation
from foldline.jobs.job import Job
from foldline.jobs.recipes.reader import build_recipe, changed, read_recipe
from foldline.jobs.recipes.recipe import Recipe
from foldline.jobs.resolve import resolve
from foldline.jobs.runs.plan import Plan, Stream, plan_attempt, random_numbers
from foldline.jobs.runs.run import Run
from foldline.real2sim.reference import Reference
from foldline.sim1.batch.batch import Course, Result, batch_of
from foldline.sim1.demonstrator import draw_start
from foldline.sim1.filters import collision
from foldline.sim1.mpm.solver import solver_for
from foldline.sim1.rigs import Rig
from foldline.sim1.rollout import Rollout
from foldline.sim1.simulator import Simulator
from foldline.sim1.tabletop import Tabletop
from foldline.sim1.tasks import Task, task_names

Source = str | Path | Recipe
"""A built-in task's name, a recipe, its file, or a run's folder."""


Info = dict[str, Any]
Step = tuple[Observation, float, bool, bool, Info]

CLEAR = 0.03  # m from each hand to the object, so that withdrawing can no longer spoil it
_WAIT = 1.0  # s after which an object that still quivers is judged as it lies
_FOR_GOOD = {"unstable", "off_table", "crossed", "overstretched", "hit_arm", "hit_table", "hit_prop"}


_UNSEEN_ATTEMPTS = 2**54, 2**55  # No run reaches these indices, and no pilot.
_MOST_DRAWS = 50


def recipe_of(source: Source, changes: Sequence[str] = ()) -> Recipe:
    """With each `KEY=VALUE` applied as `--set` applies it."""
    if isinstance(source, Recipe):
        return changed(source, changes, "The recipe")
    if isinstance(source, str) and source in task_names():
        return build_recipe({"task": source}, changes, source)
    path = Path(source).expanduser()
    return recipe_of(Run(path).recipe(), changes) if Run(path).exists() else read_recipe(path, changes)


def open_job(source: Source, changes: Sequence[str] = ()) -> Job:
    """A reference is read for its columns, frame rate and cameras. Nothing is restyled."""
    recipe = recipe_of(source, [*changes, "craft={backend = 'none'}"])
    return resolve(recipe, Reference.named_by(recipe.reference), learn=False)[0]


class SuccessCheck:
    """It holds one episode to the task's own judge, and to the collision test that generated data passes."""

    def __init__(
        self,
        task: Task,
        tabletop: Tabletop,
        simulator: Simulator,
        fps: float,
        hands: Collection[int] | None = None,
    ) -> None:
        """`hands` are as for `Task.judge`."""
        self._task, self._tabletop, self._simulator, self._fps = task, tabletop, simulator, fps
        self._hands = hands
        self._frames = [self._frame(simulator.state)]
        self._unjudged, self._alone = False, 0
        self.over = False
        self.reason: str | None = "untouched"
        """Why it was no success when it was last judged, or None."""

    def watching(self, action: NDArray[np.floating], last: bool) -> Course[None]:
        """Note a step. The object is judged whenever it has been left alone, and at the `last` step."""
        simulator = self._simulator
        self._frames.append(self._frame(action))
        touched = any(simulator.holding) or simulator.clearance < CLEAR
        self._unjudged, self._alone = self._unjudged or touched, 0 if touched else self._alone + 1
        left = self._unjudged and not touched and (simulator.at_rest or self._alone >= _WAIT * self._fps)
        if last:
            yield from simulator.settling()
        if last or simulator.stopped or simulator.crossings or left:
            self._unjudged, rollout = False, self.rollout()
            struck = collision(simulator.rig, rollout.state, self._fps, self._tabletop.props)
            self.reason = struck or self._task.judge(self._tabletop, rollout, self._hands)
            self.over = self.reason is None or self.reason in _FOR_GOOD

    def rollout(self) -> Rollout:
        """The episode so far. Its last row repeats the last action."""
        simulator = self._simulator
        state, before, vertices, holding = map(np.array, zip(*self._frames, strict=True))
        return Rollout(
            state=state.astype(np.float32),
            action=np.concatenate([before[1:], before[-1:]]).astype(np.float32),
            vertices=vertices,
            holding=holding,
            settled=simulator.vertices,
            still_holding=any(simulator.holding),
            slipped=simulator.slipped,
            crossings=simulator.crossings,
            stopped=simulator.stopped,
        )

    def _frame(self, action: NDArray[np.floating]) -> tuple[object, ...]:
        return self._simulator.state, action, self._simulator.vertices, self._simulator.holding


class _Lease:
    """An environment has its solver for as long as this exists."""


@dataclass(kw_only=True, eq=False)
class _Episode:
    plan: Plan
    simulator: Simulator
    episode_observer: Observer
    success_check: SuccessCheck
    target: NDArray[np.float64]
    """[J] what the servos were last sent."""
    observation: Observation
    steps: int = 0


class TaskEnv(gymnasium.Env[Observation, NDArray[np.float32]]):
    """The scenes, cameras and faults that a recipe draws. Observations and actions are as it exports them.

    The reward is 1 for the step that ends in a success, and otherwise 0.
    """

    metadata: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 30}  # noqa: RUF012

    def __init__(
        self,
        recipe: Source | Job,
        *,
        changes: Sequence[str] = (),
        seconds: float = 30.0,
        render_mode: str | None = None,
    ) -> None:
        """`changes` are written as for `--set`. An episode is truncated after `seconds`."""
        if not 0 < seconds < np.inf:
            raise BadInput(f"seconds is {seconds}. Give an episode's longest time, above 0.")
        changes = [changes] if isinstance(changes, str) else changes
        self.job = job = recipe if isinstance(recipe, Job) else open_job(recipe, changes)
        if render_mode not in (None, *self.metadata["render_modes"]):
            raise BadInput(unknown_name("render mode", str(render_mode), self.metadata["render_modes"]))
        if render_mode and not job.schema.cameras:
            raise BadInput("There is nothing to render, because the recipe has no cameras. Give it one.")
        self.rig, self.render_mode = Rig(job.recipe.rig, job.recipe.setup), render_mode
        modes = self.metadata["render_modes"] if job.schema.cameras else []
        self.metadata = self.metadata | {"render_modes": modes, "render_fps": job.schema.fps}
        self.joint_map, self._limits = job.joint_map(self.rig), self.rig.limits
        self.observation_space = observation_space(job, self.rig)
        ends = self.joint_map.action.to_dataset(self._limits.astype(np.float32))
        self.action_space = spaces.Box(*np.sort(ends, axis=0))
        self._most_steps = max(round(seconds * job.schema.fps), 1)
        self._episode: _Episode | None = None
        self._lease: _Lease | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """Draw a scene that no run has. The option `attempt` asks for the one with that index instead."""
        return self._run(self.resetting(seed, options))

    def step(self, action: ArrayLike) -> Step:
        """Send joint targets for the end of the frame. They are held to each joint's limits and top speed."""
        return self._run(self.stepping(self.checked(action)))

    def checked(self, action: ArrayLike) -> NDArray[np.float32]:
        """`action`, if it is one."""
        given = np.asarray(action, np.float32)
        if given.shape != self.action_space.shape or not np.isfinite(given).all():
            raise BadInput(f"An action is {len(self.rig.joints)} finite joint targets, and not {given}.")
        return given

    def resetting(self, seed: int | None, options: dict[str, Any] | None) -> Course[tuple[Observation, Info]]:
        """`reset`, for any world of a batch."""
        super().reset(seed=seed)
        if unknown := set(options or ()) - {"attempt"}:
            raise BadInput(unknown_name("option", min(unknown), ["attempt"]))
        asked = (options or {}).get("attempt")
        if asked is not None and not (isinstance(asked, int | np.integer) and asked >= 0):
            raise BadInput(f"The option attempt is {asked!r}. Give a whole number, from 0.")
        for _ in range(_MOST_DRAWS):
            yield from self._begin(
                int(self.np_random.integers(*_UNSEEN_ATTEMPTS) if asked is None else asked)
            )
            if asked is not None or self.job.task.judge(self.plan.tabletop, self.rollout()) != "already_done":
                return self._current.observation, self._info()
        raise BadInput("Every scene that the recipe draws is already done. Change its [scene] or material.")

    def stepping(self, action: NDArray[np.float32]) -> Course[Step]:
        """`step`, for the same world, with an action that has been `checked`."""
        episode, fps = self._current, self.job.schema.fps
        wanted = self.joint_map.action.to_rig(action[None])[0] - np.array(
            episode.plan.sensors.encoder_offset or 0
        )
        reach = self.rig.most_speed / fps
        episode.target = wanted.clip(*self._limits).clip(episode.target - reach, episode.target + reach)
        yield from episode.simulator.stepping(episode.target[None], 1 / fps)
        episode.steps += 1
        episode.observation, last = episode.episode_observer.observe(), episode.steps >= self._most_steps
        with errors_in_users_file(self.job.recipe.task):
            yield from episode.success_check.watching(episode.target, last)
        over, info = episode.success_check.over, self._info()
        return episode.observation, float(info["is_success"]), over, last and not over, info

    def render(self) -> Any:
        """The cameras' last pictures, side by side."""
        if not self.render_mode:
            return None
        pictures = [self._current.observation[key] for key in self.job.schema.cameras]
        height = max(map(len, pictures))
        return np.hstack([np.pad(each, ((0, height - len(each)), (0, 0), (0, 0))) for each in pictures])

    def close(self) -> None:
        """Give its solver back."""
        self._episode, self._lease = None, None

    @property
    def plan(self) -> Plan:
        """What this episode drew, which a policy is not meant to know."""
        return self._current.plan

    def rollout(self) -> Rollout:
        """This episode's true states so far."""
        return self._current.success_check.rollout()

    @property
    def _current(self) -> _Episode:
        if self._episode is None:
            raise gymnasium.error.ResetNeeded("Call reset() first.")
        return self._episode

    def _run(self, course: Course[Result]) -> Result:
        """In a solver that suits each scene that it draws."""
        reply: Any = None
        try:
            while True:
                if (order := course.send(reply)).load:
                    self._lease = _Lease()
                    self._batch = batch_of(solver_for(self._lease, order.vertices))
                self._batch.give(0, order)
                while not (reply := self._batch.advance().get(0)):
                    pass
        except StopIteration as end:
            return end.value

    def _begin(self, index: int) -> Course[None]:
        self._episode = None
        job, rig, plan = self.job, self.rig, plan_attempt(self.job, index)
        rng = random_numbers(plan.seed, index, Stream.MOTION)
        start = self.joint_map.state.as_stored(draw_start(rig, rig.start, job.recipe.motion, rng)[None])[0]
        simulator = Simulator(rig, method=job.recipe.solver, sensors=plan.sensors)
        yield from simulator.resetting(plan.tabletop, start)
        episode_observer, success_check = (
            Observer(job, plan, simulator),
            # A twin's demonstrations may do it with either hand alone.
            SuccessCheck(
                job.task, plan.tabletop, simulator, job.schema.fps, () if job.recipe.reference.twin else None
            ),
        )
        self._episode = _Episode(
            plan=plan,
            simulator=simulator,
            episode_observer=episode_observer,
            success_check=success_check,
            target=start,
            observation=episode_observer.observe(),
        )

    def _info(self) -> dict[str, Any]:
        reason = self._current.success_check.reason
        return {"is_success": reason is None, "reason": reason or "", "task": self.plan.instruction}
