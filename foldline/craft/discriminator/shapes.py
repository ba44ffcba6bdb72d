"""From masks to numbers that say where things are and what shape they have, and nothing of their look."""

import torch
from torch import Tensor

MEASURES = 10
"""For each thing in each frame."""

_SPECK = 0.5  # Cells. It keeps the measures of a thing that is out of sight finite.


def measure(masks: Tensor) -> Tensor:
    """[T, things, MEASURES] from each cell's coverage, [T, things, H, W]. Lengths are in picture heights."""
    height, width = masks.shape[2:]
    y = (torch.arange(height, device=masks.device)[:, None] - (height - 1) / 2) / height
    x = (torch.arange(width, device=masks.device) - (width - 1) / 2) / height
    area = masks.sum((2, 3)) + _SPECK

    def mean(values: Tensor) -> Tensor:
        return (masks * values).sum((2, 3)) / area

    across, down = mean(x), mean(y)
    dx, dy = x - across[..., None, None], y - down[..., None, None]
    blur = 1 / (12 * height**2)  # The variance within a cell
    xx, yy, xy = mean(dx * dx) + blur, mean(dy * dy) + blur, mean(dx * dy)
    lopsided = torch.hypot((xx - yy) / 2, xy)
    long, short = (xx + yy) / 2 + lopsided, ((xx + yy) / 2 - lopsided).clamp(min=blur)
    measures = [
        (area / height**2).log(),
        across,
        down,
        long.log() / 2,
        short.log() / 2,
        (xx - yy) / (xx + yy),
        2 * xy / (xx + yy),
        area / height**2 / (12 * (long * short).sqrt()),  # 1 for a parallelogram
        torch.minimum(masks, masks[:1]).sum((2, 3)) / area,  # How much lies where it began
        torch.minimum(masks, masks[-1:]).sum((2, 3)) / area,
    ]
    return torch.stack(measures, dim=2)
