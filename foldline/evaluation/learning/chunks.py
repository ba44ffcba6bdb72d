"""What the small policies share. Each predicts a chunk of actions, and blends those that overlap."""

from collections import deque

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from foldline.evaluation.learning.experience import Array

CHUNK, _REPLAN = 1.2, 0.2  # s


class ResidualBlock(nn.Module):
    """One layer of their heads."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.change = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU())

    def forward(self, values: Tensor) -> Tensor:
        return values + self.change(values)


def rows_ahead(length: int, chunk: int) -> NDArray[np.intp]:
    """[length, chunk] the rows of the chunk that starts at each. The last row is repeated."""
    return np.minimum(np.arange(length)[:, None] + np.arange(chunk), length - 1)


class Plans:
    """One episode's chunks. One is due five times a second, and an action is the mean of all that have it."""

    def __init__(self, fps: float) -> None:
        self._interval, self._frame = max(round(_REPLAN * fps), 1), 0
        self._plans: list[deque[Array]] = []

    @property
    def due(self) -> bool:
        """Whether to `add` one before the next action."""
        return self._frame % self._interval == 0

    def add(self, chunk: Array) -> None:
        """[chunk, J] from this frame on."""
        self._plans = [*filter(None, self._plans), deque(chunk)]

    def next_action(self) -> Array:
        """[J]."""
        self._frame += 1
        return np.asarray(np.mean([plan.popleft() for plan in self._plans if plan], axis=0))
