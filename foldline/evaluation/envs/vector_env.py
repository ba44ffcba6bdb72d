"""Many of a recipe's environments in one batch, on the CPU or a GPU."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space, concatenate, create_empty_array
from numpy.typing import ArrayLike, NDArray

from foldline.errors import BadInput, unknown_name
from foldline.evaluation.envs.task_env import Info, Source, Step, TaskEnv
from foldline.evaluation.observations import Observation
from foldline.jobs.attempts.simulate import most_vertices
from foldline.jobs.job import Job
from foldline.sim1.batch.batch import Course
from foldline.sim1.devices import Device
from foldline.sim1.mpm.solver import solver_for
from foldline.sim1.simulator import run_together

MOST_ENVS = 4096


class TaskVectorEnv(VectorEnv[Observation, NDArray[np.float32], NDArray[Any]]):
    """Each world behaves as a `TaskEnv` does. One whose episode has ended is reset by its next step."""

    def __init__(
        self,
        recipe: Source | Job,
        num_envs: int = 1,
        *,
        device: Device = "cpu",
        changes: Sequence[str] = (),
        seconds: float = 30.0,
        render_mode: str | None = None,
    ) -> None:
        """`device` simulates and draws. The rest is as for `TaskEnv`."""
        if not (isinstance(num_envs, int | np.integer) and 1 <= num_envs <= MOST_ENVS):
            raise BadInput(f"num_envs is {num_envs!r}. Give a whole number from 1 to {MOST_ENVS}.")
        if device not in get_args(Device):
            raise BadInput(unknown_name("device", str(device), get_args(Device)))
        first = TaskEnv(recipe, changes=changes, seconds=seconds, render_mode=render_mode)
        more = (TaskEnv(first.job, seconds=seconds, render_mode=render_mode) for _ in range(num_envs - 1))
        self.envs = [first, *more]
        """Each has its episode's `plan` and `rollout()`. Step them only through this."""
        self.num_envs, self.render_mode = num_envs, render_mode
        self.metadata = first.metadata | {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space, self.single_action_space = first.observation_space, first.action_space
        self.observation_space = batch_space(first.observation_space, num_envs)
        self.action_space = batch_space(first.action_space, num_envs)
        self._solver = solver_for(self, most_vertices(first.job), num_envs, device)
        self._ended = np.zeros(num_envs, bool)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, Info]:
        """World k is seeded with `seed` + k, or with the k-th of a list."""
        seeds: Any = np.asarray(seed).tolist()
        if not isinstance(seeds, list):
            seeds = [None if seeds is None else seeds + k for k in range(self.num_envs)]
        if len(seeds) != self.num_envs:
            raise BadInput(
                f"There are {len(seeds)} seeds for {self.num_envs} environments. Give one, or one each."
            )
        observations, *_, infos = self._run(
            [self._restarting(*each, options) for each in zip(self.envs, seeds, strict=True)]
        )
        return observations, infos

    def step(self, actions: ArrayLike) -> tuple[Observation, NDArray[Any], NDArray[Any], NDArray[Any], Info]:
        """Send each world its row of `actions` [worlds, J]. If any is no action, no world moves."""
        if (given := np.asarray(actions, np.float32)).shape != self.action_space.shape:
            raise BadInput(f"The actions have the shape {given.shape}, and need {self.action_space.shape}.")
        courses = [
            self._restarting(env, None, None) if ended else env.stepping(env.checked(action))
            for env, action, ended in zip(self.envs, given, self._ended, strict=True)
        ]
        return self._run(courses)

    def render(self) -> Any:
        """Each world's cameras, side by side."""
        return tuple(env.render() for env in self.envs) if self.render_mode else None

    def close_extras(self, **_: Any) -> None:
        """End every world's episode."""
        for env in self.envs:
            env.close()
        self._ended[:] = False

    def _restarting(self, env: TaskEnv, seed: int | None, options: dict[str, Any] | None) -> Course[Step]:
        observation, info = yield from env.resetting(seed, options)
        return observation, 0.0, False, False, info

    def _run(
        self, courses: list[Course[Step]]
    ) -> tuple[Observation, NDArray[Any], NDArray[Any], NDArray[Any], Info]:
        steps = run_together(self._solver, dict(enumerate(courses)))
        observations, rewards, terminated, truncated, each = zip(*map(steps.get, sorted(steps)), strict=True)
        space, infos = self.single_observation_space, Info()
        for world, info in enumerate(each):
            infos = self._add_info(infos, info, world)
        self._ended = np.logical_or(terminated, truncated)
        stacked: Any = create_empty_array(space, self.num_envs)
        concatenate(space, observations, stacked)
        return stacked, np.array(rewards), np.array(terminated), np.array(truncated), infos
