"""What the small policies share. Each predicts a chunk of actions, and blends those that overlap."""

from collections import deque
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from foldline.craft.learning.optimiser import descend
from foldline.evaluation.learning.experience import Array
from foldline.evaluation.learning.scaling import Scale
from foldline.settings import Progress

CHUNK, _REPLAN = 1.2, 0.2  # s
_WIDTH, _DEPTH = 160, 3
_BATCH, _RATE, _DECAY = 384, 6e-3, 0.3
_ROWS_A_STEP, _MOST_ROWS = 128, 200_000  # Fewer are repeated up to this many, with fresh jitter.


class ResidualBlock(nn.Module):
    """One layer of their heads."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.change = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width), nn.SiLU())

    def forward(self, values: Tensor) -> Tensor:
        return values + self.change(values)


class Controller(nn.Module):
    """A residual network from what a policy reads to a chunk."""

    def __init__(self, reads: int, sends: int) -> None:
        super().__init__()
        self.inputs, self.chunks = Scale(reads), Scale(sends)
        self.layers = nn.Sequential(
            nn.Linear(reads, _WIDTH),
            *(ResidualBlock(_WIDTH) for _ in range(_DEPTH)),
            nn.Linear(_WIDTH, sends),
        )

    @staticmethod
    def copies(rows: int, steps: int) -> int:
        """How many jittered copies of so many rows it is to learn from."""
        return max(round(min(_ROWS_A_STEP * steps, _MOST_ROWS) / rows), 1)

    @torch.no_grad()
    def predict(self, inputs: Tensor) -> Array:
        """[N, sends]."""
        return np.asarray(self.chunks.undo(self.layers(self.inputs(inputs))).numpy())

    def learn(
        self,
        inputs: Tensor,
        chunks: Tensor,
        draw: Callable[[int], NDArray[np.integer]],
        steps: int,
        progress: Progress | None,
    ) -> None:
        """`draw` gives a batch's rows, by their number."""
        inputs, chunks = self.inputs.fit(inputs), self.chunks.fit(chunks)

        def loss_of_a_batch() -> Tensor:
            rows = draw(_BATCH)
            return (self.layers(inputs[rows]) - chunks[rows]).abs().mean()

        descend(self.layers, loss_of_a_batch, steps, rate=_RATE, decay=_DECAY, progress=progress)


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
