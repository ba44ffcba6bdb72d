"""Your own task: pull the towel 8 cm nearer by its near corners. Name this file as a recipe's `task`."""

from collections.abc import Iterator

import numpy as np

from foldline.sim1.tabletop import Tabletop
from foldline.sim1.tasks import Bout, Situation, Task

PULL = 0.08  # m


def script(now: Situation) -> Iterator[np.ndarray]:
    """Yield again for another bout. `now` then shows what this one did."""
    corners = [now.at(across, 0.012) for across in (0.012, now.tabletop.width - 0.012)]
    nearer = [corner + np.array([0, -PULL, 0.012]) for corner in corners]
    yield Bout(now).pinch(corners).carry(nearer).let_go().go_home().poses()


def judge_shape(towel: Tabletop, vertices: np.ndarray) -> str | None:
    """None is a success, and any text is a reason for rejection."""
    return None if towel.y - vertices[:, 1].mean() > 0.75 * PULL else "not_moved"


TASK = Task(
    shape="towel",
    instructions=("Pull the towel towards you.",),
    script=script,
    judge_shape=judge_shape,
)
