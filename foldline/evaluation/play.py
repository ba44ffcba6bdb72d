"""Running a policy in an environment."""

from collections.abc import Callable
from typing import Protocol

from numpy.typing import ArrayLike

from foldline.evaluation.envs import TaskEnv
from foldline.evaluation.observations import Observation


class Actor(Protocol):
    """A policy at work."""

    def begin(self, instruction: str) -> None:
        """Forget the last episode."""

    def __call__(self, observation: Observation) -> ArrayLike:
        """The next action."""
        ...


def play(
    env: TaskEnv,
    actor: Actor,
    *,
    seed: int | None = None,
    attempt: int | None = None,
    each_frame: Callable[[], None] = lambda: None,
) -> str | None:
    """One episode, and why it failed, or None."""
    observation, info = env.reset(seed=seed, options=None if attempt is None else {"attempt": attempt})
    actor.begin(info["task"])
    terminated = truncated = False
    while not (terminated or truncated):
        each_frame()
        observation, _, terminated, truncated, info = env.step(actor(observation))
    each_frame()
    return info["reason"] or None
