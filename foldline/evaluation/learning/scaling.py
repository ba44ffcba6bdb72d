"""Putting a network's inputs and outputs on one scale."""

import torch
from torch import Tensor, nn

_LEAST_SPREAD = 0.01  # In m, rad or shares. What hardly varies in training must not be blown up in use.


class Scale(nn.Module):
    """Each column's mean and spread, which are saved with the weights."""

    mean: Tensor
    spread: Tensor

    def __init__(self, columns: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(columns))
        self.register_buffer("spread", torch.ones(columns))

    def fit(self, rows: Tensor) -> Tensor:
        """Take them from [N, columns], and give those rows scaled."""
        self.mean, self.spread = rows.mean(0), rows.std(0, correction=0).clamp(min=_LEAST_SPREAD)
        return self(rows)

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) / self.spread

    def undo(self, scaled: Tensor) -> Tensor:
        """The inverse."""
        return scaled * self.spread + self.mean
